import pandas as pd
import pytest

import gatesim
from gatesim import GatesimError
from tests.io.builders import ROW_COUNT, decide_table, draw_flags


def append_summary(table, title, statistic, decimals=None):
    summary = table[["old", "new"]].agg(statistic)
    summary = summary if decimals is None else summary.round(decimals)
    return pd.concat([table, pd.DataFrame([{"id": title, **summary}])])


@pytest.mark.parametrize("has_text_ids", [False, True])
@pytest.mark.parametrize(
    ("title", "statistic", "decimals"),
    [
        ("all", "mean", None),
        ("all", "mean", 2),
        ("Total", "sum", None),
        ("", "sum", 2),
        ("x", "mean", None),
    ],
)
@pytest.mark.parametrize("options", [{"scores": "higher"}, {"scores": "higher", "id": "id"}])
def test_a_summary_row_is_refused(
    write_file, rng, has_text_ids, title, statistic, decimals, options
):
    ids = [f"q{index}" for index in range(200)] if has_text_ids else range(200)
    table = pd.DataFrame(
        {"id": ids, "old": rng.random(200).round(2), "new": rng.random(200).round(2)}
    )
    with pytest.raises(GatesimError, match=r"t\.csv, line 202: .*total.*allow='total_row'"):
        decide_table(write_file(dict(append_summary(table, title, statistic, decimals))), **options)


@pytest.mark.parametrize(("statistic", "decimals"), [("sum", None), ("mean", 3), ("mean", 0)])
def test_a_summary_of_outcomes_is_refused_as_a_summary(write_file, rng, statistic, decimals):
    table = pd.DataFrame(
        {"id": range(50), "old": draw_flags(rng, 0.8, 50), "new": draw_flags(rng, 0.7, 50)}
    )
    with pytest.raises(GatesimError, match=r"line 52: .*total"):
        decide_table(write_file(dict(append_summary(table, "Total", statistic, decimals))))


def test_a_summary_is_found_in_a_file_for_each_model(write_file, rng):
    scores = rng.random((2, 100))
    files = [
        write_file({"id": [*range(100), "all"], "f1": [*values, values.mean()]}, name)
        for name, values in zip(("a.csv", "b.csv"), scores, strict=True)
    ]
    with pytest.raises(GatesimError, match=r"a\.csv, line 102: .*total"):
        gatesim.decide_files(*files, id="id", outcome="f1", scores="higher")
    assert (
        gatesim.decide_files(*files, id="id", outcome="f1", scores="higher", allow="total_row").rows
        == 101
    )


@pytest.mark.parametrize("total_rows", [[0], [-1], [5, 900, -1], range(0, ROW_COUNT, 20)])
def test_total_may_be_a_category_or_a_class_however_rare(write_file, rng, total_rows):
    fields = rng.choice(["date", "vendor", "address"], ROW_COUNT)
    fields[total_rows] = "total"
    file = write_file({"field": fields, "old": draw_flags(rng, 0.9), "new": draw_flags(rng, 0.8)})
    assert decide_table(file, slices="field").rows == ROW_COUNT
    assert (
        decide_table(write_file({"y": fields, "old": fields, "new": fields}), label="y").rows
        == ROW_COUNT
    )


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_an_ordinary_row_near_the_mean_is_not_a_summary(write_file, rng, decimals):
    scores = rng.normal(3, 1, (2, 200)).round(decimals)
    scores[:, -1] = scores[:, :-1].mean(axis=1).round(decimals)
    assert (
        decide_table(
            write_file(dict(zip(("old", "new"), scores, strict=True))), scores="higher"
        ).rows
        == 200
    )


@pytest.mark.parametrize(
    "statistics", [("sum", "mean"), ("mean", "std"), ("sum", "count"), ("median",)]
)
def test_a_block_of_summary_rows_below_text_ids_is_refused(write_file, rng, statistics):
    table = pd.DataFrame(
        rng.random((200, 2)), [f"q{index}" for index in range(200)], ["old", "new"]
    )
    table = pd.concat([table, table.agg(list(statistics))]).reset_index(names="id")
    with pytest.raises(GatesimError, match="allow='total_row'"):
        decide_table(write_file(dict(table)), scores="higher")


@pytest.mark.parametrize("has_gap", [False, True])
def test_an_untitled_sum_is_found_after_rounding_and_beside_empty_values(write_file, rng, has_gap):
    table = pd.DataFrame({"id": range(200), "old": rng.random(200), "new": rng.random(200)})
    table.loc[5, "new"] = None if has_gap else 0.5
    file = write_file(dict(append_summary(table, None, "sum").round(2)))
    with pytest.raises(GatesimError, match=r"line 202: .*allow='total_row'"):
        decide_table(file, scores="higher", common=True)


def test_a_rare_tag_in_a_blank_column_is_not_a_title(write_file, rng):
    tags = [""] * (ROW_COUNT - 1) + ["total"]
    file = write_file({"outage": tags, "old": draw_flags(rng, 0.9), "new": draw_flags(rng, 0.8)})
    assert decide_table(file).rows == ROW_COUNT
