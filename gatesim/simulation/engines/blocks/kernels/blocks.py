"""Draw windows a block of rows at a time."""

from typing import NamedTuple

import numpy as np
from numba import int32, uint32

from gatesim.core.arrays import Array
from gatesim.simulation.engines.blocks.kernels.compiler import compile_kernel
from gatesim.simulation.engines.blocks.kernels.tables import (
    STATE_SHIFT,
    Entries,
    Lanes,
    draw_outcomes,
)

COUNT_BITS = STATE_SHIFT // 2

# A step adds `repeats` blocks from one table to the counts at cut `source`, and stores them at cut
# `target`. An outcome packs the difference sum in its low bits and the discordant count above it,
# as offsets from `min_difference_sum` and `min_discordant`.
STEP = np.dtype(
    [
        (name, np.int32)
        for name in ("source", "target", "repeats", "table", "min_discordant", "min_difference_sum")
    ]
)
_MASK = (1 << COUNT_BITS) - 1


class Blocks(NamedTuple):
    """The steps that draw a window, and their tables."""

    steps: Array
    tables: Array
    entries: Entries


@compile_kernel
def draw_blocks(blocks: Blocks, lanes: Lanes, paths: Array) -> None:
    steps, tables, entries = blocks
    outcomes = lanes.outcomes
    for lane in range(len(outcomes)):  # the first table has one start state
        outcomes[lane] = 0
    for step in steps:
        source = step["source"]
        target = step["target"]
        min_discordant = step["min_discordant"]
        min_difference_sum = step["min_difference_sum"]
        for _ in range(step["repeats"]):
            draw_outcomes(entries, tables[step["table"]], lanes)
            if source == target:  # separate loops, so that both vectorise
                for lane in range(len(outcomes)):
                    discordant, difference_sum = _unpack_counts(
                        outcomes[lane], min_discordant, min_difference_sum
                    )
                    paths[target, 0, lane] += discordant
                    paths[target, 1, lane] += difference_sum
            else:
                for lane in range(len(outcomes)):
                    discordant, difference_sum = _unpack_counts(
                        outcomes[lane], min_discordant, min_difference_sum
                    )
                    paths[target, 0, lane] = paths[source, 0, lane] + discordant
                    paths[target, 1, lane] = paths[source, 1, lane] + difference_sum
            source = target


@compile_kernel
def _unpack_counts(outcome: int, min_discordant: int, min_difference_sum: int) -> tuple[int, int]:
    """Return the discordant count and difference sum. The casts keep vectors 32 bits wide."""
    discordant = int32(uint32(outcome >> COUNT_BITS) & uint32(_MASK))
    return int32(min_discordant + discordant), int32(
        min_difference_sum + int32(outcome & uint32(_MASK))
    )
