import math
from dataclasses import replace

import numpy as np
import pytest

from gatesim import GatesimError
from gatesim.io.columns import Column
from gatesim.io.numbers import find_missing, parse_number, parse_numbers, reject_ambiguous_grouping
from tests.io.builders import decide_table


def build_column(values, may_have_thousands_separators=False):
    column = Column.from_objects("score", values, lambda index: f"row {index + 1}")
    return replace(column, may_have_thousands_separators=may_have_thousands_separators)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["0.5", "1,000.25", "1E-3", ".5", "5."], [0.5, 1000.25, 0.001, 0.5, 5]),
        (["0,5", "1.000,25", "1,500"], [0.5, 1000.25, 1.5]),
        (["1\u202f234,5", "\u22122"], [1234.5, -2]),
        (["1'234.5", " 7 "], [1234.5, 7]),
        (["1.234.567", "987"], [1234567, 987]),
        (["50%", "12,5 %"], [0.5, 0.125]),
        (["TRUE", "false"], [1, 0]),
    ],
)
def test_spellings_are_parsed(texts, expected):
    assert parse_numbers(build_column(texts)).tolist() == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "n/a"], "row 2: .*empty"),
        ([1.0, None], "row 2: .*empty"),
        (["1", "inf"], "row 2: .*not a finite score"),
        ([1.0, -1e60], "row 2: .*not a finite score"),
        (["0.5", "0.25", "0,75"], "row 3: .*not a number"),
        (["1", "."], "row 2: .*not a number"),
        (["1,234", "2"], "row 1: .*decimal point"),
        (["82.6%", "80"], "row 2: .*not a percentage"),
    ],
)
def test_invalid_values_are_refused(values, message):
    with pytest.raises(GatesimError, match=message):
        parse_numbers(build_column(values))


@pytest.mark.parametrize(("stored", "expected"), [("f4", "f4"), ("i1", "f8"), ("?", "f8")])
def test_only_float32_keeps_its_type(stored, expected):
    assert parse_numbers(Column("score", np.ones(2, stored), None, str)).dtype == expected


def test_one_number_takes_either_decimal_separator():
    assert [parse_number(text) for text in ("0.5", "0,5")] == [0.5, 0.5]
    assert all(math.isnan(parse_number(text)) for text in ("", "e5", "-", "2024-01-31"))


def test_missing_words_are_found():
    assert find_missing(build_column([" NA", "#N/A", "", "0"])).tolist() == [1, 1, 1, 0]


def test_grouping_is_ambiguous_across_columns():
    integers, points = build_column(["987", "905"], True), build_column(["1.234", "1.050"], True)
    assert parse_numbers(points).tolist() == [1.234, 1.05]
    with pytest.raises(GatesimError, match=r"row 1: .*'1\.234'.*thousands separators"):
        reject_ambiguous_grouping([integers, points])


def test_one_decimal_value_resolves_the_grouping():
    assert parse_numbers(build_column(["987", "1.234", "0.5"], True)).tolist() == [987, 1.234, 0.5]


def test_three_decimals_after_a_comma_are_decimals_between_semicolons(write_file):
    decision = decide_table(write_file("old;new\n1,234;2,500\n3,766;1,500\n"), scores="lower")
    assert (decision.champion_value, decision.challenger_value) == (2.5, 2)
