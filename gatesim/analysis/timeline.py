"""Convert between row counts and durations, at a history's mean rate of rows."""

from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.durations import DAY, Duration, parse_duration
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.core.options import Options, RowCount


class WindowRequest(Options):
    """A window as a row count or as a duration."""

    rows: RowCount | None = None
    window: Duration | None = None

    @property
    def size(self) -> int | str | None:
        if self.rows and self.window:
            raise GatesimError(t"give {format_option('rows')} or {format_option('window')}.")
        return self.rows or self.window


class Timeline(NamedTuple):
    day_count: float  # that the history covers
    rows_per_day: float

    @classmethod
    def from_times(cls, times: Array | None) -> Timeline | None:
        """Return None without two distinct times. The last time covers one typical step too."""
        if times is None or times[0] == times[-1]:
            return None
        steps = np.diff(times) / DAY
        day_count = float(steps.sum() + np.median(steps[steps > 0]))
        return cls(day_count, len(times) / day_count)

    def to_days(self, row_count: float) -> float:
        return row_count / self.rows_per_day

    def to_row_count(self, duration: str) -> int:
        return max(round(float(parse_duration(duration) / DAY) * self.rows_per_day), 1)


def format_times(times: Array) -> list[str]:
    """Return ISO 8601 texts in UTC, as dates if every time is a midnight."""
    are_dates = (times == times.astype("datetime64[D]")).all()
    return np.datetime_as_string(times, unit="D" if are_dates else "s").tolist()
