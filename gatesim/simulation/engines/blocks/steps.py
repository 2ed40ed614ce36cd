"""The steps that draw a window's counts at its cuts, and the tables that they read."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.simulation.engines.blocks.distribution import compute_block_distribution
from gatesim.simulation.engines.blocks.kernels.blocks import COUNT_BITS, STEP, Blocks
from gatesim.simulation.engines.blocks.kernels.tables import STATE_SHIFT
from gatesim.simulation.engines.blocks.splits import choose_split
from gatesim.simulation.engines.blocks.table_builder import TableBuilder
from gatesim.simulation.processes.chain import Chain

_ZERO = np.zeros(1, np.int64)
_MIN_PROBABILITY = 2e-15  # just above the FFT's rounding error


def plan_draws(chain: Chain, cuts: Array, window_count: int) -> Blocks:
    table_builder, lengths = TableBuilder(), np.diff(cuts)
    distinct_lengths, length_counts = (
        array.tolist() for array in np.unique(lengths, return_counts=True)
    )
    split = choose_split(
        chain, tuple(zip(distinct_lengths, length_counts, strict=True)), window_count
    )
    draw_counts = {0: 1}  # of each block length, in one window
    for length, count in zip(distinct_lengths, length_counts, strict=True):
        for block_length, repeats in split[length].items():
            draw_counts[block_length] = draw_counts.get(block_length, 0) + count * repeats
    by_state = sum(draw_counts.values()) > 2

    @cache
    def build_table(row_count: int) -> tuple[int, int, int]:
        """Return the table's index, and the offsets of its discordant counts and sums."""
        probabilities, outcomes, min_discordant, min_difference_sum = _list_outcomes(
            chain, row_count, by_state
        )
        start_probabilities = chain.stationary if len(probabilities) > 1 else np.ones(1)
        # A single-draw window gets only an alias table, from which `Sampler` reads probabilities.
        draw_count = window_count * draw_counts[row_count] * by_state
        index = table_builder.add_table(
            probabilities.copy(), outcomes, start_probabilities, draw_count
        )
        return index, min_discordant, min_difference_sum

    # A block of no rows draws the first state.
    steps = (
        [_build_steps(0, _ZERO, 1, *build_table(0))] if by_state and chain.state_count > 1 else []
    )
    for length, block_counts in split.items():
        targets = np.flatnonzero(lengths == length) + 1
        for index, (block_length, repeats) in enumerate(block_counts.items()):
            steps.append(
                _build_steps(targets - (index == 0), targets, repeats, *build_table(block_length))
            )
    all_steps = np.concatenate(steps).view(STEP).ravel()
    return Blocks(
        all_steps[np.argsort(all_steps["target"], kind="stable")], *table_builder.build_arrays()
    )


@lru_cache(maxsize=6)  # windows of different sizes often have the same blocks
def _list_outcomes(chain: Chain, row_count: int, by_state: bool) -> tuple[Array, Array, int, int]:
    """Return a block's probabilities [start, outcome], its outcomes, and their two offsets."""
    grid, discordant, losses = (
        compute_block_distribution(chain, row_count, by_state=by_state)
        if row_count
        else (chain.stationary.reshape(1, -1, 1, 1), _ZERO, _ZERO)
    )
    probabilities = grid.reshape(len(grid), -1)
    indices = np.flatnonzero(probabilities.max(axis=0) > _MIN_PROBABILITY)
    state, discordant_index, loss_index = np.unravel_index(indices, grid.shape[1:])
    counts = discordant[discordant_index]
    difference_sums = counts - 2 * losses[loss_index]
    min_discordant, min_difference_sum = int(counts.min()), int(difference_sums.min())
    outcomes = (
        state << STATE_SHIFT
        | counts - min_discordant << COUNT_BITS
        | difference_sums - min_difference_sum
    )
    probabilities = probabilities.take(indices, axis=1)
    probabilities *= probabilities > _MIN_PROBABILITY
    return probabilities, outcomes.astype(np.uint32), min_discordant, min_difference_sum


def _build_steps(*fields: Any) -> Array:
    """Return [step, field] from the fields of `STEP`, in order. The targets must be an array."""
    steps = np.empty((len(fields[1]), len(fields)), np.int32)
    for column, values in enumerate(fields):
        steps[:, column] = values
    return steps
