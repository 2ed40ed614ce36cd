"""`audit`, `size`, `backtest` and sweeps run the gate that `decide` runs."""

from collections import Counter

import numpy as np
import pytest

import gatesim
from gatesim import GateConfig, GatesimError

WINDOW_ROWS, WINDOW_COUNT = 300, 10
RULES = [
    {"kind": "naive"},
    {"kind": "margin"},
    {"kind": "margin", "margin": "4%"},
    {"kind": "paired", "alpha": 0.2},
    {"kind": "paired", "alpha": 0.2, "min_gain": "-3%"},
    {"kind": "robust", "alpha": 0.2},
    {"kind": "robust", "alpha": 0.2, "terms": 4, "min_gain": "1%"},
    {"kind": "sequential", "test": "paired", "alpha": 0.3, "spending": "pocock", "looks": 3},
    {"kind": "anytime", "alpha": 0.4, "every": 100},
    {"kind": "naive", "every": 75},
    {"all": [{"kind": "paired", "alpha": 0.3}, {"kind": "margin", "margin": "5%"}]},
]
SLICE_CHECKS = [{}, {"alpha": 0.4}, {"confirm": False, "max_drop": "8%", "min_rows": 40}]
METRICS = [None, None, None, "accuracy", "f1", "roc_auc", "log_loss"]


def draw_gate(rng):
    """Return a random gate, and the arrays other than the models that it reads."""
    row_count = WINDOW_ROWS * WINDOW_COUNT
    metric, rule = METRICS[rng.integers(len(METRICS))], dict(RULES[rng.integers(len(RULES))])
    keys = {"metric": metric, "rows": WINDOW_ROWS, "tries": 2 if rng.random() < 0.3 else None}
    keys["threshold"] = None if metric in ("roc_auc", "log_loss") else 0.5
    arrays = {"label": rng.random(row_count) < 0.25}
    if rng.random() < 0.7:
        # The last slice is so rare that some windows lack it.
        arrays["region"] = rng.choice(4, row_count, p=[0.5, 0.3, 0.197, 0.003])
        keys["slices"], rule["slices"] = "region", dict(SLICE_CHECKS[rng.integers(3)])
        if metric != "log_loss" and rng.random() < 0.2:
            rule["slices"]["min_accuracy"] = 0.6
    if rng.random() < 0.25:
        arrays["user"], keys["cluster"] = np.arange(row_count) // 3, "user"
    return GateConfig(rule=rule, label="label", **keys), arrays


