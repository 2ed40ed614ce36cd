"""The rows on which each retrain is tested: its first so many, or those of its first days."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.durations import parse_duration
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option, format_value_list
from gatesim.core.sample import Sample


class RetrainWindows(NamedTuple):
    """One for each model after the first, except a last one whose window is incomplete."""

    starts: Array
    ends: Array
    notices: list[Notice]


def find_retrain_windows(sample: Sample, window: int | str) -> RetrainWindows:
    """The models are in the order of their starts. `window` is a row count or a duration."""
    starts = np.array([start for start, _ in sample.spans])
    _require_successive_starts(sample.names, starts)
    names, starts = sample.names[1:], starts[1:]
    if isinstance(window, int):
        windows, is_complete = _find_row_windows(names, starts, window, len(sample))
    else:
        times = sample.require_times(format_option("window", window))[: len(sample)]
        windows, is_complete = _find_time_windows(names, starts, window, times)
    if not is_complete:
        notice = Notice("incomplete_window", {"model": names[-1], "window": window})
        windows = RetrainWindows(windows.starts[:-1], windows.ends[:-1], [*windows.notices, notice])
    if not len(windows.ends) or windows.ends[0] == len(sample):
        option = format_option("rows" if isinstance(window, int) else "window", window)
        raise GatesimError(t"no rows follow the first decision. Use less than {option}.")
    return windows


def _require_successive_starts(names: Sequence[str], starts: Array) -> None:
    first_names = [name for name, start in zip(names, starts, strict=True) if start == starts[0]]
    if len(first_names) > 1 and len(names) > 2:
        raise GatesimError(
            t"{format_value_list(first_names, 10)} start on the same row, so they are not "
            t"successive retrains, and any of them could be the first model. Name the models with "
            t"{format_option('models', 'PATTERN')} (in Python, an option of gatesim.read), and "
            t"leave each one's column empty until it exists. If the rows are not oldest first, add "
            t"{format_option('order', 'COL')}."
        )
    for index in range(1, len(names) - 1):
        if starts[index] == starts[index + 1]:
            raise GatesimError(
                f"{names[index]!r} and {names[index + 1]!r} start on the same row, so the window "
                "of one runs into the next retrain. Keep one of the two."
            )


def _find_row_windows(
    names: Sequence[str], starts: Array, row_count: int, history_row_count: int
) -> tuple[RetrainWindows, bool]:
    """Also return whether the last window is complete."""
    if (distances := np.diff(starts)).min(initial=row_count) < row_count:
        index = int(distances.argmin())
        distance = int(distances[index])
        raise GatesimError(
            t"the window of {row_count:,} rows for {names[index]!r} runs into the next retrain: "
            t"{names[index + 1]!r} starts {distance:,} rows after it. Use "
            t"{format_option('rows', distance)} or fewer."
        )
    ends = starts + row_count
    return RetrainWindows(starts, ends, []), bool(ends[-1] <= history_row_count)


def _find_time_windows(
    names: Sequence[str], starts: Array, window: str, times: Array
) -> tuple[RetrainWindows, bool]:
    """Also return whether the last window is complete."""
    duration, notices = parse_duration(window), []
    # A model that lacks some rows of its first time starts at the next time.
    is_partial = (starts > 0) & (times[starts - 1] == times[starts])
    if is_partial.any():
        notices.append(
            Notice("partial_first_time", {"models": np.array(names)[is_partial].tolist()})
        )
        starts = np.where(is_partial, times.searchsorted(times[starts], side="right"), starts)
    for (name, start), (next_name, next_start) in pairwise(zip(names, starts, strict=True)):
        if start == next_start:
            raise GatesimError(
                t"{name!r} and {next_name!r} start at the same time, which a window cannot split. "
                t"Keep one of the two, or use {format_option('rows', 'N')}."
            )
    start_times = times[starts.clip(max=len(times) - 1)]
    # A model began some time between the previous row and its first. So a window may pass the next
    # retrain's first row by that gap, as when weekly retrains begin with a day's first request.
    gaps = np.minimum(start_times - times[(starts - 1).clip(0)], duration / 2)
    earliest_ends = start_times - gaps + duration
    overlaps = (start_times[:-1] + duration > start_times[1:]) & (
        earliest_ends[:-1] >= start_times[1:]
    )
    if overlaps.any():
        index = int(np.flatnonzero(overlaps)[np.diff(start_times)[overlaps].argmin()])
        interval = _format_interval(start_times[index + 1] - start_times[index])
        raise GatesimError(
            t"the window of {window} for {names[index]!r} runs into the next retrain: "
            t"{names[index + 1]!r} starts {interval} after it. Use "
            t"{format_option('window', interval)} or less."
        )
    ends = np.minimum(times.searchsorted(start_times + duration), [*starts[1:], len(times)])
    # The history may end in a gap like those of the last window, such as a night or a whole day.
    steps = np.diff(times)
    min_gap = max(gaps[-1], np.append(steps[steps.astype(bool)], duration).min())
    covered_time = times[-1] + steps[starts[-1] :].max(initial=min_gap)
    is_complete = starts[-1] < len(times) and covered_time >= start_times[-1] + duration
    return RetrainWindows(starts, ends, notices), bool(is_complete)


def _format_interval(interval: np.timedelta64) -> str:
    """Return it as a `Duration`, rounded down."""
    for unit in ("d", "h", "min"):
        count, remainder = divmod(interval, parse_duration(f"1{unit}"))
        if count >= 24 or (count and not remainder):
            return f"{count}{unit}"
    return f"{interval / parse_duration('1s'):g}s"
