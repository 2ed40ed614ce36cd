from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import gatesim
from gatesim import GatesimError
from gatesim.io.tables.delimited import DelimitedTable
from tests.io.builders import decide_table, draw_flags, draw_predictions

TIME_FORMATS = {
    "date": lambda days: np.datetime64("2024-01-01") + days,
    "day first": lambda days: pd.to_datetime(days, unit="D").strftime("%d/%m/%Y"),
    "unix": lambda days: 1_700_000_000 + 86_400 * days,
    "integer": lambda days: days,
    "text": lambda days: [f"day {day}" for day in days],
}


def build_table(rng, differences, **columns):
    old = rng.normal(10, 1, len(differences))
    return pd.DataFrame(columns | {"old": old, "new": old + differences})


def draw_panel(rng, time_format="date", gain=None):
    """20 series share each day's autocorrelated shock. `gain` fixes the mean difference."""
    series, days = np.divmod(np.arange(1200), 60)
    differences = lfilter([0.7], [1, -0.5], rng.standard_normal(60))[days] + rng.standard_normal(
        1200
    )
    differences += 0 if gain is None else gain - differences.mean()
    return build_table(rng, differences, a=series, b=TIME_FORMATS[time_format](days))


def draw_units(rng, unit_count=200, row_count=1000, gain=None):
    units = rng.integers(unit_count, size=row_count)
    differences = rng.standard_normal(unit_count)[units] + 0.5 * rng.standard_normal(row_count)
    differences += 0 if gain is None else gain - differences.mean()
    return build_table(rng, differences, a=units)


def draw_shuffled_series(rng):
    differences = lfilter([0.6], [1, -0.8], rng.standard_normal(600))
    table = build_table(rng, differences, b=TIME_FORMATS["date"](np.arange(600)))
    return table.sample(frac=1, random_state=rng)


def write_table(table, name="t.csv"):
    if name.endswith("jsonl"):
        table.to_json(name, orient="records", lines=True, date_format="iso")
    else:
        getattr(table, f"to_{Path(name).suffix[1:]}")(name, index=False)
    return name


def decide_scores(file, **options):
    return decide_table(file, scores="higher", **options)


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("draw_table", [draw_panel, draw_units, draw_shuffled_series])
def test_equal_models_are_rarely_promoted(rng, draw_table):
    declared_count = undeclared_count = 0
    for _ in range(100):
        file = write_table(draw_table(rng))
        declared_count += decide_scores(file, design="time").promote
        with suppress(GatesimError):
            undeclared_count += decide_scores(file).promote
    assert undeclared_count <= 7 < declared_count


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
@pytest.mark.parametrize("time_format", TIME_FORMATS)
def test_a_panel_is_refused_for_any_type_of_time(rng, time_format, name):
    file = write_table(draw_panel(rng, time_format, gain=0.12), name)
    option = "cluster" if time_format in ("integer", "text") else "order"
    with pytest.raises(GatesimError, match=f"{option}='b'"):
        decide_scores(file)


def test_a_panel_is_refused_in_a_long_table_and_in_two_files(rng):
    table, options = draw_panel(rng, gain=0.12), {"id": ["a", "b"], "scores": "higher"}
    with pytest.raises(GatesimError, match="order='b'"):
        decide_table(
            write_table(table.melt(["a", "b"])), model="variable", outcome="value", **options
        )
    files = (
        write_table(table.drop(columns="new")),
        write_table(table.drop(columns="old")[::-1], "u.csv"),
    )
    with pytest.raises(GatesimError, match="order='b'"):
        decide_table(*files, **options)
    assert decide_table(*files, order="b", **options).verdict == "inconclusive"


def test_a_promotion_that_holds_under_every_reading_is_accepted(rng):
    assert decide_scores(write_table(draw_panel(rng, gain=1)))


def test_a_refusal_is_not_logged(rng):
    with pytest.raises(GatesimError, match="cluster='a'"):
        decide_scores(write_table(draw_units(rng, gain=0.11)), log="log.jsonl")
    assert not Path("log.jsonl").exists()


@pytest.mark.parametrize("waiver", ["design", "repeated_items", "mixed_repeats", "row_order"])
def test_a_gate_file_waives_the_check_by_its_present_and_former_names(rng, waiver):
    Path("gate.yaml").write_text(f"version: 2\nrule: robust\nscores: higher\nallow: [{waiver}]")
    decision = decide_scores(write_table(draw_panel(rng, gain=0.12)), gate="gate.yaml")
    assert (decision.verdict, decision.waived_checks) == ("promote", ["design"])


@pytest.mark.parametrize(
    ("gain", "options"), [(0.12, {"design": "time"}), (0.12, {"as_written": True}), (0, {})]
)
def test_other_columns_are_read_only_for_an_undeclared_promotion(rng, monkeypatch, gain, options):
    indices, read_columns = set(), DelimitedTable.read_columns

    def record_indices(table, types):
        indices.update(types)
        return read_columns(table, types)

    monkeypatch.setattr(DelimitedTable, "read_columns", record_indices)
    decide_scores(write_table(draw_panel(rng, gain=gain)), **options)
    assert indices == {2, 3}


def test_independent_columns_cause_no_refusal(rng):
    promotion_count = 0
    for _ in range(100):
        columns = {f"id_{count}": rng.integers(count, size=500) for count in (2, 10, 30, 200)}
        columns["date"] = TIME_FORMATS["date"](rng.integers(100, size=500))
        outcomes = {"old": draw_flags(rng, 0.9, 500), "new": draw_flags(rng, 0.94, 500)}
        promotion_count += decide_table(write_table(pd.DataFrame(columns | outcomes))).promote
    assert promotion_count > 40


@pytest.mark.parametrize(("region_count", "other_gain"), [(3, -0.15), (6, -0.05), (12, 0.02)])
def test_a_few_strata_with_different_gains_are_not_units(rng, region_count, other_gain):
    regions = rng.integers(region_count, size=6000)
    differences = np.where(regions == 0, 0.9, other_gain) + rng.standard_normal(6000)
    file = write_table(build_table(rng, differences, region=[f"r{code}" for code in regions]))
    assert decide_scores(file)
    assert not decide_scores(file, cluster="region")


def test_functions_of_the_results_are_not_units(rng):
    label, confidence = rng.integers(30, size=6000), rng.random(6000)
    old = draw_predictions(rng, label, 0.7, 30)
    new = draw_predictions(rng, label, 0.45 + 0.3 * confidence + 0.25 * (label % 2), 30)
    columns = {"copy": new, "name": [f"class {code}" for code in label], "ok": new == label}
    columns |= {"confidence": confidence, "grade": (20 * confidence).astype(int)}
    file = write_table(pd.DataFrame(columns | {"y": label, "old": old, "new": new}))
    assert decide_table(file, label="y")
    assert not any(decide_table(file, label="y", cluster=name) for name in ("name", "grade"))


def test_cyclic_columns_of_an_ordered_history_are_accepted(rng):
    steps, differences = np.arange(4800), lfilter([0.3], [1, -0.95], rng.standard_normal(4800))
    file = write_table(build_table(rng, differences, slot=steps % 48, day=steps // 48))
    assert len(gatesim.read(file, models=["old", "new"], scores="higher")) == 4800


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
def test_a_large_file_is_screened_on_a_subsample(rng, name):
    table = draw_units(rng, 600, 60_000, gain=0.05).assign(other=rng.integers(100, size=60_000))
    with pytest.raises(GatesimError, match="cluster='a'"):
        decide_scores(write_table(table, name))
