"""The user declares what the columns hold, and no column's name decides anything."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score, roc_auc_score

import gatesim
from gatesim import GatesimError
from tests.io.builders import ROW_COUNT, build_class_table, decide_table, draw_flags
from tests.support import MODELS, draw_classifier_outputs, get_outcome_counts

PAIR = ("--champion", "old", "--challenger", "new")


@pytest.mark.parametrize("command", ["decide", "audit", "backtest", "size --gain 0.1 --from"])
def test_an_undeclared_table_is_refused_with_a_line_for_each_declaration(cli, write_file, command):
    result = cli(*command.split(), write_file({"old": [0, 1] * 9, "new": [1, 1] * 9}), *PAIR)
    assert result.returncode == 2
    assert [line.split()[0] for line in result.stderr.splitlines()] == [
        "Error:",
        "--outcomes",
        "--scores",
        "--label",
    ]


def test_error_flags_are_refused_until_declared(write_file, rng):
    file = write_file({"old": draw_flags(rng, 0.1), "new": draw_flags(rng, 0.24)})
    with pytest.raises(GatesimError, match=r"t\.csv: declare"):
        gatesim.decide_files(file, **MODELS)
    assert decide_table(file, scores="lower").verdict == "worse"


@pytest.mark.parametrize("label", ["correct_label", "is_fraud", "success", "category", "y_true"])
def test_predictions_are_refused_until_their_label_is_declared(write_file, label):
    table = build_class_table()
    file = write_file({label: table.pop("y")} | table)
    with pytest.raises(GatesimError, match="declare"):
        gatesim.decide_files(file, **MODELS)
    assert decide_table(file, label=label).verdict == "worse"


@pytest.mark.parametrize("words", [("fail", "pass"), ("Incorrect", "Correct"), ("I", "C")])
def test_outcome_words_need_no_declaration(write_file, words):
    file = write_file({"old": np.take(words, [0, 1, 0]), "new": np.take(words, [1, 1, 0])})
    assert get_outcome_counts(gatesim.decide_files(file, **MODELS)) == (1, 1, 0, 1)


@pytest.mark.parametrize("values", [("no", "yes"), ("False", "True"), ("0", "1")])
def test_values_that_could_be_classes_need_a_declaration_in_every_model(write_file, values):
    file = write_file({"old": ["pass", "fail"], "new": values})
    with pytest.raises(GatesimError, match="declare"):
        gatesim.decide_files(file, **MODELS)
    assert get_outcome_counts(decide_table(file)) == (0, 1, 1, 0)


@pytest.mark.parametrize(
    "names",
    [
        ("eta_predictor_v1", "eta_predictor_v2"),
        ("old_forecast_crps", "new_forecast_crps"),
        ("old_error", "new_error"),
    ],
)
def test_declared_scores_are_read_whatever_their_names_and_neighbours(write_file, rng, names):
    actual = rng.normal(0, 3, ROW_COUNT)
    old, new = actual + rng.normal([[0], [0.5]], 1, (2, ROW_COUNT))
    file = write_file({"actual": actual, "label": actual > 0, names[0]: old, names[1]: new})
    decision = decide_table(file, champion=names[0], challenger=names[1], scores="lower")
    assert (decision.verdict, decision.challenger_value) == ("worse", pytest.approx(new.mean()))


def test_declared_outcomes_are_read_beside_a_label_a_model_and_a_feature(write_file, rng):
    is_easy = draw_flags(rng, 0.5)
    old, new = draw_flags(rng, 0.5 + 0.45 * is_easy), draw_flags(rng, 0.3 + 0.5 * is_easy)
    file = write_file({"label": is_easy, "other": old, "mobile": is_easy, "old": old, "new": new})
    assert decide_table(file).champion_value == old.mean()


def test_columns_named_correct_can_be_declared_as_predictions(write_file):
    file = write_file(
        dict(zip(("y", "old_correct", "new_correct"), build_class_table().values(), strict=True))
    )
    assert (
        decide_table(file, champion="old_correct", challenger="new_correct", label="y").verdict
        == "worse"
    )


@pytest.mark.parametrize("model", ["old", "new"])
def test_a_score_outside_the_declared_range_is_refused_with_its_line(cli, write_file, model):
    file = write_file({"old": [3.0, 4, 5], "new": [3.0, 4, 5]} | {model: [3, -2, 5]})
    result = cli(
        "decide", file, *PAIR, "--scores", "lower", "--score-range", "0,10000", "--as-written"
    )
    assert result.returncode == 2
    assert f"t.csv, line 3: '{model}' holds '-2" in result.stderr
    assert decide_table(file, scores="lower", score_range=(-2, float("inf"))).rows == 3


@pytest.mark.parametrize(
    ("bounds", "message"), [("5,1", "below HIGH"), ("1", "two numbers"), ("a,b", "two numbers")]
)
def test_an_invalid_range_is_refused(bounds, message):
    with pytest.raises(GatesimError, match=message):
        gatesim.decide([1], [2], scores="lower", score_range=bounds)


@pytest.mark.parametrize("container", ["arrays", "parquet", "csv", "widened csv"])
def test_a_threshold_treats_single_and_double_precision_equally(working_directory, rng, container):
    label = draw_flags(rng, 0.4)
    new = (rng.integers(0, 7, ROW_COUNT) + 3 * label) / 10
    table = pd.DataFrame({"y": label, "old": new.astype(np.float32), "new": new})
    options = {"threshold": 0.7, "metric": "recall"}
    if container == "arrays":
        decision = gatesim.decide(table.old, table.new, label=label, **options)
    else:
        table = table.astype({"old": float}) if "widened" in container else table
        table.to_parquet("t") if container == "parquet" else table.to_csv("t")
        decision = decide_table("t", label="y", **options)
    assert decision.champion_value == decision.challenger_value == recall_score(label, new >= 0.7)


def test_values_are_reported_as_they_are_in_the_file(write_file, rng):
    latency = rng.lognormal(4, 0.3, ROW_COUNT)
    decision = decide_table(
        write_file({"old": np.floor(latency), "new": latency - 0.2}), scores="lower"
    )
    assert (decision.champion_value, decision.challenger_value) == pytest.approx(
        (np.floor(latency).mean(), latency.mean() - 0.2)
    )
    assert not decision


def test_tiny_probabilities_keep_their_ranks(rng):
    label = draw_flags(rng, 0.1)
    old, new = expit(rng.normal(-18, 1, (2, ROW_COUNT)) + np.outer([2, 0.5], label))
    old[::2][label[::2] == 1] = new[::2][label[::2] == 1] = 1
    decision = gatesim.decide(old, new, label=label, metric="roc_auc")
    assert decision.challenger_value == pytest.approx(roc_auc_score(label, new))


@pytest.mark.parametrize(
    ("labels", "old", "new", "expected"),
    [
        ("0 1", "1 0", "0 1", (2, 0)),
        ("0 0 0 1 1 1", "0 0 1 1 1 0", "0 1 0 0 1 0", (1, 2)),
        ("1 2 10", "1.0 2.00 1", "1 3 10.0", (1, 1)),
        ("NA None NA", "NA NA None", "None None NA", (2, 1)),
        ("a A b", "a a B", "a A b", (2, 0)),
        ("up DOWN", "UP up", "Up down", (1, 0)),
        ("True False", "1 1", "TRUE 0", (1, 0)),
    ],
)
def test_predictions_are_compared_with_the_label(write_file, labels, old, new, expected):
    file = write_file({"y": labels.split(), "old": old.split(), "new": new.split()})
    assert get_outcome_counts(decide_table(file, label="y"))[1:3] == expected


@pytest.mark.parametrize(
    ("options", "factor", "classes", "message"),
    [
        ({"metric": "brier"}, 2, (0, 1), "not a probability"),
        ({"metric": "f1"}, 1, (0, 1), "threshold=0.5"),
        ({"metric": "roc_auc"}, 1, ("no", "yes"), "positive=..."),
        ({"metric": "roc_auc", "positive": "yse"}, 1, ("no", "yes"), "Did you mean 'yes'"),
    ],
)
def test_a_metrics_requirements_are_stated(rng, options, factor, classes, message):
    label, old, new = draw_classifier_outputs(rng, 500)
    with pytest.raises(GatesimError, match=message):
        gatesim.decide(old * factor, new, label=np.take(classes, label), **options)


def test_waivers_are_recorded_in_the_output_and_the_log(cli, write_file):
    file = write_file(build_class_table(2, lambda old: 1 - old))
    command = "decide", file, *PAIR, "--label", "y", "--log", "log.jsonl"
    assert "--allow class_codes" in cli(*command).stderr
    assert "--allow chance_level" in cli(*command, "--allow", "class_codes").stderr
    assert (
        "chance_level" in cli(*command, "--allow", "class_codes", "--allow", "chance-level").stdout
    )
    assert len(json.loads(cli(*command, "--as-written", "--json").stdout)["waived_checks"]) == 12
    assert gatesim.read_log("log.jsonl")[0]["waived_checks"] == ["chance_level", "class_codes"]
    assert "Did you mean 'scale'" in cli(*command, "--allow", "scales").stderr