def draw_probabilities(rng, arrays, quality):
    """Return the probabilities of a model whose quality varies by half-window and by slice."""
    label, row_count = arrays["label"], len(arrays["label"])
    segment = np.arange(row_count) // (WINDOW_ROWS // 2)
    separation = (
        quality + rng.normal(0, 0.4, (2 * WINDOW_COUNT, 4))[segment, arrays.get("region", 0)]
    )
    bias = rng.choice([0, -1.2], WINDOW_COUNT)[segment // 2]
    return 1 / (1 + np.exp(-(separation * (label - 0.5) + bias + rng.normal(size=row_count))))


def select_keywords(arrays, row_indices=slice(None)):
    return {
        "label": arrays["label"][row_indices],
        "cluster": arrays["user"][row_indices] if "user" in arrays else None,
        "slices": {"region": arrays["region"][row_indices]} if "region" in arrays else None,
    }


def decide_window(champion, challenger, arrays, gate, window_index):
    row_indices = slice(window_index * WINDOW_ROWS, (window_index + 1) * WINDOW_ROWS)
    keywords = select_keywords(arrays, row_indices)
    return gatesim.decide(
        champion[row_indices], challenger[row_indices], gate=gate, as_written=True, **keywords
    )


def classify_decision(decision):
    if decision.verdict != "blocked":
        return decision.verdict
    causes = "balanced accuracy", "worse on all", "its results on"
    return next(cause for cause in causes if cause in decision.explanation)


def assert_every_outcome_occurs(counts):
    for outcome in ("promote", "inconclusive", "balanced accuracy", "its results on"):
        assert counts[outcome] >= 3, counts


@pytest.fixture
def observed_only(monkeypatch):
    """Skip an audit's size, and its table's other cells, which take most of its time."""
    from gatesim.analysis.results.audit import SizeAdvice

    advice = SizeAdvice(0.01, error=GatesimError("skipped"))
    monkeypatch.setattr("gatesim.analysis.auditing._recommend_size", lambda *_: advice)
    monkeypatch.setattr("gatesim.analysis.operating_table.WINDOW_FACTORS", ())
    monkeypatch.setattr("gatesim.analysis.operating_table.ALPHAS", ())
    monkeypatch.setattr(
        "gatesim.analysis.operating_table.OperatingTable.calibrate_rule", lambda *_: None
    )
    monkeypatch.setattr("gatesim.analysis.audit_rates._MAX_WINDOW_COUNT", 200)
    monkeypatch.setattr("gatesim.analysis.rates._CHECKED_WINDOW_RANGE", (20, 20))


def test_an_audits_observed_rate_is_that_of_a_loop_of_decide(observed_only):
    counts = Counter()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        gate, arrays = draw_gate(rng)
        champion, challenger = (draw_probabilities(rng, arrays, quality) for quality in (1.4, 1.7))
        decisions = [
            decide_window(champion, challenger, arrays, gate, index)
            for index in range(WINDOW_COUNT)
        ]
        audit = gatesim.audit(
            champion, challenger, gate=gate, as_written=True, **select_keywords(arrays)
        )
        (result,) = (result for result in audit.results if result.rule == audit.own_rule)
        assert (result.windows, result.observed) == (
            WINDOW_COUNT,
            np.mean(list(map(bool, decisions))),
        )
        counts.update(map(classify_decision, decisions))
    assert_every_outcome_occurs(counts)


def test_a_backtests_choices_are_those_of_a_loop_of_decide():
    counts = Counter()
    for seed in range(100, 140):
        rng = np.random.default_rng(seed)
        gate, arrays = draw_gate(rng)
        models = [
            draw_probabilities(rng, arrays, 1.2 + 0.1 * index) for index in range(WINDOW_COUNT - 1)
        ]
        live_index, expected = 0, []
        for index in range(1, len(models)):
            decision = decide_window(models[live_index], models[index], arrays, gate, index)
            live_index = index if decision else live_index
            expected.append(f"m{live_index}")
            counts[classify_decision(decision)] += 1
        row_indices = np.arange(len(models[0]))
        columns = {
            f"m{index}": np.where(row_indices >= index * WINDOW_ROWS, model, np.nan)
            for index, model in enumerate(models)
        }
        backtest = gatesim.backtest(columns | arrays, gates=gate, as_written=True)
        assert backtest.results[2].live_models == expected, seed
    assert_every_outcome_occurs(counts)


@pytest.fixture(scope="module")
def rare_class_history():
    """The challenger gains 0.03 of accuracy, and loses most of its recall on 10% positives."""
    rng = np.random.default_rng(0)
    label = rng.random(40_000) < 0.1
    champion, challenger = (
        label == (rng.random(len(label)) < np.where(label, recall, specificity))
        for recall, specificity in ((0.7, 0.88), (0.2, 0.97))
    )
    return champion, challenger, label


def test_audit_and_size_agree_with_decide_on_a_lost_class(rare_class_history):
    champion, challenger, label = rare_class_history
    windows = zip(*(array.reshape(40, -1) for array in rare_class_history), strict=True)
    assert not any(
        gatesim.decide(old, new, label=window_label) for old, new, window_label in windows
    )
    audit = gatesim.audit(champion, challenger, label=label, rows=1000, gain=0.03)
    robust = audit.to_frame().set_index("rule").loc["robust"]
    assert (robust.observed, robust.predicted) == (0, pytest.approx(0, abs=0.01))
    assert "balanced-accuracy check blocks" in audit.notices[0]
    assert "balanced-accuracy check blocks" in audit.recommendation.text
    options = {"history": (champion, challenger), "label": label, "gain": 0.03}
    assert gatesim.size(rows=1000, **options).power < 0.01
    assert gatesim.size(rows=1000, metric="accuracy", **options).power > 0.6
    with pytest.raises(GatesimError, match=r"no size exists.*balanced-accuracy.*metric='accuracy'"):
        gatesim.size(**options)


@pytest.mark.parametrize("scores", [None, "lower"])
def test_a_size_allows_for_harmless_slices_that_block(scores):
    rng, gain = np.random.default_rng(1), 0.04
    options = {"rule": "paired", "confirm": False, "max_drop": 0.0, "scores": scores}

    def draw_rows(row_count):
        champion, challenger = (rng.random(row_count) < rate for rate in (0.8, 0.8 + gain))
        if scores:
            champion, challenger = (rng.normal(mean, 0.4, row_count) for mean in (1, 1 - gain))
        return champion, challenger, rng.integers(4, size=row_count)

    *history, slices = draw_rows(400_000)
    size = gatesim.size(history=tuple(history), slices=slices, gain=gain, **options)
    unsliced = gatesim.size(history=tuple(history), gain=gain, rule="paired", scores=scores)
    assert size.rows > 1.2 * unsliced.rows
    assert "the slice check blocks" in size.notices[0]
    windows = (draw_rows(size.rows) for _ in range(600))
    power = np.mean(
        [gatesim.decide(*pair, slices=codes, **options).promote for *pair, codes in windows]
    )
    assert abs(power - size.power) < 3 * np.hypot(size.power_error, np.sqrt(0.8 * 0.2 / 600))


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"slices": "region"}, "the slice check"), ({"label": "y"}, "the balanced-accuracy check")],
)
def test_a_size_without_the_columns_of_a_check_is_refused(keys, message):
    gate = GateConfig(rule="paired", **keys)
    with pytest.raises(GatesimError, match=f"cannot simulate {message}"):
        gatesim.size(gain=0.02, discordance=0.1, gate=gate)
    with pytest.raises(GatesimError, match=f"cannot run {message}"):
        gatesim.audit(*np.random.default_rng(0).random((2, 2000)) < 0.8, gate=gate)


