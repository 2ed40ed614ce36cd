import os
import subprocess

import pandas as pd
import pytest
from hypothesis import settings

from tests.support import COMMAND, ELEC2

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(working_directory):
    def run_command(*arguments, **options):
        process = subprocess.run(
            [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
        )
        assert "Traceback" not in process.stderr
        return process

    return run_command


@pytest.fixture
def write_file(working_directory):
    """Write text, bytes, or a mapping of columns as CSV, and return the file name."""

    def write_content(content, name="t.csv"):
        if isinstance(content, dict):
            content = pd.DataFrame(content).to_csv(index=False)
        (working_directory / name).parent.mkdir(exist_ok=True, parents=True)
        (working_directory / name).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return name

    return write_content


@pytest.fixture(scope="session")
def elec2():
    return pd.read_csv(ELEC2)
