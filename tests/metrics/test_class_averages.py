"""Metrics that average over classes, and log loss at the limits of a dtype."""

import numpy as np
import pytest
from sklearn import metrics as sk

import gatesim
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch
from gatesim.gates.scale import Scale
from gatesim.metrics import METRICS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CLASS_METRICS = ["macro_f1", "balanced_accuracy", "mcc"]


def draw_sample(name, shape, class_count, exponent, accuracies):
    """Labels follow Zipf's law, and an incorrect prediction is any class."""
    rng = np.random.default_rng(0)
    weights = np.arange(1.0, class_count + 1) ** -exponent
    label = rng.choice(class_count, shape, p=weights / weights.sum())
    predictions = tuple(
        np.where(rng.random(shape) < accuracy, label, rng.integers(class_count, size=shape))
        for accuracy in accuracies
    )
    return Sample(("old", "new"), predictions, METRICS[name], label)


def compute_promotion_rate(sample):
    plan = gatesim.Paired().build_plan(
        sample.label.shape[-1], Scale.from_sample(sample.take_rows(0))
    )
    return plan.evaluate_batch(RowBatch.from_sample(sample)).passed.mean()


@pytest.mark.parametrize("name", CLASS_METRICS)
def test_a_class_that_no_label_has_does_not_favor_the_worse_model(name):
    sample = draw_sample(name, 3000, 3, 0, (0.85, 0.7))
    label, (old, new) = sample.label, sample.results
    old[0] = 3
    decision = gatesim.decide(old, new, label=label, metric=name)
    expected = {
        "macro_f1": sk.f1_score(label, old, average="macro", labels=[0, 1, 2]),
        "balanced_accuracy": sk.balanced_accuracy_score(label, old),
        "mcc": sk.matthews_corrcoef(label, old),
    }
    assert (decision.verdict, decision.champion_value) == ("worse", pytest.approx(expected[name]))
    assert decision.gap == pytest.approx(decision.challenger_value - decision.champion_value)


@pytest.mark.parametrize("name", CLASS_METRICS)
@pytest.mark.parametrize(
    ("class_count", "exponent", "accuracy"), [(100, 1.5, 0.8), (100, 1.2, 0.95), (300, 1, 0.5)]
)
def test_equal_models_hold_the_level_on_long_tails(name, class_count, exponent, accuracy):
    sample = draw_sample(name, (3000, 1000), class_count, exponent, (accuracy, accuracy))
    assert compute_promotion_rate(sample) <= 0.06


def test_the_standard_error_of_macro_f1_is_unbiased_on_long_tails():
    sample = draw_sample("macro_f1", (3000, 1000), 100, 1.5, (0.8, 0.8))
    statistics = RowBatch.from_sample(sample).compute_statistics(np.array([1000]))
    assert statistics.variance.mean() ** 0.5 == pytest.approx(
        statistics.difference_sum.std(), rel=3 / 6000**0.5
    )


def test_macro_f1_detects_a_gain_on_long_tails():
    assert compute_promotion_rate(draw_sample("macro_f1", (500, 1000), 100, 1, (0.8, 0.87))) > 0.8


def test_log_loss_clips_at_the_epsilon_of_float64_for_any_dtype():
    rng = np.random.default_rng(0)
    probabilities = rng.random(1000).astype(np.float32)
    label = rng.random(1000) < probabilities
    probabilities[np.flatnonzero(label)[:5]] = 0
    as_float64 = probabilities.astype(float)
    decision = gatesim.decide(as_float64, probabilities, label=label, metric="log_loss")
    assert (decision.gap, decision.verdict) == (0, "inconclusive")
    assert decision.challenger_value == pytest.approx(sk.log_loss(label, as_float64))
    excess = 5 / 1000 * np.log(np.finfo(np.float32).eps / np.finfo(float).eps)
    expected = sk.log_loss(label, probabilities) + excess
    assert decision.challenger_value == pytest.approx(expected, rel=1e-5)
