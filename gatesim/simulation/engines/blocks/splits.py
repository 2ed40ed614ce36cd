"""Choose a window's block lengths. Longer blocks need fewer draws, but larger tables.

Costs are approximate seconds on one core. They affect only speed, and they are constants, so the
choice is the same on every machine.
"""

from collections import Counter
from functools import lru_cache
from math import inf, log2

from gatesim.simulation.engines.blocks.distribution import compute_support
from gatesim.simulation.engines.blocks.kernels.blocks import COUNT_BITS
from gatesim.simulation.engines.blocks.kernels.tables import MAX_OUTCOMES
from gatesim.simulation.processes.chain import Chain

Segments = tuple[tuple[int, int], ...]  # each length between cuts, and how often it occurs
Split = dict[int, dict[int, int]]  # segment length -> block length -> block count

DRAW_SECONDS = 4e-9
_TABLE_SECONDS = 8e-5
_MAX_TABLE_VALUES = 4_000_000  # in the distributions of all of a sampler's tables


def choose_split(chain: Chain, segments: Segments, window_count: int) -> Split:
    best_split, min_cost = None, inf
    non_improving_count = 0
    for max_block_length, splits in _list_candidate_splits(segments):
        cost, split = min(
            (
                (_estimate_seconds(chain, max_block_length, block_counts, window_count), split)
                for split, block_counts in splits
            ),
            key=lambda pair: pair[0],
        )
        non_improving_count = non_improving_count + 1 if cost >= min_cost else 0
        if cost < min_cost or best_split is None:
            best_split, min_cost = split, cost
        draw_seconds = window_count * splits[0][1].total() * DRAW_SECONDS  # bounds any saving
        if non_improving_count == 2 or cost == inf or draw_seconds < 2 * _TABLE_SECONDS:
            break
    assert best_split is not None
    return best_split


@lru_cache(maxsize=256)
def _list_candidate_splits(
    segments: Segments,
) -> list[tuple[int, list[tuple[Split, Counter[int]]]]]:
    """Return two splits for each maximum block length: an even one, and one in powers of two."""
    max_segment_length = max(length for length, _ in segments)
    candidates = []
    for max_block_length in (
        2**power for power in range(3, max(max_segment_length - 1, 7).bit_length() + 1)
    ):
        splits = []
        for method in (_split_evenly, _split_into_powers):
            split = {length: method(length, max_block_length) for length, _ in segments}
            block_counts: Counter[int] = Counter()
            for length, repeats in segments:
                block_counts.update(
                    {block: count * repeats for block, count in split[length].items()}
                )
            splits.append((split, block_counts))
        candidates.append((min(max_block_length, max_segment_length), splits))
    return candidates


def _split_evenly(length: int, max_block_length: int) -> dict[int, int]:
    min_block_count = -(-length // max_block_length)
    # Slightly more blocks are cheaper if they have equal lengths, and so share one table.
    counts = range(min_block_count, min_block_count + min(min_block_count // 2, 64) + 1)
    block_count = next((count for count in counts if length % count == 0), min_block_count)
    base_length, longer_count = divmod(length, block_count)
    split = {base_length: block_count - longer_count, base_length + 1: longer_count}
    return {block_length: count for block_length, count in split.items() if count}


def _split_into_powers(length: int, max_block_length: int) -> dict[int, int]:
    full_block_count, remainder = divmod(length, max_block_length)
    bits = {1 << bit: 1 for bit in range(remainder.bit_length()) if remainder >> bit & 1}
    return ({max_block_length: full_block_count} if full_block_count else {}) | bits


def _estimate_seconds(
    chain: Chain, max_block_length: int, block_counts: Counter[int], window_count: int
) -> float:
    discordant, losses = (
        axis.last - axis.first + 1 for axis in compute_support(chain, max_block_length)
    )
    state_count, draw_count = chain.state_count, block_counts.total()
    end_state_count = state_count if draw_count > 1 else 1
    grid_size = discordant * losses
    value_count = end_state_count**2 * grid_size * sum(block_counts) / max_block_length
    is_too_wide = (
        discordant + 2 * losses > 0.9 * 2**COUNT_BITS
        or end_state_count * grid_size > 0.8 * MAX_OUTCOMES
    )
    if is_too_wide or value_count > _MAX_TABLE_VALUES:
        return inf
    power_seconds = (
        value_count
        / end_state_count**2
        * (state_count**3 + 2 * state_count**2)
        * log2(max_block_length + 1)
        * 0.4e-9
    )
    build_seconds = len(block_counts) * _TABLE_SECONDS + power_seconds + value_count * 1.6e-8
    table_bytes = 5 * end_state_count**2 * grid_size * max(block_counts) / max_block_length
    cache_penalty = 1 + min(table_bytes / 2.5e6, 6)  # the cache is shared with other workers
    return build_seconds + window_count * draw_count * DRAW_SECONDS * cache_penalty
