"""A HAC variance estimate from the cosine terms of a window's block sums.

Autocorrelation raises the low-frequency terms as it raises the variance of the difference sum, so
their mean square estimates it (Lazarus, Lewis, Stock and Watson, 2018). Drift that outlasts the
window raises that variance further than any term shows, so the estimate is then raised too.
`studies/robust.yaml` is the evidence for the constants, and `docs/rules.md` explains them.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.formulas import compute_drift_adjusted_error, detect_autocorrelation

MIN_BLOCK_COUNT = 24
MEAN_ERROR_TERMS = 10  # the degrees of freedom of `estimate_mean_error`
_LOW_TERM_COUNT = 6
_DETECTION_Z = 1.6  # standard errors by which the terms must exceed those of independent rows


class CosineWeights(NamedTuple):
    """The constants of the estimator at one window size."""

    cosines: Array  # [term, block]: the weights of the block sums
    averages: Array  # [term, (low frequencies, high frequencies, weighted)]: those of the squares
    low_term_count: int
    waiver_limit: float | None  # see `detect_autocorrelation`; None with fixed `terms`


@dataclass(frozen=True)
class CosineVarianceEstimator:
    """With `terms`, it averages that many terms, with no waiver and no drift adjustment."""

    terms: int | None = None

    def get_block_edges(self, row_count: int) -> Array:
        return get_block_edges(row_count)

    def estimate_standard_error(
        self, block_sums: Array, row_count: int, independent_variance: Any = 0.0
    ) -> Array:
        if row_count < 2:
            return np.full(block_sums.shape[:-1], np.inf)
        weights, dtype = self.get_weights(row_count), block_sums.dtype
        squares = block_sums @ weights.cosines.T.astype(dtype, copy=False)
        squares *= squares
        low, high, weighted = (squares @ weights.averages.astype(dtype, copy=False)).T * row_count
        if weights.waiver_limit is None:
            return np.sqrt(low)
        is_autocorrelated = detect_autocorrelation(
            weighted, independent_variance, weights.waiver_limit
        )
        return compute_drift_adjusted_error(low, high) * is_autocorrelated

    def get_degrees_of_freedom(self, row_count: int) -> int:
        return max(min(self.terms or _LOW_TERM_COUNT, len(_build_basis(row_count)[1])), 1)

    def get_weights(self, row_count: int) -> CosineWeights:
        """Return the constants for a window of at least 2 rows."""
        cosines = _build_basis(row_count)[1][: self.terms]
        low_term_count = self.get_degrees_of_freedom(row_count)
        if self.terms:
            averages = np.full((low_term_count, 3), 1 / low_term_count)
            return CosineWeights(cosines, averages, low_term_count, None)
        averages, waiver_limit = _build_averages(row_count)
        return CosineWeights(cosines, averages, low_term_count, waiver_limit)


def get_block_edges(row_count: int) -> Array:
    """Return the index of each block's first row, followed by `row_count`."""
    return _build_basis(row_count)[0]


def estimate_mean_error(series: Array) -> Array:
    """Return the standard error of the mean of autocorrelated `series` [..., step]."""
    step_count = series.shape[-1]
    block_sums = np.add.reduceat(series, get_block_edges(step_count)[:-1], axis=-1, dtype=float)
    estimator = CosineVarianceEstimator(MEAN_ERROR_TERMS)
    return estimator.estimate_standard_error(block_sums, step_count) / step_count


@lru_cache(maxsize=20_000)
def _build_basis(row_count: int) -> tuple[Array, Array]:
    """Return the block edges, and the weights [term, block] of the block sums."""
    # Blocks hold 25 rows times a power of two, so that successive looks share their edges.
    length = max(25 * 2.0 ** np.floor(np.log2(row_count / MIN_BLOCK_COUNT / 25)), 1.0)
    edges = np.append(np.arange(0, row_count, length).astype(np.int64), row_count)
    lengths = np.diff(edges)
    frequencies = np.arange(1, len(lengths))[:, None]
    cosines = np.diff(np.sin(np.pi * frequencies * edges / row_count)) / lengths
    # Orthonormal, and orthogonal to the mean, although the blocks differ in length.
    columns = np.vstack([np.ones(len(lengths)), cosines]) * np.sqrt(lengths)
    return edges, np.ascontiguousarray(np.linalg.qr(columns.T)[0][:, 1:].T / np.sqrt(lengths))


@lru_cache(maxsize=20_000)
def _build_averages(row_count: int) -> tuple[Array, float]:
    """Return `CosineWeights.averages` and `CosineWeights.waiver_limit`.

    The weighted average favours low frequencies, which makes it more sensitive to autocorrelation.
    """
    term = np.arange(1, len(_build_basis(row_count)[1]) + 1)
    is_low = term <= _LOW_TERM_COUNT
    weights = np.column_stack([is_low, is_low if is_low.all() else ~is_low, term**-0.5])
    weights /= weights.sum(axis=0)
    # The row variance is estimated from the same rows, which cancels some of the noise.
    noise = np.sqrt(2 * max(weights[:, 2] @ weights[:, 2] - 1 / (row_count - 1), 0))
    return weights, float(1 + _DETECTION_Z * noise)
