"""A Parquet file, or a directory of parts as Spark, Dask and Polars write."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.io.columns import Column
from gatesim.io.tables.arrow import build_columns, format_values
from gatesim.io.tables.table import HEAD_RECORD_COUNT, ColumnType, Table
from gatesim.io.unpacking import PARQUET_SIGNATURE, InputFile, list_files, read_prefix

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# These formats keep deleted and superseded rows on disk, and list the current ones in a log.
_TRANSACTION_LOGS = {
    "_delta_log": "Delta Lake",
    ".hoodie": "Apache Hudi",
    "metadata/*.metadata.json*": "Apache Iceberg",
}


class ParquetTable(Table):
    """Parts are read in numeric order, and `key=value` directories are columns."""

    def __init__(self, source: InputFile | Path, expected_names: Sequence[str]) -> None:
        self.name = str(source) if isinstance(source, Path) else source.name
        with self._translate_errors():
            self._parts = _list_parts(source) if isinstance(source, Path) else {source.path: {}}
            head = next(self._iterate_batches(None, HEAD_RECORD_COUNT), None)
            if head is None:
                raise GatesimError(f"{self.name} has no rows.")
            self.column_names = head.column_names
            self.head = list(zip(*map(format_values, head.columns), strict=True))

    def read_columns(self, types: Mapping[int, ColumnType]) -> dict[int, Column]:
        names = [self.column_names[index] for index in types]
        return self._build_columns(types, self._iterate_batches(names, 2**20))

    def _read_subset(
        self, types: Mapping[int, ColumnType], record_indices: Array, record_count: int
    ) -> dict[int, Column]:
        def iterate_subsets() -> Iterator[Any]:
            offset = 0
            for batch in self._iterate_batches(
                [self.column_names[index] for index in types], 2**16
            ):
                first, last = record_indices.searchsorted([offset, offset + len(batch)])
                indices = (record_indices[first:last] - offset).astype(np.int64)
                buffers = [None, pa.py_buffer(indices)]  # `pyarrow.array` would import pandas
                yield batch.take(pa.Array.from_buffers(pa.int64(), len(indices), buffers))
                offset += len(batch)

        return self._build_columns(types, iterate_subsets())

    def _build_columns(self, indices: Iterable[int], batches: Iterator[Any]) -> dict[int, Column]:
        with self._translate_errors():
            table = pa.concat_tables(batches, promote_options="permissive")
            arrays = dict(zip(indices, table.columns, strict=True))
            del table
            return build_columns(self, arrays)

    def _iterate_batches(self, names: list[str] | None, row_count: int) -> Iterator[Any]:
        for path, partition in self._parts.items():
            file = parquet.ParquetFile(pa.OSFile(str(path)), pre_buffer=False)
            # pandas stores a RangeIndex as metadata, without a column.
            indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
            ranges = [index for index in indexes if isinstance(index, dict) and index["name"]]
            offset = 0
            for batch in file.iter_batches(row_count, columns=names):
                table = pa.Table.from_batches([batch])
                while any(map(pa.types.is_struct, table.schema.types)):
                    table = table.flatten()
                derived_columns = {
                    key: pa.repeat(value, len(batch)) for key, value in partition.items()
                }
                for index in ranges:
                    values = range(index["start"], index["stop"], index["step"])
                    if len(values) == file.metadata.num_rows:  # else rows were filtered since
                        values = values[offset : offset + len(batch)]
                        derived_columns[str(index["name"])] = pa.arange(
                            values.start, values.stop, values.step
                        )
                offset += len(batch)
                for name, array in derived_columns.items():
                    if name not in table.column_names:
                        table = table.append_column(name, array)
                if missing_names := set(names or ()) - set(table.column_names):
                    raise GatesimError(
                        f"{path} has no column {min(missing_names)!r}, unlike the first part of "
                        f"{self.name}. Keep the parts of one table in the directory."
                    )
                yield table.select(names) if names else table

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, KeyError) as error:
            reason = str(error).splitlines()[0]
            raise GatesimError(
                f"{self.name} cannot be read; it may be damaged or truncated. {reason}"
            ) from None


def _list_parts(directory: Path) -> dict[Path, dict[str, str]]:
    """Return each part's path and partition values."""
    paths = [
        path
        for path in list_files(directory)  # Hive and Athena write parts with no extension
        if path.suffix.lower() in (".parquet", ".pq") or read_prefix(path, 4) == PARQUET_SIGNATURE
    ]
    if not paths:
        raise GatesimError(
            f"{directory} is a directory with no Parquet files and no evaluation logs. Name a file."
        )
    for parent in {parent for path in paths for parent in path.resolve().parents}:
        for pattern, format_name in _TRANSACTION_LOGS.items():
            if any(parent.glob(pattern)):
                raise GatesimError(
                    f"{directory} holds files of the {format_name} table at {parent} (it has "
                    f"{pattern}), which may include deleted rows. Export the table's current "
                    "version to Parquet or CSV."
                )
    parts = {}
    for path in sorted(
        paths, key=lambda path: re.sub(r"[0-9]+", lambda match: match[0].zfill(20), str(path))
    ):
        pairs = (
            name.split("=", 1) for name in path.relative_to(directory).parts[:-1] if "=" in name
        )
        parts[path] = {
            unquote(key): "" if value == _NULL_PARTITION else unquote(value) for key, value in pairs
        }
    return parts
