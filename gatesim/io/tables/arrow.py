"""From Arrow arrays to columns, through DLPack, since pyarrow's `to_numpy` imports pandas."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from gatesim.core.arrays import Array
from gatesim.io.columns import Column, get_code_dtype
from gatesim.io.tables.table import Table


def build_columns(table: Table, arrays: dict[int, Any]) -> dict[int, Column]:
    """Empties `arrays`, so that only one column at a time is in memory twice."""
    columns = {}
    for index in list(arrays):
        columns[index] = _build_column(table, table.column_names[index].strip(), arrays.pop(index))
        pa.default_memory_pool().release_unused()
    return columns


def format_values(array: Any) -> list[str]:
    """Return each value's text; empty for a null."""
    if pa.types.is_timestamp(array.type):  # as pandas writes them to text, so that ids match
        texts = [re.sub(r"\.0+$", "", text) for text in format_values(array.cast(pa.string()))]
        is_date = all(text.endswith(" 00:00:00") for text in texts if text)
        return [text.removesuffix(" 00:00:00") for text in texts] if is_date else texts
    if pa.types.is_temporal(array.type) or pa.types.is_boolean(array.type):
        array = array.cast(pa.string())
    return list(map(_format_value, array.to_pylist()))


def _format_value(value: Any) -> str:
    if isinstance(value, Decimal):  # str() writes the zero of decimal(38,10) as 0E-10
        integer, _, fraction = f"{value:f}".partition(".")
        return f"{integer}.{fraction}".rstrip("0").removesuffix(".")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def _build_column(table: Table, name: str, array: Any) -> Column:
    if pa.types.is_floating(array.type) or (
        pa.types.is_integer(array.type) and not array.null_count
    ):
        values = np.concatenate([_to_numpy(chunk, np.nan) for chunk in array.chunks if len(chunk)])
        return Column(name, values, None, table.format_record_location, table.name)
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return Column.from_objects(
            name, format_values(array), table.format_record_location, table.name
        )
    if pa.types.is_decimal(array.type) and array.type.bit_width < 128:  # these cannot be hashed
        array = array.cast(pa.decimal128(array.type.precision, array.type.scale))
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode()
    chunks = [chunk for chunk in array.unify_dictionaries().chunks if len(chunk)]
    categories = format_values(chunks[0].dictionary)
    dtype = get_code_dtype(len(categories))
    codes = np.concatenate(
        [_to_numpy(chunk.indices, len(categories)) for chunk in chunks],
        dtype=dtype,
        casting="unsafe",
    )
    return Column(name, codes, [*categories, ""], table.format_record_location, table.name)


def _to_numpy(array: Any, null_value: float) -> Array:
    if not array.null_count:
        return np.from_dlpack(array)
    data = pa.Array.from_buffers(
        array.type, len(array), [None, array.buffers()[1]], 0, array.offset
    )
    values = np.from_dlpack(data)
    return np.where(
        np.from_dlpack(array.is_null().cast(pa.int8())),
        null_value if values.dtype.kind == "f" else np.int32(null_value),
        values,
    )
