import numpy as np
import pytest

from gatesim.io.tables import lines, open_table
from gatesim.io.unpacking import open_file


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\n\n", "\r"])
@pytest.mark.parametrize("ends_last_line", [True, False])
@pytest.mark.parametrize("text", ["a", '"a,b"', '"a\nb"'])
def test_selected_records_equal_those_of_a_full_read(
    tmp_path, monkeypatch, line_end, ends_last_line, text
):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 50)
    records = ["n,text", *(f"{index},{text}" for index in range(1000))]
    path, indices = tmp_path / "t.csv", np.append(np.arange(0, 999, 7), 999)
    path.write_bytes((line_end.join(records) + line_end * ends_last_line).encode())
    columns = open_table(open_file(path, tmp_path), ["n"]).read_records(
        {0: "identifier"}, indices, 1000
    )
    assert columns[0].values.tolist() == indices.tolist()


def test_selected_records_keep_their_locations(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("n,text\n" + "1,a\n" * 100)
    table = open_table(open_file(path, tmp_path), ["n"])
    column = table.read_records({0: "identifier"}, np.array([3, 50]), 100)[0]
    assert column.format_row_location(1).endswith("t.csv, line 52")
