import json

import numpy as np
import pandas as pd
import pytest

import gatesim


def test_a_rule_that_fails_its_level_is_named_first(cli):
    arguments = ["size", "--gain", 0.02, "--discordance", 0.07, "--rho", 0.5, "--rule", "mcnemar"]
    assert cli(*arguments).stdout.startswith("mcnemar does not hold a level of 0.05")
    size = json.loads(cli(*arguments, "--retrains-per-year", 50, "--json").stdout)
    assert size["false_promotions_per_year"] == pytest.approx(50 * size["false_promotion"])
    assert size["false_promotion"] > 0.15
    assert size["alternative"]["rule"] == "robust"
    assert size["alternative"]["rows"] > size["rows"]


def test_several_gains_give_a_table_and_a_figure(cli, working_directory):
    process = cli(
        "size",
        "--gain",
        0.02,
        "--gain",
        0.04,
        "--discordance",
        0.1,
        "--rule",
        "mcnemar",
        "--figure",
        "p.png",
    )
    assert "1,629" in process.stdout
    assert (working_directory / "p.png").read_bytes().startswith(b"\x89PNG")


def test_a_spread_window_is_sized_with_reduced_autocorrelation(cli):
    process = cli(
        "size",
        "--gain",
        0.02,
        "--discordance",
        0.1,
        "--rho",
        0.8,
        "--spread",
        3,
        "--rule",
        "naive",
        "--json",
    )
    assert (
        json.loads(process.stdout)["rows"]
        == gatesim.size(gain=0.02, discordance=0.1, rho=0.8**3, rule="naive").rows
    )


def test_the_command_reads_a_process_file_and_a_gate_file(cli, write_file):
    write_file("discordance: 0.07\n", "p.yaml")
    write_file("rule: {kind: mcnemar, alpha: 0.025}\n", "g.yaml")
    process = cli("size", "--gain", 0.01, "--process", "p.yaml", "--gate", "g.yaml")
    assert process.stdout.startswith(
        "With 5,665 rows, mcnemar (alpha 0.025) catches a gain of 0.01 80%"
    )
    assert (
        cli(
            "size", "--gain", 0.01, "--process", "p.yaml", "--gate", "g.yaml", "--alpha", 0.2
        ).returncode
        == 2
    )


def test_with_times_the_text_the_json_and_the_figure_have_durations(
    cli, write_file, working_directory
):
    old, new = 1 * (np.random.default_rng(0).random((2, 2400)) < 0.8)
    times = pd.date_range("2024", periods=2400, freq="h")
    history = "size", "--from", write_file({"time": times, "old": old, "new": new}), "--outcomes"
    history += "--rule", "mcnemar"
    arguments = *history, "--order", "time"
    text = " ".join(cli(*arguments, "--window", "2w", "--spread", 2).stdout.split())
    assert "With 168 rows over 14 days" in text and "the window spans 336 rows" in text
    text = " ".join(cli(*arguments, "--gain", 0.02, "--figure", "p.png").stdout.split())
    assert "beyond this history of 2,400 rows (14 weeks)" in text
    assert (working_directory / "p.png").read_bytes().startswith(b"\x89PNG")
    size = json.loads(cli(*arguments, "--rows", 240, "--json").stdout)
    assert size["duration_days"] == pytest.approx(10)
    assert json.loads(cli(*history, "--rows", 240, "--json").stdout)["duration_days"] is None
    assert "give --order COL" in cli(*history, "--window", "7d").stderr
