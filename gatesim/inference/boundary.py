"""Binary tests as integer tables, which the engines read instead of computing p-values.

For each difference sum, a table holds the maximum discordant count at which it passes. The required
sum grows as the square root of that count, so a few dozen entries cover any window.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from gatesim.core.arrays import Array
from gatesim.inference.binary_tests import BinaryTest

Tests = tuple[tuple[BinaryTest, Array], ...]  # each with its level at every look

# `sign` is -1 where a larger discordant count makes passing easier, as at a level above 0.5.
TABLE_LOCATION = np.dtype(
    [(name, np.int32) for name in ("start", "size", "first_difference_sum", "sign")]
)
# A look passes if `difference_sum >= min_difference_sum` and
# `discordant <= curvature * (difference_sum - 1) ** 2 + offset`.
# `curvature` is 0 if no such parabola equals the look's table.
PARABOLA = np.dtype(
    [("min_difference_sum", np.int32), ("curvature", np.float32), ("offset", np.float32)]
)
_NEVER, _ALWAYS = -(2**30), 2**30
_UNUSED_ROW_COUNT = 10**9  # for tests that ignore the row count
_MAX_CACHED_LOOKS, _KNOT_STEP = 50, 16


@dataclass(frozen=True)
class Boundary:
    """Which counts pass at each look."""

    locations: Array  # of each look's table, whose end entries apply to all sums beyond them
    max_discordant: Array  # times the table's sign
    parabolas: Array  # the same verdicts in closed form, which a kernel evaluates as vectors

    def is_passing(self, difference_sum: Array, discordant: Array) -> Array:
        """Return which counts [window, look] pass."""
        start, size, first_difference_sum, sign = (
            self.locations[name] for name in TABLE_LOCATION.names or ()
        )
        entry = start + (difference_sum - first_difference_sum).clip(0, size - 1)
        return sign * discordant <= self.max_discordant[entry]

    def get_max_losses(self, look: int, discordant: Array) -> Array:
        """Return the maximum loss count that passes; negative if none does."""
        start, size, first_difference_sum, sign = self.locations[look].item()
        required_offset = np.searchsorted(
            self.max_discordant[start : start + size], sign * discordant
        )
        return (discordant - first_difference_sum - required_offset) // 2


def build_boundary(
    tests: Tests, looks: Array, min_discordant: Array, max_discordant: Array
) -> Boundary:
    """Return the counts that pass all `tests`, within each look's range of discordant counts."""
    uses_row_count = any(test.min_gain for test, _ in tests)
    if len(looks) > 1 and not uses_row_count and all(np.ptp(levels) == 0 for _, levels in tests):
        first_look_tests = tuple((test, levels[:1]) for test, levels in tests)
        shared_boundary = build_boundary(
            first_look_tests,
            looks[-1:],
            min_discordant.min(keepdims=True),
            max_discordant.max(keepdims=True),
        )
        return replace(
            shared_boundary,
            locations=shared_boundary.locations.repeat(len(looks)),
            parabolas=shared_boundary.parabolas.repeat(len(looks)),
        )
    build = _build_tables
    if len(looks) <= _MAX_CACHED_LOOKS:
        # Widen the ranges, so that other cells can share the cached tables.
        min_discordant = (min_discordant**0.5 // 16 * 16) ** 2
        max_discordant = (max_discordant**0.5 // 16 * 16 + 16) ** 2
        build = _build_cached_tables
    row_counts = looks if uses_row_count else np.full(len(looks), _UNUSED_ROW_COUNT)
    ranges = np.minimum([min_discordant, max_discordant, row_counts], row_counts).astype(np.int64)
    return build(tuple((test, levels.tobytes()) for test, levels in tests), ranges.tobytes())


def _build_tables(tests: tuple[tuple[BinaryTest, bytes], ...], ranges: bytes) -> Boundary:
    min_discordant, max_discordant, row_counts = np.frombuffer(ranges, np.int64).reshape(3, -1)

    def is_passing(look: Array, difference_sum: Array, pairs: Array) -> Array:
        """`pairs` is the number of wins that are cancelled by a loss."""
        wins, losses = pairs + np.maximum(difference_sum, 0), pairs - np.minimum(difference_sum, 0)
        passed = np.ones(len(look), bool)
        for test, levels in tests:
            passed &= test.is_passing(wins, losses, row_counts[look], np.frombuffer(levels)[look])
        return passed

    def count_pairs(discordant: Array, difference_sum: Array) -> Array:
        return np.maximum(discordant - abs(difference_sum), 0) // 2

    ends = np.concatenate([min_discordant, max_discordant])
    looks = np.tile(np.arange(len(row_counts)), 2)
    threshold_at_min, threshold_at_max = _bisect_ranges(
        lambda end, difference_sum: is_passing(
            looks[end], difference_sum, count_pairs(ends[end], difference_sum)
        ),
        -max_discordant[looks] - 1,
        max_discordant[looks] + 1,
    ).reshape(2, -1)

    locations = np.empty(len(row_counts), TABLE_LOCATION)
    locations["size"] = sizes = abs(threshold_at_max - threshold_at_min) + 2
    locations["start"] = starts = sizes.cumsum() - sizes
    locations["first_difference_sum"] = np.minimum(threshold_at_min, threshold_at_max) - 1
    locations["sign"] = np.where(threshold_at_min <= threshold_at_max, 1, -1)

    # A sum between the two thresholds passes at only one end of the range: find the crossing.
    look = np.repeat(np.arange(len(row_counts)), sizes)
    difference_sum = np.arange(len(look)) + (locations["first_difference_sum"] - starts)[look]
    sign = locations["sign"][look]

    def find_crossings(entries: Array, *guesses: Array) -> Array:
        entry_looks = look[entries]
        entry_sums = difference_sum[entries]
        is_reversed = sign[entries] < 0
        return _bisect_ranges(
            lambda indices, pairs: (
                is_passing(entry_looks[indices], entry_sums[indices], pairs) == is_reversed[indices]
            ),
            count_pairs(min_discordant[entry_looks], entry_sums),
            count_pairs(max_discordant[entry_looks], entry_sums),
            guesses,
        )

    entries = np.arange(len(look))
    guesses: list[Array] = []
    if len(entries) > _KNOT_STEP**3:  # the crossing's square root is nearly linear between knots
        offsets = entries - starts[look]
        knots = entries[(offsets % _KNOT_STEP == 1) | (offsets == sizes[look] - 2)]
        roots = np.interp(
            entries, knots, np.sqrt(abs(difference_sum[knots]) + 2 * find_crossings(knots))
        )
        guess = count_pairs(np.rint(roots**2).astype(np.int64), difference_sum)
        guesses = [guess + step for step in (0, -1, 1, -8, 8, -256, 256)]
    crossings = find_crossings(entries, *guesses)
    table = sign * (abs(difference_sum) + 2 * (crossings - (sign > 0)))
    table[starts], table[starts + sizes - 1] = _NEVER, _ALWAYS
    parabolas = _fit_parabolas(
        locations, look, difference_sum, table, max_discordant, np.frombuffer(tests[0][1])
    )
    return Boundary(locations, table.astype(np.int32), parabolas)


def _fit_parabolas(
    locations: Array,
    look: Array,
    difference_sum: Array,
    table: Array,
    max_discordant: Array,
    levels: Array,
) -> Array:
    """Shift each look's continuity-corrected z test until it separates the table's entries.

    `look`, `difference_sum` and `table` describe the entries. The discordant count has the parity
    of the difference sum, so an entry `d` means that `d` passes and `d + 2` fails.
    """
    starts, parabolas = locations["start"], np.zeros(len(locations), PARABOLA)
    curvature = (ndtri(levels.clip(1e-300, 0.49)) ** -2).astype(np.float32)
    curve, can_pass = curvature[look] * (difference_sum - 1.0) ** 2, table >= abs(difference_sum)
    max_passing = np.minimum(table, max_discordant[look])
    low = np.maximum.reduceat(np.where(can_pass, max_passing - curve, -np.inf), starts)
    high = np.minimum.reduceat(np.where(can_pass, table + 2 - curve, np.inf), starts)
    min_difference_sum = np.minimum.reduceat(np.where(can_pass, difference_sum, _ALWAYS), starts)
    rounding = 1e-6 * (max_discordant + abs(low) + 1)  # of single precision, with a margin
    is_exact = (high - low > 2 * rounding) & (min_difference_sum > 0) & (locations["sign"] > 0)
    parabolas["min_difference_sum"] = np.where(is_exact, min_difference_sum, _NEVER)
    parabolas["curvature"] = curvature * is_exact
    parabolas["offset"] = np.where(is_exact, low + rounding, 0)
    return parabolas


_build_cached_tables = lru_cache(maxsize=1024)(_build_tables)


def _bisect_ranges(
    predicate: Callable[[Array, Array], Array],
    low: Array,
    high: Array,
    guesses: Sequence[Array] = (),
) -> Array:
    """Return, for each range, the smallest value above `low` at which `predicate` is true."""

    def update_ranges(candidates: Array) -> None:
        active = np.flatnonzero((low < candidates) & (candidates < high))
        is_true = predicate(active, candidates[active])
        high[active[is_true]] = candidates[active[is_true]]
        low[active[~is_true]] = candidates[active[~is_true]]

    for guess in guesses:
        update_ranges(guess)
    while (high - low > 1).any():
        update_ranges((low + high) // 2)
    return high
