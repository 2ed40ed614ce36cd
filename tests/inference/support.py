"""Naive computations that the inference tests share."""

import numpy as np
from scipy import optimize

from gatesim.core.sufficient_statistics import ClusterStatistics, SufficientStatistics


def build_statistics(differences, cluster_ids=None):
    """Return the sufficient statistics of one window."""
    differences, by_cluster = np.asarray(differences, float), None
    if cluster_ids is not None:
        sums, sizes = np.bincount(cluster_ids, differences), np.bincount(cluster_ids)
        by_cluster = ClusterStatistics(
            cluster_count=len(sums),
            square_sum=sums @ sums,
            cross_product_sum=sums @ sizes,
            size_square_sum=sizes @ sizes,
            cube_sum=(sums**3).sum(),
            differing_count=np.count_nonzero(sums),
        )
    return SufficientStatistics(
        row_count=len(differences),
        difference_sum=differences.sum(),
        square_sum=differences @ differences,
        cube_sum=(differences**3).sum(),
        differing_count=np.count_nonzero(differences),
        by_cluster=by_cluster,
    )


def compute_multinomial_score_z(counts, values):
    """Return the score statistic of the null hypothesis that the categories' `values` have mean 0.

    The constrained maximum likelihood estimate is `frequency / (1 + multiplier * value)`, whose
    Lagrange multiplier is found numerically. All `counts` must be positive.
    """
    counts, values = np.array(counts), np.array(values)
    multiplier = optimize.brentq(
        lambda multiplier: counts @ (values / (1 + multiplier * values)),
        -1 / values.max() + 1e-9,
        -1 / values.min() - 1e-9,
    )
    expected_counts = counts / (1 + multiplier * values)
    return counts @ values / np.sqrt(expected_counts @ values**2)


def compute_mean_wealth(payoffs, bets):
    """Return the mean over `bets` of the wealth after betting on each of `payoffs` in turn."""
    return np.mean([np.prod(1 + bet * payoffs) for bet in bets])
