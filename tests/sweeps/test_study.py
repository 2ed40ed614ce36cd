import json
import shutil

import numpy as np
import pytest
import xarray as xr

import gatesim
from gatesim import GatesimError
from gatesim.sweeps.grid import load_grid
from tests.support import ROOT, STUDIES, run_study

STUDY = """\
seed: 1
replicates: 2e4
process:
  kind: sticky
  discordance: 0.07
  gain: [0, 0.02]
  rho: [0, 0.5]
rows: [200, 1000]
windows: [contiguous, random]
rules:
  naive:
  mcnemar: {alpha: 0.05}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "discordance:",
            "discordence:",
            "line 5: unknown key 'discordence'. Did you mean 'discordance'",
        ),
        ("rows:", "Rows:", "line 8: .*Did you mean 'rows'"),
        ("seed: 1", "seed: 1\nseed: 2", "line 2: .*duplicate key"),
        ("[0, 0.5]", "[0, 1]", "line 7: rho is 1, but should be less than 1"),
        ("[0, 0.5]", "[0, .nan]", "line 7: rho"),
        ("[0, 0.5]", "[0, 0.0]", "line 7: .*twice"),
        ("0.07", "true", "line 5: .*should be a number"),
        ("[200, 1000]", "[]", "line 8: rows is an empty list"),
        ("[200, 1000]", "0", "line 8: rows is 0"),
        ("[200, 1000]", "1e12", "line 8: .*100000000"),
        ("[200, 1000]", "[1,000, 2,500]", "line 8: 1,000 reads as two numbers"),
        ("rows: [200, 1000]\n", "", "'rows' is missing"),
        ("random]", "randon]", "line 9: .*Did you mean 'random'"),
        ("naive:", "niave:", "line 11: unknown rule 'niave'. Did you mean 'naive'"),
        ("alpha: 0.05", "alfa: 0.05", "line 12: .*Did you mean 'alpha'"),
        ("naive:", "sequential: {every: 1, looks: 3}", "line 11: give only one"),
        ("naive:", "calibrated: {rows: 200, inflation: 2}", "line 11: .*calibrated for"),
        ("naive:", "robust:\nmethod: exact\nx:", "unknown key 'x'"),
        ("rules:", "method: exact\nrules:\n  robust:", "line 12: robust .* no exact form"),
        ("rules:", "method: exact\npool: 5000\nrules:", "line 11: .*pool has no exact form"),
        ("rules:", "pool: 500\nrules:", "line 10: pool is 500, but"),
        ("[0, 0.02]", "0.5", "line 3: no cell is possible"),
        ("seed: 1", "version: 2", "line 1: .*Upgrade gatesim"),
        ("seed: 1", "seed: " + "[" * 5000, "nested past"),
        (
            "[0, 0.02]\n  rho: [0, 0.5]",
            f"{list(range(999))}\n  rho: {list(range(999))}",
            "past the limit",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_an_invalid_study_reports_its_line_number(working_directory, old, new, message):
    (working_directory / "bad.yaml").write_text(STUDY.replace(old, new))
    with pytest.raises(GatesimError, match=f"bad.yaml.*{message}"):
        gatesim.sweep("bad.yaml")


def test_an_exact_study_over_the_limits_is_rejected_on_load():
    study = {
        "method": "exact",
        "process": {"discordance": 0.5, "rho": 0.9},
        "rows": 10**6,
        "rules": ["sequential"],
    }
    with pytest.raises(GatesimError, match="method: simulate"):
        load_grid(study)


def test_numbers_depend_on_the_seed_and_the_cell_alone():
    study = {
        "process": {"discordance": 0.1, "rho": [0, 0.5]},
        "rows": [90, 700],
        "rules": ["naive", "robust"],
        "replicates": 1e6,
    }
    baseline = gatesim.sweep(study, workers=1)
    xr.testing.assert_identical(baseline, gatesim.sweep(study, workers=3))
    larger_grid = gatesim.sweep(
        study | {"process": {"discordance": [0.2, 0.1], "rho": [0.9, 0.5, 0.0]}}
    )
    xr.testing.assert_equal(
        baseline, larger_grid.sel(discordance=0.1, rho=[0, 0.5]).assign_coords(gain=0.0)
    )
    assert (gatesim.sweep(study | {"seed": 1}).promotion_rate != baseline.promotion_rate).all()
    at_other_gain = gatesim.sweep(study | {"process": study["process"] | {"gain": 1e-9}})
    assert (at_other_gain.promotion_rate.values != baseline.promotion_rate.values).all()


def test_rule_options_sweep_and_share_their_draws():
    rules = {
        "naive": {},
        "margin": {"margin": [0, 0.01]},
        "wide": {"kind": "margin", "margin": [0.01, 0.05]},
    }
    estimate_rule_rates = run_study({"discordance": 0.1}, 500, rules).promotion_rate
    assert estimate_rule_rates.margin.values.tolist() == [0, 0.01, 0.05]
    assert estimate_rule_rates.sel(rule="margin", margin=0) == estimate_rule_rates.sel(
        rule="naive", margin=0.05
    )
    assert estimate_rule_rates.sel(rule="margin", margin=0.01) == estimate_rule_rates.sel(
        rule="wide", margin=0.01
    )
    assert np.isnan(estimate_rule_rates.sel(rule="wide", margin=0))


def test_impossible_cells_are_nan_and_counted(caplog):
    result = run_study(
        {"discordance": [0.01, 0.1], "gain": [0, 0.05]}, 100, ["naive"], replicates=100
    )
    assert result.promotion_rate.isnull().values.tolist() == [[False, True], [False, False]]
    assert "1 of 4 cells are impossible" in caplog.text


def test_precision_bounds_the_standard_error_of_each_cell():
    result = run_study(
        {"discordance": 0.1, "gain": [0, 0.02, 0.1]}, 2000, ["mcnemar"], precision=0.0005
    )
    assert (result.standard_error <= 0.0005).all()
    required_counts = result.promotion_rate * (1 - result.promotion_rate) / 0.0005**2
    assert (result.window_count < 1.1 * required_counts + 40_000).all()


def test_sweep_without_an_output_writes_no_file(working_directory):
    (working_directory / "s.yaml").write_text(STUDY, encoding="utf-16")
    assert gatesim.sweep("s.yaml").sizes["rho"] == 2
    assert [path.name for path in working_directory.iterdir()] == ["s.yaml"]


def test_the_command_writes_a_dataset_figures_and_a_report(cli, working_directory):
    (working_directory / "s.yaml").write_text(STUDY + '  "<b>$x_{$</b>\\e[31m": {kind: robust}\n')
    completed = cli("sweep", "s.yaml")
    assert completed.returncode == 0
    assert "Neighbouring rows fool the gate" in completed.stdout
    assert "\x1b" not in completed.stdout
    result = xr.load_dataset("results/s.nc")
    xr.testing.assert_identical(result, gatesim.sweep("s.yaml"))
    assert all(variable.attrs["description"] for variable in result.data_vars.values())
    assert (
        json.loads(result.attrs["study"])["seed"]
        == result.attrs["seed"]
        == result.attrs["format_version"]
        == 1
    )
    page = (working_directory / "results/s.html").read_text()
    assert "<b>$x" not in page
    assert page.count("<img alt=") == 3
    for figure in (working_directory / "results").glob("*.png"):
        figure.unlink()
    assert len(json.loads(cli("report", "results/s.nc", "--json").stdout)["figures"]) == 3
    assert len(list((working_directory / "results").glob("*.png"))) == 3

    assert not list((working_directory / "results").glob(".*"))
    original_bytes = (working_directory / "results/s.nc").read_bytes()
    (working_directory / "s.yaml").write_text(STUDY.replace("0.5]", "1]"))
    assert cli("sweep", "s.yaml").returncode == cli("report", "s.yaml").returncode == 2
    assert (working_directory / "results/s.nc").read_bytes() == original_bytes


def test_a_dry_run_prints_the_grid_and_writes_nothing(cli, working_directory):
    preview = json.loads(cli("sweep", STUDIES / "autocorr.yaml", "--dry-run", "--json").stdout)
    assert preview["cells"] == 720
    assert preview["seconds"] > 0
    assert not list(working_directory.iterdir())


@pytest.mark.parametrize(
    "study",
    [
        {"process": {"discordance": 0.1}, "rows": 50, "rules": ["naive"]},
        {
            "process": {"discordance": 0.1, "gain": 0.05},
            "rows": 50,
            "rules": {
                "sequential": {"spending": ["pocock", "obrien-fleming"], "alpha": [0.01, 0.1]},
                "naive": {},
            },
        },
        {
            "process": {"discordance": [0.01, 0.1], "gain": [-0.05, 0.05]},
            "rows": [90, 50],
            "rules": {"mcnemar": {"min_gain": [-0.1, 0]}},
        },
        {
            "processes": {
                "a": {"discordance": 0.1, "rho": [0, 0.5]},
                "b": {"kind": "slices", "discordance": 0.2, "gain": 0.1, "count": [2, 3]},
            },
            "rows": 60,
            "rules": ["mcnemar"],
        },
        {
            "recorded": {
                "file": STUDIES / "data/elec2_outcomes.csv.gz",
                "pairs": [["seed_00", "lag"], ["lag", "seed_00"]],
            },
            "rows": [500, 20_000],
            "rules": ["mcnemar"],
        },
    ],
)
def test_reports_adapt_to_any_dimensions(working_directory, study):
    paths = gatesim.write_report(gatesim.sweep(study | {"replicates": 500}), "r.nc")
    assert len(paths) >= 2
    assert all(path.stat().st_size > 5000 for path in paths)


@pytest.mark.parametrize("study", sorted(STUDIES.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_studies_have_no_impossible_cell(study):
    assert load_grid(study, STUDIES / "own_rule.py").impossible_reason is None


def test_files_of_format_version_1_open(cli, working_directory):
    shutil.copytree(ROOT / "tests" / "stored" / "v1", working_directory, dirs_exist_ok=True)
    assert "breaks its level" in cli("report", "result.nc").stdout
    assert (
        json.loads(cli("log", "decisions.jsonl", "--json").stdout)["decisions"][0][
            "challenger_only"
        ]
        == 138
    )
    assert (
        cli(
            "decide", STUDIES / "data/elec2_outcomes.csv.gz", "--gate", "gate.yaml", "--last", 2000
        ).returncode
        == 0
    )
    assert run_study(
        {"kind": "fitted", "file": "process.yaml"}, 10, ["naive"]
    ).true_gain == pytest.approx(0.0665, abs=1e-4)


@pytest.mark.parametrize(
    "process", [{"discordance": 0.1}, {"kind": "bursts", "discordance": 0.1}, {"sd": 1}]
)
def test_equal_cells_are_simulated_once_and_do_not_depend_on_the_grid(process):
    study = {"rows": 300, "windows": ["contiguous", "random"], "rules": ["robust"]}
    swept = study | {"process": process | {"rho": [0, 0.5, 0.9]}}
    assert len(load_grid(swept).distinct_cells) == 3
    result = gatesim.sweep(swept).squeeze("rows")
    single_cell = gatesim.sweep(study | {"process": process | {"rho": 0.9}, "windows": "random"})
    assert (result.promotion_rate.sel(window="random") == single_cell.promotion_rate.item()).all()
    assert len(np.unique(result.promotion_rate)) == 3
    assert (result.window_count == 100_000).all()
