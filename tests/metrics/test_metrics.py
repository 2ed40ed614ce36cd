import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

import gatesim
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch
from gatesim.gates.scale import Scale
from gatesim.metrics import METRICS
from tests import twins
from tests.metrics.test_weights import REFERENCES
from tests.support import draw_classifier_outputs

SCIKIT_LEARN = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "macro_f1": lambda label, prediction: sk.f1_score(
        label, prediction, average="macro", labels=np.unique(label)
    ),
    "mcc": sk.matthews_corrcoef,
    "roc_auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
    "mae": sk.mean_absolute_error,
    "rmse": sk.root_mean_squared_error,
    "wape": lambda label, prediction: sk.mean_absolute_error(label, prediction) / np.mean(label),
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def build_predictions(name, *scores):
    return [(values >= 0.5) * 1 if "class" in METRICS[name].reads else values for values in scores]


def test_every_metric_has_a_reference():
    assert REFERENCES.keys() == METRICS.keys()


@pytest.mark.parametrize("name", SCIKIT_LEARN)
@given(st.integers(0, 2**32), st.sampled_from([0, 1, 6]))
def test_values_and_gaps_equal_scikit_learns_ties_included(name, seed, digits):
    label, *scores = draw_classifier_outputs(np.random.default_rng(seed), 80, 0.4)
    old, new = build_predictions(name, *np.round(scores, digits))
    decision = gatesim.decide(old, new, label=label, metric=name, as_written=True)
    expected = [SCIKIT_LEARN[name](label, prediction) for prediction in (old, new)]
    assert [decision.champion_value, decision.challenger_value] == pytest.approx(expected)
    sign = 1 if decision.higher_is_better else -1
    assert decision.gap == pytest.approx(sign * (expected[1] - expected[0]), abs=1e-12)
    assert np.isfinite([decision.p_value, *decision.interval]).all()


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "macro_f1", "mcc"])
def test_many_classes_of_which_some_are_never_predicted_or_never_true(name):
    rng = np.random.default_rng(0)
    label = rng.choice(list("abcde"), 300, p=[0.5, 0.3, 0.1, 0.08, 0.02])
    old, new = (
        np.where(rng.random(300) < 0.7, label, rng.choice(list(predicted_classes), 300))
        for predicted_classes in ("abz", "abcd")
    )
    decision = gatesim.decide(np.where(old == "e", "a", old), new, label=label, metric=name)
    expected = [
        SCIKIT_LEARN[name](label, prediction)
        for prediction in (np.where(old == "e", "a", old), new)
    ]
    assert (decision.champion_value, decision.gap) == pytest.approx(
        (expected[0], expected[1] - expected[0])
    )


@pytest.mark.parametrize("name", [name for name in SCIKIT_LEARN if not METRICS[name].is_mean])
def test_the_standard_error_is_the_standard_deviation_of_scikit_learns_gaps(name):
    rng, gaps, errors = np.random.default_rng(0), [], []
    for _ in range(250):
        label, *scores = draw_classifier_outputs(rng, 800, separations=(1.5, 1.7))
        old, new = build_predictions(name, *scores)
        gaps.append(SCIKIT_LEARN[name](label, new) - SCIKIT_LEARN[name](label, old))
        errors.append(
            np.diff(gatesim.decide(old, new, "paired", label=label, metric=name).interval)[0] / 3.92
        )
    assert np.mean(errors) == pytest.approx(np.std(gaps), rel=0.14)


def test_paired_is_delongs_test_for_auc():
    label, *scores = draw_classifier_outputs(np.random.default_rng(1), 113, 0.36, (1, 1.8))
    old, new = np.round(scores, 1)
    gap, error = twins.compute_delong_estimate(label, old, new)
    decision = gatesim.decide(old, new, "paired", label=label, metric="roc_auc")
    assert decision.p_value == pytest.approx(stats.norm.sf(gap / error))
    assert decision.interval == pytest.approx(stats.norm.interval(0.95, gap, error))


def test_paired_is_the_t_test_for_a_mean_and_for_equal_clusters():
    old, new = np.random.default_rng(0).normal([[[3]], [[3.3]]], 1, (2, 80, 2))
    expected = stats.ttest_rel(new.mean(axis=1), old.mean(axis=1), alternative="greater").pvalue
    for decision in (
        gatesim.decide(old.mean(axis=1), new.mean(axis=1), "paired", scores="higher"),
        gatesim.decide(
            old.ravel(), new.ravel(), "paired", scores="higher", cluster=np.arange(160) // 2
        ),
    ):
        assert decision.p_value == pytest.approx(expected)


