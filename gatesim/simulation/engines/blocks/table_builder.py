"""Build the tables from which the kernels sample distributions."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.simulation.engines.blocks.kernels.tables import (
    FALLBACK_FLAG,
    STATE_SHIFT,
    TABLE,
    Entries,
    fill_alias_table,
)

_DIRECT_BITS = 11, 16  # minimum and maximum; a small table fits in the L1 cache
_MIN_DIRECT_DRAWS = 200_000  # per start state; with fewer, a direct table costs more than it saves
_MAX_FALLBACK_RATE = 0.6  # the fraction of draws that fall back to the alias table


class TableBuilder:
    """Concatenates tables, since a kernel takes a fixed number of arrays."""

    def __init__(self) -> None:
        self._locations: list[tuple[int, int, int, int]] = []
        self._alias, self._direct = [np.empty(0, np.uint32)], [np.empty(0, np.uint32)]

    def add_table(
        self, probabilities: Array, outcomes: Array, start_probabilities: Array, draw_count: int
    ) -> int:
        """Add a table for `probabilities` [start, outcome], and return its index.

        It is optimized for `draw_count` draws, from start states with `start_probabilities`.
        """
        location = sum(map(len, self._alias)) // 3, len(outcomes), sum(map(len, self._direct))
        bits = 0
        if draw_count >= _MIN_DIRECT_DRAWS * len(probabilities):
            candidate_bits = int(np.clip(np.rint(np.log2(len(outcomes))) + 1, *_DIRECT_BITS))
            entry_counts = (probabilities * 2**candidate_bits).astype(np.int64)
            fallback_counts = 2**candidate_bits - entry_counts.sum(axis=1)
            if start_probabilities @ fallback_counts < _MAX_FALLBACK_RATE * 2**candidate_bits:
                bits = candidate_bits
                probabilities = probabilities * 2**candidate_bits - entry_counts
                for start, (repeats, fallback_count) in enumerate(
                    zip(entry_counts, fallback_counts, strict=True)
                ):
                    fallback_entries = np.full(
                        fallback_count, FALLBACK_FLAG | start << STATE_SHIFT, np.uint32
                    )
                    self._direct += [outcomes.repeat(repeats), fallback_entries]
        table = np.empty((*probabilities.shape, 3), np.uint32)
        fill_alias_table(probabilities, outcomes, table, *np.empty((2, len(outcomes)), np.int64))
        self._alias.append(table.ravel())
        self._locations.append((*location, bits and 2**bits))
        return len(self._locations) - 1

    def build_arrays(self) -> tuple[Array, Entries]:
        entries = Entries(np.concatenate(self._alias), np.concatenate(self._direct))
        return np.array(self._locations, TABLE), entries
