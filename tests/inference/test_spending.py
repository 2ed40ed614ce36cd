import numpy as np
import pytest
from scipy import integrate, stats

from gatesim.inference.spending import compute_anytime_levels, compute_spending_boundaries
from tests import references

SPENDING_FUNCTIONS = {
    "obrien-fleming": lambda time, alpha: 2 * stats.norm.sf(stats.norm.isf(alpha / 2) / time**0.5),
    "pocock": lambda time, alpha: alpha * np.log(1 + (np.e - 1) * time),
}


@pytest.mark.parametrize(("spending", "information", "alpha", "expected"), references.BOUNDARIES)
def test_boundaries_match_published_values(spending, information, alpha, expected):
    boundaries = compute_spending_boundaries(spending, information, alpha)
    assert boundaries == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("spending", SPENDING_FUNCTIONS)
def test_single_look_has_the_fixed_sample_critical_value(spending):
    assert compute_spending_boundaries(spending, (1.0,), 0.05) == pytest.approx(
        [stats.norm.isf(0.05)]
    )


@pytest.mark.parametrize("information", [(0.1, 0.5, 1.0), (0.45, 0.5, 0.99, 1.0)])
@pytest.mark.parametrize("spending", SPENDING_FUNCTIONS)
def test_crossing_probability_at_each_look_matches_scipy_multivariate_normal(spending, information):
    times = np.array(information)
    limits = compute_spending_boundaries(spending, information, 0.05) * np.sqrt(times)
    for look, time in enumerate(times, start=1):
        covariance = np.minimum.outer(times[:look], times[:look])
        crossing_probability = 1 - stats.multivariate_normal.cdf(
            limits[:look], cov=covariance, abseps=1e-6, rng=np.random.default_rng(0)
        )
        assert crossing_probability == pytest.approx(
            SPENDING_FUNCTIONS[spending](time, 0.05), abs=1e-5
        )


@pytest.mark.parametrize("alpha", [0.001, 0.05])
@pytest.mark.parametrize("unit_count", [10, 1000, 100_000])
def test_anytime_level_is_where_the_integrated_normal_mixture_reaches_its_threshold(
    unit_count, alpha
):
    z = stats.norm.isf(compute_anytime_levels(np.array([unit_count]), alpha)[0])
    drifts = np.linspace(-2, 2, 40_001)
    likelihood_ratios = np.exp(drifts * z * np.sqrt(unit_count) - drifts**2 * unit_count / 2)
    mixture = integrate.trapezoid(
        likelihood_ratios * stats.norm.pdf(drifts, scale=150**-0.5), drifts
    )
    assert mixture == pytest.approx(1 / (2 * alpha))


@pytest.mark.parametrize("information", [np.arange(1, 46) / 45, np.array([0.001, 0.5, 0.9999, 1])])
@pytest.mark.parametrize("spending", ["obrien-fleming", "pocock"])
def test_boundaries_spend_alpha_on_a_brownian_motion(spending, information):
    increments = (
        np.random.default_rng(0).normal(size=(300_000, len(information)))
        * np.diff(information, prepend=0) ** 0.5
    )
    has_crossed = (
        increments.cumsum(axis=1)
        > compute_spending_boundaries(spending, tuple(information), 0.05) * information**0.5
    )
    assert has_crossed.any(axis=1).mean() == pytest.approx(0.05, abs=0.0016)
