import numpy as np
import pytest
from scipy import stats

import gatesim
from tests import twins
from tests.support import build_outcomes, is_within_sampling_error, run_study


def test_sequential_and_anytime_control_alpha_on_independent_rows():
    rules = {
        "sequential": {
            "looks": [2, 5, 20],
            "spending": ["obrien-fleming", "pocock"],
            "alpha": [0.01, 0.2],
        },
        "anytime": {"every": 5, "alpha": [0.01, 0.2]},
    }
    dataset = run_study({"discordance": [0.02, 0.3, 1]}, [30, 209, 700], rules, method="exact")
    assert not (dataset.false_promotion > dataset.level).any()
    assert (dataset.false_promotion / dataset.level).max() > 0.9


def test_robust_is_the_cosine_test_joined_with_mcnemar():
    windows = twins.draw_sticky(np.random.default_rng(2), (20, 5000), 0.1, 0.01, 0.6)
    windows[10:] = twins.draw_independent(np.random.default_rng(3), (10, 5000), 0.1, 0.01)
    default_p_values, fixed_term_p_values = (
        [gatesim.decide(*build_outcomes(window), terms=terms).p_value for window in windows]
        for terms in (None, 12)
    )
    binomial_p_values = [
        stats.binomtest((window == 1).sum(), (window != 0).sum(), alternative="greater").pvalue
        for window in windows
    ]
    assert default_p_values == pytest.approx(
        np.maximum(binomial_p_values, twins.compute_robust_p_value(windows, 25))
    )
    assert fixed_term_p_values == pytest.approx(
        np.maximum(binomial_p_values, twins.compute_cosine_p_value(windows, 25, 12))
    )


def test_robust_controls_its_level_on_sticky_rows():
    process = {"discordance": [0.03, 0.15], "rho": [0, 0.6, 0.9]}
    dataset = run_study(
        process, [200, 300, 320, 600, 1200, 1500, 3000, 9600], ["robust"], replicates=400_000
    )
    assert dataset.false_promotion.max() <= 0.055


@pytest.mark.parametrize(
    ("discordance", "gain"), [(0.3, 0.1), (0.1, 0.02), (0.15, 0.025), (0.07, 0.01), (0.15, 0.005)]
)
def test_robust_retains_most_of_mcnemars_power(discordance, gain):
    row_count = gatesim.size(gain=gain, discordance=discordance, rule="mcnemar").rows
    assert (
        run_study(
            {"discordance": discordance, "gain": gain}, row_count, ["robust"], replicates=400_000
        ).power
        >= 0.76
    )


def test_autocorrelation_inflates_the_level_of_anytime_but_not_of_robust_sequential():
    process = {"discordance": [0.03, 0.07, 0.15], "rho": 0.5}
    rules = {
        "sequential": {
            "test": "robust",
            "looks": [5, 7, 10],
            "spending": ["obrien-fleming", "pocock"],
        }
    }
    assert run_study(process, 5000, rules).false_promotion.max() <= 0.06
    assert run_study(process, 5000, {"anytime": {"every": 200}}).false_promotion.min() > 0.14


def test_futility_saves_rows_and_never_adds_promotions():
    rules = {"sequential": {}, "futility": {"kind": "sequential", "futility": 0.1}}
    dataset = run_study({"discordance": 0.1}, 2000, rules)
    without_futility, with_futility = (dataset.sel(rule=name) for name in rules)
    assert with_futility.promotion_rate < without_futility.promotion_rate
    assert with_futility.rows_used < 0.6 * without_futility.rows_used


def test_min_gain_separates_power_from_false_promotion():
    dataset = run_study(
        {"discordance": 0.01, "gain": [-0.01, 0]},
        270,
        {"mcnemar": {"min_gain": -0.01}},
        method="exact",
    )
    assert dataset.false_promotion.values == pytest.approx([0.066, np.nan], abs=5e-4, nan_ok=True)
    assert dataset.power.notnull().values.tolist() == [False, True]


def test_a_compound_rule_needs_both_parts():
    rules = {"mcnemar": {}, "compound": {"all": ["mcnemar", "margin"]}}
    power = run_study({"discordance": 0.07, "gain": 0.01}, 4507, rules, method="exact").power
    counts = np.random.default_rng(0).multinomial(4507, [0.04, 0.03, 0.93], 200_000)
    is_significant_count = stats.binom.sf(counts[:, 0] - 1, counts[:, :2].sum(axis=1), 0.5) < 0.05
    assert power.values == pytest.approx(
        [0.8, (is_significant_count & (counts[:, 0] - counts[:, 1] >= 46)).mean()], abs=0.004
    )


