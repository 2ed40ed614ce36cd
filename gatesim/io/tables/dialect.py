"""The layout of a CSV file: its separator, its header, and the line of each record.

pyarrow has no sniffer and reports no line numbers, so the `csv` module supplies those.
"""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, tee
from math import isnan
from typing import Any, NamedTuple

from gatesim.core import limits
from gatesim.core.errors import GatesimError
from gatesim.io.columns import WHITESPACE
from gatesim.io.numbers import parse_number
from gatesim.io.tables.header import find_header
from gatesim.io.tables.table import HEAD_RECORD_COUNT
from gatesim.io.unpacking import InputFile, iterate_lines, read_prefix


class Record(NamedTuple):
    line_number: int
    lines: list[str]
    fields: list[str]


class Dialect:
    """Sniffs the first records. The separator is the one that gives the best header."""

    def __init__(self, file: InputFile, expected_names: Sequence[str]) -> None:
        self._file = file
        csv.field_size_limit(limits.MAX_LINE_BYTES)
        candidates = []
        for separator in ",\t;|":
            if records := list(islice(self._iterate_records(separator), HEAD_RECORD_COUNT)):
                score, index = find_header([record.fields for record in records], expected_names)
                candidates.append((score, separator, records[index]))
        if not candidates:
            raise GatesimError(f"{file.name} is empty.")
        _, self.separator, header = max(candidates, key=lambda candidate: candidate[0])
        self.column_names = header.fields
        self._header_line_count = header.line_number + len(header.lines) - 1
        header_text = "".join(islice(iterate_lines(file), self._header_line_count))
        has_bom = read_prefix(file.path, 3) == codecs.BOM_UTF8
        self.body_offset = len(header_text.encode("utf-8-sig" if has_bom else "utf-8"))
        head = list(islice(self.iterate_rows(), HEAD_RECORD_COUNT))
        self.head = [record.fields[: len(header.fields)] for record in head]
        self.has_padding = any(
            re.search(f'(^|[{self.separator}]) +"[^"]', record.lines[0]) for record in head
        ) or all(text.startswith(" ") for text in header.lines[0].split(self.separator)[1:])

    def iterate_rows(self) -> Iterator[Record]:
        """Yield the records below the header, and raise at the first malformed one."""
        width = len(self.column_names)
        for record in self._iterate_records(self.separator, self._header_line_count):
            try:
                if len(record.lines) > 1:
                    next(_create_reader(record.lines, self.separator, strict=True))
            except csv.Error as error:
                raise GatesimError(
                    f"{self.format_location(record)}: a quoted value is not closed properly "
                    f"({error}). Double any quote inside it, and check that the file is not "
                    "truncated."
                ) from None
            if len(record.fields) < width or any(record.fields[width:]):
                raise GatesimError(
                    f"{self.format_location(record)}: {len(record.fields)} fields, where the "
                    f"header has {width}. Keep one whole table in the file, and quote any value "
                    f"that holds {self.separator!r}."
                )
            yield record

    def validate_rows(self, column_indices: Iterable[int]) -> None:
        """Raise at a malformed record, or at rows that a stray quote has merged into one.

        Merged rows can be valid CSV. Unlike a cell that holds a table, they leave the first and
        the last line with exactly one row's fields, and the columns with plausible values.
        """
        head_values = {
            index: {fields[index].strip() for fields in self.head} for index in column_indices
        }

        def is_plausible(index: int, text: str) -> bool:
            is_binary = head_values[index] == {"0", "1"}
            return text.strip() in head_values[index] or not (
                is_binary or isnan(parse_number(text))
            )

        for record in self.iterate_rows():
            rows = [line.split(self.separator) for line in record.lines if line.strip()]
            if len(rows) > 1 and len(rows[0]) == len(rows[-1]) == len(self.column_names):
                plausible_count = sum(
                    sum(is_plausible(index, row[index]) for index in head_values)
                    >= min(2, len(head_values))
                    for row in rows
                    if len(row) == len(self.column_names)
                )
                if plausible_count > len(rows) / 2:
                    last_line_number = record.line_number + len(record.lines) - 1
                    raise GatesimError(
                        f"{self.format_location(record)}: a value starts with a quote that closes "
                        f"only on line {last_line_number}, and the lines between look like rows. "
                        "If they are, remove the quote, or quote the value and double its own "
                        "quotes. If they are one value, use Parquet or JSON Lines."
                    )

    def remove_padding(self, content: bytes) -> bytes:
        """Remove spaces before a field and surplus separators after a row, as pyarrow cannot."""
        separator, quoted = re.escape(self.separator), '"(?:[^"]|"")*+"'
        content = re.sub(rf"(?<![^{separator}\r\n])(?: *({quoted})| +)".encode(), rb"\1", content)
        field = rf"(?>(?:{quoted})?[^{separator}\r\n]*)"
        row = rf"(?:{field}{separator}){{{len(self.column_names) - 1}}}{field}"
        return re.sub(rf"(?<![^\r\n])({row}){separator}*(?![^\r\n])".encode(), rb"\1", content)

    def split_last_line(self, content: bytes) -> list[str]:
        """Return the fields of the last line that is not blank, if `content` has no quotes."""
        text = content.decode().rstrip(WHITESPACE + self.separator)
        fields = text[max(text.rfind("\n"), text.rfind("\r")) + 1 :].split(self.separator)
        return fields + [""] * (len(self.column_names) - len(fields))

    def format_location(self, record: Record) -> str:
        return f"{self._file.name}, line {record.line_number}"

    def _iterate_records(self, separator: str, line_count: int = 0) -> Iterator[Record]:
        """Yield each record that is not blank, after the first `line_count` lines."""
        # With one more line, a quote that is open at the end of the file always spans lines.
        lines, line_copies = tee(chain(islice(iterate_lines(self._file), line_count, None), "\n"))
        line_number = line_count + 1
        reader = _create_reader(lines, separator, strict=False)
        with suppress(csv.Error):  # a field past the limit, which pyarrow also refuses
            for fields in reader:
                record_lines = list(
                    islice(line_copies, line_count + reader.line_num + 1 - line_number)
                )
                if "".join(fields).strip(WHITESPACE):
                    yield Record(line_number, record_lines, fields)
                line_number += len(record_lines)


def _create_reader(lines: Iterable[str], separator: str, strict: bool) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
