import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from gatesim import GatesimError
from gatesim.io.numbers import find_missing, parse_numbers
from gatesim.io.times import sort_rows


def write_parquet(name, **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), name)
    return name


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([True, False, None]), ["true", "false", ""]),
        (pa.array([2**62 + 1, None]), [str(2**62 + 1), ""]),
        (pa.array(["07", "NA", None]), ["07", "NA", ""]),
        (pa.array(["a", None, "b"]).dictionary_encode(), ["a", "", "b"]),
        (pa.array(["a", None], pa.string_view()), ["a", ""]),
        (pa.array([b"\xff", b"\xfe"]), [r"\xff", r"\xfe"]),
        (pa.array([uuid.UUID(int=1)], pa.uuid()), [str(uuid.UUID(int=1))]),
        (pa.array([[1, 2], None]), ["[1, 2]", ""]),
        (pa.array([None, None]), ["", ""]),
        (pa.array([0.5, None], pa.float32()), ["0.5", ""]),
        (
            pa.array([0, 10, Decimal("1e-8"), None], pa.decimal128(38, 10)),
            ["0", "10", "0.00000001", ""],
        ),
        (pa.array([0, 10], pa.decimal32(5, 0)), ["0", "10"]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_values_keep_their_meaning(read_texts, array, expected):
    assert read_texts(write_parquet("t.parquet", old=array), "old") == expected


def test_float32_is_kept(read_column):
    file = write_parquet("t.parquet", old=np.float32([0.7, 0.1]))
    assert parse_numbers(read_column(file, "old", "number")).dtype == np.float32


def test_struct_fields_are_named_with_dots(read_texts):
    file = write_parquet("t.parquet", result=[{"old": 1, "new": 0}], prompt=[[{"role": "user"}]])
    assert read_texts(file, "result.old") == ["1"]


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York"])
def test_timestamps_sort(read_column, zone):
    times = pd.date_range("2024-11-03", periods=9, freq="30min", tz=zone)[::-1]
    row_indices, *_ = sort_rows(read_column(write_parquet("t.parquet", time=times), "time"))
    assert row_indices.tolist() == list(range(9))[::-1]


def test_a_named_range_index_is_a_column(read_texts):
    frame = pd.DataFrame({"old": 1}, index=pd.RangeIndex(500, 0, -2, name="id"))
    frame.to_parquet("t.parquet", row_group_size=100)
    assert read_texts("t.parquet", "id", "identifier") == list(map(str, frame.index))


def test_parts_are_read_in_numeric_order(read_texts):
    for number in (2, 10):
        write_parquet(f"t/region=north%20east/part-{number}.parquet", old=[number])
    write_parquet("t/region=south/000000_0", old=[0])
    write_parquet("t/_temporary/part-0.parquet", old=[9])
    assert read_texts("t", "old") == ["2", "10", "0"]
    assert read_texts("t", "region") == ["north east", "north east", "south"]


def test_the_default_partition_is_a_missing_value(read_column):
    for label in ("1", "__HIVE_DEFAULT_PARTITION__"):
        write_parquet(f"t/label={label}/part.parquet", old=[1, 0])
    assert find_missing(read_column("t", "label")).tolist() == [False, False, True, True]


@pytest.mark.parametrize("directory", ["t", "t/data"])
@pytest.mark.parametrize(
    ("log", "format_name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_transaction_log_is_refused(
    write_file, load_table, directory, log, format_name
):
    write_parquet("t/data/part.parquet", old=[1])
    write_file("{}", f"t/{log}")
    with pytest.raises(GatesimError, match=f"{format_name}.*Export"):
        load_table(directory)


def test_a_part_without_a_column_is_named(read_column):
    write_parquet("t/1.parquet", old=[1])
    write_parquet("t/2.parquet", other=[1])
    with pytest.raises(GatesimError, match=r"2\.parquet has no column 'old'"):
        read_column("t", "old")


def test_unreadable_sources_are_refused(write_file, load_table):
    with pytest.raises(GatesimError, match=r"t\.csv .*damaged"):
        load_table(write_file(b"PAR1 and no more"))
    with pytest.raises(GatesimError, match="no rows"):
        load_table(write_parquet("t.parquet", old=pa.array([], pa.int8())))
    write_file("text", "notes/a.txt")
    with pytest.raises(GatesimError, match="no Parquet files and no evaluation logs"):
        load_table("notes")
