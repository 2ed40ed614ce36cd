from pathlib import Path

import pytest

from gatesim.io.tables import open_table
from gatesim.io.unpacking import open_file


@pytest.fixture
def load_table(working_directory, tmp_path_factory):
    def open_named_table(name, expected_names=("old", "new")):
        scratch_directory = tmp_path_factory.mktemp("scratch")
        source = Path(name) if Path(name).is_dir() else open_file(name, scratch_directory)
        return open_table(source, expected_names)

    return open_named_table


@pytest.fixture
def read_column(load_table):
    def read_named_column(name, column_name, column_type="text"):
        table = load_table(name, [column_name, "old", "new"])
        index = table.get_column_index(column_name)
        return table.read_columns({index: column_type})[index]

    return read_named_column


@pytest.fixture
def read_texts(read_column):
    def read_column_texts(*arguments):
        return read_column(*arguments).map_text(str, object).tolist()

    return read_column_texts
