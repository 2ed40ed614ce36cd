import numpy as np
import pytest
from scipy import stats

import gatesim
from tests import twins
from tests.support import (
    build_outcomes,
    build_shuffled_outcomes,
    draw_classifier_outputs,
    is_within_sampling_error,
    run_study,
)

LOWLAND = (792, 45, 18, 45)


def decide_slice_counts(rule="mcnemar", options=None, **slices):
    pair = np.hstack([build_shuffled_outcomes(*counts) for counts in slices.values()])
    names = np.repeat(list(slices), [sum(counts) for counts in slices.values()])
    return gatesim.decide(*pair, rule, slices=names, **options or {})


def test_a_confirmed_drop_blocks_an_overall_gain():
    decision = decide_slice_counts(lowland=LOWLAND, alpine=(66, 4, 14, 16))
    worst = decision.slices[0]
    assert (
        decision.verdict,
        decision.promote,
        decision.champion_accuracy,
        decision.challenger_accuracy,
    ) == (
        "blocked",
        False,
        0.89,
        0.907,
    )
    assert (
        worst.slice,
        worst.champion_accuracy,
        worst.challenger_accuracy,
        round(worst.p_value, 4),
    ) == ("alpine", 0.8, 0.7, 0.0154)


def test_an_unconfirmed_drop_is_shown_and_does_not_block():
    slices = {"lowland": LOWLAND, "alpine": (70, 3, 9, 18)}
    decision = decide_slice_counts(**slices)
    assert (decision.verdict, round(decision.slices[0].p_value, 3)) == ("promote", 0.073)
    assert any("NOT CONFIRMED: slice = alpine" in notice for notice in decision.notices)
    assert decide_slice_counts(options={"confirm": False}, **slices).verdict == "blocked"
    assert (
        decide_slice_counts(options={"confirm": False, "max_drop": 0.06}, **slices).verdict
        == "promote"
    )
    assert decide_slice_counts(options={"min_accuracy": 0.75}, **slices).verdict == "blocked"


@pytest.mark.parametrize("rule", ["mcnemar", "robust"])
def test_only_checks_without_a_test_skip_small_slices(rule):
    slices = {"lowland": (792, 90, 18, 45), "islet": (0, 0, 9, 0)}
    assert decide_slice_counts(rule, **slices).verdict == "blocked"
    assert not any(
        result.blocks
        for result in decide_slice_counts(
            rule, {"confirm": False, "min_accuracy": 0.5}, **slices
        ).slices
    )


@pytest.mark.parametrize("rule", ["mcnemar", "robust"])
def test_a_study_of_slices_agrees_with_decide(rule):
    rng, names, window_count = np.random.default_rng(0), np.arange(400) % 4, 700
    windows = twins.draw_independent(
        rng, (window_count, 400), 0.3, np.where(names == 0, -0.12, 0.1)
    )
    decisions = [gatesim.decide(*build_outcomes(window), rule, slices=names) for window in windows]
    process = {
        "kind": "slices",
        "discordance": 0.3,
        "gain": 0.1,
        "count": 3,
        "slices": {"0": {"share": 0.25, "gain": -0.12}},
    }
    dataset = run_study(process, 400, [rule], replicates=20_000)
    assert is_within_sampling_error(
        dataset.promotion_rate, np.mean([decision.promote for decision in decisions]), window_count
    )
    assert is_within_sampling_error(
        dataset.harm_caught,
        np.mean(
            [
                any(result.blocks and result.slice == "0" for result in decision.slices)
                for decision in decisions
            ]
        ),
        window_count,
    )


def test_thirty_harmless_slices_rarely_block_by_default():
    rules = {
        "robust": {},
        "mcnemar": {},
        "threshold": {"kind": "mcnemar", "slices": {"confirm": False}},
    }
    false_block_rates = run_study(
        {"kind": "slices", "discordance": 0.1, "count": 30},
        [3000, 15_000],
        rules,
        replicates=10_000,
    ).blocked_falsely
    assert false_block_rates.sel(rule=["robust", "mcnemar"]).max() <= 0.05
    assert false_block_rates.sel(rule="threshold", rows=3000) > 0.99


def test_an_early_stop_hides_no_harmed_slice():
    is_harmed = np.arange(10_000) % 20 == 0
    differences = twins.draw_independent(
        np.random.default_rng(0), 10_000, 0.15, np.where(is_harmed, -0.07, 0.1)
    )
    decision = gatesim.decide(*build_outcomes(differences), "anytime", every=50, slices=is_harmed)
    assert (decision.verdict, decision.slices[0].rows) == ("blocked", 500)
    assert decision.rows < 1000