def test_the_cluster_test_controls_its_level_where_mcnemar_does_not():
    process = {
        "kind": "clustered",
        "discordance": 0.2,
        "cluster_rows": [3, 20],
        "correlation": [0.3, 1],
    }
    rules = {"mcnemar": {}, "by_cluster": {"kind": "mcnemar", "cluster": True}}
    false_promotion = run_study(process, 600, rules, replicates=20_000).false_promotion
    assert (
        false_promotion.sel(rule="by_cluster").max()
        < 0.05
        < 0.1
        < false_promotion.sel(rule="mcnemar").min()
    )
    assert is_within_sampling_error(
        false_promotion.sel(rule="mcnemar").values,
        run_study(process, 600, ["mcnemar"], method="exact").false_promotion.values,
        20_000,
    )


@pytest.mark.parametrize(
    ("cluster_rows", "correlation", "min_gain"), [(2, 0.9, 0), (9, 0.3, -0.03), (90, 0.05, 0)]
)
def test_the_cluster_test_agrees_with_its_twin(cluster_rows, correlation, min_gain):
    rng, window_count = np.random.default_rng(3), 30_000
    process = {
        "discordance": 0.3,
        "gain": 0.06,
        "cluster_rows": cluster_rows,
        "correlation": correlation,
    }
    differences, cluster_ids = twins.draw_clusters(rng, (window_count, 200), **process)
    passes_cluster_test = twins.compute_cluster_p_value(differences, cluster_ids, min_gain) < 0.05
    passes_hac_test = twins.compute_cosine_p_value(differences - min_gain, 40, 9) < 0.05
    passes_any_look, _ = twins.run_repeated_mcnemar_test(differences, 70)
    options = {"cluster": True, "min_gain": min_gain}
    for rules, expected in (
        ({"mcnemar": options}, [passes_cluster_test]),
        (
            {"robust": options | {"terms": 9}, "mcnemar": {"every": 70}},
            [passes_cluster_test & passes_hac_test, passes_any_look],
        ),
    ):
        dataset = run_study(process | {"kind": "clustered"}, 200, rules, replicates=100_000)
        assert is_within_sampling_error(
            dataset.power.values, np.mean(expected, axis=1), window_count, 100_000
        )


def test_robust_retains_most_of_its_power_under_short_range_autocorrelation():
    assert (
        run_study({"discordance": 0.07, "gain": 0.019, "rho": 0.5}, 4000, ["robust"]).power >= 0.6
    )


def test_a_gain_concentrated_in_a_few_long_episodes_is_detected():
    rng = np.random.default_rng(0)
    windows = twins.draw_independent(rng, (400, 5000), 0.06, 0)
    for window in windows:
        for start in rng.integers(0, 4800, 5):
            window[start : start + 200] = rng.random(200) < 0.4
    assert np.mean([gatesim.decide(*build_outcomes(window)).promote for window in windows]) > 0.5


def test_drift_and_overlapping_forecasts_inflate_robust_less_than_the_fixed_term_test():
    rules = {"robust": {}, "fixed": {"kind": "robust", "terms": 10}}
    for process, row_count in (({"drift": 0.05, "drift_rows": 200}, 1000), ({"horizon": 12}, 40)):
        robust, fixed = run_study({"sd": 1, **process}, row_count, rules).false_promotion
        assert robust < 0.115 < 0.13 < fixed


def test_robust_anytime_controls_its_level_over_100_looks_and_is_the_default_in_decide():
    rule = {"kind": "anytime", "test": "robust", "every": 50}
    dataset = run_study({"discordance": 0.07, "rho": [0.5, 0.9]}, 5000, [rule], replicates=20_000)
    assert dataset.false_promotion.max() <= 0.06
    assert gatesim.decide([0, 1] * 50, [1] * 100, "anytime").gate["test"] == "robust"


def test_anytime_controls_its_level_on_scores():
    dataset = run_study(
        {"sd": 1, "gain": [0, 0.1]}, 5000, {"anytime": {"every": 50}}, replicates=10_000
    )
    assert dataset.promotion_rate[0] <= 0.05 < 0.95 < dataset.promotion_rate[1]
