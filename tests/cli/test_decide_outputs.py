"""The log, the summary and the exit status of `decide` agree, even when an output fails."""

import json
import os
import resource
import subprocess

import pandas as pd
import pytest

import gatesim
from tests.support import (
    COMMAND,
    build_shuffled_outcomes,
)

PROMOTING_ARGUMENTS = ["decide", "--counts", "100,40,5,30", "--rule", "mcnemar"]
needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")


def assert_clear_failure(process, name):
    assert process.returncode == 2
    assert f"Error: cannot write {name}" in process.stderr
    assert "OSError" not in process.stderr


@needs_full_device
def test_a_failed_summary_leaves_the_log_unchanged(cli, working_directory):
    assert cli(*PROMOTING_ARGUMENTS, "--log", "log").returncode == 0
    original_log = (working_directory / "log").read_bytes()
    process = cli(*PROMOTING_ARGUMENTS, "--log", "log", "--markdown", "/dev/full")
    assert_clear_failure(process, "/dev/full")
    assert (process.stdout, (working_directory / "log").read_bytes()) == ("", original_log)


@pytest.mark.parametrize("kind", [pytest.param("full", marks=needs_full_device), "closed_pipe"])
def test_a_failed_standard_output_rolls_back_the_log_and_the_summary(working_directory, kind):
    (working_directory / "summary.md").write_text("Earlier step.\n")
    if kind == "full":
        output = os.open("/dev/full", os.O_WRONLY)
    else:
        reader, output = os.pipe()
        os.close(reader)
    arguments = [*COMMAND, *PROMOTING_ARGUMENTS, "--log", "log", "--markdown", "summary.md"]
    process = subprocess.run(arguments, stdout=output, stderr=subprocess.PIPE, text=True)
    os.close(output)
    assert_clear_failure(process, "standard output")
    assert gatesim.read_log("log") == []
    assert (
        (working_directory / "summary.md")
        .read_text()
        .startswith("Earlier step.\n\n### gatesim: failed")
    )


def test_a_partly_written_log_entry_is_removed_and_the_summary_says_failed(cli, working_directory):
    cli(*PROMOTING_ARGUMENTS, "--log", "log")
    original_log = (working_directory / "log").read_bytes()

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(original_log) + 100,) * 2)

    process = cli(
        *PROMOTING_ARGUMENTS,
        *("--log", "log", "--markdown", "summary.md"),
        preexec_fn=limit_file_size,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert_clear_failure(process, "log")
    assert (process.stdout, (working_directory / "log").read_bytes()) == ("", original_log)
    assert (working_directory / "summary.md").read_text().startswith("### gatesim: failed")


@needs_full_device
def test_a_device_is_refused_as_the_log(cli):
    assert_clear_failure(cli(*PROMOTING_ARGUMENTS, "--log", "/dev/full"), "/dev/full")


@pytest.mark.parametrize("waived", [[], ["sorted_rows"]])
def test_waived_checks_are_in_every_output(cli, write_file, working_directory, waived):
    old, new = build_shuffled_outcomes(100, 40, 5, 30)
    arguments = ["decide", write_file({"old": old, "new": new}), "--outcomes"]
    arguments += [
        "--champion",
        "old",
        "--challenger",
        "new",
        *(f"--allow={name}" for name in waived),
    ]
    text = cli(*arguments, "--log", "log", "--markdown", "summary.md").stdout
    assert json.loads(cli(*arguments, "--json").stdout)["waived_checks"] == waived
    assert gatesim.read_log("log")[0]["waived_checks"] == waived
    for output in (text, (working_directory / "summary.md").read_text().replace("\\", "")):
        assert ("Waived checks: sorted_rows." in output) == ("Waived" in output) == bool(waived)


def test_slice_names_are_escaped_in_the_outputs(cli, working_directory):
    names = ["=1+1", "<b>x</b>", "[red]", "\x1b[2Ja|b", None]
    pd.DataFrame({"a": 1, "b": 0, "region": names}).to_csv("t.csv", index=False)
    stdout = cli(
        "decide",
        "--outcomes",
        "t.csv",
        "--champion",
        "a",
        "--challenger",
        "b",
        "--slice",
        "region",
        "--markdown",
        "s.md",
    ).stdout
    assert all(f"region = {name}" in stdout for name in [*names[:3], "\\x1b[2Ja|b", "(no value)"])
    assert all(text in (working_directory / "s.md").read_text() for text in (r"\<b\>x", r"a\|b"))
