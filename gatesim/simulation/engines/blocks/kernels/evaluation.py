"""Apply plans, in the form of tables, to the lanes' paths."""

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int32

from gatesim.core.arrays import Array
from gatesim.simulation.engines.blocks.kernels.compiler import compile_kernel
from gatesim.simulation.engines.blocks.kernels.hac import HacWorkspace, apply_hac_test

LOOK = np.dtype(
    [
        ("plan", np.int32),
        ("cut", np.int32),
        ("min_difference_sum", np.int32),
        ("saved_row_count", np.int32),  # the rows that a window does not read if it stops here
        ("curvature", np.float32),  # of a `PARABOLA` that replaces the efficacy table; else 0
        ("offset", np.float32),
        ("estimator", np.int32),  # of the HAC test; -1 for none
        ("null_difference_sum", np.float32),
        ("critical_value", np.float32),
    ],
    align=True,
)
_NO_MINIMUM: Any = np.int32(-(2**31))


class PackedPlans(NamedTuple):
    """The looks of several plans, ordered so that those with one HAC estimator are adjacent."""

    looks: Array
    efficacy: Array  # for each look, a `Boundary`'s location in `boundaries`; size 0 for no test
    futility: Array
    boundaries: Array
    estimators: Array


class Workspace(NamedTuple):
    """Scratch arrays for one thread."""

    active: Array  # [plan, lane]: the windows that have not stopped
    active_counts: Array
    flags: Array
    table_indices: Array
    hac: HacWorkspace

    @classmethod
    def from_sizes(cls, plan_count: int, lane_count: int) -> Workspace:
        return cls(
            np.empty((plan_count, lane_count), np.int32),
            np.empty(plan_count, np.int32),
            np.empty(lane_count, np.int32),
            np.empty(lane_count, np.uint32),
            HacWorkspace.from_sizes(lane_count),
        )


@compile_kernel
def _apply_boundary(
    boundaries: Array,
    location: Any,
    min_difference_sum: int,
    counts: Array,
    active: Array,
    flags: Array,
    indices: Array,
) -> int:
    """Set `flags` to `active` where the counts pass, and to 0 elsewhere. Return their sum."""
    discordant, difference_sums, total = counts[0], counts[1], int32(0)
    if location["size"] == 0:
        for lane in range(len(flags)):
            flags[lane] = flag = active[lane] & -int32(difference_sums[lane] >= min_difference_sum)
            total = int32(total + flag)
        return total
    table, last_index = boundaries[location["start"] :], int32(location["size"] - 1)
    first_difference_sum, sign = location["first_difference_sum"], location["sign"]
    # Three loops, so that the first and the last vectorise.
    for lane in range(len(flags)):
        indices[lane] = min(
            max(int32(difference_sums[lane] - first_difference_sum), int32(0)), last_index
        )
    for lane in range(len(flags)):
        flags[lane] = table[indices[lane]]
    for lane in range(len(flags)):
        is_passing = (int32(sign * discordant[lane]) <= flags[lane]) & (
            difference_sums[lane] >= min_difference_sum
        )
        flags[lane] = flag = active[lane] & -int32(is_passing)
        total = int32(total + flag)
    return total


@compile_kernel
def _apply_parabola(look: Any, counts: Array, active: Array, flags: Array) -> int:
    """As `_apply_boundary`, with no table lookup."""
    discordant, difference_sums, total = counts[0], counts[1], int32(0)
    min_difference_sum = look["min_difference_sum"]
    curvature = look["curvature"]
    offset = look["offset"]
    for lane in range(len(flags)):
        excess = float32(difference_sums[lane]) - float32(1)
        is_below = float32(discordant[lane]) <= curvature * excess * excess + offset
        flags[lane] = flag = active[lane] & -int32(
            is_below & (difference_sums[lane] >= min_difference_sum)
        )
        total = int32(total + flag)
    return total


@compile_kernel
def evaluate_lanes(
    plans: PackedPlans, paths: Array, window_counts: Array, workspace: Workspace, sums: Array
) -> None:
    """Add each plan's promotions, and the rows that it did not read, to `sums` [plan, 2].

    A lane represents `window_counts[lane]` windows.
    """
    all_active, active_counts, flags, indices, hac_workspace = workspace
    boundaries = plans.boundaries
    lane_count, error_bounds, cached_estimator = len(flags), hac_workspace.error_bounds, -1
    for plan in range(len(sums)):
        active_count = int32(0)
        for lane in range(lane_count):
            all_active[plan, lane] = window_counts[lane]
            active_count = int32(active_count + window_counts[lane])
        active_counts[plan] = active_count
    for look_index in range(len(plans.looks)):
        look = plans.looks[look_index]
        plan = look["plan"]
        min_difference_sum = look["min_difference_sum"]
        estimator = look["estimator"]
        if active_counts[plan] == 0:
            continue
        active, counts = all_active[plan], paths[look["cut"]]
        efficacy, futility = plans.efficacy[look_index], plans.futility[look_index]
        if look["curvature"]:
            stopped_count = _apply_parabola(look, counts, active, flags)
        else:
            stopped_count = _apply_boundary(
                boundaries, efficacy, min_difference_sum, counts, active, flags, indices
            )
        if stopped_count and estimator >= 0:
            for lane in range(lane_count if estimator != cached_estimator else 0):
                error_bounds[0, lane], error_bounds[1, lane] = 0, np.inf
            cached_estimator = estimator
            stopped_count = apply_hac_test(
                plans.estimators[estimator], look, paths, flags, hac_workspace
            )
        for lane in range(lane_count if stopped_count else 0):
            active[lane] -= flags[lane]
        sums[plan, 0] += stopped_count
        if futility["size"]:
            continuing_count = _apply_boundary(
                boundaries, futility, _NO_MINIMUM, counts, active, flags, indices
            )
            stopped_count = int32(active_counts[plan] - continuing_count)
            for lane in range(lane_count):
                active[lane] = flags[lane]
        sums[plan, 1] += np.int64(stopped_count) * look["saved_row_count"]
        active_counts[plan] -= stopped_count
