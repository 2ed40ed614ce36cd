"""Tables that turn random bits into outcomes, with a distribution for each start state.

An alias table represents any distribution, and uses one random word per draw. An optional direct
table holds `floor(probability * width)` copies of each outcome, and uses a quarter of a word. Its
remaining entries fall back to the alias table, which then holds the residual distribution.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint32, uint64

from gatesim.core.arrays import Array
from gatesim.simulation.engines.blocks.kernels.compiler import compile_kernel
from gatesim.simulation.engines.blocks.kernels.randomness import (
    advance_state,
    load_state,
    store_state,
)

STATE_SHIFT = 26  # an outcome has its end state above this bit
MAX_OUTCOMES = 1 << 20
LANES_PER_WORD = 4
FALLBACK_FLAG = 1 << 31

# One table's location. `direct_width` is a power of two, or 0 for no direct part.
TABLE = np.dtype([(name, np.uint32) for name in ("alias", "width", "direct", "direct_width")])


class Entries(NamedTuple):
    """The concatenated entries of several tables."""

    alias: Array
    direct: Array


@compile_kernel
def fill_alias_table(
    probabilities: Array, outcomes: Array, table: Array, small: Array, large: Array
) -> None:
    """Fill `table` with Vose's entries [start, column, (threshold, outcome, alias outcome)].

    `probabilities` [start, outcome] need not sum to 1, and are overwritten. `small` and `large` are
    scratch arrays.
    """
    start_count, width = probabilities.shape
    for start in range(start_count):
        weights, total, small_count, large_count = probabilities[start], 1e-100, 0, 0
        for column in range(width):
            total += weights[column]
        for column in range(width):
            weights[column] *= width / total
            table[start, column, 0] = 0
            table[start, column, 1] = table[start, column, 2] = outcomes[column]
            if weights[column] < 1:
                small[small_count] = column
                small_count += 1
            else:
                large[large_count] = column
                large_count += 1
        while small_count and large_count:
            small_count -= 1
            small_column, large_column = small[small_count], large[large_count - 1]
            table[start, small_column, 0] = int(weights[small_column] * 2.0**32)
            table[start, small_column, 2] = outcomes[large_column]
            weights[large_column] -= 1 - weights[small_column]
            if weights[large_column] < 1:
                large_count -= 1
                small[small_count] = large_column
                small_count += 1


@compile_kernel
def select_alias_index(alias: Array, first_column: Any, width: Any, word: Any) -> Any:
    """Return an outcome's index. The top 44 bits of `word` select a column and its entry."""
    point = (word >> uint64(20)) * width
    column = (first_column + (point >> uint64(44))) * uint64(3)
    return column + uint64(1) + uint64(uint32(point >> uint64(12)) >= alias[column])


class Lanes(NamedTuple):
    """The random state and scratch arrays of a batch of lanes, a multiple of `LANES_PER_WORD`."""

    outcomes: Array  # the latest of each lane
    stream: Array  # for draws from alias tables
    word_streams: Array  # [state word, stream]: one for each word, so that they advance as vectors
    words: Array
    indices: Array
    fallback_indices: Array

    @classmethod
    def from_sizes(cls, lane_count: int, generator: np.random.BitGenerator) -> Lanes:
        """Seed every stream from `generator`."""
        word_count = lane_count // LANES_PER_WORD
        return cls(
            np.zeros(lane_count, np.uint32),
            generator.random_raw(4),
            generator.random_raw((4, word_count)),
            np.empty(word_count, np.uint64),
            np.empty(lane_count, np.uint32),
            np.empty(word_count + lane_count, np.uint32),
        )


@compile_kernel
def draw_outcomes(entries: Entries, table: Any, lanes: Lanes) -> None:
    """Replace each lane's latest outcome with its next."""
    outcomes, stream, word_streams, words, indices, fallback_indices = lanes
    alias, first_column, width = entries.alias, uint64(table["alias"]), uint64(table["width"])
    direct, direct_width = entries.direct[table["direct"] :], table["direct_width"]
    state, shift = load_state(stream), uint64(STATE_SHIFT)
    if direct_width == 0:
        for lane in range(len(outcomes)):
            word, state = advance_state(state)
            start = outcomes[lane] >> shift
            outcomes[lane] = alias[
                select_alias_index(alias, first_column + start * width, width, word)
            ]
        store_state(stream, state)
        return
    a, b, c, counters = word_streams[0], word_streams[1], word_streams[2], word_streams[3]
    for index in range(len(words)):
        words[index], word_state = advance_state((a[index], b[index], c[index], counters[index]))
        a[index], b[index], c[index], counters[index] = word_state
    quarters, mask = words.view(np.uint16), uint32(direct_width - uint32(1))
    for lane in range(len(outcomes)):
        indices[lane] = (outcomes[lane] >> shift) * direct_width + (quarters[lane] & mask)
    group_count = uint64(0)
    for group in range(len(words)):
        combined_bits = uint64(0)
        for quarter in range(LANES_PER_WORD):
            lane = uint64(LANES_PER_WORD * group + quarter)
            outcomes[lane] = outcome = direct[indices[lane]]
            combined_bits |= outcome
        # Fallback entries are collected without a branch, which would often be mispredicted.
        fallback_indices[group_count] = group
        group_count += combined_bits >> uint64(31)
    end = group_count
    for group in fallback_indices[:group_count]:
        for quarter in range(LANES_PER_WORD):
            fallback_indices[end] = lane = uint64(LANES_PER_WORD * group + quarter)
            end += outcomes[lane] >> uint64(31)
    for lane in fallback_indices[group_count:end]:
        word, state = advance_state(state)
        start = (outcomes[lane] ^ uint64(FALLBACK_FLAG)) >> shift
        outcomes[lane] = alias[select_alias_index(alias, first_column + start * width, width, word)]
    store_state(stream, state)
