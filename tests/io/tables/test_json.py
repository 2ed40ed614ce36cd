import io
import json
import math
import tracemalloc

import pandas as pd
import pytest

from gatesim import GatesimError
from gatesim.io import json_streams
from gatesim.io.json_streams import iterate_json_items
from gatesim.io.numbers import parse_numbers


def format_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


FORMATTERS = [format_lines, json.dumps, lambda records: json.dumps(records, indent=2)]


@pytest.mark.parametrize("format_records", FORMATTERS)
def test_nested_fields_are_named_with_dots(write_file, read_texts, format_records):
    file = write_file(format_records([{"result": {"old": True}}, {"result": {"old": False}}]))
    assert read_texts(file, "result.old") == ["1", "0"]


@pytest.mark.parametrize("expected_names", [["week_0", "week_1"], ["week_*"], []])
def test_a_field_may_first_appear_in_a_late_record(write_file, load_table, expected_names):
    file = write_file(format_lines([{"week_0": 1}] * 500 + [{"week_0": 1, "week_1": 0}]))
    assert load_table(file, expected_names).column_names == ["week_0", "week_1"]


@pytest.mark.parametrize("format_records", FORMATTERS)
def test_strings_are_not_altered(write_file, read_texts, format_records):
    texts = ["is NaN here", "is null here", "[Infinity]", "7", "07", "NA", "\ud83d"]
    file = write_file(format_records([{"group": text, "unused": math.nan} for text in texts]))
    assert read_texts(file, "group") == texts


@pytest.mark.parametrize("format_records", FORMATTERS)
@pytest.mark.parametrize("ids", [[2**63, 2**63 + 1], [-1, 2**63 + 1], [10**30, 10**30 + 1]])
def test_large_integers_stay_exact(write_file, read_texts, format_records, ids):
    file = write_file(format_records([{"id": value, "old": 1} for value in ids]))
    assert read_texts(file, "id", "identifier") == list(map(str, ids))
    assert read_texts(file, "old") == ["1", "1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"old": 1}\n{"old": 1, "ne', "line 2: .*JSON object"),
        ('{"old": 1}\n{"old": 1}{"old": 0}\n', "line 2: .*JSON object"),
        ('{"old": 1}\n\n{"new": 1}\n', "line 3: 'old' .*empty"),
        ('[{"old": 1}, {"old": NaN}]', "record 2: 'old' .*empty"),
        ('[{"old": 1}, 3]', "record 2: expected a JSON object"),
        ('[{"old": 1}, {"old": 1}', "not valid JSON"),
        ('[{"old": 1}]\n[{"old": 1}]', "not valid JSON"),
        ('[{"old": ' + "[" * 10**6, "not valid JSON"),
        ('{\n  "old": [1]\n}', "one JSON object"),
        ('// exported\n{"old": 1}\n', "line 1: .*JSON object"),
        ("[]", "no rows"),
    ],
    ids=lambda value: value[-24:],
)
def test_errors_name_the_file_and_the_record(write_file, read_column, content, message):
    with pytest.raises(GatesimError, match=rf"t\.json.*{message}"):
        parse_numbers(read_column(write_file(content, "t.json"), "old"))


@pytest.mark.parametrize("orient", ["columns", "split", "index"])
def test_other_orientations_are_refused_with_the_fix(load_table, orient):
    pd.DataFrame({"old": [0, 1] * 9, "new": [1, 1] * 9}).to_json("t.json", orient=orient)
    with pytest.raises(GatesimError, match="orient='records'"):
        load_table("t.json")


@pytest.mark.parametrize("block_bytes", [1, 2, 3, 7, 1000])
def test_items_do_not_depend_on_the_block_size(monkeypatch, block_bytes):
    monkeypatch.setattr(json_streams, "_BLOCK_BYTES", block_bytes)
    samples = [1.5e30, -math.inf, 12345, 'é"]', {"a": [[], {}]}, None]
    document = {"before": [{"samples": [0]}, 1e-7], "samples": samples, "after": {"x": 2}}
    content = json.dumps(document, indent=1, ensure_ascii=False).encode("utf-8-sig")
    for prefix, expected in {
        "samples.item": samples,
        "after.x": [2],
        "": [document],
        "x": [],
    }.items():
        assert list(iterate_json_items("t", io.BytesIO(content), prefix)) == expected


@pytest.mark.parametrize(("prefix", "item_count"), [("log.samples.item", 30_000), ("status", 1)])
def test_memory_does_not_grow_with_the_document(prefix, item_count):
    document = {"log": {"samples": [{"text": "x" * 1000}] * 30_000}, "status": "done"}
    stream = io.BytesIO(json.dumps(document).encode())
    tracemalloc.start()
    try:
        assert sum(1 for _ in iterate_json_items("t", stream, prefix)) == item_count
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
