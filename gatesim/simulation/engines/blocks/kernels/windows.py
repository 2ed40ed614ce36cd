"""The loop over many windows."""

from gatesim.core.arrays import Array
from gatesim.simulation.engines.blocks.kernels.blocks import Blocks, draw_blocks
from gatesim.simulation.engines.blocks.kernels.compiler import compile_kernel
from gatesim.simulation.engines.blocks.kernels.evaluation import (
    PackedPlans,
    Workspace,
    evaluate_lanes,
)
from gatesim.simulation.engines.blocks.kernels.tables import Lanes


@compile_kernel
def simulate_windows(
    blocks: Blocks,
    plans: PackedPlans,
    lanes: Lanes,
    window_count: int,
    paths: Array,
    window_counts: Array,
    workspace: Workspace,
    sums: Array,
) -> None:
    """Draw and evaluate one batch of lanes at a time. `window_counts` holds a 1 for each lane."""
    for start in range(0, window_count, len(window_counts)):
        draw_blocks(blocks, lanes, paths)
        for lane in range(window_count - start, len(window_counts)):
            window_counts[lane] = 0
        evaluate_lanes(plans, paths, window_counts, workspace, sums)
