"""Contributions of a metric that has no influence function, from a delete-a-block jackknife."""

from copy import copy
from typing import Self

import numpy as np

from gatesim.core.arrays import Array
from gatesim.metrics.weighted import WeightableMetric

BLOCK_COUNT = 20


class JackknifeMetric(WeightableMetric):
    """A subclass computes only the value of one window. Blocks hold whole clusters."""

    max_degrees_of_freedom = BLOCK_COUNT - 1
    clusters: Array | None = None

    def compute_value(self, label: Array, prediction: Array, weights: Array | None) -> float:
        raise NotImplementedError

    def bind_rows(self, weights: Array | None, clusters: Array | None) -> Self:
        bound = copy(self)
        bound.weights, bound.clusters = weights, clusters  # a function may depend on their scale
        return bound

    def value(self, label: Array, prediction: Array) -> Array:
        values = np.empty(label.shape[:-1])
        for window in np.ndindex(values.shape):
            weights = None if self.weights is None else self.weights[window]
            values[window] = self.compute_value(label[window], prediction[window], weights)
        return values

    def contributions(self, label: Array, champion: Array, challenger: Array) -> Array:
        return self.compute_relative_contributions(label, champion, challenger, 0.0)

    def compute_relative_contributions(
        self, label: Array, champion: Array, challenger: Array, share: float
    ) -> Array:
        contributions, sign = np.empty(label.shape), 1 if self.higher_is_better else -1
        for window in np.ndindex(label.shape[:-1]):

            def compute_gap(rows: Array | slice, window: tuple[int, ...] = window) -> float:
                weights = None if self.weights is None else self.weights[window][rows]
                old, new = (
                    self.compute_value(label[window][rows], predictions[window][rows], weights)
                    for predictions in (champion, challenger)
                )
                return sign * (new - old) - share * old

            units = np.arange(label.shape[-1])
            if self.clusters is not None:  # numbered in order of first appearance
                _, first_rows, units = np.unique(
                    self.clusters[window], return_index=True, return_inverse=True
                )
                units = np.argsort(np.argsort(first_rows))[units]
            unit_count = int(units.max()) + 1
            block_count = min(BLOCK_COUNT, unit_count)
            unit_blocks = np.arange(unit_count) * block_count // unit_count
            gap, row_blocks = compute_gap(slice(None)), unit_blocks[units]
            contributions[window] = gap
            if block_count > 1:
                gaps = np.array([compute_gap(row_blocks != block) for block in range(block_count)])
                unit_sums = _spread_pseudo_values((gap - gaps) * len(units), unit_blocks)
                contributions[window] += (unit_sums / np.bincount(units))[units]
        return contributions


def _spread_pseudo_values(changes: Array, unit_blocks: Array) -> Array:
    """Return centred values for the units, from each block's effect on the difference sum.

    Their sums over blocks are the pseudo-values, and their variance is the jackknife's. Tests,
    looks and resampling can then treat them as they treat any other contributions.
    """
    sizes, unit_count = np.bincount(unit_blocks).astype(float), len(unit_blocks)
    block_sums = changes * (1 - sizes / unit_count)
    block_sums -= sizes / unit_count * block_sums.sum()
    variance = block_sums @ block_sums * len(sizes) / (len(sizes) - 1)
    # A fixed pattern of signs, centred within each block, carries the rest of that variance.
    pattern: Array = np.random.default_rng(0).choice([-1.0, 1.0], unit_count)
    pattern -= (np.bincount(unit_blocks, pattern) / sizes)[unit_blocks]
    remainder = variance * (unit_count - 1) / unit_count - (block_sums**2 / sizes).sum()
    pattern *= np.sqrt(max(float(remainder), 0) / (pattern @ pattern or 1))
    return (block_sums / sizes)[unit_blocks] + pattern
