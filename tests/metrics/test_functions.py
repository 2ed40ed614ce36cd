"""A user's function as a metric."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import gatesim
from gatesim import FunctionMetric, GatesimError

METRIC_FILE = """
import gatesim
import numpy as np

median_error = gatesim.FunctionMetric(lambda y, p: np.median(abs(y - p)), higher_is_better=False)


class Cubic(gatesim.Metric):
    name, higher_is_better = "cubic", False

    def row_values(self, label, prediction):
        return abs(label - prediction) ** 3
"""


@pytest.fixture
def forecasts():
    label, *noise = np.random.default_rng(0).normal(size=(3, 2000))
    return pd.DataFrame({"y": label, "old": label + noise[0], "new": label + noise[1] / 2})


def test_a_function_agrees_with_the_built_in_metric(forecasts):
    weight = np.random.default_rng(1).lognormal(0, 0.5, 2000)
    built_in, function = (
        gatesim.decide(
            forecasts.old, forecasts.new, "paired", label=forecasts.y, weight=weight, metric=metric
        )
        for metric in ("mae", FunctionMetric(metrics.mean_absolute_error, False))
    )
    assert function.gap == pytest.approx(built_in.gap)
    margins = [decision.gap - decision.lower_bound for decision in (function, built_in)]
    assert 0.6 < margins[0] / margins[1] < 1.6  # a variance on 19 degrees of freedom


def test_equal_models_hold_the_level():
    rng = np.random.default_rng(2)
    metric = FunctionMetric(lambda label, values: np.median(abs(label - values)), False)
    count = sum(
        gatesim.decide(
            *rng.normal(size=(2, 400)), "paired", label=rng.normal(size=400), metric=metric
        ).promote
        for _ in range(300)
    )
    assert 0 < count / 300 < 0.05 + 3 * (0.05 * 0.95 / 300) ** 0.5


def test_a_function_receives_class_names(tmp_path):
    rng = np.random.default_rng(3)
    label = rng.choice(["cat", "dog", "bird"], 600)
    old, new = (np.where(rng.random(600) < rate, label, "cat") for rate in (0.5, 0.8))
    function = partial(metrics.recall_score, labels=["dog"], average="macro")
    metric = FunctionMetric(function, True)
    decision = gatesim.decide(old, new, label=label, metric=metric, log=tmp_path / "log.jsonl")
    assert decision.challenger_value == pytest.approx(function(label, new))
    assert (decision.metric, decision.verdict) == ("recall_score", "promote")


def raise_error(label, prediction):
    raise KeyError("absent")


def return_nan(label, prediction):
    return np.nan


@pytest.mark.parametrize("function", [raise_error, return_nan])
def test_a_failing_function_is_named(forecasts, function):
    metric = FunctionMetric(function, True)
    with pytest.raises(GatesimError, match=f"the metric '{function.__name__}'"):
        gatesim.decide(forecasts.old, forecasts.new, label=forecasts.y, metric=metric)


@pytest.mark.parametrize(
    "command", [["decide"], ["audit", "--rows", "200"], ["size", "--rows", "200", "--from"]]
)
@pytest.mark.parametrize("name", ["median_error", "cubic"])
def test_only_the_option_supplies_a_gate_files_code(forecasts, tmp_path, cli, command, name):
    forecasts.to_csv("rows.csv", index=False)
    (tmp_path / "own.py").write_text(METRIC_FILE)
    gate = f"version: 2\nrule: paired\nchampion: old\nchallenger: new\nlabel: y\nmetric: {name}\n"
    (tmp_path / "gate.yaml").write_text(gate + "guardrails: [Cubic]\n")
    arguments = [*command, "rows.csv", "--gate", "gate.yaml", "--json"]
    refusal = cli(*arguments)
    assert refusal.returncode == 2
    assert "--metrics FILE" in refusal.stderr
    result = json.loads(cli(*arguments, "--metrics", "own.py").stdout)
    assert (result["metric"], result["guardrails"][0]["name"]) == (name, "cubic")
