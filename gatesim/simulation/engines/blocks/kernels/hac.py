"""The HAC t test of `inference.hac_test`, on the lanes that pass a look's other tests.

The cosine basis is orthonormal, so by Parseval's identity the low-frequency terms and the blocks'
sum of squares give the standard error, and bound the statistic that waives the test. The other
terms are computed only for lanes whose verdict those bounds do not determine.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int32, uint32

from gatesim.core.arrays import Array
from gatesim.core.formulas import (
    compute_drift_adjusted_error,
    compute_sum_variance,
    detect_autocorrelation,
    is_t_test_passing,
)
from gatesim.simulation.engines.blocks.kernels.compiler import compile_kernel

MAX_BLOCKS = 48
_UNROLL = 8  # blocks in one pass over the lanes; it divides MAX_BLOCKS
_TILE_LANES = 256  # whose block sums stay in the cache
_DENSE_FRACTION = 0.55  # of the lanes; above it, all of them are computed

# One window size's `CosineWeights`, padded with zeros. A NaN `waiver_limit` is the fixed test.
ESTIMATOR = np.dtype(
    [
        ("row_count", np.float64),
        ("waiver_limit", np.float64),
        ("block_count", np.int32),
        ("term_counts", np.int32, 2),  # of the low frequencies, and of all
        ("edge_cuts", np.int32, MAX_BLOCKS + 1),
        ("block_lengths", np.float32, MAX_BLOCKS),
        ("averages", np.float32, (MAX_BLOCKS, 3)),
        ("cosines", np.float32, (MAX_BLOCKS, MAX_BLOCKS)),
    ],
    align=True,
)
_MEAN, _TERM, _LOW, _HIGH, _WEIGHTED, _RESIDUAL, _MIN_ERROR, _MAX_ERROR = range(8)
_DISCORDANT, _DIFFERENCE_SUM, _GATHERED = range(3)  # the last takes two rows, for alternate edges


class HacWorkspace(NamedTuple):
    """Scratch arrays. Plans that look at the same row count share `error_bounds`."""

    error_bounds: Array  # [(lower, upper), lane]; (0, inf) until they are computed
    is_selected: Array
    lane_indices: Array
    running_sums: Array  # [count, lane of the tile]
    block_sums: Array  # [block, lane of the tile], centred
    statistics: Array  # [statistic, lane of the tile]

    @classmethod
    def from_sizes(cls, lane_count: int) -> HacWorkspace:
        return cls(
            np.empty((2, lane_count), np.float32),
            np.empty(lane_count, np.uint32),
            np.empty(lane_count, np.uint32),
            np.empty((_GATHERED + 2, _TILE_LANES), np.int32),
            np.zeros((MAX_BLOCKS, _TILE_LANES), np.float32),
            np.empty((_MAX_ERROR + 1, _TILE_LANES), np.float32),
        )


@compile_kernel
def apply_hac_test(
    estimator: Any, look: Any, paths: Array, flags: Array, workspace: HacWorkspace
) -> int:
    """Clear the flag of each lane that fails the test at `look`, and return the flags' sum."""
    lower, upper = workspace.error_bounds[0], workspace.error_bounds[1]
    difference_sums = paths[look["cut"], 1]
    is_selected = workspace.is_selected
    lane_indices = workspace.lane_indices
    null_difference_sum, critical_value = look["null_difference_sum"], look["critical_value"]
    for stage in range(2):
        undecided_count = int32(0)
        for lane in range(len(flags)):
            excess = float32(difference_sums[lane]) - null_difference_sum
            may_pass = is_t_test_passing(excess, lower[lane], critical_value) & (flags[lane] != 0)
            may_fail = not is_t_test_passing(excess, upper[lane], critical_value)
            needs_bounds = (stage == 1) | (upper[lane] == float32(np.inf))
            is_selected[lane] = is_undecided = may_pass & may_fail & needs_bounds
            undecided_count = int32(undecided_count + is_undecided)
        # Consecutive lanes load as vectors, which is cheaper than gathering most of them.
        is_dense = stage == 0 and undecided_count > _DENSE_FRACTION * len(flags)
        selected_count = uint32(0)
        for lane in range(len(flags) if undecided_count else 0):  # a branch would be mispredicted
            lane_indices[selected_count] = lane
            selected_count += is_selected[lane] | is_dense
        for start in range(0, selected_count, _TILE_LANES):
            tile = lane_indices[start : min(start + _TILE_LANES, selected_count)]
            _load_tile(estimator, paths, tile, workspace)
            _compute_error_bounds(estimator, estimator["term_counts"][stage], tile, workspace)
    total = int32(0)
    for lane in range(len(flags)):
        is_passing = is_t_test_passing(
            float32(difference_sums[lane]) - null_difference_sum, upper[lane], critical_value
        )
        flags[lane] = flag = flags[lane] & -int32(is_passing)
        total = int32(total + flag)
    return total


