import zipfile
from datetime import datetime

import pytest
from openpyxl import Workbook, load_workbook

from gatesim import GatesimError
from gatesim.io.numbers import find_missing, parse_numbers
from gatesim.io.times import sort_rows

ROWS = [["id", "old", "new"], [7, 1, 0.25], ["07", 0, 1]]


def write_workbook(**sheets):
    workbook = Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("t.xlsx")
    return "t.xlsx"


def test_cells_are_read_below_a_title(load_table, read_texts, read_column):
    file = write_workbook(data=[[], ["Results"], [], *ROWS, [], [None, " "]])
    assert read_texts(file, "id", "identifier") == ["7", "07"]
    assert parse_numbers(read_column(file, "new", "number")).tolist() == [0.25, 1]
    table = load_table(file, [])
    table.read_columns({0: "text"})
    assert (table.column_names, table.last_record) == (ROWS[0], ["07", "0", "1"])


@pytest.mark.parametrize("cell", [None, "#DIV/0!", "=1+1"])
def test_errors_name_the_sheet_and_the_row(read_column, cell):
    rows = [[], [], *([None, *row] for row in ROWS), [], [None, 8, cell, 1]]
    with pytest.raises(GatesimError, match=r"t\.xlsx, sheet 'data', row 7: 'old'"):
        parse_numbers(read_column(write_workbook(data=rows), "old", "number"))


def test_a_merged_cell_applies_to_each_of_its_rows(read_texts):
    rows = [["region", "old"], ["north", 1], [None, 0], ["south", 1], [None, 1]]
    workbook = load_workbook(write_workbook(data=rows))
    workbook["data"].merge_cells("A2:A3")
    workbook.save("t.xlsx")
    assert read_texts("t.xlsx", "region") == ["north", "north", "south", ""]


def test_a_row_of_errors_is_not_dropped(read_column):
    column = read_column(write_workbook(data=[*ROWS, ["#N/A"] * 3]), "old")
    assert find_missing(column).tolist() == [False, False, True]


def test_dates_sort(read_column):
    times = [datetime(2024, 2, 1), datetime(2024, 1, 2, 13, 30), datetime(2024, 1, 2)]
    file = write_workbook(data=[["time", "old"], *([time, 1] for time in times)])
    assert sort_rows(read_column(file, "time"))[0].tolist() == [2, 1, 0]


def test_the_sheet_with_the_columns_is_read(read_texts):
    assert read_texts(write_workbook(notes=[["old", "text"]], data=ROWS), "old") == ["1", "0"]


@pytest.mark.parametrize("expected_names", [["old", "new"], []])
def test_several_matching_sheets_are_refused(load_table, expected_names):
    with pytest.raises(GatesimError, match=r"2 sheets .*'may', 'june'"):
        load_table(write_workbook(may=ROWS, june=ROWS), expected_names)


def test_other_archives_are_refused(write_file, load_table):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", "old,new\n1,0\n")
    for file in ("t.zip", write_file(b"PK\3\4"), write_file(b"\xd0\xcf\x11\xe0", "t.xls")):
        with pytest.raises(GatesimError, match="Save the table as CSV"):
            load_table(file)


def test_a_workbook_without_rows_is_refused(read_column):
    with pytest.raises(GatesimError, match="is empty"):
        read_column(write_workbook(), "old")
    with pytest.raises(GatesimError, match="no rows"):
        read_column(write_workbook(data=ROWS[:1]), "old")
