"""Table formats. A new format is a module with a `Table` subclass, and an entry in `_FORMATS`."""

import re
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

from gatesim.io.tables.table import ColumnType, Table
from gatesim.io.unpacking import ARCHIVE_SIGNATURES, PARQUET_SIGNATURE, InputFile

__all__ = ["ColumnType", "Table", "open_table"]

# The first pattern that matches a file's prefix selects its format. Modules are imported on use.
_FORMATS = {
    PARQUET_SIGNATURE: "parquet:ParquetTable",
    b"|".join(ARCHIVE_SIGNATURES): "workbook:WorkbookTable",
    rb'\[\s*(\{\s*"|\]\s*$)|\{\s*"|\{[ \t]*[\r\n]': "json_records:JsonTable",
    # JSON below a comment or a code fence, so that the error names that line.
    rb'(//|#|```).*\s+(\[\s*)?\{\s*"[^"]*":': "json_records:JsonTable",
    b"": "delimited:DelimitedTable",
}


def open_table(source: InputFile | Path, expected_names: Sequence[str]) -> Table:
    """Open a file, or a directory of Parquet parts. `expected_names` identify the header row."""
    prefix = PARQUET_SIGNATURE if isinstance(source, Path) else source.prefix
    class_name = next(name for pattern, name in _FORMATS.items() if re.match(pattern, prefix))
    return resolve_name(f"{__name__}.{class_name}")(source, expected_names)
