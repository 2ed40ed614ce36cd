"""Wide tables, long tables and two files give the same rows."""

import pandas as pd
import polars as pl
import pytest

import gatesim
from gatesim import GatesimError
from tests.io.builders import decide_table
from tests.support import get_outcome_counts

CLEAN = "id,old,new\n1,1,1\n2,0,1\n3,0,1\n4,1,0\n5,0,0\n"
COUNTS = (1, 2, 1, 1)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            "old,new\n" + "1,0\n" * 50_000 + "0.6,1\n",
            {},
            "line 50002: 'old' holds '0.6'.*label=.*scores=",
        ),
        ('x,old,new\n"a\nb",1,0\n\nc,2,1\n', {}, "line 5: 'old' holds '2'"),
        (CLEAN + "6,,1\n7,NaN,1\n", {}, r"line 7: .*empty \(2 such rows.*common=True"),
        (CLEAN + "\n" + CLEAN, {}, "line 8: .*second header"),
        ("y,old,new\na,a,b\nb,b,b\ny,old,new\n", {"label": "y"}, "line 4: .*second header"),
        ('{"old": 1, "new": 0}\n\n{"old": 1}\n', {}, "line 3: 'new' .*empty"),
        ("old,new\n", {}, "no rows"),
        (CLEAN, {"challenger": "OLD"}, "named as both models"),
        ("old;new\n987;1.234\n905;1.050\n", {"scores": "lower"}, "line 2: .*thousands separators"),
        (CLEAN, {"last": 6}, "fewer than last=6"),
        (CLEAN, {"where": {"id": 9}}, "no rows with"),
    ],
    ids=range(11),
)
def test_an_error_names_the_file_the_location_and_the_fix(write_file, content, options, message):
    with pytest.raises(GatesimError, match=rf"t\.csv.*{message}"):
        decide_table(write_file(content), **options)


def test_two_files_join_on_the_id_in_the_champions_order(write_file):
    files = (
        write_file("id,ok\n1,1\n2,0\n3,0\n4,1\n5,0\n", "a.csv"),
        write_file("ok;id\n0;5\n0;4.0\n1;3\n1;2\n1;1\n", "b.csv"),
    )
    assert get_outcome_counts(gatesim.decide_files(*files, id="id", outcome="ok")) == COUNTS
    assert get_outcome_counts(gatesim.decide_files(*files, id="id", outcome="ok", last=2)) == (
        0,
        0,
        1,
        1,
    )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("id,y,p\n1,a,a\n3,b,b\n", r"only a\.csv has 1 of the ids, such as '2'; only b\.csv"),
        ("id,y,p\n1,a,a\n2,a,b\n", r"b\.csv, line 3: .*label at a\.csv, line 3"),
        (None, "named as both models"),
    ],
)
def test_two_files_that_do_not_pair_are_refused(write_file, other, message):
    files = (
        write_file("id,y,p\n1,a,a\n2,b,a\n", "a.csv"),
        write_file(other, "b.csv") if other else "./a.csv",
    )
    with pytest.raises(GatesimError, match=message):
        gatesim.decide_files(*files, id="id", prediction="p", label="y")


def test_a_long_table_is_read(write_file):
    table = (
        pl.read_csv(CLEAN.encode()).with_columns(other=pl.lit(None, pl.Int64)).unpivot(index="id")
    )
    file = write_file(table.reverse().write_csv())
    assert (
        get_outcome_counts(decide_table(file, id="id", model="variable", outcome="value")) == COUNTS
    )


def test_the_label_may_be_in_the_champions_file_alone(write_file):
    files = (
        write_file("id,y,pred\n1,1,1\n2,0,1\n", "a.csv"),
        write_file("id,pred\n2,0\n1,1\n", "b.csv"),
    )
    assert get_outcome_counts(
        gatesim.decide_files(*files, id="id", prediction="pred", label="y")
    ) == (1, 1, 0, 0)


def test_repeats_of_an_item_are_averaged_whatever_their_counts(write_file):
    files = (
        write_file("id,ok\n1,1\n1,0\n2,0\n", "a.csv"),
        write_file("id,ok\n2,1\n1,1\n2,1\n2,0\n", "b.csv"),
    )
    decision = gatesim.decide_files(*files, id="id", outcome="ok")
    assert (decision.rows, decision.champion_value, decision.challenger_value) == pytest.approx(
        (2, 1 / 4, 5 / 6)
    )


def test_a_key_may_have_several_columns(write_file):
    file = write_file("task,id,model,ok\na,1,old,0\na,1,new,1\nb,1,new,1\nb,1,old,1\n")
    assert get_outcome_counts(
        decide_table(file, id=["task", "id"], model="model", outcome="ok")
    ) == (1, 1, 0, 0)
    with pytest.raises(GatesimError, match=r"'task' holds 'b'.*not repeats"):
        decide_table(file, id="id", model="model", outcome="ok", slices="task")


def test_common_compares_the_shared_ids_and_counts_the_rest(write_file):
    files = (
        write_file("id,ok\n1,1\n2,0\n3,0\n5,1\n", "a.csv"),
        write_file("id,ok\n4,1\n2,1\n1,1\n5,\n", "b.csv"),
    )
    decision = gatesim.decide_files(*files, id="id", outcome="ok", common=True)
    assert get_outcome_counts(decision) == (1, 1, 0, 0)
    assert (
        "1 row of b.csv omitted" in decision.notices[0] and "3 ids omitted" in decision.notices[1]
    )


@pytest.mark.parametrize("options", [{}, {"id": "id"}, {"scores": "higher"}, {"label": "y"}])
def test_common_omits_the_empty_cells_of_a_wide_table(write_file, options):
    file = write_file("y," + (CLEAN + "6,,1\n7,1,NA").replace("\n", "\n1,"))
    decision = decide_table(file, common=True, **options)
    assert (decision.rows, decision.champion_value, decision.challenger_value) == (5, 0.4, 0.6)
    assert "2 rows of t.csv omitted" in decision.notices[0]


def test_common_keeps_the_rows_before_a_retrain_exists(write_file):
    sample = gatesim.read(write_file("a,b\n1,\n0,1\n1,\n1,0\n"), outcomes=True, common=True)
    assert sample.spans == [(0, 3), (1, 3)]


def test_a_column_of_ids_exceeds_the_slice_limit(write_file):
    with pytest.raises(GatesimError, match="'id' puts the slices past the limit"):
        decide_table(write_file({"id": range(10_001), "old": 1, "new": 0}), slices="id")


@pytest.mark.parametrize("frequency", ["D", "h"])
def test_timestamps_in_parquet_match_those_in_text(tmp_path, frequency):
    table = pd.DataFrame({"day": pd.date_range("2024", periods=50, freq=frequency), "ok": 1})
    table.to_parquet(tmp_path / "a.parquet")
    table.to_csv(tmp_path / "b.csv", index=False)
    files = tmp_path / "a.parquet", tmp_path / "b.csv"
    assert gatesim.decide_files(*files, id="day", outcome="ok").rows == 50


def test_common_keeps_predictions_that_are_waived_as_incorrect(write_file):
    label = ["a", "b", "c", "d"] * 50
    file = write_file({"y": label, "old": label, "new": ["none"] * 8 + [""] * 4 + label[12:]})
    options = {"label": "y", "common": True}
    assert decide_table(file, **options).rows == 188
    assert decide_table(file, allow="missing_values", **options).challenger_value == 188 / 196
