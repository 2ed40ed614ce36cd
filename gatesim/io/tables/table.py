"""The protocol of a table, whatever its file format."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_value_list, suggest_name
from gatesim.io.columns import Column, normalize_name

HEAD_RECORD_COUNT = 100
# What the caller will read a column as. A reader may return text for any of them, and may return
# an identifier as integers only if every value is exactly an integer's canonical text.
type ColumnType = Literal["text", "number", "identifier"]


class Table:
    """Named columns in a file."""

    name: str
    column_names: list[str]
    head: Sequence[Sequence[str]] = ()  # the first records, as text
    last_record: Sequence[str] = ()  # as text, once columns are read, if the format is editable

    def read_columns(self, types: Mapping[int, ColumnType]) -> dict[int, Column]:
        """Read the columns at these indices in one pass. Blank records are no rows."""
        raise NotImplementedError

    def read_records(
        self, types: Mapping[int, ColumnType], record_indices: Array, record_count: int
    ) -> dict[int, Column]:
        """As `read_columns`, on the increasing `record_indices`, of `record_count` in all."""
        return {
            index: replace(
                column,
                format_record_location=self.format_record_location,
                record_indices=record_indices,
            )
            for index, column in self._read_subset(types, record_indices, record_count).items()
        }

    def _read_subset(
        self, types: Mapping[int, ColumnType], record_indices: Array, record_count: int
    ) -> dict[int, Column]:
        """A format overrides this if it can skip the other records."""
        columns = self.read_columns(types)
        return {index: column.take_rows(record_indices) for index, column in columns.items()}

    def format_record_location(self, record_index: int) -> str:
        return f"{self.name}, row {record_index + 1}"

    def has_column(self, name: str) -> bool:
        return normalize_name(name) in map(normalize_name, self.column_names)

    def get_column_index(self, name: str) -> int:
        names, key = list(enumerate(self.column_names)), normalize_name(name)
        matches = [index for index, candidate in names if candidate == name] or [
            index for index, candidate in names if normalize_name(candidate) == key
        ]
        if not matches:
            hint = suggest_name(name, (name for name in self.column_names if name.strip()))
            raise GatesimError(f"{self.name} has no column {name!r}. {hint}")
        if len(matches) > 1:
            raise GatesimError(
                f"{self.name} has {len(matches)} columns named {name!r}. Rename one."
            )
        return matches[0]

    def format_column_names(self) -> str:
        return format_value_list((name for name in self.column_names if name.strip()), 10)
