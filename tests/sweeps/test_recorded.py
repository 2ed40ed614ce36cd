import runpy

import numpy as np
import pandas as pd
import pytest

import gatesim
from benchmarks.streams import as_sample
from gatesim.gates.rules.kinds import McNemar
from gatesim.reporting.findings import build_findings
from gatesim.reporting.flattening import flatten_variants
from gatesim.simulation.engines.engine import PROMOTED, SQUARED_ERROR, WINDOWS
from gatesim.simulation.engines.replay import replay_recording
from gatesim.simulation.recording import Recording
from gatesim.simulation.source import Window
from tests import twins
from tests.support import ELEC2, STUDIES, draw_classifier_outputs, is_within_sampling_error


def test_the_elec2_study_matches_reference_rates():
    result = gatesim.sweep(STUDIES / "elec2.yaml").squeeze("window")
    retrained = result.promotion_rate.isel(pair=slice(20)).mean("pair")
    unswapped, swapped = retrained.sel(swap="none"), retrained.sel(swap="rows")
    assert unswapped.sel(rule="mcnemar").values == pytest.approx([0.17, 0.24, 0.35], abs=0.005)
    assert unswapped.sel(rule="naive").values == pytest.approx([0.41, 0.41, 0.45], abs=0.005)
    lag = result.sel(pair="seed_00 vs lag", swap="none", rule=["naive", "margin", "mcnemar"])
    assert lag.power.sel(rows=200).values == pytest.approx([0.867, 0.867, 0.578], abs=5e-4)
    assert (lag.power.sel(rows=1000) == 1).all()
    assert lag.window_count.sel(rule="naive").values.tolist() == [45, 9, 1]
    assert swapped.sel(rule="naive").values == pytest.approx([0.46] * 3, abs=0.04)
    assert swapped.sel(rule="margin").values == pytest.approx([0.29, 0.10, 0.01], abs=0.01)
    assert swapped.sel(rule="mcnemar").max() < 0.05


def test_real_autocorrelation_inflates_mcnemar_more_than_robust():
    result = gatesim.sweep(STUDIES / "elec2_neighbours.yaml")
    rates = result.false_promotion.mean("pair").sel(rows=[200, 1000])
    assert result.sizes["pair"] == 158
    assert rates.sel(rule="mcnemar", window="contiguous").values == pytest.approx(
        [0.135, 0.208], abs=5e-4
    )
    assert rates.sel(rule="mcnemar", window="random").values == pytest.approx(
        [0.02, 0.03], abs=0.003
    )
    assert (rates.sel(rule="robust", window="contiguous") <= 0.065).all()
    assert build_findings(flatten_variants(result))[0].startswith("Neighbouring rows fool the gate")


def test_each_window_of_a_recording_agrees_with_plain_slicing(elec2):
    differences, rng = (elec2.lag - elec2.seed_00).to_numpy(), np.random.default_rng(0)
    expected = {
        "contiguous": differences[:9000].reshape(-1, 300),
        "sliding": np.lib.stride_tricks.sliding_window_view(differences, 300),
        "spread_4": [
            differences[start + phase : start + 1200 : 4]
            for start in range(0, 8400, 1200)
            for phase in range(4)
        ],
        "random": [rng.choice(differences, 300, replace=False) for _ in range(5000)],
    }
    recorded = {"file": ELEC2, "pairs": [["seed_00", "lag"]]}
    result = gatesim.sweep(
        {"recorded": recorded, "rows": 300, "windows": list(expected), "rules": ["mcnemar"]}
    ).squeeze()
    expected_rates = [
        twins.run_mcnemar_test(np.array(windows)).mean() for windows in expected.values()
    ]
    assert result.power.values[:3].tolist() == expected_rates[:3]
    assert result.window_count.values.tolist() == [30, 8764, 28, 100_000]
    assert is_within_sampling_error(result.power.values[3], expected_rates[3], 5000, 100_000)


@pytest.mark.parametrize("window", ["contiguous", "sliding"])
def test_standard_errors_account_for_overlap_and_dependence(window):
    streams = twins.draw_regimes(np.random.default_rng(0), (150, 30_000), 0.2, 0.03, 0.1, 800)
    recordings = [Recording(as_sample(stream.astype(np.int8))) for stream in streams]
    sums = np.array(
        [
            replay_recording(recording, (McNemar(),), 100, Window(window))[0]
            for recording in recordings
        ]
    )
    true_error = (sums[:, PROMOTED] / sums[:, WINDOWS]).std()
    assert sums[:, SQUARED_ERROR].mean() ** 0.5 == pytest.approx(true_error, rel=0.25)


def test_a_block_swap_keeps_autocorrelation_and_a_row_swap_does_not():
    recorded = {"file": ELEC2, "pairs": [["seed_00", "lag"]], "swap": ["rows", "blocks"]}
    row_swap_rate, block_swap_rate = gatesim.sweep(
        {"recorded": recorded, "rows": 200, "rules": ["mcnemar"]}
    ).false_promotion.squeeze()
    assert row_swap_rate < 0.05 < 0.2 < block_swap_rate


def test_the_rebuild_script_on_a_small_table():
    rng = np.random.default_rng(0)
    labels = pd.Series(np.where((rng.random(500) < 0.05).cumsum() % 2, "UP", "DOWN"))
    features = pd.DataFrame(
        {"noise": rng.random(500), "day": pd.Categorical(rng.choice(["1", "2"], 500))}
    )
    table = runpy.run_path(STUDIES / "data" / "rebuild_elec2.py")["compute_outcomes"](
        features, labels, seed_count=2
    )
    assert list(table) == ["row", "seed_00", "seed_01", "lag"]
    assert table.row.tolist() == list(range(400, 500))
    assert table.seed_00.mean() < 0.7 < 0.85 < table.lag.mean() < 1


def test_robust_keeps_some_power_for_elec2s_better_model():
    recorded = {"file": ELEC2, "pairs": [["seed_00", "lag"]]}
    study = {"recorded": recorded, "rows": 1000, "windows": "sliding", "rules": ["robust"]}
    assert gatesim.sweep(study).power.item() >= 0.3


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
def test_a_replay_of_predictions_matches_decide_on_each_window(write_file, metric):
    label, champion, challenger = draw_classifier_outputs(
        np.random.default_rng(0), 6000, separations=(1.3, 1.6)
    )
    recorded = {
        "file": write_file({"y": label, "a": champion, "b": challenger}),
        "pairs": [["a", "b"]],
        "label": "y",
        "metric": metric,
    }
    rules = {"paired": {}, "looks": {"kind": "sequential", "test": "robust", "looks": 2}}
    powers = gatesim.sweep({"recorded": recorded, "rows": 300, "rules": rules}).power.values.ravel()
    windows = np.reshape([champion, challenger, label], (3, 20, 300)).swapaxes(0, 1)
    for rate, rule in zip(powers, ("paired", rules["looks"]), strict=True):
        promoted = [
            gatesim.decide(a, b, rule, label=y, metric=metric, rows=300).promote
            for a, b, y in windows
        ]
        assert 0 < rate == np.mean(promoted) < 1
