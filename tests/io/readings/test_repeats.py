import numpy as np
import pandas as pd
import pytest

import gatesim
from gatesim import GatesimError
from tests.io.builders import decide_table, draw_flags
from tests.support import build_shuffled_outcomes

LONG = {"id": "id", "model": "model", "outcome": "score"}


def build_stacked_outcomes(copy_count=10):
    """Return copies of 200 items, on which the challenger leads by chance."""
    return [np.tile(outcomes, copy_count) for outcomes in build_shuffled_outcomes(150, 14, 8, 28)]


def build_long_table(rng, name, means):
    return pd.concat(
        pd.DataFrame(
            {"id": range(300), "model": model, name: value, "score": rng.normal(mean, 0.05, 300)}
        )
        for model, value, mean in means
    )


def test_repeated_items_are_refused_until_declared(write_file):
    old, new = build_stacked_outcomes()
    file = write_file({"id": np.tile(np.arange(200), 10), "old": old, "new": new})
    with pytest.raises(
        GatesimError, match=r"same 'id'.*cluster='id'.*design='time'.*allow='design'"
    ):
        decide_table(file)
    with pytest.raises(GatesimError, match="cluster='id'"):
        gatesim.read(file, models=["old", "new"], outcomes=True)
    assert decide_table(file, id="id").rows == 200
    assert decide_table(file, allow="design").rows == 2000
    by_cluster = decide_table(file, cluster="id", rule="mcnemar")
    expected = gatesim.decide(old[:200], new[:200], "mcnemar")
    assert by_cluster.p_value == pytest.approx(expected.p_value)


@pytest.mark.parametrize(("item", "ids"), [("filename", None), ("x", None), ("id", ["id", "run"])])
def test_stacked_runs_are_refused_for_any_challenger(write_file, item, ids):
    old, new = build_stacked_outcomes()
    items = {item: [f"x{index}" for index in range(200)] * 10, "run": np.arange(2000) // 200}
    file = write_file(items | {"old": old, "copy": old, "new": new})
    with pytest.raises(GatesimError, match=f"cluster='{item}'"):
        decide_table(file, id=ids, challenger=["copy", "new"])
    assert decide_table(file, id=item).rows == 200


@pytest.mark.parametrize("name", ["variable", "task"])
def test_different_measures_are_not_repeats(write_file, rng, name):
    means = [("old", "acc", 0.9), ("new", "acc", 0.8), ("old", "time", 0.5), ("new", "time", 0.9)]
    file = write_file(dict(build_long_table(rng, name, means)))
    with pytest.raises(GatesimError, match=f"run='{name}'.*where=.*{name}"):
        decide_table(file, scores="higher", **LONG)
    with pytest.raises(GatesimError, match=f"run='{name}'"):
        gatesim.read(file, scores="higher", **LONG)
    assert decide_table(file, where={name: "acc"}, scores="higher", **LONG).verdict == "worse"


@pytest.mark.parametrize("layout", ["long", "incomplete", "two files"])
@pytest.mark.parametrize(("gain", "is_refused"), [(0.02, True), (0.3, False)])
def test_a_promotion_must_exceed_the_variation_between_seeds(
    write_file, rng, layout, gain, is_refused
):
    effects = (-0.03, 0, 0.03)
    means = [("old", seed, effect) for seed, effect in enumerate(effects)]
    means += [("new", 7 + seed, effect + gain) for seed, effect in enumerate(effects)]
    table = build_long_table(rng, "x", means)
    files = [write_file(dict(table[3:] if layout == "incomplete" else table))]
    options = LONG | {"champion": "old", "challenger": "new"}
    if layout == "two files":
        files, options = ["old.csv", "new.csv"], {"id": "id", "outcome": "score"}
        for model in ("old", "new"):
            table[table.model == model].to_csv(f"{model}.csv", index=False)
    assert gatesim.decide_files(*files, scores="higher", design="independent", **options)
    if is_refused:
        with pytest.raises(GatesimError, match="run='x'"):
            gatesim.decide_files(*files, scores="higher", **options)
    else:
        assert gatesim.decide_files(*files, scores="higher", **options)


@pytest.mark.parametrize("counter", ["sample", "started_at"])
def test_trials_are_repeats_whatever_else_differs_between_them(write_file, rng, counter):
    trials, scores = np.arange(2000) // 100 % 10, draw_flags(rng, np.repeat([0.7, 0.78], 1000))
    table = {
        "model": np.repeat(["old", "new"], 1000),
        "id": np.arange(2000) % 100,
        counter: [f"2024-01-1{trial}" for trial in trials],
        "log": [f"transcript {trial}" for trial in trials],
        "answer": np.where(scores, "A", "B"),
        "stop_reason": rng.choice(["done", "timeout"], 2000, p=[0.98, 0.02]),
        "score": scores,
    }
    decision = decide_table(write_file(table), **LONG)
    assert (decision.verdict, decision.rows) == ("promote", 100)
