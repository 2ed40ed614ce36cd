import numpy as np
import pytest

import gatesim
from benchmarks.calibration import compute_held_out_rates
from benchmarks.streams import draw_sample
from gatesim import GatesimError
from tests.support import ELEC2, run_study


@pytest.mark.parametrize("row_count", [200, 1000])
def test_a_calibrated_rule_controls_its_level_on_held_out_elec2_and_retains_power(row_count):
    paired_rate, _, calibrated_rate, _, _, power = compute_held_out_rates(
        gatesim.read(ELEC2, outcomes=True), 0.002, row_count
    )
    assert calibrated_rate <= 0.06 < 0.13 < paired_rate
    assert power >= (0.4 if row_count == 1000 else 0.3)


def test_a_long_history_restores_the_power():
    process = {"discordance": 0.07, "rho": 0.5}
    rule = gatesim.calibrate(draw_sample(process, 200_000, 0), rows=4000)
    false_promotion, power = run_study(process | {"gain": [0, 0.019]}, 4000, [rule]).promotion_rate
    assert false_promotion <= 0.055 < 0.8 <= power


@pytest.mark.parametrize("row_count", [200, 1000])
def test_the_level_is_controlled_for_many_models_with_drifting_scores(row_count):
    process, false_promotion_rates = {"sd": 1, "drift": 0.05, "drift_rows": 300}, []
    for seed in range(0, 48, 8):
        models = {
            index: draw_sample(process, 6000, seed + index).results[1] / 2**0.5
            for index in range(8)
        }
        rule = gatesim.calibrate(models.pop(0), models, rows=row_count, scores="higher")
        false_promotion_rates.append(
            run_study(process, row_count, [rule], replicates=20_000).false_promotion
        )
    assert np.mean(false_promotion_rates) <= 0.06


def test_a_calibrated_rule_requires_its_window_and_its_metric(elec2):
    rule = gatesim.calibrate(elec2.seed_00, elec2.lag, rows=2000)
    assert gatesim.decide(elec2.seed_00, elec2.lag, rule, last=2000).rule == "calibrated"
    with pytest.raises(GatesimError, match="calibrated for one look at 2,000 rows"):
        gatesim.decide(elec2.seed_00, elec2.lag, rule)
    with pytest.raises(GatesimError, match="calibrated for accuracy"):
        gatesim.decide(elec2.seed_00, elec2.lag, rule, last=2000, scores="higher")
    with pytest.raises(GatesimError, match="too short"):
        gatesim.calibrate(elec2.seed_00[:300], elec2.lag[:300], rows=200)


def test_a_rule_stored_by_version_0_2_keeps_its_verdicts(elec2):
    stored_rule = {
        "kind": "calibrated",
        "alpha": 0.05,
        "min_gain": 0.0,
        "rows": 2000,
        "inflation": 5.22,
    }
    decision = gatesim.decide(elec2.seed_00, elec2.lag, stored_rule, last=2000)
    assert decision.p_value == pytest.approx(
        0.006573435400133635
    )  # from tests/stored/v1/decisions.jsonl
    assert decision.inputs.startswith("9d2076f640e6")
