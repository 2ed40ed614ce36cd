"""The columns that have no declared role, classified by their values and never by their names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import WHITESPACE, Column, factorize_values
from gatesim.io.models import find_guardrail_columns
from gatesim.io.numbers import find_missing, is_missing_text, parse_number
from gatesim.io.paired_columns import Records
from gatesim.io.tables.table import ColumnType, Table
from gatesim.io.times import may_be_time, parse_sort_keys

_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_NUMBERED_NAME = re.compile(r"([^0-9]*)([0-9]{1,18})")
_MIN_COUNTER_VALUES = 20
_MIN_REGULAR_FRACTION = 0.75  # of a counter's steps, and of its values' row counts
_MIN_AVOIDED_COLLISIONS = 15  # a probability of exp(-15) for unrelated columns
_MAX_MATCH_FRACTION = 0.3  # of the first rows, on which a column equals the label or a model


class ContextColumn:
    """One column's values on some of a sample's rows."""

    def __init__(self, column: Column) -> None:
        self.name, self._column = column.name, column
        self._is_missing = find_missing(column)

    @cached_property
    def numbers(self) -> Array | None:
        """The values that are not missing, if all are numbers."""
        column = self._present_column
        if column.categories is None:
            return column.values
        with suppress(ValueError):
            return np.array(list(map(float, column.categories)))[column.values]
        return None

    @cached_property
    def codes(self) -> Array:
        """Each row's group, in order of value if numeric. A missing value is a group of one."""
        values = self._present_column.values if self.numbers is None else self.numbers
        distinct_values, present_codes = factorize_values(values)
        codes = len(distinct_values) - 1 + np.cumsum(self._is_missing)
        codes[~self._is_missing] = present_codes
        return codes

    @cached_property
    def row_counts(self) -> Array:
        return np.bincount(self.codes)

    @property
    def pair_count(self) -> int:
        """The number of pairs of rows that share a value."""
        return int(self.row_counts @ (self.row_counts - 1)) // 2

    @property
    def effective_group_count(self) -> float:
        """Kish's count of the repeated values, which is small if a few of them dominate."""
        counts = self.row_counts[self.row_counts > 1]
        return float(counts.sum() ** 2 / max(counts @ counts, 1))

    @property
    def is_contiguous(self) -> bool:
        repeat_count = len(self.codes) - len(self.row_counts)
        return bool(np.count_nonzero(self.codes[1:] == self.codes[:-1]) >= 0.9 * repeat_count)

    @property
    def is_balanced(self) -> bool:
        """Whether the values have equal row counts, as a design gives and a measurement cannot."""
        return _is_regular(self.row_counts)

    @cached_property
    def counter_keys(self) -> list[Array]:
        """The sort keys, if it could count steps: `17`, `day_17`, or names in file order."""
        if len(self.row_counts) < _MIN_COUNTER_VALUES or self._is_missing.any():
            return []
        if self.numbers is not None:
            return [self.codes]
        texts = self._present_column.categories or ()
        matches = list(takewhile(bool, map(_NUMBERED_NAME.fullmatch, texts)))
        numbers = [int(match[2]) for match in matches if match]
        if len(numbers) == len(texts) and len({match[1] for match in matches if match}) == 1:
            return [np.array(numbers)[self.codes]]
        return [np.unique(self.codes, return_index=True)[1][self.codes]]

    @property
    def is_counter(self) -> bool:
        """Whether it is balanced and evenly spaced, which a measurement is not."""
        return self.is_balanced and (
            self.numbers is None or _is_regular(np.diff(np.unique(self.numbers)))
        )

    @cached_property
    def time_keys(self) -> list[Array]:
        """The sort keys of each interpretation as times. Missing values sort first."""
        column = self._present_column
        if 2 * len(column) <= len(self._is_missing):
            return []
        if self.numbers is not None:
            return [self.codes] if _has_time_range(self.numbers) else []
        texts, interpretations = column.categories or (), []
        if all(map(_ISO_DATE.match, texts)):  # these sort as text, which needs no pandas
            interpretations = [np.argsort(np.argsort(np.array(texts)))[column.values]]
        elif all(map(may_be_time, texts)):
            with suppress(GatesimError):
                interpretations = list(parse_sort_keys(column).values())
        all_keys = np.full((len(interpretations), len(self._is_missing)), np.iinfo(np.int64).min)
        for keys, values in zip(all_keys, interpretations, strict=True):
            keys[~self._is_missing] = values.astype(np.int64)
        return list(all_keys)

    def is_crossed_with(self, other: ContextColumn) -> bool:
        """Return whether the two identify a row together, as a panel's series and time do."""
        group_counts = len(self.row_counts), len(other.row_counts)
        expected_collisions = self.pair_count * other.pair_count / (len(self.codes) ** 2 / 2)
        if expected_collisions < _MIN_AVOIDED_COLLISIONS:
            return False
        cell_count = len(factorize_values(self.codes * group_counts[1] + other.codes)[0])
        return len(self.codes) - cell_count <= 0.01 * min(expected_collisions, len(self.codes))

    def take_last_rows(self, row_count: int) -> ContextColumn:
        if row_count == len(self._column):
            return self
        return ContextColumn(self._column.take_rows(slice(len(self._column) - row_count, None)))

    @cached_property
    def _present_column(self) -> Column:
        column = self._column
        if self._is_missing.any():
            column = column.take_rows(np.flatnonzero(~self._is_missing))
        return column if column.categories is None else column.to_categorical()


