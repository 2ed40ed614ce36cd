"""CSV with a comma, tab, semicolon or bar as its separator, parsed by pyarrow."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import csv

from gatesim.core import limits
from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.io.columns import WHITESPACE, Column
from gatesim.io.numbers import has_only_grouped_integers
from gatesim.io.tables.arrow import build_columns
from gatesim.io.tables.converters import (
    convert_digits,
    convert_floats,
    convert_integers,
    drop_blank_rows,
    get_bytes,
)
from gatesim.io.tables.dialect import Dialect
from gatesim.io.tables.lines import extract_lines
from gatesim.io.tables.table import ColumnType, Table
from gatesim.io.unpacking import InputFile

_CONVERTERS = {"text": convert_digits, "identifier": convert_integers, "number": convert_floats}
_SEGMENT_BYTES = 2**21


@dataclass
class _Segment:
    """Consecutive rows, parsed by one thread."""

    batches: list[dict[int, Any]] = field(default_factory=list)
    last_record: Sequence[str] = ()
    has_line_breaks: bool = False


class DelimitedTable(Table):
    """Values are parsed as text, and converted a batch at a time where that loses nothing."""

    def __init__(self, file: InputFile, expected_names: Sequence[str]) -> None:
        self.name, self._file, self._dialect = file.name, file, Dialect(file, expected_names)
        self.column_names, self.head = self._dialect.column_names, self._dialect.head

    def read_columns(self, types: Mapping[int, ColumnType]) -> dict[int, Column]:
        if not self.head:
            raise GatesimError(f"{self.name} has no rows.")
        may_have_thousands_separators = {
            index: self._dialect.separator != ","
            and has_only_grouped_integers(fields[index] for fields in self.head)
            for index in types
        }
        converters = {
            index: None
            if may_have_thousands_separators[index] and column_type == "number"
            else _CONVERTERS[column_type]
            for index, column_type in types.items()
        }
        try:
            arrays = self._read_arrays(converters, self._dialect.has_padding)
        except pa.ArrowInvalid:
            self._dialect.validate_rows(types)
            try:  # the rows are valid, so one has padding or is longer than a default block
                arrays = self._read_arrays(converters, remove_padding=True)
            except pa.ArrowInvalid:
                raise GatesimError(
                    f"{self.name} has a record past the limit of {limits.MAX_LINE_BYTES:,} bytes. "
                    "Check for a quote that is not closed."
                ) from None
        return {
            index: replace(
                column,
                may_have_thousands_separators=may_have_thousands_separators[index],
                prefers_decimal_comma=self._dialect.separator == ";",
            )
            for index, column in build_columns(self, arrays).items()
        }

    def _read_subset(
        self, types: Mapping[int, ColumnType], record_indices: Array, record_count: int
    ) -> dict[int, Column]:
        with extract_lines(
            self._file, self._dialect.body_offset, record_indices, record_count
        ) as file:
            if file:
                return DelimitedTable(file, self.column_names).read_columns(types)
        return super()._read_subset(types, record_indices, record_count)

    def format_record_location(self, record_index: int) -> str:
        record = next(islice(self._dialect.iterate_rows(), record_index, None))
        return self._dialect.format_location(record)

    def _read_arrays(self, converters: dict[int, Any], remove_padding: bool) -> dict[int, Any]:
        """A column whose converter is None, or fails, is dictionary-encoded text."""
        thread_count = min(os.process_cpu_count() or 1, 8)
        with ThreadPoolExecutor(thread_count) as executor:
            read = partial(self._read_segment, dict(converters), remove_padding)
            segments = list(executor.map(read, self._split_body(), buffersize=2 * thread_count))
        self.last_record = [segment for segment in segments if segment.batches][-1].last_record
        if any(segment.has_line_breaks for segment in segments) or self._has_unclosed_quote():
            self._dialect.validate_rows(converters)
        batches = [batch for segment in segments for batch in segment.batches]
        chunks = {index: [batch[index] for batch in batches] for index in converters}
        # Where a converter failed only in some batches, the text of the others is needed again.
        mixed_indices = [
            index for index in chunks if len({chunk.type for chunk in chunks[index]}) > 1
        ]
        arrays = (
            self._read_arrays(dict.fromkeys(mixed_indices), remove_padding) if mixed_indices else {}
        )
        return {
            index: arrays[index] if index in arrays else pa.chunked_array(chunks[index])
            for index in chunks
        }

    def _split_body(self) -> Iterator[Any]:
        """Yield blocks of lines; then, from the first quote on, one stream, since a line end may
        be inside a value.
        """
        with self._file.path.open("rb") as stream:
            offset = stream.seek(self._dialect.body_offset)
            while block := stream.read(_SEGMENT_BYTES) + stream.readline(limits.MAX_LINE_BYTES):
                if b'"' in block or not block.endswith(b"\n"):
                    remainder = pa.OSFile(str(self._file.path))
                    remainder.seek(offset)
                    yield remainder
                    return
                offset += len(block)
                yield block

    def _read_segment(
        self, converters: dict[int, Any], remove_padding: bool, source: Any
    ) -> _Segment:
        segment, is_unquoted = _Segment(), isinstance(source, bytes)
        batches: Any = (
            list(self._open_reader(source, converters, remove_padding)) if is_unquoted else []
        )
        # Blank rows and stray quotes involve every column.
        if not is_unquoted or any(drop_blank_rows(batch) is not batch for batch in batches):
            batches = map(drop_blank_rows, self._open_reader(source, (), remove_padding))
        for batch in filter(len, batches):
            arrays = {}
            for index, convert in converters.items():
                arrays[index] = convert(batch[str(index)]) if convert else None
                if arrays[index] is None:
                    converters[index], arrays[index] = None, batch[str(index)].dictionary_encode()
            segment.batches.append(arrays)
            if not is_unquoted:
                data = map(get_bytes, batch.columns)
                segment.has_line_breaks |= any(b"\n" in text or b"\r" in text for text in data)
                segment.last_record = [column[-1].as_py() for column in batch.columns]
        if is_unquoted:
            segment.last_record = self._dialect.split_last_line(source)
        return segment

    def _open_reader(self, source: Any, indices: Iterable[int], remove_padding: bool) -> Any:
        """Parse the columns at `indices` as text; every column if there are none."""
        separator, names = self._dialect.separator, list(map(str, range(len(self.column_names))))

        def skip_blank_row(row: Any) -> str:
            return "error" if row.text.strip(f'{WHITESPACE}{separator}"') else "skip"

        is_unquoted = isinstance(source, bytes)
        if remove_padding:
            source = self._dialect.remove_padding(source if is_unquoted else source.read())
        is_in_memory = isinstance(source, bytes)
        return csv.open_csv(
            pa.py_buffer(source) if is_in_memory else source,
            csv.ReadOptions(
                column_names=names,
                use_threads=False,
                block_size=limits.MAX_LINE_BYTES if is_in_memory else None,
            ),
            csv.ParseOptions(
                delimiter=separator,
                quote_char=False if is_unquoted else '"',
                newlines_in_values=not is_unquoted,
                invalid_row_handler=skip_blank_row,
            ),
            csv.ConvertOptions(
                include_columns=list(map(str, indices)),
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
            ),
        )

    def _has_unclosed_quote(self) -> bool:
        """pyarrow closes a quote at the end of the file, which would hide a truncated value."""
        unclosed_suffix = self._dialect.separator + '"' + self.last_record[-1].replace('"', '""')
        with self._file.path.open("rb") as stream:
            stream.seek(max(self._file.path.stat().st_size - len(unclosed_suffix.encode()), 0))
            return stream.read() == unclosed_suffix.encode()
