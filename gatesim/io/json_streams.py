"""Read JSON one value at a time, so that memory does not grow with the file.

The standard library's decoder parses the values. Unlike the streaming parsers, it accepts what
Python writes: NaN, Infinity, integers beyond 64 bits and unpaired surrogates.
"""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

from gatesim.core import limits
from gatesim.core.errors import GatesimError, KeyPath
from gatesim.io.unpacking import InputFile, iterate_lines

_BLOCK_BYTES = 2**20
_LIST_FIELD_COUNT = 10  # the elements of a list that count as fields
_NON_WHITESPACE = re.compile(r"[^ \t\r\n]")
_decode_value = json.JSONDecoder().raw_decode


def iterate_json_lines(file: InputFile) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the line number and the object of each line that is not blank."""
    for line_number, line in enumerate(iterate_lines(file), start=1):
        if text := line.strip():
            try:
                record, end = _decode_value(text)
            except ValueError, RecursionError:
                record = None
            if type(record) is not dict or end < len(text):
                raise GatesimError(
                    f"{file.name}, line {line_number}: this is not one complete JSON object. Write "
                    "one object on each line, and check that the file is not truncated."
                )
            yield line_number, record


def iterate_json_items(name: str, stream: IO[bytes], prefix: str) -> Iterator[Any]:
    """Yield the values at `prefix`: keys joined by dots, where `item` is each array element."""
    cursor = _JsonCursor(stream)
    try:
        yield from cursor.iterate_items(prefix.split(".") if prefix else ())
        if cursor.get_next_character():
            raise ValueError("Extra data after the document")
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", str(error))[:80].removesuffix(" starting at")
        raise GatesimError(
            f"{name} is not valid JSON ({reason}). Check that the file is not truncated."
        ) from None


def iterate_fields(record: Any, keys: KeyPath = ()) -> Iterator[tuple[str, KeyPath]]:
    """Yield the dotted name and the keys of each scalar in `record`."""
    if not isinstance(record, dict | list):
        yield ".".join(map(str, keys)), keys
    elif len(keys) < limits.MAX_NESTING:
        is_object = isinstance(record, dict)
        for key in record if is_object else range(min(len(record), _LIST_FIELD_COUNT)):
            yield from iterate_fields(record[key], (*keys, key))


def get_field(record: Any, keys: KeyPath) -> Any:
    """Return the value at `keys`, or None if `record` has none."""
    try:
        for key in keys:
            record = None if isinstance(record, str) else record[key]
    except LookupError, TypeError:
        return None
    return record


class _JsonCursor:
    """A position in a JSON document, of which only a buffer is in memory."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._decoder = stream, codecs.getincrementaldecoder("utf-8-sig")()
        self._buffer, self._index = "", 0

    def iterate_items(self, keys: Sequence[str]) -> Iterator[Any]:
        if not keys:
            yield self._read_value()
        elif self.get_next_character() in ("[", "{"):
            for key in self._iterate_members():
                if key == keys[0]:
                    yield from self.iterate_items(keys[1:])
                else:
                    self._skip_value()
        else:
            self._read_value()

    def get_next_character(self) -> str:
        """Advance past whitespace, and return the next character; empty at the end."""
        while not (match := _NON_WHITESPACE.search(self._buffer, self._index)):
            if not self._extend_buffer():
                return ""
        self._index = match.start()
        return match[0]

    def _iterate_members(self) -> Iterator[Any]:
        """Yield each key of an object or array. The caller consumes the member's value."""
        closing = "]" if self._read_delimiter("[{") == "[" else "}"
        delimiter = self._read_delimiter(closing) if self.get_next_character() == closing else ","
        while delimiter == ",":
            key = "item"
            if closing == "}":
                key = self._read_value()
                self._read_delimiter(":")
            yield key
            delimiter = self._read_delimiter("," + closing)

    def _read_delimiter(self, expected: str) -> str:
        character = self.get_next_character()
        if not character or character not in expected:
            raise ValueError(f"Expecting {' or '.join(map(repr, expected))}")
        self._index += 1
        return character

    def _read_value(self) -> Any:
        self.get_next_character()
        while True:
            try:
                value, end = _decode_value(self._buffer, self._index)
                # The buffer may end inside a number, as after the `1e+` of `1e+5`.
                if end + 2 < len(self._buffer) or not self._extend_buffer():
                    self._index = end
                    return value
            except json.JSONDecodeError:
                if not self._extend_buffer():
                    raise

    def _skip_value(self) -> None:
        """A container that is larger than the buffer is skipped one member at a time."""
        if self.get_next_character() not in ("[", "{"):
            self._read_value()
            return
        try:
            self._index = _decode_value(self._buffer, self._index)[1]
        except json.JSONDecodeError:
            for _ in self._iterate_members():
                self._skip_value()

    def _extend_buffer(self) -> bool:
        """At least double the unread text, so that retries take linear time in total."""
        block = self._stream.read(max(_BLOCK_BYTES, len(self._buffer) - self._index))
        if block:
            self._buffer, self._index = self._buffer[self._index :] + self._decoder.decode(block), 0
        return bool(block)
