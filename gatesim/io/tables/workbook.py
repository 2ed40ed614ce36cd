"""An Excel workbook."""

from collections.abc import Mapping, Sequence
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_value_list
from gatesim.io.columns import WHITESPACE, Column
from gatesim.io.tables.header import find_header
from gatesim.io.tables.table import HEAD_RECORD_COUNT, ColumnType, Table
from gatesim.io.unpacking import InputFile


class WorkbookTable(Table):
    """The one sheet whose header has the most `expected_names`."""

    def __init__(self, file: InputFile, expected_names: Sequence[str]) -> None:
        self.name = file.name
        sheets = _read_sheets(file)
        if not sheets:
            raise GatesimError(f"{self.name} is empty.")
        heads = {
            name: [_format_row(row) for _, row in rows[:HEAD_RECORD_COUNT]]
            for name, rows in sheets.items()
        }
        headers = {name: find_header(head, expected_names) for name, head in heads.items()}
        match_count = max(score[0] for score, _ in headers.values())
        candidates = [name for name, (score, _) in headers.items() if score[0] == match_count]
        if len(candidates) > 1:
            raise GatesimError(
                f"{self.name} has {len(candidates)} sheets that could be the table: "
                f"{format_value_list(candidates)}. Save the one to read as a separate workbook, "
                "or as CSV."
            )
        self._sheet_name = candidates[0]
        header_index = headers[self._sheet_name][1]
        self.column_names = heads[self._sheet_name][header_index]
        self._rows = sheets[self._sheet_name][header_index + 1 :]
        self.head = [_format_row(row) for _, row in self._rows[:HEAD_RECORD_COUNT]]

    def read_columns(self, types: Mapping[int, ColumnType]) -> dict[int, Column]:
        if not self._rows:
            raise GatesimError(f"{self.name} has no rows.")
        self.last_record = _format_row(self._rows[-1][1])
        return {
            index: Column.from_objects(
                self.column_names[index].strip(),
                [_convert_cell(row[index]) for _, row in self._rows],
                self.format_record_location,
                self.name,
            )
            for index in types
        }

    def format_record_location(self, record_index: int) -> str:
        return f"{self.name}, sheet {self._sheet_name!r}, row {self._rows[record_index][0]}"


def _read_sheets(file: InputFile) -> dict[str, list[tuple[int, list[Any]]]]:
    """Return the rows of each sheet that is not empty."""
    try:
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            sheets = {
                name: _read_rows(workbook.get_sheet_by_name(name, load_merged_cells=True))
                for name in workbook.sheet_names
            }
    except CalamineError as error:
        raise GatesimError(
            f"{file.name} is not a readable Excel workbook ({error}). "
            "Save the table as CSV or .xlsx."
        ) from None
    return {name: rows for name, rows in sheets.items() if rows}


def _read_rows(sheet: CalamineSheet) -> list[tuple[int, list[Any]]]:
    """Return the row number and the cells of each row that is not blank."""
    cells: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = {
        index: row for index, row in enumerate(cells) if "".join(map(str, row)).strip(WHITESPACE)
    }
    # A cell that is merged across rows stores its value only in the first.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for index in range(top + 1, min(bottom + 1, len(cells))):
            cells[index][left : left + 1] = cells[top][left : left + 1]
    return [(index + 1, row) for index, row in rows.items()]


def _convert_cell(cell: Any) -> Any:
    """A workbook stores integers as floats. An error such as #DIV/0! is a missing value."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" or isinstance(cell, CellError) else cell


def _format_row(row: list[Any]) -> list[str]:
    return ["" if value is None else str(value) for value in map(_convert_cell, row)]
