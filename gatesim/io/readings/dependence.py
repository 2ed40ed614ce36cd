"""Test whether the values within a group are positively correlated."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from gatesim.core.arrays import Array
from gatesim.io.columns import factorize_values

_MIN_BLOCK_COUNT = 5


class Dependence(NamedTuple):
    p_value: float = 1.0
    excess_variance: float = 0.0  # of the sum, relative to its variance under independence


def measure_group_dependence(residuals: Array, codes: Array, clusters: Array | None) -> Dependence:
    """Sum the products of each two residuals that share a group, but not one of `clusters`.

    The null distribution is that of random signs, so groups may differ in variance. It is
    approximated by a chi-square distribution with the same three moments (Pearson, 1959).
    """
    if clusters is not None:
        cluster_count = int(clusters.max()) + 1
        cells, cell_codes = factorize_values(codes.astype(np.int64) * cluster_count + clusters)
        residuals, codes = np.bincount(cell_codes, residuals), cells // cluster_count
    # No dot products: BLAS's threads cost more than sums of this size.
    squares = residuals**2
    if not (total := float(squares.sum())):
        return Dependence()
    weights, codes = squares / total, codes.astype(np.intp, copy=False)
    first, second, third = (
        np.bincount(codes, power) for power in (weights, weights**2, weights**2 * weights)
    )
    sums = np.bincount(codes, residuals)
    excess_variance = float(np.sum(sums**2)) / total - 1
    variance = 2 * np.sum(first**2 - second)
    if excess_variance <= 0 or variance < 1e-14:
        return Dependence()
    third_moment = 8 * np.sum(first**2 * first - 3 * first * second + 2 * third)
    freedom = 8 / max(third_moment**2 / variance**3, 1e-6)
    statistic = freedom + excess_variance * np.sqrt(2 * freedom / variance)
    return Dependence(float(chdtrc(freedom, statistic)), excess_variance)


def measure_serial_dependence(residuals: Array, keys: Array, clusters: Array | None) -> Dependence:
    """Test blocks of several lengths, in order of `keys`."""
    # Ties are shuffled, or the autocorrelation of the file's order would count for any key.
    order = np.random.default_rng(0).permutation(len(keys))
    order = order[np.argsort(keys[order], kind="stable")]
    residuals, clusters = residuals[order], None if clusters is None else clusters[order]
    results = [
        measure_group_dependence(residuals, np.arange(len(keys)) // length, clusters)
        for length in 4 ** np.arange(1, 14)
        if length * _MIN_BLOCK_COUNT <= len(keys)
    ] or [Dependence()]
    return Dependence(
        min(result.p_value for result in results) * len(results),
        max(result.excess_variance for result in results),
    )
