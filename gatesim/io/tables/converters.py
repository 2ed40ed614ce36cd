"""Compact types for Arrow string arrays. A converter returns None if a value does not fit."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from gatesim.core.arrays import Array
from gatesim.io.columns import WHITESPACE
from gatesim.io.numbers import MISSING_WORDS

_MISSING_PATTERN = f"(?i)^({'|'.join(MISSING_WORDS)})$"


def convert_digits(array: Any) -> Any:
    """Convert values of one digit each, such as outcomes, without hashing them."""
    data = get_bytes(array)
    if len(data) == len(array) and data.isdigit() and np.diff(_get_offsets(array)).all():
        return _wrap_int8(np.frombuffer(data, np.int8) - ord("0"))
    return None


def convert_integers(array: Any) -> Any:
    """Convert only canonical integers, since the ids `07`, `0x7` and `7` differ."""
    with suppress(pa.ArrowInvalid):
        integers = array.cast(pa.int64())
        if _get_first_bytes(array).min() > ord("0") or integers.cast(pa.string()).equals(array):
            return integers
    return None


def convert_floats(array: Any) -> Any:
    with suppress(pa.ArrowInvalid):
        return array.cast(pa.float64())
    trimmed = compute.utf8_trim(array, WHITESPACE)
    with suppress(pa.ArrowInvalid):
        return compute.replace_substring_regex(trimmed, _MISSING_PATTERN, "nan").cast(pa.float64())
    return None


def drop_blank_rows(batch: Any) -> Any:
    if not len(batch):
        return batch
    is_filled = np.zeros(len(batch), bool)
    for column in batch.columns:
        has_text = np.diff(_get_offsets(column)) > 0
        data = get_bytes(column)
        if any(byte in data for byte in WHITESPACE.encode()):
            has_text = np.diff(_get_offsets(compute.utf8_trim(column, WHITESPACE))) > 0
        is_filled |= has_text
        if is_filled.all():
            return batch
    return batch.filter(_wrap_int8(is_filled.view(np.int8)).cast(pa.bool_()))


def get_bytes(array: Any) -> bytes:
    """Return the concatenated values of a string array that is not a slice."""
    return array.buffers()[2].to_pybytes()


def _get_offsets(array: Any) -> Array:
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1)


def _get_first_bytes(array: Any) -> Array:
    return np.frombuffer(array.buffers()[2], np.uint8).take(_get_offsets(array)[:-1])


def _wrap_int8(values: Array) -> Any:
    """`pyarrow.array` would import pandas."""
    return pa.Array.from_buffers(pa.int8(), len(values), [None, pa.py_buffer(values)])
