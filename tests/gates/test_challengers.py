"""Several challengers of one champion."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import gatesim
from tests.support import draw_classifier_outputs, is_within_sampling_error, run_study


def test_the_p_values_are_holms_and_the_largest_passing_gap_is_chosen():
    label, champion, *challenger_outputs = draw_classifier_outputs(
        np.random.default_rng(0), 3000, separations=(1.5, 1.5, 1.7, 1.9, 1.2)
    )
    challengers = dict(zip("abcd", challenger_outputs, strict=True))
    metric_options = {"label": label, "metric": "roc_auc"}
    decision = gatesim.decide(champion, pd.DataFrame(challengers), "paired", **metric_options)
    unadjusted = [
        gatesim.decide(champion, output, "paired", **metric_options).p_value
        for output in challenger_outputs
    ]
    passes, adjusted, *_ = multipletests(unadjusted, method="holm")
    assert [result.p_value for result in decision.challengers] == pytest.approx(adjusted)
    assert (
        [result.passes for result in decision.challengers]
        == passes.tolist()
        == [False, True, True, False]
    )
    assert (decision.chosen, decision.promote) == ("c", True)


@pytest.mark.parametrize("challenger_count", [2, 8, 50])
def test_the_familywise_level_is_controlled_with_and_without_autocorrelation(challenger_count):
    process = {"discordance": 0.1, "rho": [0, 0.5, 0.9]}
    assert (
        run_study(
            process, 600, ["robust"], challengers=challenger_count, replicates=4000
        ).false_promotion.max()
        <= 0.055
    )


@pytest.mark.parametrize("kind", ["outcomes", "scores"])
def test_a_study_of_challengers_agrees_with_decide(kind):
    rng, window_count = np.random.default_rng(0), 600
    if kind == "scores":
        windows = (
            rng.normal(size=(window_count, 5, 300)) / 2**0.5 + np.array([0, 0.15, 0, 0, 0])[:, None]
        )
        process, options = {"sd": 1, "gain": 0.15}, {"scores": "higher"}
    else:
        windows = (
            rng.random((window_count, 5, 300)) > np.array([0.06, 0.03, 0.06, 0.06, 0.06])[:, None]
        )
        process, options = {"discordance": 0.0864, "gain": 0.03}, {}
    promotions = [
        gatesim.decide(window[0], dict(enumerate(window[1:])), "paired", **options).promote
        for window in windows
    ]
    assert is_within_sampling_error(
        run_study(process, 300, ["paired"], challengers=4, replicates=10_000).power,
        np.mean(promotions),
        window_count,
    )


@pytest.mark.parametrize("challenger_count", [2, 8])
def test_additional_challengers_follow_the_specified_process(challenger_count):
    bursts = {"kind": "bursts", "discordance": 0.1, "rho": 0.9}
    assert (
        run_study(
            bursts, 350, ["mcnemar"], challengers=challenger_count, replicates=10_000
        ).false_promotion
        <= 0.05
    )


def test_a_challenger_that_predicts_no_positives_does_not_block_a_better_one():
    rng = np.random.default_rng(0)
    label = rng.random(10_000) < 0.025
    old, better = (
        label | (rng.random(10_000) < false_positive_rate) for false_positive_rate in (0.1, 0.06)
    )
    assert (
        gatesim.decide(old, {"better": better, "never": label & False}, label=label).chosen
        == "better"
    )


def test_the_best_challenger_that_is_not_blocked_is_chosen():
    rng, regions = np.random.default_rng(0), np.where(np.arange(6000) % 10, "a", "b")
    old, uniform = rng.random(6000) < 0.8, rng.random(6000) < 0.85
    slice_harming = rng.random(6000) < np.where(regions == "b", 0.5, 0.95)
    assert slice_harming.mean() > uniform.mean()
    decision = gatesim.decide(old, {"A": slice_harming, "B": uniform}, slices=regions)
    assert (decision.verdict, decision.chosen) == ("promote", "B")
    assert not any(result.blocks for result in decision.slices)
    assert any("Blocked despite passing the rule: 'A'" in notice for notice in decision.notices)
    decision = gatesim.decide(old, {"A": slice_harming, "C": old}, slices=regions)
    assert (decision.verdict, decision.chosen) == ("blocked", None)
