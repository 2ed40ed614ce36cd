"""A relative `min_gain` is a share of the champion's value, which is itself an estimate."""

import numpy as np
import pytest
from scipy import stats

import gatesim
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch
from gatesim.gates.rules.parsing import parse_rule
from gatesim.gates.scale import Scale
from gatesim.metrics import METRICS
from gatesim.metrics.scores import Score
from gatesim.simulation.engines.engine import PROMOTED
from gatesim.simulation.engines.replay import replay_recording
from gatesim.simulation.history import History
from gatesim.simulation.recording import Recording
from gatesim.simulation.resampling import BlockBootstrap
from gatesim.simulation.source import Window
from tests.support import build_shuffled_outcomes, draw_classifier_outputs

WINDOW_COUNT, ROW_COUNT = 3000, 500
TOLERANCE = 3 * (0.05 * 0.95 / WINDOW_COUNT) ** 0.5
RULES = {
    "paired": {"kind": "paired"},
    "robust": {"kind": "robust"},
    "sequential": {"kind": "sequential", "test": "paired"},
    "anytime": {"kind": "anytime", "test": "paired", "every": 100},
}


def draw_null_sample(kind, share, shape=(WINDOW_COUNT, ROW_COUNT)):
    """Return highly correlated models whose true gain is `share` of the champion's value."""
    rng, names = np.random.default_rng(0), ("old", "new")
    if kind == "binary":
        uniform = rng.random(shape)
        is_redrawn = rng.random(shape) < 0.05
        new = np.where(is_redrawn, rng.random(shape), uniform) < 0.5 * (1 + share)
        return Sample(names, (uniform < 0.5, new))
    if kind == "rmse":
        old, noise = rng.normal(size=shape), rng.normal(size=shape)
        new = (1 - share) * (0.998 * old + (1 - 0.998**2) ** 0.5 * noise)
        return Sample(names, (old, new), METRICS[kind], np.zeros(shape))
    old = rng.gamma(4, 1, shape) * (-1 if kind == "negative" else 1)
    gain = share * abs(old) + rng.normal(0, 0.2, shape)
    return Sample(
        names, (old, old - gain if kind == "lower" else old + gain), Score(kind != "lower")
    )


@pytest.mark.parametrize("share", [0.1, -0.1])
@pytest.mark.parametrize("kind", ["higher", "lower", "negative", "binary", "rmse"])
def test_a_gain_of_exactly_min_gain_is_promoted_at_alpha(kind, share):
    sample = draw_null_sample(kind, share)
    batch, scale = RowBatch.from_sample(sample), Scale.from_sample(sample.take_rows(0))
    for name, options in RULES.items():
        plan = parse_rule(options | {"min_gain": f"{100 * share:g}%"}).build_plan(ROW_COUNT, scale)
        rate = plan.evaluate_batch(batch).passed.mean()
        assert rate <= 0.05 + TOLERANCE
        assert name == "anytime" or rate >= 0.05 - TOLERANCE


@pytest.mark.parametrize(
    "name", [name for name, metric in METRICS.items() if not (metric.is_mean or metric.parameter)]
)
def test_the_standard_error_includes_that_of_the_champions_value(name):
    metric, shape = METRICS[name], (1000, 1000)
    label, old, new = draw_classifier_outputs(
        np.random.default_rng(0), shape, 0.4, (1, 1), noise_correlation=0.99
    )
    old, new = (old > 0.5, new > 0.5) if "class" in metric.reads else (old, new)
    sample = Sample(("old", "new"), (old, new), metric, label == 1)
    statistics = (
        RowBatch.from_sample(sample).subtract_share(-0.1, 0).compute_statistics(np.array([1000]))
    )
    values = [metric.value(sample.label, predictions) for predictions in (old, new)]
    excess = (values[1] - values[0]) * (1 if metric.higher_is_better else -1) + 0.1 * values[0]
    assert statistics.difference_sum[:, 0] / 1000 == pytest.approx(excess)
    assert statistics.variance.mean() ** 0.5 >= statistics.difference_sum.std() * (
        1 - 3 / 2000**0.5
    )