def test_slices_of_a_ranking_metric_cannot_be_sized():
    rng = np.random.default_rng(0)
    label, slices = rng.random(3000) < 0.3, rng.integers(3, size=3000)
    history = tuple(label + rng.normal(size=(2, 3000)))
    with pytest.raises(GatesimError, match="cannot simulate the slice check in roc_auc"):
        gatesim.size(history=history, label=label, metric="roc_auc", slices=slices, gain=0.02)


@pytest.mark.parametrize("source", ["recorded", "process"])
def test_a_sweep_of_predictions_checks_balanced_accuracy(write_file, rare_class_history, source):
    columns = dict(zip(("old", "new", "y"), np.array(rare_class_history, int), strict=True))
    values = {"file": write_file(columns), "label": "y"}
    if source == "recorded":
        values["pairs"] = [["old", "new"]]
    else:
        values |= {"kind": "resampled", "champion": "old", "challenger": "new"}
    study = {"rows": 1000, "rules": ["naive"], "replicates": 300, "windows": ["contiguous"]}

    def compute_rate(**keys):
        return gatesim.sweep(study | {source: values | keys}, workers=1).promotion_rate.item()

    assert compute_rate() < 0.01
    assert compute_rate(metric="accuracy") > 0.95
    if source == "process":
        with pytest.raises(GatesimError, match="balanced-accuracy check with 'challengers'"):
            gatesim.sweep(study | {source: values, "challengers": 2})
