"""Compare two models at one precision, where one of them was stored with fewer digits.

The gate reports the values as they were read. It uses the pair from here only to withhold a verdict
that rounding explains.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import Sample
from gatesim.metrics.weighted import WeightedMean

_PROBE_ROW_COUNT = 4000  # the precision is inferred from this many evenly spaced rows
_MIN_EXPLAINED_SHARE = 0.75  # of the rows that differ
_MIN_STEP_COUNT = 6  # in the largest value; smaller integers may be grades, not rounded numbers
_FLOAT32_ERROR = 2.0**-22  # relative, including that of printing a float32 in decimal
_NEGLIGIBLE_ERROR, _NEGLIGIBLE_TOLERANCE = 2e-5, 1e-3  # relative to the spread of the scores

type StepFunction = Callable[[Array], Array]  # the unit in the last place of each value


class _Mode(NamedTuple):
    """A rounding function, and the range of `(exact - rounded) / step` that it can leave."""

    function: Callable[[Array], Array]
    low: float
    high: float


_MODES = (
    _Mode(np.rint, -0.5, 0.5),
    _Mode(np.floor, 0, 1),
    _Mode(np.ceil, -1, 0),
    _Mode(np.trunc, 0, 1),  # of absolute values
)
# A loss inherits its prediction's rounding error with either sign.
_LOSS_MODE = _Mode(np.rint, -1, 1)


def equalize_precision(pair: Sample) -> Sample | None:
    """Return the pair without the differences that lost digits explain; None if there are none."""
    if any(values.dtype.kind != "f" for values in pair.results):
        return None
    champion, challenger = pair.results
    stride = -(-len(pair) // _PROBE_ROW_COUNT)
    probes = [values[::stride].astype(float) for values in pair.results]
    if np.array_equal(probes[0], probes[1]):
        return None
    holds_row_values = pair.metric.is_mean or isinstance(pair.metric, WeightedMean)
    has_losses = holds_row_values and pair.label is not None
    with np.errstate(all="ignore"):  # a step may overflow or underflow, and then matches no row
        if rounding := _find_rounding(probes[0], probes[1], has_losses):
            return replace(pair, results=(champion, _round_like(champion, challenger, *rounding)))
        if rounding := _find_rounding(probes[1], probes[0], has_losses):
            return replace(pair, results=(_round_like(challenger, champion, *rounding), challenger))
    # Predictions have no negligible scale: their errors, or their ranks, may be in the last digits.
    if holds_row_values and (tolerance := _find_negligible_tolerance(probes[0], probes[1])):
        is_tie = abs(challenger - champion) <= tolerance
        return replace(pair, results=(champion, np.where(is_tie, champion, challenger)))
    return None


def _find_rounding(
    rounded: Array, exact: Array, has_losses: bool
) -> tuple[StepFunction, _Mode] | None:
    """Return the precision and the mode that turn `exact` into `rounded` on most rows."""
    differs, candidates = rounded != exact, []
    for get_step, uses_last_digit in _infer_precisions(rounded):
        step = get_step(rounded)
        has_more_digits = ~_is_multiple(exact, step)
        if not np.count_nonzero(has_more_digits & uses_last_digit) > uses_last_digit.sum() / 3:
            continue
        step_count = abs(rounded / step).max()
        if step_count < _MIN_STEP_COUNT:
            # Any value in the unit interval has 0 as its floor, so only the nearest is evidence.
            matches = _match_mode(rounded, exact, step, _MODES[0])
            share = min(matches[differs].mean(), matches[uses_last_digit].mean())
            if share >= 0.99 and not rounded.all():  # without zeros, these are just round numbers
                candidates.append((share, get_step, _MODES[0]))
            continue
        is_float32_error = step_count * _FLOAT32_ERROR >= 1
        for mode in (*_MODES, _LOSS_MODE) if has_losses else _MODES:
            matches = _match_mode(rounded, exact, step, mode)
            share = matches[differs].mean()
            if share >= _MIN_EXPLAINED_SHARE and (
                is_float32_error or not _is_constant_shift((exact - rounded)[matches])
            ):
                candidates.append((share, get_step, mode))
    return max(candidates, key=itemgetter(0))[1:] if candidates else None


def _is_constant_shift(differences: Array) -> bool:
    """Lost digits vary from row to row, whereas a real gain may be the same on each."""
    return bool(differences.std() < 0.1 * abs(differences.mean()))


def _infer_precisions(values: Array) -> Iterator[tuple[StepFunction, Array]]:
    """Yield the fewest decimal places, significant digits and mantissa bits that hold `values`,
    each with a mask of the values that need the last of them.
    """
    if not (largest := abs(values).max()) > 0:
        return
    exponent = int(np.floor(np.log10(largest)))
    fixed_steps = 10.0 ** np.arange(exponent, exponent - 11, -1)
    for step_functions in (
        [partial(np.full_like, fill_value=step, dtype=float) for step in fixed_steps],
        [partial(_get_relative_step, base=10, digit_count=count) for count in range(1, 11)],
        # bfloat16, float16 and float32
        [partial(_get_relative_step, base=2, digit_count=count) for count in (8, 11, 24)],
    ):
        uses_last_digit = values != 0
        for get_step in step_functions:
            step = get_step(values)
            is_multiple = _is_multiple(values, step)
            if is_multiple.mean() >= 0.99:
                yield get_step, uses_last_digit
                break
            uses_last_digit = ~is_multiple


def _get_relative_step(values: Array, base: int, digit_count: int) -> Array:
    logarithms = np.log(abs(values).astype(float).clip(1e-290)) / np.log(base)
    return float(base) ** (np.floor(logarithms + 1e-12) + 1 - digit_count)


def _is_multiple(values: Array, step: Array) -> Array:
    """Allow for a decimal that was then stored as a float32, if the step is far coarser."""
    counts = values / step
    return abs(counts - np.rint(counts)) <= np.minimum(_FLOAT32_ERROR * abs(counts), 1e-3)


def _match_mode(rounded: Array, exact: Array, step: Array, mode: _Mode) -> Array:
    """The range is closed, since `exact` may itself be rounded, to more digits."""
    residuals = (exact - rounded) / step
    if mode.function is np.trunc:
        residuals *= np.sign(exact)
    return (residuals >= mode.low - 1e-3) & (residuals <= mode.high + 1e-3)


def _round_like(rounded: Array, exact: Array, get_step: StepFunction, mode: _Mode) -> Array:
    """Rows that really differ are rounded too, or they would keep the mode's bias."""
    is_tie = _match_mode(rounded, exact, get_step(rounded), mode)
    step = get_step(exact)
    result = np.where(_is_multiple(exact, step), exact, mode.function(exact / step) * step)
    np.copyto(result, rounded, where=is_tie)
    return result


def _find_negligible_tolerance(champion: Array, challenger: Array) -> float:
    """Return a tolerance for ties if most differences are of the size of float32's error or of
    the sixth decimal, as when predictions were rounded before they were scored; otherwise 0.
    """
    differs = champion != challenger
    differences = (challenger - champion)[differs]
    # A median, since one huge value must not make every real difference look small.
    deviations = abs(champion - np.median(champion))
    spread = float(np.median(deviations[deviations > 0]) if deviations.any() else abs(champion[0]))
    limit = np.minimum(_FLOAT32_ERROR * abs(champion[differs]), _NEGLIGIBLE_TOLERANCE * spread)
    if not _is_constant_shift(differences):
        limit = np.maximum(limit, _NEGLIGIBLE_ERROR * spread)
    is_negligible = np.mean(abs(differences) <= limit) >= _MIN_EXPLAINED_SHARE
    return _NEGLIGIBLE_TOLERANCE * spread if is_negligible else 0.0