def test_holms_later_steps_agree_with_a_twin():
    rng = np.random.default_rng(1)
    window_count = 40_000
    gains = np.array([-0.3, -0.25, -0.2, -0.1, 0.6])
    differences = np.array(
        [twins.draw_sticky(rng, (window_count, 35), 0.6, gain, 0.2) for gain in gains]
    )
    losses, discordant = (differences == -1).sum(axis=2), (differences != 0).sum(axis=2)
    binomial_p_values = stats.binom.sf(losses - 1, discordant, 0.5)
    hac_p_values = np.array(
        [twins.compute_robust_p_value(-slice_differences, 35) for slice_differences in differences]
    )
    slices = {f"s{index}": {"share": 0.2, "gain": gain} for index, gain in enumerate(gains)}
    process = {"kind": "slices", "discordance": 0.6, "rho": 0.2, "slices": slices}
    rules = {kind: {"slices": {"max_drop": 0.1}} for kind in ("mcnemar", "robust")}
    dataset = run_study(process, 175, rules, replicates=200_000)
    inflated_p_values = stats.beta.cdf(0.5, (losses / 4).clip(1e-9), (discordant - losses) / 4 + 1)
    robust_p_values = np.minimum(np.fmax(binomial_p_values, hac_p_values), inflated_p_values)
    for kind, p_values in (("mcnemar", binomial_p_values), ("robust", robust_p_values)):
        sorted_p_values = np.sort(p_values, axis=0)
        is_rejected = np.logical_and.accumulate(
            sorted_p_values * np.arange(5, 0, -1)[:, None] < 0.05
        )
        blocks = (
            (p_values <= (sorted_p_values * is_rejected).max(axis=0))
            & is_rejected[0]
            & (differences.sum(axis=2) < -3.5)
        )
        rule_rates = dataset.sel(rule=kind)
        assert is_within_sampling_error(
            rule_rates.harm_caught, blocks[:3].any(axis=0).mean(), window_count, 200_000
        )
        assert is_within_sampling_error(
            rule_rates.blocked_falsely, blocks[3:].any(axis=0).mean(), window_count, 200_000
        )


@pytest.mark.parametrize("max_drop", [1, 2, "200%"])
def test_a_max_drop_outside_the_unit_interval_is_refused(max_drop):
    with pytest.raises(gatesim.GatesimError, match="shares are fractions"):
        decide_slice_counts(options={"max_drop": max_drop}, lowland=LOWLAND)


@pytest.mark.parametrize("unit", [1, 1000, 1e-6])
def test_a_harmed_slice_of_small_losses_blocks_in_any_unit(unit):
    rng, region = np.random.default_rng(0), np.arange(6000) % 20
    old = 0.002 * rng.chisquare(1, 6000)
    new = 0.002 * rng.chisquare(1, 6000) * np.where(region == 0, 4, 0.5)
    decision = gatesim.decide(old * unit, new * unit, scores="lower", slices=region)
    worst = decision.slices[0]
    assert (decision.verdict, worst.slice) == ("blocked", "0")
    assert worst.challenger_value == pytest.approx(new[region == 0].mean() * unit)


def test_a_file_sorted_by_class_cannot_hide_a_slices_harm():
    rng = np.random.default_rng(0)
    label, region = np.arange(50_000) >= 42_500, rng.integers(10, size=50_000)
    old = rng.random(50_000) < 0.86
    new = np.where(region == 0, old & ~label, old | (rng.random(50_000) < 0.4))
    assert gatesim.decide(old, new, slices=region).verdict == "blocked"


def test_a_slice_on_which_the_metric_is_undefined_is_named():
    label, old, new = draw_classifier_outputs(np.random.default_rng(0), 2000, separations=(1, 2))
    region = np.where((label == 0) & (np.arange(2000) % 5 == 0), "negatives", "mixed")
    decision = gatesim.decide(old, new, label=label, metric="roc_auc", slices=region)
    assert decision.promote
    assert [result.slice for result in decision.slices if result.undefined] == ["negatives"]
    assert "roc_auc is undefined on 'slice = negatives'" in decision.notices[-1]


def test_a_relative_drop_is_of_the_slices_own_champion():
    old = np.tile([10.0, 1000.0], 200)
    new = old + np.tile([-1.5, 50], 200) + np.random.default_rng(0).normal(0, 0.1, 400)
    verdicts = [
        gatesim.decide(old, new, scores="higher", slices=old, max_drop=max_drop).verdict
        for max_drop in ("10%", "20%")
    ]
    assert verdicts == ["blocked", "promote"]


@pytest.mark.parametrize("terms", [None, 3, 12])
def test_slice_tests_use_the_terms_of_the_rule(terms):
    differences = twins.draw_sticky(np.random.default_rng(0), (4, 5000), 0.1, -0.005, 0.5)
    decision = gatesim.decide(
        *build_outcomes(differences.T.ravel()), terms=terms, slices=np.arange(20_000) % 4
    )
    losses, wins = ((differences == sign).sum(axis=1) for sign in (-1, 1))
    binomial_p_values = stats.binom.sf(losses - 1, losses + wins, 0.5)
    inflated_p_values = stats.beta.cdf(0.5, losses / 4, wins / 4 + 1)
    hac_p_values = (
        twins.compute_cosine_p_value(-differences, 25, terms)
        if terms
        else twins.compute_robust_p_value(-differences, 25)
    )
    expected = np.minimum(np.maximum(binomial_p_values, hac_p_values), inflated_p_values)
    assert (expected == hac_p_values).any()
    p_values = {result.slice: result.p_value for result in decision.slices}
    assert [p_values[name] for name in "0123"] == pytest.approx(expected)
