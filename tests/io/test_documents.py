import pytest

from gatesim.io.documents import open_document


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_line_ends_do_not_change_values_or_line_numbers(write_file, line_end):
    content = "# comment\nreplicates: 10\nrows: [100, 200]\n".replace("\n", line_end)
    document = open_document(write_file(content, "study.yaml"))
    assert document.values == {"replicates": 10, "rows": [100, 200]}
    assert document.lines["rows", 1] == 3
