"""Weights, forecast metrics and class probabilities, against scikit-learn and naive sums."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import gatesim
from gatesim import GatesimError


def compute_recall_at_precision(label, scores, sample_weight=None):
    precision, recall, _ = metrics.precision_recall_curve(
        label, scores, sample_weight=sample_weight
    )
    return recall[precision >= 0.6].max()


def compute_wape(label, forecast, sample_weight=None):
    errors, sizes = (np.average(abs(v), weights=sample_weight) for v in (label - forecast, label))
    return errors / sizes


# The kind of prediction, the options, and an independent implementation.
REFERENCES = {
    "accuracy": ("classes", {}, metrics.accuracy_score),
    "balanced_accuracy": ("classes", {}, metrics.balanced_accuracy_score),
    "precision": ("classes", {}, metrics.precision_score),
    "recall": ("classes", {}, metrics.recall_score),
    "f1": ("classes", {}, metrics.f1_score),
    "macro_f1": ("classes", {}, partial(metrics.f1_score, average="macro")),
    "mcc": ("classes", {}, metrics.matthews_corrcoef),
    "roc_auc": ("probabilities", {}, metrics.roc_auc_score),
    "average_precision": ("probabilities", {}, metrics.average_precision_score),
    "recall_at_precision": ("probabilities", {"min_precision": 0.6}, compute_recall_at_precision),
    "log_loss": ("probabilities", {}, metrics.log_loss),
    "brier": ("probabilities", {}, metrics.brier_score_loss),
    "mae": ("numbers", {}, metrics.mean_absolute_error),
    "rmse": ("numbers", {}, metrics.root_mean_squared_error),
    "mape": ("numbers", {}, metrics.mean_absolute_percentage_error),
    "wape": ("numbers", {}, compute_wape),
    "pinball": ("numbers", {"quantile": 0.9}, partial(metrics.mean_pinball_loss, alpha=0.9)),
}


def draw_equal_models(kind, rng, row_count=600):
    noise = rng.normal(size=(2, row_count))
    if kind == "numbers":
        label = rng.lognormal(1, 0.5, row_count)
        return label, *(label + noise)
    label = (rng.random(row_count) < 0.3).astype(int)
    scores = 1 / (1 + np.exp(1 - 1.5 * label - noise))
    return label, *(scores if kind == "probabilities" else (scores > 0.5).astype(int))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", REFERENCES)
def test_values_equal_the_reference(name, is_weighted):
    (kind, options, compute_value), rng = REFERENCES[name], np.random.default_rng(1)
    label, old, new = draw_equal_models(kind, rng)
    weight = rng.lognormal(size=600) * (rng.random(600) > 0.1) if is_weighted else None
    decision = gatesim.decide(old, new, label=label, weight=weight, metric=name, **options)
    expected = [compute_value(label, values, sample_weight=weight) for values in (old, new)]
    assert [decision.champion_value, decision.challenger_value] == pytest.approx(expected)
    assert abs(decision.gap) == pytest.approx(abs(expected[1] - expected[0]), abs=1e-12)


@pytest.mark.parametrize(
    "name", ["accuracy", "f1", "roc_auc", "mape", "wape", "pinball", "recall_at_precision"]
)
def test_equal_models_with_lognormal_weights_hold_the_level(name):
    (kind, options, _), rng, count = REFERENCES[name], np.random.default_rng(2), 0
    for _ in range(300):
        label, old, new = draw_equal_models(kind, rng)
        count += gatesim.decide(
            old, new, "paired", label=label, weight=rng.lognormal(size=600), metric=name, **options
        ).promote
    assert 0 < count / 300 < 0.05 + 3 * (0.05 * 0.95 / 300) ** 0.5


def test_weighted_scores_are_a_ratio_of_sums(write_file):
    rng = np.random.default_rng(3)
    words = rng.integers(1, 30, 500)
    old, new = rng.binomial(words, [[0.2], [0.1]])
    table = pd.DataFrame({"id": range(500), "words": words, "old": old / words, "new": new / words})
    options = {"champion": "old", "challenger": "new", "scores": "lower", "weight": "words"}
    long_table = table.melt(["id", "words"], var_name="model").sample(frac=1, random_state=0)
    long_options = options | {"id": "id", "model": "model", "outcome": "value"}
    for frame, keywords in (table, options), (long_table, long_options):
        decision = gatesim.decide_files(write_file(frame.to_csv(index=False)), **keywords)
        assert decision.gap == pytest.approx((old - new).sum() / words.sum())
    long_table.loc[long_table.model == "new", "words"] += 1
    with pytest.raises(GatesimError, match="not the weight that this id has elsewhere"):
        gatesim.decide_files(write_file(long_table.to_csv(index=False)), **long_options)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ([1, -1, 1], "negative"),
        ([1, np.nan, 1], "empty"),
        ([0, 0, 0], "every weight"),
        ([1], "rows"),
    ],
)
def test_invalid_weights_are_refused(weight, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.decide([1, 0, 1], [1, 1, 1], weight=weight)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "mape"}, "0, by which mape would divide"),
        ({"metric": "pinball"}, "pinball needs quantile="),
        ({"metric": "mae", "quantile": 0.5}, "omit quantile"),
    ],
)
def test_an_undefined_metric_is_refused(options, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.decide([1.0, 2, 3], [1.5, 2, 3], label=[0, 2, 3], **options)


@pytest.mark.parametrize("classes", [["b", "c", "a"], [10, 2, 1]])
@pytest.mark.parametrize(
    ("name", "compute_value"),
    [
        ("log_loss", metrics.log_loss),
        ("brier", metrics.brier_score_loss),
        ("roc_auc", partial(metrics.roc_auc_score, multi_class="ovr")),
    ],
)
def test_class_probabilities_equal_scikit_learn(write_file, tmp_path, name, compute_value, classes):
    rng = np.random.default_rng(4)
    codes, weight = rng.integers(3, size=400), rng.lognormal(size=400)
    old, new = (np.exp(rng.normal(size=(400, 3)) + size * np.eye(3)[codes]) for size in (1, 2))
    old, new = (values / values.sum(axis=1, keepdims=True) for values in (old, new))
    label, table = np.sort(classes)[codes], {}
    for model, values in ("old", old), ("new", new):
        table |= {f"{model}_{key}": values[:, sorted(classes).index(key)] for key in classes}
    file = write_file(pd.DataFrame(table | {"y": label, "w": weight}).to_csv(index=False))
    columns = {"champion": "old_{class}", "challenger": "new_{class}", "label": "y", "weight": "w"}
    options = {"metric": name, "guardrails": ["accuracy"], "log": tmp_path / "log.jsonl"}
    expected = [compute_value(label, values, sample_weight=weight) for values in (old, new)]
    for decision in (
        gatesim.decide(old, new, label=label, weight=weight, **options),
        gatesim.decide_files(file, **columns, **options),
    ):
        assert [decision.champion_value, decision.challenger_value] == pytest.approx(expected)
        accuracy = np.average(new.argmax(axis=1) == codes, weights=weight)
        assert decision.guardrails[0].challenger_value == pytest.approx(accuracy)
    with pytest.raises(GatesimError, match="do not add up to 1"):
        gatesim.decide(old / 2, new, label=label, metric=name)
    with pytest.raises(GatesimError, match="every model must have them"):
        gatesim.decide(old, new[:, 0], label=label, metric=name)
    assert gatesim.audit(old, new, label=label, metric=name, rows=50).gap > 0


def test_equal_weights_leave_an_audit_and_a_backtest_unchanged():
    rng = np.random.default_rng(5)
    scores, weight = rng.normal(size=(4, 4000)), np.full(4000, 3.0)
    audits = [
        gatesim.audit(*scores[:2], scores="higher", rows=200, weight=w) for w in (None, weight)
    ]
    assert audits[0].sd == pytest.approx(audits[1].sd)
    for index in (1, 2, 3):
        scores[index, : 1000 * index] = np.nan
    models = dict(zip("abcd", scores, strict=True))
    weight[::2] = 0
    never = gatesim.backtest(models, 200, scores="higher", weight=weight).results[0]
    assert never.live_value == pytest.approx(scores[0, 1201::2].mean())
