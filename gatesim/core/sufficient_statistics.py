"""The sums over a window's rows that the paired tests read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gatesim.core.formulas import compute_sum_variance


class ClusterStatistics(NamedTuple):
    """Sums over clusters of the powers and product of a cluster's difference sum and row count."""

    cluster_count: Any
    square_sum: Any
    cross_product_sum: Any
    size_square_sum: Any
    cube_sum: Any
    differing_count: Any  # clusters whose difference sum is not 0


class SufficientStatistics(NamedTuple):
    """Sums of the rows' contributions. Every array has one shape, such as [window, look].

    For binary outcomes, a contribution is +1 for a win, -1 for a loss and 0 for a tie. `square_sum`
    then counts the discordant rows, and no other sum is needed.
    """

    row_count: Any
    difference_sum: Any
    square_sum: Any
    cube_sum: Any = None
    differing_count: Any = None  # rows on which the two models differ
    support: Any = None  # see `Metric.support`; None if it equals `row_count`
    champion_sum: Any = None  # the champion's correct rows, for a `RatioTest`
    # From a sampling design whose rows are not the only source of variance. It omits `cube_sum`
    # if its rows are whole evaluations, for which a plain t test is the published method.
    corrected_variance: Any = None
    degrees_of_freedom: Any = None
    by_cluster: ClusterStatistics | None = None

    @property
    def wins(self) -> Any:
        return (self.square_sum + self.difference_sum) / 2

    @property
    def losses(self) -> Any:
        return (self.square_sum - self.difference_sum) / 2

    @property
    def row_variance(self) -> Any:
        """The variance of the difference sum if rows are independent."""
        return compute_sum_variance(
            self.square_sum, self.difference_sum**2.0 / self.row_count, self.row_count
        )

    @property
    def variance(self) -> Any:
        """The variance of the difference sum if the units (clusters or rows) are independent."""
        if self.by_cluster is None:
            return self.row_variance
        cluster_statistics, mean_difference = self.by_cluster, self.difference_sum / self.row_count
        explained_square_sum = (
            2 * mean_difference * cluster_statistics.cross_product_sum
            - mean_difference**2 * cluster_statistics.size_square_sum
        )
        return compute_sum_variance(
            cluster_statistics.square_sum, explained_square_sum, cluster_statistics.cluster_count
        )

    @property
    def unit_count(self) -> Any:
        return self.row_count if self.by_cluster is None else self.by_cluster.cluster_count

    def select_entries(self, index: Any) -> SufficientStatistics:
        """Return the statistics with every array indexed by `index`."""
        return self._map_arrays(lambda values: values[index])

    @classmethod
    def concatenate_looks(cls, looks: Sequence[SufficientStatistics]) -> SufficientStatistics:
        """Concatenate the statistics [window, 1] of several looks."""
        fields = [
            None if entry[0] is None else np.hstack(entry)
            for entry in zip(*(look[:-1] for look in looks), strict=True)
        ]
        cluster_statistics = [entry.by_cluster for entry in looks if entry.by_cluster]
        by_cluster = (
            ClusterStatistics(*map(np.hstack, zip(*cluster_statistics, strict=True)))
            if cluster_statistics
            else None
        )
        return cls._make([*fields, by_cluster])

    def to_floats(self) -> SufficientStatistics:
        """Convert scalar statistics to Python floats, whose arithmetic is faster than NumPy's."""
        return self._map_arrays(float)

    def swap_models(self) -> SufficientStatistics:
        """Return the statistics with champion and challenger exchanged."""
        cluster_statistics = self.by_cluster
        return self._replace(
            difference_sum=-self.difference_sum,
            cube_sum=None if self.cube_sum is None else -self.cube_sum,
            by_cluster=cluster_statistics
            and cluster_statistics._replace(
                cross_product_sum=-cluster_statistics.cross_product_sum,
                cube_sum=-cluster_statistics.cube_sum,
            ),
        )

    def _map_arrays(self, function: Any) -> SufficientStatistics:
        cluster_statistics = self.by_cluster and ClusterStatistics(*map(function, self.by_cluster))
        return SufficientStatistics._make(
            [
                *(None if values is None else function(values) for values in self[:-1]),
                cluster_statistics,
            ]
        )
