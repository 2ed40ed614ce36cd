import numpy as np
import pytest
from scipy import fft, signal

from gatesim.inference.variance.cosine import (
    MEAN_ERROR_TERMS,
    MIN_BLOCK_COUNT,
    CosineVarianceEstimator,
    estimate_mean_error,
    get_block_edges,
)


def draw_ar1_rows(rho, shape):
    return signal.lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=shape))


def compute_block_sums(differences):
    return np.add.reduceat(differences, get_block_edges(differences.shape[1])[:-1], axis=1)


def compute_dct_variances(differences, block_count):
    """Return each cosine term's estimate [window, term] of the sum's variance, for equal blocks."""
    block_sums = differences.reshape(len(differences), block_count, -1).sum(axis=2)
    return block_count * fft.dct(block_sums, norm="ortho")[:, 1:] ** 2


@pytest.mark.parametrize("row_count", [2, 24, 47, 48, 599, 600, 1199, 1200, 1_000_003])
def test_blocks_partition_the_window(row_count):
    edges = get_block_edges(row_count)
    assert (edges[0], edges[-1]) == (0, row_count)
    assert (np.diff(edges) > 0).all()
    assert min(row_count, MIN_BLOCK_COUNT) <= len(edges) - 1 <= 2 * MIN_BLOCK_COUNT


@pytest.mark.parametrize("terms", [1, 6, 39])
def test_fixed_terms_match_scipy_dct(terms):
    differences = draw_ar1_rows(0.6, (20, 1000))
    errors = CosineVarianceEstimator(terms).estimate_standard_error(
        compute_block_sums(differences), 1000
    )
    assert errors**2 == pytest.approx(
        compute_dct_variances(differences, 40)[:, :terms].mean(axis=1)
    )


def test_default_estimate_matches_scipy_dct_with_waiver_and_drift_adjustment():
    differences = np.vstack([draw_ar1_rows(rho, (30, 1000)) for rho in (0, 0.2, 0.99)])
    independent_variances = 1000 * differences.var(axis=1, ddof=1)
    variances, weights = compute_dct_variances(differences, 40), np.arange(1, 40) ** -0.5
    weights /= weights.sum()
    limit = 1 + 1.6 * np.sqrt(2 * (weights @ weights - 1 / 999))
    is_waived = variances @ weights <= limit * independent_variances
    low, high = variances[:, :6].mean(axis=1), variances[:, 6:].mean(axis=1)
    expected = np.where(is_waived, 0, low * np.clip(1.42 * (low / high) ** 0.25, 1.42, 2.3))
    errors = CosineVarianceEstimator().estimate_standard_error(
        compute_block_sums(differences), 1000, independent_variances
    )
    assert is_waived.any() and not is_waived.all()
    assert errors**2 == pytest.approx(expected)


@pytest.mark.parametrize("row_count", [7, 137, 1013])
def test_estimate_is_unbiased_for_independent_rows_in_unequal_blocks(row_count):
    # The estimate is a quadratic form, so its mean for unit variances is the form's trace.
    errors = CosineVarianceEstimator(5).estimate_standard_error(
        compute_block_sums(np.eye(row_count)), row_count
    )
    assert errors @ errors == pytest.approx(row_count)


def test_estimate_ignores_the_mean_in_unequal_blocks():
    differences = draw_ar1_rows(0.5, (5, 1013))
    errors, shifted_errors = (
        CosineVarianceEstimator(5).estimate_standard_error(compute_block_sums(rows), 1013)
        for rows in (differences, differences + 10)
    )
    assert shifted_errors == pytest.approx(errors)


@pytest.mark.parametrize(
    ("terms", "row_count", "expected"),
    [(None, 1000, 6), (12, 1000, 12), (99, 1000, 39), (None, 4, 3)],
)
def test_degrees_of_freedom_are_the_averaged_terms(terms, row_count, expected):
    assert CosineVarianceEstimator(terms).get_degrees_of_freedom(row_count) == expected


def test_single_row_has_infinite_error():
    assert CosineVarianceEstimator().estimate_standard_error(np.ones((1, 1)), 1) == [np.inf]


def test_mean_error_matches_the_long_run_variance_of_an_ar1_process():
    window_count, row_count, rho = 1000, 2000, 0.5
    variances = estimate_mean_error(draw_ar1_rows(rho, (window_count, row_count))) ** 2
    relative_error = np.sqrt(2 / (MEAN_ERROR_TERMS * window_count))
    assert row_count * variances.mean() == pytest.approx((1 - rho) ** -2, rel=4 * relative_error)