def list_context_names(table: Table, options: InputOptions, models: Sequence[str]) -> list[str]:
    """Return the columns that could hold ids or times, as their first values show."""
    results = options.label, options.outcome, options.prediction, *options.auxiliary_names
    roles = options.model, options.cluster, options.run, *(options.slices or ())
    result_indices, role_indices = (
        {table.get_column_index(name) for name in names if name and table.has_column(name)}
        for names in ((*results, *models), (*roles, *(options.where or ())))
    )
    result_indices |= find_guardrail_columns(table, options)
    heads = [
        [record[index].strip(WHITESPACE) for record in table.head]
        for index in range(len(table.column_names))
    ]

    def is_prediction(texts: list[str]) -> bool:
        return len(set(texts)) > 1 and any(
            sum(map(str.__eq__, texts, heads[index], strict=True))
            > _MAX_MATCH_FRACTION * len(texts)
            for index in result_indices
            if len(set(heads[index])) > 2
        )

    return [
        name
        for index, (name, texts) in enumerate(zip(table.column_names, heads, strict=True))
        if index not in result_indices | role_indices
        and table.column_names.count(name) == 1
        and not _has_fractions(texts)
        and not is_prediction(texts)
    ]


def read_context_columns(
    records: Records, names: Sequence[str], row_indices: Array | None = None
) -> list[ContextColumn]:
    """Read the columns on `row_indices`, or else on every row of `records`."""
    table, record_indices = records.table, records.take_rows(row_indices).indices
    types: dict[int, ColumnType] = dict.fromkeys(map(table.get_column_index, names), "identifier")
    if not types:
        return []
    try:
        if record_indices is None:
            return list(map(ContextColumn, table.read_columns(types).values()))
        distinct_indices, positions = factorize_values(record_indices)
        columns = table.read_records(types, distinct_indices, records.record_count)
    except GatesimError:  # a column that the user did not name need not be readable
        return [
            column
            for name in (names if len(names) > 1 else ())
            for column in read_context_columns(records, [name], row_indices)
        ]
    return [ContextColumn(column.take_rows(positions)) for column in columns.values()]


def _has_fractions(texts: list[str]) -> bool:
    """Fractions are measurements, such as a confidence, unless they are Unix times."""
    numbers = (parse_number(text) for text in dict.fromkeys(texts) if not is_missing_text(text))
    for number in numbers:
        if not np.isfinite(number):
            return False
        if number % 1:
            return not _has_time_range(np.array([number]))
    return False


def _has_time_range(numbers: Array) -> bool:
    """Return whether all are Unix times from 2001 to 2036, in one unit, or dates as YYYYMMDD."""
    low, high = float(numbers.min()), float(numbers.max())
    if any(1e9 * unit <= low and high < 2.1e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return True
    return 1970e4 < low <= high < 2100e4 and bool(
        ((numbers % 100 <= 31) & (numbers // 100 % 100 <= 12)).all()
    )


def _is_regular(values: Array) -> bool:
    counts = np.unique(values, return_counts=True)[1]
    return bool(len(values) and counts.max() >= _MIN_REGULAR_FRACTION * len(values))
