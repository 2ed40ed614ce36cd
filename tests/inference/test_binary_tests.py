import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.inference.binary_tests import (
    BET_FRACTIONS,
    BinaryTest,
    compute_exact_p_value,
    compute_mcnemar_p_value,
    compute_mixture_p_value,
    compute_score_p_value,
    is_significant,
)
from tests import references
from tests.inference.support import (
    build_statistics,
    compute_mean_wealth,
    compute_multinomial_score_z,
)


def build_differences(wins, losses, ties):
    return np.repeat([1, -1, 0], [wins, losses, ties])


def compute_binomial_p_value(wins, losses):
    return stats.binomtest(wins, wins + losses, alternative="greater").pvalue


@pytest.mark.parametrize(("wins", "losses"), [(0, 4), (1, 0), (5, 5), (30, 12), (5200, 5000)])
def test_exact_p_value_matches_scipy_binomial_test(wins, losses):
    assert compute_exact_p_value(wins, losses) == pytest.approx(
        compute_binomial_p_value(wins, losses)
    )


def test_p_value_is_one_without_discordant_rows():
    assert BinaryTest().compute_p_value(build_statistics(np.zeros(50))) == 1


@pytest.mark.parametrize("min_gain", [-0.2, -0.01, 0, 0.05])
@pytest.mark.parametrize("counts", [(30, 12, 158), (3, 9, 20)])
def test_score_test_matches_numerical_constrained_likelihood(counts, min_gain):
    p_value = compute_score_p_value(*counts[:2], sum(counts), min_gain)
    expected = compute_multinomial_score_z(counts, np.array([1, -1, 0]) - min_gain)
    assert stats.norm.isf(p_value) == pytest.approx(expected)


def test_p_value_increases_with_min_gain():
    wins, losses = np.mgrid[:25, :25]
    p_values = [
        compute_mcnemar_p_value(wins, losses, 100, min_gain)
        for min_gain in (-0.1, -0.001, 0, 0.001, 0.1)
    ]
    assert (np.diff(p_values, axis=0)[:, wins > losses] >= 0).all()


@pytest.mark.parametrize(("counts", "level", "expected", "tolerance"), references.TANGO_INTERVALS)
def test_interval_matches_published_tango_intervals(counts, level, expected, tolerance):
    both_correct, wins, losses, both_incorrect = counts
    statistics = build_statistics(build_differences(wins, losses, both_correct + both_incorrect))
    low = BinaryTest().compute_interval_end(statistics, (1 - level) / 2)
    high = -BinaryTest().compute_interval_end(statistics.swap_models(), (1 - level) / 2)
    assert [low, high] == pytest.approx(expected, abs=tolerance)


def test_lower_bound_matches_scipy_clopper_pearson_bound():
    win_probability = stats.binomtest(30, 42, alternative="greater").proportion_ci(0.95).low
    bound = BinaryTest().compute_lower_bound(build_statistics(build_differences(30, 12, 158)), 0.05)
    assert bound == pytest.approx((2 * win_probability - 1) * 42 / 200)


@pytest.mark.parametrize("min_gain", [-0.1, 0, 0.03])
def test_mixture_p_value_matches_row_by_row_betting(min_gain):
    wealth = compute_mean_wealth(
        build_differences(40, 12, 148) - min_gain, BET_FRACTIONS / (1 + min_gain)
    )
    assert wealth > 1
    assert compute_mixture_p_value(40, 12, 200, min_gain) == pytest.approx(1 / wealth)


def test_inflation_divides_the_counts():
    p_value = BinaryTest(inflation=3).compute_p_value(
        build_statistics(build_differences(30, 12, 158))
    )
    assert p_value == pytest.approx(compute_binomial_p_value(10, 4))


def test_clusters_of_identical_rows_count_as_one_row_each():
    statistics = build_statistics(build_differences(15, 6, 79).repeat(4), np.arange(100).repeat(4))
    assert BinaryTest().compute_p_value(statistics) == pytest.approx(
        compute_binomial_p_value(15, 6)
    )


def test_is_passing_matches_scipy_across_batches():
    wins, losses = np.mgrid[:160, :160].reshape(2, -1)
    passed = BinaryTest().is_passing(
        wins, losses, np.full(len(wins), 400), np.full(len(wins), 0.05)
    )
    assert (passed == (stats.binom.sf(wins - 1, wins + losses, 0.5) < 0.05)).all()


def test_p_value_within_rounding_error_of_alpha_is_not_significant():
    assert not is_significant(np.nextafter(1 / 32, 0), 1 / 32)
    assert is_significant(0.0312, 1 / 32)


def test_the_e_process_obeys_markovs_inequality_at_a_nonzero_min_gain():
    row_count, min_gain = 12, -0.1
    discordant, losses = np.tril_indices(row_count + 1)
    counts = np.column_stack([discordant - losses, losses, row_count - discordant])
    probabilities = stats.multinomial.pmf(counts, row_count, [0.2, 0.3, 0.5])
    # 1/p is the e-value, clipped below at 1.
    e_values = 1 / compute_mixture_p_value(counts[:, 0], losses, row_count, min_gain)
    assert all(
        probabilities[e_values >= threshold].sum() <= 1 / threshold
        for threshold in (1.5, 3, 10, 30)
    )
    assert probabilities[e_values >= 3].sum() > 0.01


@given(st.floats(1e-12, 0.5))
def test_can_reject_is_true_for_every_significant_count(alpha):
    wins, losses = np.tril_indices(200, -1)
    test, statistics = BinaryTest(), SufficientStatistics(400, wins - losses, wins + losses)
    assert test.can_reject(statistics, alpha)[
        is_significant(test.compute_p_value(statistics), alpha)
    ].all()
