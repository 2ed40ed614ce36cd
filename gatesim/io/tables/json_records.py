"""JSON Lines, or a JSON array of records. Nested fields are named with dots."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import islice
from typing import Any

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.io.columns import Column
from gatesim.io.json_streams import (
    get_field,
    iterate_fields,
    iterate_json_items,
    iterate_json_lines,
)
from gatesim.io.tables.lines import extract_lines
from gatesim.io.tables.table import HEAD_RECORD_COUNT, ColumnType, Table
from gatesim.io.unpacking import InputFile


class JsonTable(Table):
    """The columns are the fields of the first records, or of all if an expected one is absent."""

    def __init__(self, file: InputFile, expected_names: Sequence[str]) -> None:
        self.name, self._file, self._is_array = file.name, file, file.prefix.startswith(b"[")
        is_indented = re.match(rb"\{[ \t]*[\r\n]", file.prefix)
        head = (
            []
            if is_indented
            else [record for _, record in islice(self._iterate_records(), HEAD_RECORD_COUNT)]
        )
        is_single_line = len(head) == 1 and not self._is_array
        if is_indented or (is_single_line and {dict, list} & set(map(type, head[0].values()))):
            raise GatesimError(
                f"{self.name} holds one JSON object, which is not a table or an evaluation log "
                "that gatesim reads. Write an object for each row, in an array or one on each "
                "line, as pandas does with orient='records'."
            )
        if not head:
            raise GatesimError(f"{self.name} has no rows.")
        self._key_paths = dict(field for record in head for field in iterate_fields(record))
        if not expected_names or not self._key_paths.keys() >= set(expected_names):
            # A model of a history may have no field until it exists.
            scalar_keys = {keys[0] for keys in self._key_paths.values() if len(keys) == 1}
            for _, record in self._iterate_records():
                if not scalar_keys.issuperset(record):
                    self._key_paths.update(iterate_fields(record))
        self.column_names = list(self._key_paths)
        self.head = list(map(self._format_record, head))

    def read_columns(self, types: Mapping[int, ColumnType]) -> dict[int, Column]:
        values: dict[int, list[Any]] = {index: [] for index in types}
        fields: list[Any] = [
            (self._key_paths[self.column_names[index]], values[index]) for index in types
        ]
        for _, record in self._iterate_records():
            for keys, items in fields:
                items.append(record.get(keys[0]) if len(keys) == 1 else get_field(record, keys))
        self.last_record = self._format_record(record)
        return {
            index: Column.from_objects(
                self.column_names[index], items, self.format_record_location, self.name
            )
            for index, items in values.items()
        }

    def _read_subset(
        self, types: Mapping[int, ColumnType], record_indices: Array, record_count: int
    ) -> dict[int, Column]:
        with extract_lines(self._file, 0, record_indices, record_count) as file:
            if file and not self._is_array:
                subset = copy(self)
                subset._file = file
                return subset.read_columns(types)
        return super()._read_subset(types, record_indices, record_count)

    def format_record_location(self, record_index: int) -> str:
        if self._is_array:
            return f"{self.name}, record {record_index + 1}"
        return f"{self.name}, line {next(islice(self._iterate_records(), record_index, None))[0]}"

    def _format_record(self, record: dict[str, Any]) -> list[str]:
        values = (get_field(record, keys) for keys in self._key_paths.values())
        return ["" if value is None else str(value)[:200] for value in values]

    def _iterate_records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        if not self._is_array:
            yield from iterate_json_lines(self._file)
            return
        with self._file.path.open("rb") as stream:
            for number, record in enumerate(iterate_json_items(self.name, stream, "item"), start=1):
                if not isinstance(record, dict):
                    raise GatesimError(f"{self.name}, record {number}: expected a JSON object.")
                yield number, record
