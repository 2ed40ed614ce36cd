import bz2
import csv
import gzip
import io
import lzma
import re
import subprocess
import sys
from compression import zstd

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gatesim import GatesimError
from gatesim.io.numbers import parse_numbers
from gatesim.io.tables import delimited

CLEAN = "id,old,new\n1,1,1\n2,0,1\n3,0,1\n4,1,0\n5,0,0\n"
LONG_ROW_COUNT = 300_000  # more than one block of the parser
VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded bars": CLEAN.replace(",", " | "),
    "padded commas": CLEAN.replace(",", ", "),
    "padded quotes": re.sub(r"(\w+)", r'"\1"', CLEAN).replace(",", ", "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "blank rows": CLEAN.replace("\n", '\n\n  \n,,\n,\n"", ,\u00a0\n'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": re.sub(r"(\d)\n", r"\1,\n", CLEAN),
    "trailing separators on one row": CLEAN.replace("3,0,1", "3,0,1,,"),
    "no final line end": CLEAN.strip(),
    "header case and spaces": CLEAN.replace("id,old,new", 'ID," Old ",NEW '),
    "title rows": "Results; old, and new\n\nmade on,Monday\n" + CLEAN,
    "quote in the title": '"v8" against v7\n' + CLEAN,
    "title of two lines": ('"two\nlines",x\n' + CLEAN).replace("\n", "\r\n"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252 values": re.sub(r"\n\d", "\n\u2039£50", CLEAN).encode("cp1252"),
    "Windows-1252 header": CLEAN.replace("id", "numéro €").encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a byte order mark": CLEAN.encode("utf-16-le"),
    "gzip of UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "Zstandard": zstd.compress(CLEAN.encode()),
    "Zstandard frames": zstd.compress(CLEAN[:20].encode()) + zstd.compress(CLEAN[20:].encode()),
    "decimal commas": "old;new\n1,0;1,00\n0,0;1,0\n0;1\n1;0,0\n0;0\n",
    "quoted line break": 'prompt,old,new\n"a\nb,""c""",1,1\nx,0,1\nx,0,1\nx,1,0\n,0,0\n',
}


@pytest.mark.parametrize("column_type", ["text", "number", "identifier"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_same_values(write_file, read_column, variant, column_type):
    file = write_file(VARIANTS[variant])
    assert parse_numbers(read_column(file, "old", column_type)).tolist() == [1, 0, 0, 1, 0]
    assert parse_numbers(read_column(file, "new", column_type)).tolist() == [1, 1, 1, 0, 0]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    cells=st.lists(st.text('ab,;" \n\ré', max_size=8).map(str.strip), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    surplus=st.lists(st.just(""), max_size=1),
)
def test_written_cells_are_read_back(write_file, read_texts, cells, separator, quoting, surplus):
    content = io.StringIO()
    writer = csv.writer(content, delimiter=separator, quoting=quoting)
    writer.writerow(["old", "text", "new"])
    content.writelines(
        _format_row([1, cell, 0], separator, quoting) + separator * len(surplus) + "\n"
        for cell in cells
    )
    assert read_texts(write_file(content.getvalue()), "text") == cells


def _format_row(fields, separator, quoting):
    line = io.StringIO()
    csv.writer(line, delimiter=separator, quoting=quoting).writerow(fields)
    return line.getvalue().removesuffix("\r\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "6,1,1,1\n", "line 7: 4 fields"),
        (CLEAN + "6,1", "line 7: 2 fields"),
        (CLEAN + '6,1,"1', "line 7: a quoted value"),
        (CLEAN + "6,1,1\n" * 200 + "6,1\n", "line 207: 2 fields"),
        (CLEAN + "6,1,1\n" * 200 + '6,1,"1', "line 207: a quoted value"),
        (CLEAN + "6,1,1\n" * 200 + '6,1,"1\n7,1,1\n', "line 207: a quoted value"),
        (CLEAN + "6,1,1\n" * 200 + '"a,x,y\nb,x,y\n"c,x,y\n', "line 207: a quoted value"),
        (CLEAN + "6,,1\n7,NaN,1\n", r"line 7: .*empty \(2 such rows"),
        (CLEAN + "\n" + CLEAN, "line 8: .*second header"),
        ('x,old,new\n"a\nb",1,0\n\n \n,,\nc,?,1\n', r"line 7: 'old' holds '\?'"),
        ("old,new\n" + "1,0\n" * LONG_ROW_COUNT + "x,1\n", "line 300002: 'old' holds 'x'"),
        (gzip.compress(CLEAN.encode() * 99)[:-20], "truncated"),
        (zstd.compress(CLEAN.encode() * 99)[:-5], "truncated"),
        (b"\x89PNG\0\0\0\0\1\0\0", "not text"),
        ("", "is empty"),
        ("old,new\n", "no rows"),
        ("Old,OLD,new\n1,1,1\n", "2 columns named 'old'"),
        (CLEAN.replace("old", "olde"), "no column 'old'. Did you mean 'olde'"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_errors_name_the_file_and_the_line(write_file, read_column, content, message):
    with pytest.raises(GatesimError, match=rf"t\.csv.*{message}"):
        parse_numbers(read_column(write_file(content), "old", "number"))


@pytest.mark.parametrize("name", ["run[1].csv", "run*.csv", "old=1/t.csv", r"b\s[1].csv"])
def test_a_file_name_is_not_a_pattern(write_file, read_texts, name):
    for other_name in ("run1.csv", "b/s[1].csv"):
        write_file("old,new\n1,1\n", other_name)
    assert read_texts(write_file(CLEAN, name), "old") == list("10010")


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("text_index", [0, 1, 2])
@pytest.mark.parametrize(("first", "last"), [(100, 460), (0, 599), (300, 301)])
def test_rows_merged_by_a_stray_quote_are_refused(
    write_file, load_table, separator, text_index, first, last
):
    texts = ["text", *["plain"] * 600]
    texts[first + 1], texts[last + 1] = '"Hello he said', 'a height of 6"'
    rows = [["old", "new"], *([str(index % 2), "1"] for index in range(600))]
    for row, text in zip(rows, texts, strict=True):
        row.insert(text_index, text)
    table = load_table(write_file("\n".join(map(separator.join, rows))))
    with pytest.raises(GatesimError, match=rf"line {first + 2}: .*closes only on line {last + 2}"):
        table.read_columns({table.get_column_index(name): "text" for name in ("old", "new")})


@pytest.mark.parametrize("text_index", [0, 1, 2])
@pytest.mark.parametrize(
    "cell",
    ["1,0,1\n0,1,1\n1,1,0", "a,b,c\n1,2,3\n4,5,6", "Sum these\n3,4,5\n6,7,8", "Hi\nso, a, b"],
)
def test_a_cell_may_hold_lines_shaped_like_rows(write_file, load_table, text_index, cell):
    columns = [("old", [0, 1] * 100), ("new", [1, 1, 0, 1] * 50)]
    columns.insert(text_index, ("text", ["plain"] * 150 + [cell] * 50))
    table = load_table(write_file(dict(columns)))
    result = table.read_columns({table.get_column_index(name): "text" for name in ("old", "new")})
    assert [column.values.sum() for column in result.values()] == [100, 150]


@pytest.mark.parametrize("step", [1, -1])
def test_ids_with_leading_zeros_stay_distinct(write_file, read_texts, step):
    ids = [f"{prefix}{number}" for prefix in ("", "0") for number in range(100, 400)][::step]
    assert read_texts(write_file({"id": ids, "old": 1}), "id", "identifier") == ids


@pytest.mark.parametrize("column_type", ["text", "identifier"])
@pytest.mark.parametrize("text", ["07", "NA", "0x7", "+7", "-0", "7.0", "", str(2**63)])
def test_a_late_value_keeps_its_spelling(write_file, read_texts, column_type, text):
    file = write_file("group,old\n" + "7,1\n" * LONG_ROW_COUNT + f"{text},1\n")
    assert read_texts(file, "group", column_type) == ["7"] * LONG_ROW_COUNT + [text]


def test_an_empty_value_beside_two_digits_is_not_two_values(write_file, read_texts):
    assert read_texts(write_file("old,new\n10,1\n,1\n"), "old") == ["10", ""]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("segment_bytes", [1, 10, 100])
def test_rows_do_not_depend_on_the_segment_size(
    write_file, read_texts, monkeypatch, line_end, segment_bytes
):
    monkeypatch.setattr(delimited, "_SEGMENT_BYTES", segment_bytes)
    ids = [*map(str, range(50)), "a\nb", *map(str, range(50, 99))]
    lines = [f'"{text}",1' if "\n" in text else f"{text},1" for text in ids]
    lines[20:20] = ["", "", "", " ", ",", ""] * 5
    assert read_texts(write_file(line_end.join(["id,old", *lines])), "id", "identifier") == ids


def test_a_second_read_has_the_same_rows(write_file, load_table):
    for blank_row in ("", ",,\n"):
        table = load_table(write_file(f"id,old,new\n1,,\n{blank_row}2,1,0\n"))
        assert [len(table.read_columns({index: "text"})[index]) for index in range(3)] == [2] * 3
        assert table.last_record == ["2", "1", "0"]


@pytest.mark.parametrize(
    "ending", ["Total,1,", "Total,1,\n", "Total,1,\r\n,,\n \n", '"Total",1,\n']
)
def test_the_last_record_has_every_column(write_file, load_table, ending):
    table = load_table(write_file(CLEAN + ending))
    table.read_columns({1: "text"})
    assert table.last_record == ["Total", "1", ""]


def test_a_row_may_be_longer_than_a_block(write_file, read_texts):
    assert read_texts(write_file({"text": ["a", "b," * 3_000_000], "old": [0, 1]}), "old") == [
        "0",
        "1",
    ]


def test_missing_words_among_numbers_are_nan(write_file, read_column):
    column = read_column(write_file("old,new\n0.5,1\nNA,1\n,1\n 2 ,1\n"), "old", "number")
    np.testing.assert_array_equal(column.values, [0.5, np.nan, np.nan, 2])


def test_points_may_group_digits_unless_commas_separate_fields(write_file, read_column):
    content = "old;new\n987;1\n1.105;2\n"
    with pytest.raises(GatesimError, match=r"line 3: .*thousands separators"):
        parse_numbers(read_column(write_file(content), "old", "number"))
    column = read_column(write_file(content.replace(";", ",")), "old", "number")
    assert parse_numbers(column).tolist() == [987, 1.105]


def test_a_plain_file_gives_compact_columns_without_importing_pandas(write_file):
    script = """
import sys
from pathlib import Path
from gatesim.io.unpacking import open_file
from gatesim.io.tables import open_table
table = open_table(open_file("-", Path()), [])
columns = table.read_columns({0: "identifier", 1: "text", 2: "number"})
print(*(column.values.dtype for column in columns.values()), "pandas" in sys.modules)
"""
    result = subprocess.run(
        [sys.executable, "-c", script], input=CLEAN + ",,\n6,1,\n", capture_output=True, text=True
    )
    assert result.stdout == "int64 int8 float64 False\n"
