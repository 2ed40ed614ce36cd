import json

import pytest

import gatesim
from tests.support import (
    ELEC2,
)

PAIR_ARGUMENTS = ["--champion", "seed_00", "--challenger", "lag", "--outcomes"]


def test_audit_writes_a_report_and_a_gate_that_decide_runs(cli, working_directory):
    audit = json.loads(
        cli(
            "audit",
            ELEC2,
            *PAIR_ARGUMENTS,
            "--rows",
            200,
            "--rows",
            20_000,
            "--write-gate",
            "g.yaml",
            "--json",
        ).stdout
    )
    mcnemar, oversized_window = (
        result for result in audit["results"] if result["rule"] == "mcnemar"
    )
    assert mcnemar["observed"] == pytest.approx(0.578, abs=5e-4)
    assert mcnemar["false_promotion"] > 0.08
    assert oversized_window["observed"] is None
    assert audit["effective_rows"] < 2000
    assert audit["recommendation"]["spread"] > 1
    assert (working_directory / audit["report"]).read_text().count("data:image/png") == 2
    point = audit["recommendation"]["operating_point"]
    assert point in audit["operating_points"] and point["duration_days"] is None
    decision = json.loads(cli("decide", ELEC2, "--gate", "g.yaml", "--json").stdout)
    assert all(decision[key] == point[key] for key in ("rule", "alpha", "rows"))
    size = json.loads(
        cli("size", "--gain", 0.01, "--from", ELEC2, *PAIR_ARGUMENTS, "--json").stdout
    )
    assert size["rows"] > 2 * gatesim.size(gain=0.01, discordance=audit["discordance"]).rows


def test_a_gate_file_gives_the_rule_the_window_and_the_columns(cli, write_file):
    write_file(
        "rule: {kind: mcnemar, alpha: 0.01}\nlast: 500\nchampion: seed_00\nchallenger: lag\n",
        "g.yaml",
    )
    audit = json.loads(cli("audit", ELEC2, "--gate", "g.yaml", "--json").stdout)
    assert (audit["rows"], audit["alpha"], audit["own_rule"]) == (9063, 0.01, "mcnemar")
    assert {result["rows"] for result in audit["results"]} == {500}


def test_a_hand_written_gate_is_replaced_only_with_force(cli, working_directory, write_file):
    gate_text = "rule: {kind: robust, alpha: 0.01}\nslices: [region]\n"
    arguments = ["audit", ELEC2, *PAIR_ARGUMENTS, "--write-gate", write_file(gate_text, "g.yaml")]
    refused = cli(*arguments)
    assert (refused.returncode, (working_directory / "g.yaml").read_text()) == (2, gate_text)
    assert "--force" in refused.stderr
    assert cli(*arguments, "--force").returncode == 0
    assert "design: time" in (working_directory / "g.yaml").read_text()


@pytest.mark.parametrize(
    ("options", "kind"), [([], "robust"), (["--rule", "calibrated"], "calibrated")]
)
def test_a_gate_from_seeds_alone_keeps_the_given_window(cli, options, kind):
    history = ELEC2, "--models", "seed_0[0-3]", "--outcomes"
    assert (
        cli("audit", *history, "--rows", 1000, *options, "--write-gate", "g.yaml").returncode == 0
    )
    decision = cli("decide", ELEC2, *PAIR_ARGUMENTS, "--gate", "g.yaml", "--last", 1000, "--json")
    assert json.loads(decision.stdout)["rule"] == kind
