"""The output of every reader: columns whose values have not been interpreted."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Text, format_count

WHITESPACE = " \t\r\n\u00a0"


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, with NaN for an empty cell; or, for text, each row's index into `categories`.

    Text is interpreted once for each category, so its cost does not grow with the row count.
    """

    name: str
    values: Array
    categories: Sequence[str] | None
    format_record_location: Callable[[int], str]  # a record's file and line, for a message
    file: str | None = None
    record_indices: Array | range | None = None  # of the rows, once they are selected or reordered
    may_have_thousands_separators: bool = False  # whether 1.234 could mean 1234 in this file
    prefers_decimal_comma: bool = False  # whether the file separates its fields with semicolons

    @classmethod
    def from_objects(
        cls,
        name: str,
        values: Iterable[Any],
        format_record_location: Callable[[int], str],
        file: str | None = None,
    ) -> Column:
        """Build a numeric column if that loses nothing, and otherwise a categorical one."""
        items = values if isinstance(values, list) else list(values)
        types = set(map(type, items))
        if types <= {float, int, bool, type(None)}:
            numbers = np.array(items)
            if numbers.dtype.kind in "bi":
                return cls(name, numbers, None, format_record_location, file)
            if int not in types or all(abs(item) < 2**53 for item in items if type(item) is int):
                return cls(name, numbers.astype(float), None, format_record_location, file)
        if types != {str}:
            items = [_format_value(item) for item in items]
        codes_by_text = {text: code for code, text in enumerate(dict.fromkeys(items))}
        codes = np.fromiter(map(codes_by_text.__getitem__, items), np.int32, len(items))
        return cls(name, codes, list(codes_by_text), format_record_location, file)

    def __len__(self) -> int:
        return len(self.values)

    def __bool__(self) -> bool:
        return True

    @property
    def message_prefix(self) -> str:
        """The file's name and a colon; empty for an array."""
        return f"{self.file}: " if self.file else ""

    def take_rows(self, row_indices: slice | Array) -> Column:
        records: Any = range(len(self)) if self.record_indices is None else self.record_indices
        if isinstance(records, range) and not isinstance(row_indices, slice):
            records = records.start + records.step * row_indices
        else:
            records = records[row_indices]
        return replace(self, values=self.values[row_indices], record_indices=records)

    def take_rows_or_blanks(self, row_indices: Array) -> Column:
        """As `take_rows`, with an empty cell wherever an index is -1."""
        column = self.take_rows(row_indices.clip(0))
        if self.categories is None:
            return replace(column, values=np.where(row_indices < 0, np.nan, column.values))
        codes = np.where(row_indices < 0, len(self.categories), column.values.astype(np.int32))
        return replace(column, values=codes, categories=[*self.categories, ""])

    def to_categorical(self) -> Column:
        """Return the same values as text, with only the categories that occur."""
        values = self.values.view(np.int8) if self.values.dtype == bool else self.values
        distinct_values, codes = factorize_values(values)
        if self.categories is None:
            items = distinct_values if distinct_values.itemsize < 8 else distinct_values.tolist()
            categories = [_format_value(item) for item in items]
        else:
            categories = [self.categories[code] for code in distinct_values.tolist()]
        return replace(self, values=codes, categories=categories)

    def map_text(self, function: Callable[[str], Any], dtype: Any) -> Array:
        """Return `function` of each row's text."""
        column = self.to_categorical()
        return np.array([function(text) for text in column.categories or ()], dtype)[column.values]

    def get_text(self, row_index: int) -> str:
        value = self.values[row_index]
        return _format_value(value) if self.categories is None else self.categories[value]

    def format_row_location(self, row_index: int) -> str:
        records = self.record_indices
        return self.format_record_location(
            row_index if records is None else int(records[row_index])
        )

    def reject_rows(
        self, is_invalid: Array, problem: str, fix: Text = "Fill in or remove such rows."
    ) -> None:
        """Raise if any row `is_invalid`, with the first one's location and their count."""
        if is_invalid.any():
            self.reject_row(
                int(is_invalid.argmax()), problem, fix, int(np.count_nonzero(is_invalid))
            )

    def reject_row(self, row_index: int, problem: str, fix: Text, row_count: int = 1) -> NoReturn:
        text = self.get_text(row_index)
        if self.file and normalize_name(text) == normalize_name(self.name):
            problem, fix = "a second header", "Keep one table in the file."
        raise GatesimError(
            t"{self.format_row_location(row_index)}: {self.name!r} holds {text[:60]!r}, which is "
            t"{problem} ({format_count(row_count, 'such row')}). {fix}"
        )


def factorize_values(values: Array) -> tuple[Array, Array]:
    """Return the sorted distinct values, and each row's index among them."""
    if values.dtype.kind in "iu" and len(values) and values.min() >= 0:  # these need no sort
        maximum = int(values.max())
        if maximum == 1 and not values.all():
            return np.arange(2, dtype=values.dtype), values.astype(np.int8, copy=False)
        if maximum <= 4 * len(values):
            is_used = np.zeros(maximum + 1, bool)
            is_used[values] = True
            distinct_values = np.flatnonzero(is_used).astype(values.dtype)
            codes = (np.cumsum(is_used) - 1).astype(get_code_dtype(len(distinct_values)))
            return distinct_values, codes[values]
    distinct_values, codes = np.unique(values, return_inverse=True)
    return distinct_values, codes.astype(get_code_dtype(len(distinct_values)))


def get_code_dtype(category_count: int) -> Any:
    return np.int8 if category_count < 100 else np.int32


def normalize_name(name: str) -> str:
    """Names match whatever their case and the whitespace around them."""
    return name.strip(WHITESPACE).lstrip("\ufeff").casefold()


def match_name(name: str, *patterns: re.Pattern[str]) -> bool:
    """Search the name as lower-case words: `userId_2` is `user id`."""
    words = " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return any(pattern.search(words) for pattern in patterns)


def _format_value(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    text = "" if value is None else str(value)
    return "" if not isinstance(value, str) and text in ("nan", "NaT", "<NA>") else text
