import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import gatesim
from gatesim import GatesimError
from tests.support import (
    COMMAND,
    ELEC2,
    draw_classifier_outputs,
)

PAIR_ARGUMENTS = [ELEC2, "--champion", "seed_00", "--challenger", "lag", "--outcomes"]


def test_exit_statuses_and_json(cli):
    process = cli("decide", *PAIR_ARGUMENTS, "--json")
    decision = json.loads(process.stdout)
    assert (process.returncode, decision["verdict"], decision["rule"], decision["slices"]) == (
        0,
        "promote",
        "robust",
        [],
    )
    assert cli("decide", "--counts", "149,9,8,34", "--rule", "mcnemar").returncode == 1
    for arguments in (
        ["missing.csv"],
        ["--counts", "1,2,3,4"],
        [*PAIR_ARGUMENTS, "--alpha", "5"],
        [*PAIR_ARGUMENTS, "--nonsense"],
    ):
        process = cli("decide", *arguments, "--json")
        assert (process.returncode, process.stdout) == (2, "")


def test_a_crash_exits_with_2():
    script = "import gatesim.api.decide as d, gatesim.cli as c; d.decide_files = None; c.main()"
    assert (
        subprocess.run(
            [sys.executable, "-c", script, "decide", "x"], capture_output=True
        ).returncode
        == 2
    )


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], {"numba", "scipy", "xarray", "dask", "matplotlib", "numpy"}),
        (["decide", *PAIR_ARGUMENTS], {"numba", "xarray", "dask", "matplotlib", "pandas"}),
    ],
)
def test_commands_import_only_the_modules_that_they_need(arguments, forbidden_modules):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    imported_modules = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "click" in imported_modules
    assert not imported_modules & forbidden_modules


@pytest.mark.parametrize(
    "repeated_arguments",
    [
        ["--champion", "seed_01"],
        ["--alpha", 0.01, "--alpha", 0.2],
        ["--where", "row=1", "--where", "row=2"],
        ["--confirm", "--no-confirm"],
    ],
)
def test_an_option_given_twice_is_refused(cli, repeated_arguments):
    process = cli("decide", *PAIR_ARGUMENTS, *repeated_arguments)
    assert process.returncode == 2
    assert re.search("twice|2 times", process.stderr)


def test_inapplicable_options_are_refused(cli):
    for arguments in (
        [*PAIR_ARGUMENTS, "--rule", "naive", "--alpha", 7],
        ["--counts", "1,9,2,4", "--rule", "mcnemar", "--where", "a=b"],
    ):
        assert cli("decide", *arguments).returncode == 2


def test_an_error_names_flags_in_the_cli_and_keywords_in_python(cli, write_file):
    path = write_file("old,new\n0.5,2\n")
    assert (
        "--scores higher" in cli("decide", path, "--champion", "old", "--challenger", "new").stderr
    )
    with pytest.raises(GatesimError, match="scores='higher'") as raised:
        gatesim.decide_files(path, champion="old", challenger="new")
    assert "--" not in str(raised.value)


def test_a_summary_may_go_to_a_device_and_its_directory_is_checked_first(cli, working_directory):
    assert (
        "### gatesim: promote" in cli("decide", *PAIR_ARGUMENTS, "--markdown", "/dev/stdout").stdout
    )
    assert cli("decide", *PAIR_ARGUMENTS, "--markdown", "/dev/null").returncode == 0
    assert (
        cli("decide", *PAIR_ARGUMENTS, "--markdown", "missing/s.md", "--log", "log").returncode == 2
    )
    assert not (working_directory / "log").exists()
    assert cli("decide", *PAIR_ARGUMENTS, "--last", 10**6, "--markdown", "s.md").returncode == 2
    assert "### gatesim: failed" in (working_directory / "s.md").read_text()


def test_a_name_that_the_terminal_cannot_encode_changes_no_verdict(cli, write_file):
    path = write_file({"old": [0, 1] * 30, "new": 1, "city": "łódź"})
    arguments = [
        "decide",
        path,
        "--champion",
        "old",
        "--challenger",
        "new",
        "--outcomes",
        "--slice",
        "city",
    ]
    process = cli(*arguments, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
    assert (process.returncode, "\\u0142ód" in process.stdout) == (0, True)


@pytest.mark.parametrize(
    ("output", "user_file"), [("data.csv", "data.csv"), ("a.nc", "a.html"), ("a.nc", "a_power.png")]
)
def test_a_sweep_overwrites_only_files_written_by_gatesim(
    cli, working_directory, write_file, output, user_file
):
    write_file("process: {discordance: 0.1}\nrows: 10\nrules: [naive]\n", "s.yaml")
    write_file("user content", user_file)
    assert cli("sweep", "s.yaml", "--output", output).returncode == 2
    assert (working_directory / user_file).read_text() == "user content"


def test_a_loss_is_never_called_an_accuracy(cli, write_file):
    label, old, new = draw_classifier_outputs(np.random.default_rng(0), 2000, separations=(1, 2))
    arguments = [
        write_file({"y": label, "a": old, "b": new}),
        "--champion",
        "a",
        "--challenger",
        "b",
    ]
    arguments += ["--label", "y", "--metric", "log_loss"]
    for command in (["decide"], ["audit"], ["size", "--gain", "5%", "--from"]):
        process = cli(*command, *arguments)
        assert process.returncode == 0
        assert "accuracy" not in process.stdout
    decision = json.loads(cli("decide", *arguments, "--json").stdout)
    assert decision["gap"] == pytest.approx(
        decision["champion_value"] - decision["challenger_value"]
    )
    assert (decision["metric"], decision["champion_accuracy"]) == ("log_loss", None)


def test_decide_accepts_several_challengers(cli):
    challengers = ["--challenger", "seed_01", "--challenger", "lag"]
    process = cli(
        "decide",
        ELEC2,
        "--champion",
        "seed_00",
        *challengers,
        "--outcomes",
        "--last",
        5000,
        "--json",
    )
    decision = json.loads(process.stdout)
    assert (process.returncode, decision["chosen"]) == (0, "lag")
    assert [result["name"] for result in decision["challengers"]] == ["seed_01", "lag"]