@compile_kernel
def _load_tile(estimator: Any, paths: Array, tile: Array, workspace: HacWorkspace) -> None:
    """Load the tile's block sums. Centring them keeps their sum of squares accurate in float32."""
    running_sums, block_sums, statistics = workspace[3:]
    block_count, edge_cuts = estimator["block_count"], estimator["edge_cuts"]
    last_cut, row_count, lane_count = edge_cuts[block_count], estimator["row_count"], len(tile)
    for row in range(2):
        for index in range(lane_count):
            running_sums[row, index] = paths[last_cut, row, tile[index]]
    for index in range(lane_count):
        statistics[_MEAN, index] = running_sums[_DIFFERENCE_SUM, index] / row_count
        statistics[_RESIDUAL, index] = 0
    is_consecutive = tile[-1] - tile[0] == lane_count - 1
    previous = paths[0, 1]
    for block in range(block_count):
        current = paths[edge_cuts[block + 1], 1]
        if is_consecutive:
            current = current[tile[0] :]
        else:
            gathered = running_sums[_GATHERED + block % 2]
            for index in range(lane_count):
                gathered[index] = current[tile[index]]
            current = gathered
        length = estimator["block_lengths"][block]
        reciprocal = float32(1) / length
        for index in range(lane_count):
            block_sum = float32(int32(current[index] - previous[index]))
            block_sums[block, index] = centred = block_sum - length * statistics[_MEAN, index]
            statistics[_RESIDUAL, index] += centred * centred * reciprocal
        previous = current


@compile_kernel
def _compute_error_bounds(
    estimator: Any, term_count: int, tile: Array, workspace: HacWorkspace
) -> None:
    """Set the tile's `error_bounds` from the first `term_count` cosine terms."""
    running_sums, block_sums, statistics = workspace[3:]
    cosines, averages, lane_count = estimator["cosines"], estimator["averages"], len(tile)
    for row in range(_TERM, _RESIDUAL):
        for index in range(lane_count):
            statistics[row, index] = 0
    for term in range(term_count):
        for start in range(0, estimator["block_count"], _UNROLL):
            w0, w1, w2, w3, w4, w5, w6, w7 = cosines[term, start : start + _UNROLL]
            sums = block_sums[start:]
            for index in range(lane_count):
                statistics[_TERM, index] += (
                    (w0 * sums[0, index] + w1 * sums[1, index])
                    + (w2 * sums[2, index] + w3 * sums[3, index])
                ) + (
                    (w4 * sums[4, index] + w5 * sums[5, index])
                    + (w6 * sums[6, index] + w7 * sums[7, index])
                )
        low_weight, high_weight, weight = averages[term, 0], averages[term, 1], averages[term, 2]
        for index in range(lane_count):
            square = statistics[_TERM, index] * statistics[_TERM, index]
            statistics[_TERM, index] = 0
            statistics[_LOW, index] += low_weight * square
            statistics[_HIGH, index] += high_weight * square
            statistics[_WEIGHTED, index] += weight * square
            statistics[_RESIDUAL, index] -= square
    # The weights of the remaining terms decrease. If no term remains, they are all 0.
    high_weight, max_weight = averages[term_count, 1], averages[term_count, 2]
    min_weight = min(averages[estimator["term_counts"][1] - 1, 2], max_weight)
    row_count, limit = estimator["row_count"], estimator["waiver_limit"]
    difference_sums, discordant = running_sums[_DIFFERENCE_SUM], running_sums[_DISCORDANT]
    for index in range(lane_count):
        low, weighted = row_count * statistics[_LOW, index], statistics[_WEIGHTED, index]
        residual = max(statistics[_RESIDUAL, index], float32(0))
        high = row_count * (statistics[_HIGH, index] + high_weight * residual)
        difference_sum = np.float64(difference_sums[index])
        independent = compute_sum_variance(
            discordant[index], difference_sum * difference_sum / row_count, row_count
        )
        error = compute_drift_adjusted_error(low, high)
        statistics[_MIN_ERROR, index] = error * detect_autocorrelation(
            row_count * (weighted + min_weight * residual), independent, limit
        )
        statistics[_MAX_ERROR, index] = error * detect_autocorrelation(
            row_count * (weighted + max_weight * residual), independent, limit
        )
    if np.isnan(limit):
        for index in range(lane_count):
            error = np.sqrt(row_count * statistics[_LOW, index])
            statistics[_MIN_ERROR, index] = statistics[_MAX_ERROR, index] = error
    error_bounds = workspace.error_bounds
    for index in range(lane_count):
        error_bounds[0, tile[index]] = statistics[_MIN_ERROR, index]
        error_bounds[1, tile[index]] = statistics[_MAX_ERROR, index]
