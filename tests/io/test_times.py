import numpy as np
import pandas as pd
import pytest

from gatesim import GatesimError
from gatesim.io.columns import Column
from gatesim.io.times import parse_sort_keys, sort_rows


def build_column(values):
    return Column.from_objects("time", values, lambda index: f"row {index + 1}")


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("10", "9"),
        ("1700000000000000001", "1700000000000000000"),
        (str(2**63 + 2), str(2**63 + 1)),
        (str(2**63), "5"),
        ("10,5", "9,75"),
        ("2024-01-01T10:00:00Z", "2024-01-01T11:00:00+02:00"),
        ("01.02.2024", "31.01.2024"),
        ("2/1/24 1:00 PM", "1/31/24 11:00 PM"),
        ("1/31/2024, 1:00:00 pm", "1/31/2024, 11:00:00 am"),
        ("Feb 1, 2024", "Jan 31, 2024"),
        ("1st August 2024", "22nd July 2024"),
        ("Thursday, February 1, 2024", "Wednesday, January 31, 2024"),
        ("Feb-24", "Dec-23"),
        ("2024/10/1", "2024/9/30"),
        ("2024-01-31T10:00:00.0000009Z", "2024-01-31T10:00:00.000000123Z"),
        ("2024-01-31 10:00:00.000001", "2024-01-31 10:00:00.000000999"),
        ("2026-W01", "2025-W52"),
        ("2026-w10", "2026-w9"),
        ("2026W011", "2025W527"),
        ("2026-W01-2", "2026-W01-1"),
        ("Week 1, 2026", "Week 52, 2025"),
        ("2026Q1", "2025Q4"),
        ("2026-Q2", "2026-Q1"),
        ("Q1 2026", "Q4 2025"),
        ("1Q2026", "4Q2025"),
    ],
)
def test_spellings_sort(later, earlier):
    assert sort_rows(build_column([later, earlier, later]))[0].tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    "time_format",
    [
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %H:%M:%S,%f",
        "%Y%m%dT%H%M%S",
        "%Y%m%d",
        "%Y.%m",
        "%Y-%m",
        "%d/%m/%Y",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%y",
        "%G-W%V",
        "%Y-W%U",
        "%Y-W%W",
    ],
)
def test_each_distinct_time_has_a_later_key(time_format):
    texts = pd.date_range("2019", periods=3000).strftime(time_format).unique().tolist()
    row_indices, keys, _ = sort_rows(build_column(texts[::-1]))
    assert row_indices.tolist() == list(range(len(texts)))[::-1]
    assert (keys[1:] > keys[:-1]).all()


def test_a_period_is_its_first_day():
    _, keys, _ = sort_rows(build_column(["2026-W01", "2026Q2"]))
    np.testing.assert_array_equal(keys, np.array(["2025-12-29", "2026-04-01"], "datetime64[ns]"))


def test_each_interpretation_that_fits_is_returned():
    assert list(parse_sort_keys(build_column(["1", "2"]))) == ["numbers"]
    interpretations = parse_sort_keys(build_column(["01/02/2024", "02/02/2024"]))
    assert list(interpretations) == ["the day first", "the month first"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024", "02/01/2024"], "row 1: .*ambiguous"),
        (["24-01-31", "24-02-01"], "row 1: .*ambiguous"),
        (["31/01/2024", "30/01/2024", "01/31/2024"], "row 3: .*in the format of the other rows"),
        (["1", "soon"], "row 2: 'time' holds 'soon'"),
        (["2024-01-31", "now"], "row 2: 'time' holds 'now'"),
        (["2026Q1", "2026Q5"], "row 2: .*in the format of the other rows"),
        (["2026-W01", "2026-W54"], "row 2: .*in the format of the other rows"),
        (["2024-01-31", "NA"], "row 2: .*empty"),
    ],
)
def test_invalid_values_are_refused(texts, message):
    with pytest.raises(GatesimError, match=message):
        sort_rows(build_column(texts))
