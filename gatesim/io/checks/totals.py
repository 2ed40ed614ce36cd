"""Check whether a row is a spreadsheet's total or average of the others."""

import re
from collections.abc import Sequence
from math import isnan, prod

import numpy as np

from gatesim.core.errors import GatesimError
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks.check import define_input_check
from gatesim.io.columns import Column, normalize_name
from gatesim.io.numbers import find_missing, parse_number, parse_numbers
from gatesim.io.tables.table import Table

_MIN_ROWS = 6
_MAX_CATEGORIES = 10  # more values than this, with none repeated, are ids
_MAX_MATCH_PROBABILITY = 1e-5  # the probability that an ordinary row is as close to the mean
_SUMMARY_WORD = re.compile(
    r"((grand |sub ?)?totals?|sum|mean|average|avg|overall|all( rows)?|summe|gesamt"
    r"|median|std|stdev|min|max|count)"
    r"\W*(scores?|values?|\([0-9]+\))?"
)


@define_input_check("total_row")
def check_total_row(options: InputOptions, columns: Sequence[Column], table: Table | None) -> None:
    """`table` is given if its last record is the last of these rows."""
    title_indices = (
        []
        if table is None
        else [
            index
            for index, text in enumerate(table.last_record)
            if _SUMMARY_WORD.fullmatch(normalize_name(text))
        ]
    )
    last_row = len(columns[0]) - 1
    problem, fix = "a summary of other rows, such as their total", "Remove that row."
    # Such a word is a category like any other, except at the end of a column of numbers or ids.
    if table and any(_has_no_categories(table, index) for index in title_indices):
        columns[0].reject_row(last_row, problem, fix)
    if last_row < _MIN_ROWS or not (options.reads_numbers or options.label is None):
        return
    for row_index in (last_row, 0):
        if not options.reads_numbers and all(
            parse_number(column.get_text(row_index)) in (0, 1) for column in columns
        ):
            continue
        try:
            match_probabilities = [
                _compute_match_probability(column, row_index) for column in columns
            ]
        except GatesimError:  # which validation reports
            return
        if prod(match_probabilities) < (
            0.1 if title_indices and row_index else _MAX_MATCH_PROBABILITY
        ):
            columns[0].reject_row(row_index, problem, fix)


def _has_no_categories(table: Table, column_index: int) -> bool:
    texts = [record[column_index] for record in table.head[:-1]]
    texts = list(filter(str.strip, texts))
    is_numeric = not any(isnan(parse_number(text)) for text in texts)
    return len(texts) > 3 and (is_numeric or len(set(texts)) == len(texts) > _MAX_CATEGORIES)


def _compute_match_probability(column: Column, row_index: int) -> float:
    """Estimate the probability that a row equals the others' sum or mean; inf if it does not."""
    if (is_missing := find_missing(column)).any():
        if is_missing[row_index] or np.count_nonzero(~is_missing) <= _MIN_ROWS:
            return np.inf
        column = column.take_rows(np.flatnonzero(~is_missing))
    values, row_index = parse_numbers(column), -1 if row_index else 0
    value, other_values = float(values[row_index]), values[:-1] if row_index else values[1:]
    total = float(other_values.sum(dtype=float))
    decimal_count = len(
        np.format_float_positional(values[row_index], 6, fractional=False)
        .partition(".")[2]
        .rstrip("0")
    )
    tolerance = max(0.5 * 10.0**-decimal_count, 1e-5 * abs(value))  # half of its last digit
    # The rows may have been rounded after they were summed.
    if (
        abs(value - total) <= max(tolerance, 1e-3 * abs(value))
        and abs(value) > abs(other_values).max()
    ):
        return 0.0 if np.count_nonzero(other_values) >= _MIN_ROWS else 1.0
    mean = total / len(other_values)
    if abs(value - mean) > tolerance:
        return np.inf
    if other_values.min() == other_values.max():
        return 1.0
    nearby_fraction = np.mean(abs(other_values - mean) <= tolerance)
    return float(max(nearby_fraction, min(tolerance / other_values.std(), 1.0)))