def test_scores_get_the_t_test_of_the_scaled_champion_and_the_plain_gap():
    old, new = draw_null_sample("higher", 0.103, 400).results
    decision = gatesim.decide(old, new, "paired", scores="higher", min_gain="10%")
    expected = stats.ttest_rel(new, 1.1 * old, alternative="greater")
    assert decision.p_value == pytest.approx(expected.pvalue)
    assert decision.lower_bound == pytest.approx(
        expected.confidence_interval().low + 0.1 * old.mean()
    )
    assert (decision.gap, decision.challenger_value) == pytest.approx(
        ((new - old).mean(), new.mean())
    )
    assert decision.interval == pytest.approx(list(stats.ttest_rel(new, old).confidence_interval()))


@pytest.mark.parametrize("options", RULES.values(), ids=RULES)
@pytest.mark.parametrize("kind", ["lower", "binary", "rmse"])
@pytest.mark.parametrize("share", [0.1, -0.1])
def test_the_bound_exceeds_min_gain_if_and_only_if_the_test_passes(options, kind, share):
    promotions = []
    for excess in np.linspace(-0.01, 0.1 if kind == "binary" else 0.02, 12):
        sample = draw_null_sample(kind, share + excess, 1000)
        metric_options = {
            "lower": {"scores": kind},
            "rmse": {"metric": kind, "label": sample.label},
        }
        decision = gatesim.decide(
            *sample.results,
            options,
            rows=1000,
            min_gain=f"{100 * share:g}%",
            **metric_options.get(kind, {}),
        )
        is_above = decision.lower_bound > share * decision.champion_value
        assert is_above == (decision.p_value < decision.alpha) == decision.promote
        promotions.append(decision.promote)
    assert (promotions[0], promotions[-1]) == (False, True)


def test_each_part_of_a_compound_rule_receives_unmodified_rows():
    old, new = draw_null_sample("higher", 0.12, 1000).results
    received_rows = []

    def record_rows(differences):
        received_rows.append(differences)
        return True

    rule = {"all": [{"kind": "paired", "min_gain": "10%"}, "robust", record_rows]}
    assert gatesim.decide(old, new, rule, scores="higher").promote
    assert received_rows[0] == pytest.approx(new - old)


def test_repeating_rows_within_their_clusters_changes_nothing():
    old, new = build_shuffled_outcomes(200, 45, 10, 145)
    unclustered = gatesim.decide(old, new, "paired", min_gain="10%")
    repeated = gatesim.decide(
        old.repeat(3), new.repeat(3), "paired", min_gain="10%", cluster=np.arange(1200) // 3
    )
    assert repeated.p_value == pytest.approx(unclustered.p_value)


def test_backtest_agrees_with_decide():
    rule, promotions = {"kind": "paired", "min_gain": "10%"}, []
    for old, new in zip(*draw_null_sample("higher", 0.105, (6, 400)).results, strict=True):
        result = gatesim.backtest({"old": old, "new": new}, 300, rules=[rule], scores="higher")
        decision = gatesim.decide(old[:300], new[:300], rule, scores="higher")
        assert result.results[-1].promotions == decision.promote
        promotions.append(decision.promote)
    assert set(promotions) == {False, True}


def test_a_history_has_the_variance_of_the_tested_rows_and_the_plain_gap():
    sample = draw_null_sample("higher", 0.1, 2000)
    old, new = sample.results
    history = History.from_sample(sample, relative_gain=0.1)
    assert history.variance == pytest.approx((new - 1.1 * old).var())
    assert BlockBootstrap.from_history(history).gain == pytest.approx((new - old).mean())


@pytest.mark.parametrize("kind", ["higher", "binary"])
def test_a_replay_agrees_with_decide(kind):
    sample, rule = draw_null_sample(kind, 0.11, 30_000), gatesim.Paired(min_gain="10%")
    options = {"scores": kind} if kind == "higher" else {}
    windows = zip(*(values.reshape(-1, 300) for values in sample.results), strict=True)
    expected = sum(gatesim.decide(*window, rule, **options).promote for window in windows)
    assert (
        replay_recording(Recording(sample), (rule,), 300, Window("contiguous"))[0, PROMOTED]
        == expected
    )
