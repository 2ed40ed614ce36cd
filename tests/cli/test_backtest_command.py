import json

import numpy as np
import pandas as pd
import pytest

import gatesim
from tests.support import RETRAINS


def test_the_command_takes_gates_and_functions_and_writes_a_gate_and_a_study(
    cli, working_directory, write_file
):
    write_file(
        "def has_positive_sum(differences):\n    return differences.sum() > 0\n", "user_rules.py"
    )
    write_file("rule: mcnemar\nlast: 672\n", "current.yaml")
    arguments = [
        "--gate",
        "current.yaml",
        "--rules",
        "user_rules.py",
        "--rule",
        "has_positive_sum",
        "--swap-cost",
        0.02,
    ]
    process = cli(
        "backtest",
        RETRAINS,
        *arguments,
        "--write-gate",
        "g.yaml",
        "--write-study",
        "s.yaml",
        "--json",
    )
    backtest = json.loads(process.stdout)
    assert [(result["rule"], result["promotions"]) for result in backtest["results"][2:]] == [
        ("has_positive_sum", 34),
        ("current", 28),
    ]
    assert (working_directory / backtest["report"]).read_text().count("data:image/png") == 2
    assert (
        gatesim.decide([0] * 700, [1] * 700, gate="g.yaml").alpha
        == backtest["recommendation"]["alpha"]
    )
    assert "live_gain" in gatesim.sweep("s.yaml")


def test_a_duration_is_reported_and_written_to_the_gate(cli, write_file):
    table = pd.read_csv(RETRAINS).iloc[:8000, :12]
    path = write_file(dict(table.assign(time=pd.date_range("2024", periods=8000, freq="30min"))))
    arguments = "--outcomes", "--order", "time", "--window", "7d", "--swap-cost", 0.01
    text = " ".join(cli("backtest", path, *arguments, "--write-gate", "g.yaml").stdout.split())
    assert "tests 7 days, or 336 rows" in text
    assert "last about 14 days, and run from 2024-01-22" in text
    backtest = json.loads(cli("backtest", path, "--gate", "g.yaml", "--json").stdout)
    assert (backtest["window"], backtest["duration_days"], backtest["rows"]) == ("7d", 7, 336)


@pytest.mark.parametrize(
    ("gate_names", "slice_arguments", "expected_promotions"),
    [
        (["plain", "device", "region"], [], [1, 1, 0]),
        (["plain"], ["--slice", "region"], [0]),
        (["plain", "device"], ["--slice", "region"], [0, 1]),
    ],
)
def test_each_gate_checks_its_own_slices_or_else_those_of_the_option(
    cli, write_file, gate_names, slice_arguments, expected_promotions
):
    rng = np.random.default_rng(0)
    is_alpine, device = rng.random(8000) < 0.1, rng.choice(["phone", "laptop"], 8000)
    old, new = rng.random((2, 8000)) < [np.full(8000, 0.8), np.where(is_alpine, 0.5, 0.9)]
    region = np.where(is_alpine, "alpine", "coast")
    path = write_file({"a": old * 1, "b": new * 1, "region": region, "device": device})
    arguments = [*slice_arguments]
    for name in gate_names:
        slices = "" if name == "plain" else f"slices: [{name}]\n"
        arguments += ["--gate", write_file(f"rule: mcnemar\nlast: 4000\n{slices}", f"{name}.yaml")]
    results = json.loads(cli("backtest", path, *arguments, "--json").stdout)["results"]
    assert [result["promotions"] for result in results[2:]] == expected_promotions
