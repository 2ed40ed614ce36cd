"""Prefix sums of recorded rows, which give any segment's statistics with one subtraction."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sufficient_statistics import ClusterStatistics, SufficientStatistics
from gatesim.gates.batches import CumulativeSumBatch
from gatesim.simulation.history import History
from gatesim.simulation.series import Series


class UnitSums:
    """`prefix` [column, index] accumulates the units (rows or clusters) of concatenated series.

    The columns are the fields of `SufficientStatistics`, from `difference_sum` on. Each series is
    followed by its first `overlap` units again, so that a block can wrap around.
    """

    def __init__(self, series: Sequence[Series], overlap: int = 0) -> None:
        first_series = series[0]
        self.is_binary = first_series.values.dtype == np.int8
        self.has_support = first_series.support is not None
        self.has_clusters = first_series.clusters is not None
        self.lengths = np.array(
            [
                len(member.values) if member.clusters is None else member.clusters[-1] + 1
                for member in series
            ]
        )
        self.series_weights = self.lengths / self.lengths.sum()
        ends = np.cumsum(self.lengths + overlap)
        self.offsets = ends - self.lengths - overlap
        dtype = np.int32 if self.is_binary and not self.has_clusters else float
        self.prefix: Array = np.empty(0)
        for member, start, end in zip(series, self.offsets, ends, strict=True):
            columns = _build_columns(member)
            if not self.prefix.size:
                self.prefix = np.zeros((len(columns), ends[-1] + 1), dtype)
            for index, column in enumerate(columns):
                self.prefix[index, start + 1 : end + 1] = np.resize(column, end - start)
        np.cumsum(self.prefix, axis=1, out=self.prefix)
        self._moments: dict[int, tuple[Array, Array]] = {}

    @staticmethod
    @lru_cache(maxsize=4)
    def from_history(history: History, overlap: int) -> UnitSums:
        return UnitSums(history.series, overlap)

    def compute_moments(self, block_length: int) -> tuple[Array, Array]:
        """Return the column means [column, series] and Cholesky factors [2, 2, series], per unit.

        The factors are of the covariance of the first two columns over blocks of `block_length`
        units.
        """
        if block_length not in self._moments:
            means = (
                self.prefix[:, self.offsets + self.lengths] - self.prefix[:, self.offsets]
            ) / self.lengths
            cholesky_factors = np.zeros((2, 2, len(self.lengths)))
            for index, (start, length) in enumerate(zip(self.offsets, self.lengths, strict=True)):
                prefix = self.prefix[:2, start : start + length + block_length]
                (sum_variance, covariance), (_, square_variance) = (
                    np.cov(prefix[:, block_length:] - prefix[:, :-block_length], bias=True)
                    / block_length
                )
                loading = covariance / np.sqrt(sum_variance) if sum_variance > 0 else 0.0
                cholesky_factors[:, :, index] = [
                    [np.sqrt(sum_variance), 0],
                    [loading, np.sqrt(max(square_variance - loading**2, 0))],
                ]
            self._moments[block_length] = means, cholesky_factors
        return self._moments[block_length]

    def build_batch(
        self, cuts: Array, get_cumulative_sums: Callable[[int, Array], Array]
    ) -> CumulativeSumBatch:
        """`get_cumulative_sums(column, indices)` returns a column's sums [cut, window]."""
        difference_sums = get_cumulative_sums(0, np.arange(len(cuts)))
        cache: dict[bytes, SufficientStatistics] = {}  # several rules read the same looks

        def compute_statistics(indices: Array) -> SufficientStatistics:
            if indices.tobytes() not in cache:
                other_sums = [
                    get_cumulative_sums(column, indices).T for column in range(1, len(self.prefix))
                ]
                cache[indices.tobytes()] = self._build_statistics(
                    cuts[indices], difference_sums[indices].T, other_sums
                )
            return cache[indices.tobytes()]

        return CumulativeSumBatch(cuts, difference_sums, compute_statistics)

    def _build_statistics(
        self, row_counts: Array, difference_sum: Array, other_sums: list[Array]
    ) -> SufficientStatistics:
        row_counts, square_sum = np.broadcast_to(row_counts, difference_sum.shape), other_sums[0]
        by_cluster = ClusterStatistics._make(other_sums[-6:]) if self.has_clusters else None
        if self.is_binary:
            difference_sum, square_sum = (
                values if values.dtype == np.int32 else np.rint(values).astype(np.int32)
                for values in (difference_sum, square_sum)
            )
            return SufficientStatistics(
                row_counts,
                difference_sum,
                np.maximum(square_sum, abs(difference_sum)),
                by_cluster=by_cluster,
            )
        cube_sum, differing_count = other_sums[1:3]
        support = other_sums[3] + 1e-6 if self.has_support else None  # absorbs rounding error
        difference_sum = difference_sum * (differing_count > 0)
        return SufficientStatistics(
            row_counts,
            difference_sum,
            square_sum.clip(0),
            cube_sum,
            differing_count,
            support,
            by_cluster=by_cluster,
        )


def _build_columns(series: Series) -> list[Array]:
    values = series.values
    columns = [values, values * values]
    if values.dtype != np.int8:
        columns += [columns[1] * values, values != 0 if series.differs is None else series.differs]
    if series.support is not None:
        columns.append(series.support)
    if series.clusters is None:
        return columns
    columns = [np.bincount(series.clusters, column) for column in columns]
    difference_sums, sizes = columns[0], np.bincount(series.clusters)
    return [
        *columns,
        sizes > 0,
        difference_sums**2,
        difference_sums * sizes,
        sizes**2,
        difference_sums**3,
        difference_sums != 0,
    ]
