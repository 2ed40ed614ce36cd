"""Files that earlier releases wrote keep their meaning."""

import json
import shutil

import pytest
import xarray as xr

import gatesim
from gatesim import GatesimError
from tests.io.builders import build_class_table
from tests.support import ELEC2, MODELS, RETRAINS, ROOT


@pytest.fixture
def stored(working_directory):
    shutil.copytree(ROOT / "tests" / "stored" / "v0.3.0", working_directory, dirs_exist_ok=True)


def test_stored_gates_give_their_logged_decisions(stored):
    logged = gatesim.read_log("decisions.jsonl")
    decisions = (
        gatesim.decide_files(
            ELEC2, gate="calibrated.yaml", last=2000, tries=3, log="decisions.jsonl"
        ),
        gatesim.decide_files(ELEC2, gate="recommended.yaml", champion="seed_00", challenger="lag"),
    )
    for entry, decision in zip(logged, decisions, strict=True):
        assert (decision.verdict, decision.inputs) == (entry["verdict"], entry["inputs"])
        assert decision.p_value == pytest.approx(entry["p_value"])
    assert "1 of its 3 tries" in decisions[0].notices[-1]
    assert all("1 is read as correct" in decision.notices[0] for decision in decisions)


def test_stored_gates_declare_outcomes_for_every_command(cli, stored):
    assert cli("audit", ELEC2, "--gate", "calibrated.yaml").returncode == 0
    assert cli("size", "--from", ELEC2, "--gate", "calibrated.yaml", "--rows", 2000).returncode == 0
    result = json.loads(cli("backtest", RETRAINS, "--gate", "recommended.yaml", "--json").stdout)
    in_python = gatesim.backtest(RETRAINS, gates="recommended.yaml")
    assert result["results"][2]["promotions"] == in_python.results[2].promotions > 0


def test_a_stored_study_selects_the_same_models_and_says_which_it_omits(stored, caplog):
    expected, result = xr.load_dataset("result.nc"), gatesim.sweep("replay.yaml")
    xr.testing.assert_allclose(result.promotion_rate, expected.promotion_rate)
    assert "'id', 'is_mobile'" in caplog.text


def test_other_stored_files_open(cli, stored):
    assert cli("report", "result.nc").returncode == 0
    assert json.loads(cli("sweep", "years.yaml", "--dry-run", "--json").stdout)["cells"] == 1
    assert gatesim.size(rows=500, gain=0.05, process="process.yaml", rule="mcnemar").power > 0


@pytest.mark.parametrize("version", ["", "version: 1\n"])
def test_a_version_1_gate_leaves_the_declaration_open(write_file, version):
    file, gate = write_file(build_class_table()), write_file(f"{version}rule: robust", "gate.yaml")
    assert (
        "predictions of 'y'" in gatesim.decide_files(file, gate=gate, label="y", **MODELS).reading
    )
    assert "binary outcomes" in gatesim.decide_files(file, gate=gate, **MODELS).reading


def test_a_version_2_gate_needs_a_declaration(write_file):
    with pytest.raises(GatesimError, match="declare"):
        gatesim.decide_files(
            write_file(build_class_table()),
            gate=write_file("version: 2\nrule: robust", "g.yaml"),
            **MODELS,
        )
