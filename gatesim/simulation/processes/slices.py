"""A stream whose rows belong to slices, each with its own chain."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.batches import RowBatch, SliceGroup
from gatesim.gates.checks import Check
from gatesim.gates.scale import BINARY_SCALE
from gatesim.simulation.processes.chain import Chain


class _SliceKind(NamedTuple):
    """Slices that have one chain and one length, and so are drawn together."""

    chain: Chain
    row_count: int
    slice_count: int


@dataclass(frozen=True)
class SlicedStream:
    """Each slice has its share of a window's rows, evenly interleaved with the others'."""

    shares: tuple[float, ...]
    chains: tuple[Chain, ...]
    scale = BINARY_SCALE
    checks = frozenset({Check.SLICES})

    @property
    def gain(self) -> float:
        return float(np.dot(self.shares, [chain.gain for chain in self.chains]))

    @property
    def variance(self) -> float:
        return float(np.dot(self.shares, [chain.variance for chain in self.chains]))

    def compute_inflation(self, row_count: int) -> float:
        variances = [
            chain.variance * chain.compute_inflation(max(row_count * share, 1))
            for share, chain in zip(self.shares, self.chains, strict=True)
        ]
        return float(np.dot(self.shares, variances) / self.variance)

    def take_every(self, step: int) -> SlicedStream:
        thinned = {chain: chain.take_every(step) for chain in set(self.chains)}
        return SlicedStream(self.shares, tuple(thinned[chain] for chain in self.chains))

    def shuffle_rows(self) -> SlicedStream:
        shuffled = {chain: chain.shuffle_rows() for chain in set(self.chains)}
        return SlicedStream(self.shares, tuple(shuffled[chain] for chain in self.chains))

    def list_slice_gains(self, row_count: int) -> Array:
        """Return the true gain of each slice that `draw_windows` gives, in its order."""
        kinds = _build_layout(self, row_count)[0]
        return np.repeat([kind.chain.gain for kind in kinds], [kind.slice_count for kind in kinds])

    def draw_windows(self, row_count: int, window_count: int, rng: np.random.Generator) -> RowBatch:
        kinds, row_order = _build_layout(self, row_count)
        groups, first_index = [], 0
        for chain, slice_row_count, slice_count in kinds:
            batch = chain.draw_windows(slice_row_count, window_count * slice_count, rng)
            window_indices, slice_indices = np.divmod(np.arange(batch.window_count), slice_count)
            groups.append(SliceGroup(window_indices, first_index + slice_indices, batch))
            first_index += slice_count
        joined = np.hstack([group.batch.differences.reshape(window_count, -1) for group in groups])
        return RowBatch(joined.take(row_order, axis=1), simulated_slices=groups)


@lru_cache(maxsize=16)
def _build_layout(stream: SlicedStream, row_count: int) -> tuple[list[_SliceKind], Array]:
    """Return the kinds of slice that have rows, and the order that interleaves their rows."""
    sizes = np.diff(np.rint(np.cumsum(stream.shares) * row_count).astype(int), prepend=0).tolist()
    counts = Counter(zip(stream.chains, sizes, strict=True))
    kinds = [_SliceKind(chain, size, count) for (chain, size), count in counts.items() if size]
    lengths = [kind.row_count for kind in kinds for _ in range(kind.slice_count)]
    times = [
        (np.arange(length) + index / len(lengths)) / length for index, length in enumerate(lengths)
    ]
    return kinds, np.argsort(np.concatenate(times), kind="stable")
