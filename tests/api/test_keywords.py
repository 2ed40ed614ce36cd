"""Each keyword is declared in `api.keywords`, validated by a model, and exposed as a flag."""

import inspect

import pytest

import gatesim
from gatesim.analysis.auditing import AuditRequest
from gatesim.analysis.backtesting import BacktestRequest
from gatesim.analysis.equal_clusters import ClusterRequest
from gatesim.analysis.power import SizeRequest
from gatesim.analysis.slice_sizing import SliceRequest
from gatesim.api import keywords
from gatesim.cli import commands
from gatesim.gates.input_options import InputOptions
from gatesim.gates.rules.slice_check import SliceCheck

FLAG_EXCEPTIONS = {
    "guardrails": "--guardrail",
    "slices": "--slice",
    "tags": "--tag",
    "functions": "--rules",
}
GROUPS = {
    "decide": keywords.DecideKeywords,
    "decide_files": keywords.DecideFilesKeywords,
    "decide_counts": keywords.DecideCountsKeywords,
    "read": keywords.ReadKeywords,
    "audit": keywords.AuditKeywords,
    "calibrate": keywords.CalibrateKeywords,
    "size": keywords.SizeKeywords,
    "backtest": keywords.BacktestKeywords,
}


def get_keywords(*groups):
    return {name for group in groups for name in group.__optional_keys__}


def get_fields(*models):
    return {name for model in models for name in model.model_fields}


def test_read_keywords_are_the_fields_of_input_options():
    assert get_keywords(keywords.ReadKeywords) == get_fields(InputOptions)


def test_column_and_decision_keywords_are_the_fields_of_gate_config():
    names = get_keywords(keywords.ColumnKeywords, keywords.DecisionKeywords) - {"log", "tags"}
    assert names == get_fields(gatesim.GateConfig) - {"version", "rule"}


def test_gate_keywords_are_the_fields_of_the_rules_and_the_slice_check():
    rules = gatesim.Margin, gatesim.Paired, gatesim.Robust, gatesim.Sequential, gatesim.Anytime
    fields = get_fields(*rules, SliceCheck) - {"kind", "cluster", "slices"}
    assert get_keywords(keywords.GateKeywords) - {"gate", "functions", "metrics"} == fields


@pytest.mark.parametrize(
    ("function_name", "models", "process_keywords"),
    [
        ("audit", [AuditRequest], set()),
        ("backtest", [BacktestRequest], {"window"}),
        (
            "size",
            [SizeRequest, ClusterRequest, SliceRequest],
            {"gain", "discordance", "sd", "rho", "process", "run_sd", "window"},
        ),
    ],
)
def test_analysis_keywords_are_the_fields_of_their_requests(
    function_name, models, process_keywords
):
    shared_keywords = get_keywords(keywords.GateKeywords, keywords.MetricKeywords)
    parameters = inspect.signature(getattr(gatesim, function_name)).parameters
    assert get_fields(*models) <= parameters.keys()
    assert (
        get_keywords(GROUPS[function_name]) - shared_keywords - get_fields(*models)
        == process_keywords
    )


@pytest.mark.parametrize(
    ("command_name", "function_names"),
    [
        ("decide", ["decide", "decide_files", "decide_counts"]),
        ("audit", ["audit", "read"]),
        ("size", ["size", "read"]),
        ("backtest", ["backtest", "read"]),
    ],
)
def test_every_keyword_is_a_flag_of_its_command(command_name, function_names):
    flags = {option.name: option.opts for option in commands.commands[command_name].params}
    for name in get_keywords(*map(GROUPS.get, function_names)):
        assert flags[name] == [FLAG_EXCEPTIONS.get(name, "--" + name.replace("_", "-"))]


@pytest.mark.parametrize("function_name", GROUPS)
def test_every_keyword_is_in_the_signature_and_the_docstring(function_name):
    function = getattr(gatesim, function_name)
    for name in get_keywords(GROUPS[function_name]):
        assert name in inspect.signature(function).parameters
        assert f"\n{name} : optional\n" in function.__doc__


@pytest.mark.parametrize("function_name", GROUPS)
def test_an_unknown_keyword_raises_type_error_with_a_suggestion(function_name):
    name = "metric" if function_name == "read" else "alpha"
    message = rf"{function_name}\(\) got an unexpected keyword argument '{name}s'. .* '{name}'\?"
    with pytest.raises(TypeError, match=message):
        getattr(gatesim, function_name)(**{f"{name}s": None})
