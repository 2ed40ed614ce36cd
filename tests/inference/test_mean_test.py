import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS

from gatesim.inference.mean_test import MeanTest
from tests.inference.support import build_statistics

SYMMETRIC = stats.norm.ppf((np.arange(60) + 0.5) / 60, loc=0.25)
LEFT_SKEWED = 1.2 - stats.expon.ppf((np.arange(120) + 0.5) / 120)


def compute_t_test_p_value(differences, min_gain=0):
    return stats.ttest_1samp(differences, min_gain, alternative="greater").pvalue


@pytest.mark.parametrize("min_gain", [-0.02, 0, 0.1, 0.4])
@pytest.mark.parametrize("differences", [SYMMETRIC, 1.4 - LEFT_SKEWED], ids=["symmetric", "right"])
def test_p_value_matches_scipy_t_test_without_left_skew(differences, min_gain):
    p_value = MeanTest(min_gain).compute_p_value(build_statistics(differences))
    assert p_value == pytest.approx(compute_t_test_p_value(differences, min_gain))


@pytest.mark.parametrize("differences", [SYMMETRIC, LEFT_SKEWED], ids=["symmetric", "left"])
def test_interval_end_matches_scipy_t_interval(differences):
    low = MeanTest().compute_interval_end(build_statistics(differences), 0.025)
    assert low == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval(0.95).low)


@pytest.mark.parametrize("test", [MeanTest(is_mean=False), MeanTest(is_plain=True)])
def test_influence_values_and_plain_test_use_the_normal_distribution(test):
    expected = stats.norm.sf(SYMMETRIC.mean() / stats.sem(SYMMETRIC))
    assert test.compute_p_value(build_statistics(SYMMETRIC)) == pytest.approx(expected)


def test_inflation_multiplies_the_variance():
    expected = stats.t.sf(SYMMETRIC.mean() / (2 * stats.sem(SYMMETRIC)), 59)
    assert MeanTest(inflation=4).compute_p_value(build_statistics(SYMMETRIC)) == pytest.approx(
        expected
    )


def test_clustered_p_value_matches_statsmodels_cluster_robust_regression():
    rng = np.random.default_rng(0)
    cluster_ids = np.arange(30).repeat(rng.integers(1, 9, 30))
    differences = 0.3 + rng.normal(size=30)[cluster_ids] + rng.normal(size=len(cluster_ids))
    fit = OLS(differences, np.ones(len(differences))).fit(
        cov_type="cluster", cov_kwds={"groups": cluster_ids}
    )
    p_value = MeanTest().compute_p_value(build_statistics(differences, cluster_ids))
    assert p_value == pytest.approx(stats.t.sf(fit.tvalues[0], 29))


def test_left_skew_applies_halls_transform():
    skewness, root_count = 1.25 * stats.skew(LEFT_SKEWED), np.sqrt(len(LEFT_SKEWED))
    ratio = LEFT_SKEWED.mean() / LEFT_SKEWED.std(ddof=1)
    t = root_count * (ratio + skewness * ratio**2 / 3 + skewness**2 * ratio**3 / 27)
    expected = stats.t.sf(t + skewness / (6 * root_count), len(LEFT_SKEWED) - 1)
    assert expected > 1.5 * compute_t_test_p_value(LEFT_SKEWED)
    assert MeanTest().compute_p_value(build_statistics(LEFT_SKEWED)) == pytest.approx(expected)


def test_few_equal_differences_get_the_sign_test_p_value():
    p_value = MeanTest().compute_p_value(build_statistics([0.5] * 4))
    assert p_value == pytest.approx(stats.binomtest(4, 4, alternative="greater").pvalue)


def test_identical_shares_get_the_probability_that_a_true_loss_affects_no_row():
    p_value = MeanTest(-0.05, is_share=True).compute_p_value(build_statistics(np.zeros(40)))
    assert p_value == pytest.approx(stats.binom.pmf(0, 40, 0.05))


def test_continuity_correction_approximates_the_exact_binomial_test():
    statistics = build_statistics(np.repeat([1, -1, 0], [30, 18, 952]))
    exact = stats.binomtest(30, 48, alternative="greater").pvalue
    assert MeanTest().compute_p_value(statistics) < 0.05 < exact
    assert MeanTest(is_discrete=True).compute_p_value(statistics) == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("differences", [SYMMETRIC, LEFT_SKEWED], ids=["symmetric", "left"])
def test_p_value_at_the_lower_bound_is_alpha(differences):
    statistics = build_statistics(differences)
    bound = MeanTest().compute_lower_bound(statistics, 0.05)
    assert MeanTest(bound).compute_p_value(statistics) == pytest.approx(0.05)
