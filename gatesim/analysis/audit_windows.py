"""The windows of an audit: a row count, or a duration whose calendar windows differ in size."""

from typing import NamedTuple

import numpy as np

from gatesim.analysis.timeline import Timeline
from gatesim.core.arrays import Array
from gatesim.core.durations import DAY, parse_duration
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.core.sample import Sample

_SIZE_QUANTILES = (1 / 6, 1 / 2, 5 / 6)
_MAX_UNIFORM_SPREAD = 0.2  # of the mean; sizes that differ by less are simulated at their mean


class AuditWindow(NamedTuple):
    row_count: int  # for a duration, the mean over its calendar windows
    simulated_row_counts: tuple[int, ...]  # equally likely
    day_count: float | None = None  # None without times
    duration: str | None = None

    @classmethod
    def from_row_count(cls, row_count: int, sample: Sample) -> AuditWindow:
        timeline = Timeline.from_times(sample.times)
        return cls(row_count, (row_count,), timeline.to_days(row_count) if timeline else None)

    @classmethod
    def from_duration(cls, duration: str, sample: Sample) -> AuditWindow:
        option, length = format_option("window", duration), parse_duration(duration)
        times = sample.require_times(option)
        timeline = Timeline.from_times(times)
        if timeline is None or length < _compute_typical_step(times):
            raise GatesimError(
                t"{option} is shorter than the step between this history's times. Give a longer "
                t"duration, or {format_option('rows', 'N')}."
            )
        day_count = float(length / DAY)
        if not len(sizes := np.diff(list_calendar_ranges(times, length, length))):
            row_count = timeline.to_row_count(duration)
            return cls(row_count, (row_count,), day_count, duration)
        row_count = round(sizes.mean())
        quantiles = np.quantile(sizes, _SIZE_QUANTILES, method="nearest")
        is_uniform = np.ptp(quantiles) <= _MAX_UNIFORM_SPREAD * row_count
        simulated_row_counts = (row_count,) if is_uniform else tuple(quantiles.tolist())
        return cls(row_count, simulated_row_counts, day_count, duration)

    def scale_length(self, factor: int, sample: Sample) -> AuditWindow:
        if self.duration is None:
            return self.from_row_count(self.row_count * factor, sample)
        unit = self.duration.lstrip("0123456789.")
        count = float(self.duration.removesuffix(unit)) * factor
        return self.from_duration(f"{count:f}".rstrip("0").rstrip(".") + unit, sample)

    def list_row_ranges(self, pair: Sample, step: np.timedelta64 | None = None) -> Array:
        """Return [window, (start, end)]: back to back or, for a duration, `step` apart."""
        if self.duration is None:
            starts = np.arange(len(pair) // self.row_count) * self.row_count
            return np.column_stack([starts, starts + self.row_count])
        assert pair.times is not None
        length = parse_duration(self.duration)
        return list_calendar_ranges(pair.times, length, length if step is None else step)


def list_calendar_ranges(times: Array, length: np.timedelta64, step: np.timedelta64) -> Array:
    """Return the row ranges that `last` selects at the latest time, and at each `step` before it.

    Windows that have no rows, or that begin before the history, are omitted.
    """
    if times[0] == times[-1]:
        return np.empty((0, 2), np.int64)
    # The history began up to one step, or one of its pauses, before its first time.
    lead_time = max(_compute_typical_step(times), min(np.diff(times).max(), length // 10))
    window_count = (times[-1] - times[0] + lead_time - length) // step + 1
    # Only a window whose last step has rows is listed, so pauses cost no memory.
    step_indices = np.unique((times[-1] - times) // step)[::-1]
    ends = times[-1] - step * step_indices[step_indices < window_count]
    ranges = times.searchsorted(np.column_stack([ends - length, ends]), side="right")
    return ranges[ranges[:, 1] > ranges[:, 0]]


def _compute_typical_step(times: Array) -> np.timedelta64:
    steps = np.diff(times)
    return np.median(steps[steps > np.timedelta64(0, "s")])
