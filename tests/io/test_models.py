"""Which columns of a history are models."""

import numpy as np
import pandas as pd
import pytest

import gatesim
from gatesim import GatesimError
from gatesim.core.messages import Notice
from tests.io.builders import ROW_COUNT, draw_flags


@pytest.fixture
def history(rng):
    seeds = {f"seed_{seed}": draw_flags(rng, 0.8) for seed in range(3)}
    return {"mobile": draw_flags(rng, 0.5), **seeds, "better": draw_flags(rng, 0.9)}


def build_retrains(rng, names):
    rows = np.arange(ROW_COUNT)
    return {
        name: np.where(rows >= 300 * index, draw_flags(rng, 0.8), np.nan)
        for index, name in enumerate(names)
    }


def test_an_audit_needs_named_models(cli, write_file, working_directory, history):
    command = "audit", write_file(history), "--outcomes", "--rows", 500, "--write-gate", "gate.yaml"
    result = cli(*command)
    assert result.returncode == 2 and "--models PATTERN" in result.stderr
    with pytest.raises(GatesimError, match="name the models"):
        gatesim.audit(gatesim.read("t.csv", outcomes=True))
    assert "'seed_0' (champion)" in cli(*command, "--models", "seed_*").stdout
    gate = (working_directory / "gate.yaml").read_text()
    assert "version: 2" in gate and "outcomes: true" in gate and "models" not in gate


@pytest.mark.parametrize("is_long", [False, True])
def test_patterns_add_models_after_the_named_pair(write_file, history, is_long):
    table, options = pd.DataFrame(history), {"outcomes": True}
    if is_long:
        table, options = (
            table.reset_index().melt("index"),
            {"id": "index", "model": "variable", "outcome": "value"},
        )
    file = write_file(dict(table))
    assert gatesim.read(file, models=["better", "SEED_[12]"], **options).names == (
        "better",
        "seed_1",
        "seed_2",
    )
    sample = gatesim.read(file, champion="seed_1", challenger="better", models="seed_*", **options)
    assert sample.names == ("seed_1", "better", "seed_0", "seed_2")
    audit = gatesim.audit(sample, rows=200)
    assert audit.gap == pytest.approx(history["better"].mean() - history["seed_1"].mean())
    with pytest.raises(GatesimError, match=r"models='sed_\*' matches no model"):
        gatesim.read(file, models="sed_*", **options)


def test_no_retrain_is_dropped_for_its_name(write_file, rng):
    names = ("baseline", "xgb_default", "xgb_class_weights_true", "is_new", "target_encoded")
    assert gatesim.read(write_file(build_retrains(rng, names)), outcomes=True).names == names


def test_columns_that_cannot_be_models_are_omitted_with_a_notice(write_file, rng):
    context = {"n": range(ROW_COUNT), "when": pd.date_range("2020", periods=ROW_COUNT)}
    sample = gatesim.read(write_file(context | build_retrains(rng, "abc")), scores="higher")
    assert sample.names == ("a", "b", "c")
    assert sample.notices == (Notice("omitted_columns", {"columns": ("n", "when")}),)


def test_a_flag_beside_retrains_is_refused_until_the_models_are_named(write_file, rng):
    file = write_file(
        {"mobile": draw_flags(rng, 0.5)} | build_retrains(rng, ["week_0", "week_1", "week_2"])
    )
    with pytest.raises(GatesimError, match=r"'mobile', 'week_0' start on the same row.*models="):
        gatesim.backtest(file, rows=100, outcomes=True)
    backtest = gatesim.backtest(gatesim.read(file, outcomes=True, models="week_*"), rows=100)
    assert {row.rule: row.promotions for row in backtest.results}["always"] == 2


def build_similar_retrains(rng, kind):
    """Return four retrains that share most of their noise, a feature of their type, and options."""
    values = rng.normal(size=ROW_COUNT) + 0.5 * rng.normal(size=(4, ROW_COUNT))
    feature, columns, options = rng.normal(size=ROW_COUNT), {}, {"scores": "lower"}
    if kind != "scores":
        values, feature, options = 1.0 * (values > -0.5), 1.0 * (feature > 0), {"outcomes": True}
    if kind == "classes":
        columns, options = {"y": values[0] * draw_flags(rng, 0.9)}, {"label": "y"}
    values[np.arange(ROW_COUNT) < 300 * np.arange(4)[:, None]] = np.nan
    return values, feature, columns, options


@pytest.mark.parametrize("kind", ["outcomes", "scores", "classes"])
@pytest.mark.parametrize("is_file", [False, True])
def test_features_beside_retrains_are_omitted_whatever_their_names(write_file, rng, kind, is_file):
    values, feature, columns, options = build_similar_retrains(rng, kind)
    models = columns | dict(zip(("mobile", "b", "c", "d"), values, strict=True))
    table = {"model_0": feature, **models, "baseline": feature[::-1], "city": ["Oslo"] * ROW_COUNT}
    backtest = gatesim.backtest(write_file(table) if is_file else table, 200, **options)
    assert backtest.results == gatesim.backtest(models, 200, **options).results
    assert "'model_0', 'baseline', 'city'" in backtest.notices[0]


def test_features_are_found_in_a_file_whose_newest_rows_come_first(write_file, rng):
    values, feature, _, options = build_similar_retrains(rng, "outcomes")
    table = pd.DataFrame({"flag": feature, **dict(zip("abcd", values, strict=True))})
    file = write_file(dict(table.reset_index()[::-1]))
    assert gatesim.read(file, order="index", **options).names == tuple("abcd")


@pytest.mark.parametrize("is_other_a_model", [False, True])
def test_an_ambiguous_first_model_is_refused_with_the_candidates(rng, is_other_a_model):
    """Another model resembles the retrains too; a feature next to them has the model's position."""
    values, feature, _, options = build_similar_retrains(rng, "scores")
    other = values[0] + 0.1 * feature if is_other_a_model else feature
    table = {"a": values[0], "other": other, **dict(zip("bcd", values[1:], strict=True))}
    with pytest.raises(GatesimError, match=r"'a', 'other' start on the same row.*models="):
        gatesim.backtest(table, 200, **options)