@pytest.mark.parametrize("name", SCIKIT_LEARN)
@pytest.mark.parametrize(("row_count", "positive_count"), [(200, 25), (600, 25), (200, 100)])
def test_paired_holds_its_level_from_25_positives(name, row_count, positive_count):
    rng, metric, window_count = np.random.default_rng(0), METRICS[name], 6000
    label = np.broadcast_to(np.arange(row_count) < positive_count, (window_count, row_count))
    logits = (
        1.5 * label
        - 1.5
        + rng.normal(0, 0.7, (window_count, row_count))
        + rng.normal(0, 0.7, (2, window_count, row_count))
    )
    results = tuple(logits > 0 if "class" in metric.reads else 1 / (1 + np.exp(-logits)))
    if metric.is_mean:
        results = tuple(metric.row_values(label, prediction) for prediction in results)
    sample = Sample(("old", "new"), results, metric, label)
    plan = gatesim.Paired().build_plan(row_count, Scale.from_sample(sample.take_rows(0)))
    assert (
        plan.evaluate_batch(RowBatch.from_sample(sample)).passed.mean()
        <= 0.06 + 2 * (0.06 / window_count) ** 0.5
    )


@pytest.mark.parametrize(
    ("tail", "mean", "max_rate"), [("exponential", 1, 0.055), ("lognormal", np.exp(0.5), 0.065)]
)
def test_rare_large_losses_do_not_inflate_the_t_tests_level(tail, mean, max_rate):
    differences = mean - getattr(np.random.default_rng(0), tail)(size=(50_000, 200))
    plan = gatesim.Paired().build_plan(200, Scale(is_binary=False, is_share=False))
    assert plan.evaluate_batch(RowBatch(differences)).passed.mean() <= max_rate


def test_a_model_that_never_predicts_positive_is_not_promoted_on_accuracy():
    order = np.random.default_rng(0).permutation(1000)
    label, old = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [45, 5, 90, 860], axis=1)[:, order]
    default, accuracy, f1 = (
        gatesim.decide(old, np.zeros(1000), label=label, metric=metric)
        for metric in (None, "accuracy", "f1")
    )
    assert (default.verdict, accuracy.verdict, f1.verdict) == ("blocked", "promote", "worse")
    assert "balanced accuracy" in default.explanation
    assert (round(f1.champion_value, 3), f1.challenger_value) == (0.486, 0)


@pytest.mark.parametrize(
    ("positive_count", "expected_text"),
    [(0, "only one class"), (400, "only one class"), (4, "too few")],
)
@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "f1", "balanced_accuracy"])
def test_too_few_rows_of_a_class_are_inconclusive(name, positive_count, expected_text):
    rng = np.random.default_rng(0)
    label = rng.permutation(400) < positive_count
    old, new = build_predictions(name, rng.random(400), 0.2 + 0.6 * label)
    decision = gatesim.decide(old, new, label=label, metric=name, as_written=True)
    assert (decision.verdict, decision.p_value) == ("inconclusive", 1)
    assert expected_text in decision.explanation


def test_looks_with_clusters_read_only_the_rows_so_far():
    label, old, new = draw_classifier_outputs(
        np.random.default_rng(0), 2000, separations=(1.2, 1.8)
    )
    rule = gatesim.Sequential(test="robust", looks=5)

    def decide_prefix(row_count):
        options = {
            "label": label[:row_count],
            "metric": "roc_auc",
            "cluster": np.arange(row_count) // 4,
        }
        return gatesim.decide(
            old[:row_count], new[:row_count], rule, rows=2000, min_gain="1%", **options
        )

    final_decision = decide_prefix(2000)
    assert final_decision.promote and final_decision.rows < 2000
    assert (
        decide_prefix(final_decision.rows).p_value,
        decide_prefix(final_decision.rows - 1).verdict,
    ) == (final_decision.p_value, "continue")


def test_a_custom_metric_is_decided_sized_and_audited():
    class FourthPowerError(gatesim.Metric):
        name, higher_is_better = "fourth_power", False

        def row_values(self, label, prediction):
            return (label - prediction) ** 4

    label, old, new = draw_classifier_outputs(np.random.default_rng(0), 3000, separations=(1, 2))
    options = {"label": label, "metric": FourthPowerError()}
    decision = gatesim.decide(old, new, **options)
    assert (decision.promote, decision.metric, decision.champion_value) == (
        True,
        "fourth_power",
        np.mean((label - old) ** 4),
    )
    assert gatesim.size(gain=decision.gap, history=(old, new), **options).rows < 3000
    assert gatesim.audit(old, new, **options).metric == "fourth_power"
