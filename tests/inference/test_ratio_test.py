import numpy as np
import pytest
from scipy import stats

from gatesim.inference.binary_tests import (
    BET_FRACTIONS,
    BinaryTest,
    compute_mixture_p_value,
    compute_score_p_value,
)
from gatesim.inference.ratio_test import RatioTest
from tests.inference.support import (
    build_statistics,
    compute_mean_wealth,
    compute_multinomial_score_z,
)

COUNTS = 45, 12, 200, 43  # wins, losses, both correct, both incorrect
CHAMPION, CHALLENGER = np.repeat([[0, 1, 1, 0], [1, 0, 1, 0]], COUNTS, axis=1)


def build_test(share, **options):
    """Return the ratio test, and the statistics of the shifted rows that it reads."""
    min_gain = share * CHAMPION.mean()
    statistics = build_statistics(CHALLENGER - (1 + share) * CHAMPION + min_gain)._replace(
        differing_count=np.count_nonzero(CHAMPION != CHALLENGER), champion_sum=CHAMPION.sum()
    )
    return RatioTest.from_binary_test(BinaryTest(min_gain=min_gain, **options), share), statistics


def compute_expected_z(share):
    return compute_multinomial_score_z(COUNTS, [1, -1 - share, -share, 0])


@pytest.mark.parametrize("share", [-0.1, 0, 0.05, 0.3])
def test_score_test_matches_numerical_constrained_likelihood(share):
    test, statistics = build_test(share, statistic=compute_score_p_value)
    assert stats.norm.isf(test.compute_p_value(statistics)) == pytest.approx(
        compute_expected_z(share)
    )


def test_default_test_is_the_exact_binomial_test_at_a_share_of_zero():
    test, statistics = build_test(0)
    expected = stats.binomtest(45, 57, alternative="greater").pvalue
    assert test.compute_p_value(statistics) == pytest.approx(expected)


@pytest.mark.parametrize("share", [-0.05, 0, 0.05])
def test_mixture_p_value_matches_row_by_row_betting(share):
    test, statistics = build_test(share, statistic=compute_mixture_p_value)
    wealth = compute_mean_wealth(CHALLENGER - (1 + share) * CHAMPION, BET_FRACTIONS / (1 + share))
    assert 1 / test.compute_p_value(statistics) == pytest.approx(wealth)


def test_inflation_divides_the_counts():
    test, statistics = build_test(0.05, statistic=compute_score_p_value, inflation=4)
    assert stats.norm.isf(test.compute_p_value(statistics)) == pytest.approx(
        compute_expected_z(0.05) / 2
    )


def test_score_statistic_at_the_lower_bound_is_the_critical_value():
    test, statistics = build_test(0.05)
    share = test.compute_lower_bound(statistics, 0.05) / CHAMPION.mean()
    assert compute_expected_z(share) == pytest.approx(stats.norm.isf(0.05))
