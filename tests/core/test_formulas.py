import numpy as np
import pytest

from gatesim.core.formulas import compute_drift_adjusted_error, compute_sum_variance


def compute_variance(values):
    return compute_sum_variance(values @ values, values.sum() ** 2 / len(values), len(values))


def test_sum_variance_matches_numpy_sample_variance():
    values = np.random.default_rng(0).normal(3, 2, 25)
    assert compute_variance(values) == pytest.approx(25 * values.var(ddof=1))


@pytest.mark.parametrize("row_count", [1, 7, 1000])
def test_sum_variance_of_constant_rows_is_exactly_zero(row_count):
    assert compute_variance(np.full(row_count, 0.1)) == 0


@pytest.mark.parametrize(
    ("low", "high", "expected_variance"),
    [(4, 9, 4 * 1.42), (1.5**4, 1, 1.5**5 * 1.42), (100, 1, 230), (1, 0, 2.3), (0, 0, 0)],
)
def test_drift_allowance_is_a_clipped_fourth_root_of_the_variance_ratio(
    low, high, expected_variance
):
    assert compute_drift_adjusted_error(low, high) ** 2 == pytest.approx(expected_variance)
