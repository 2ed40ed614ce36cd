import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gatesim
from benchmarks.streams import draw_sample
from gatesim.simulation.history import History
from gatesim.simulation.resampling import BlockBootstrap
from tests.support import STUDIES, run_study


@given(st.integers(0, 1000), st.floats(-1, 1), st.sampled_from([0, 0.9]))
def test_setting_the_gain_preserves_the_discordance(seed, gain_fraction, rho):
    history = History.from_sample(
        draw_sample({"discordance": 0.3, "gain": 0.1, "rho": rho}, 900, seed)
    )
    gain = gain_fraction * history.discordance
    bootstrap = BlockBootstrap.from_history(history, gain)
    assert (bootstrap.gain, bootstrap.history.discordance) == pytest.approx(
        (gain, history.discordance), abs=5e-5
    )


@pytest.mark.parametrize(
    "process",
    [
        {"discordance": 0.1},
        {"discordance": 0.1, "rho": 0.6},
        {"kind": "regimes", "discordance": 0.2, "swing": 0.08, "regime_rows": 60},
        {"sd": 0.3, "rho": 0.7},
    ],
    ids=str,
)
def test_history_at_zero_gain_has_the_false_promotion_rate_of_its_process(process):
    resampled = gatesim.Resampled(history=draw_sample(process | {"gain": 0.03}, 200_000, 0), gain=0)
    result, expected = (
        run_study(source, 1000, ["paired", "robust"]).false_promotion.values
        for source in (resampled, process)
    )
    assert result == pytest.approx(expected, abs=0.015)


def test_study_sweeps_gain_and_window_kind_of_a_resampled_file():
    file = STUDIES / "data" / "weather_errors.csv.gz"
    process = {
        "kind": "resampled",
        "file": file,
        "champion": "seed_00",
        "challenger": "better",
        "scores": "lower",
    }
    result = run_study(
        process | {"gain": [0, 0.1]}, 1000, ["paired"], windows=["contiguous", "spread_3", "random"]
    )
    assert result.true_gain.values.tolist() == [0, 0.1]
    assert result.false_promotion.sel(window="random", gain=0) == pytest.approx(0.05, abs=0.004)
    assert np.all(result.power.sel(gain=0.1) > 0.5)
