import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import gatesim
from gatesim.simulation.processes.fitting import fit_chain
from gatesim.simulation.processes.likelihood import compress_outcomes, compute_expected_counts
from tests import twins
from tests.support import build_outcomes, run_study


def test_compressed_likelihood_matches_the_forward_algorithm():
    rng = np.random.default_rng(0)
    transition, emission = rng.dirichlet(np.ones(3), 3), rng.dirichlet(np.ones(3), 3)
    history = rng.choice(3, 2000, p=[0.8, 0.1, 0.1])

    def compute_log_likelihood(transition):
        state, total = np.full(3, 1 / 3), 0
        for outcome in history:
            state = state @ transition * emission[:, outcome]
            total, state = total + np.log(state.sum()), state / state.sum()
        return total

    symbols, merges = compress_outcomes(history)
    log_likelihood, counts = compute_expected_counts(transition, emission, symbols, merges)
    assert len(symbols) < 700
    assert log_likelihood == pytest.approx(compute_log_likelihood(transition))
    assert counts.sum(axis=(1, 2)) == pytest.approx(np.bincount(history))
    perturbed = transition * np.exp(1e-6 * np.outer([1, 0, 0], [0, 1, 0]))
    assert counts[:, 0, 1].sum() == pytest.approx(
        (compute_log_likelihood(perturbed) - log_likelihood) / 1e-6, rel=1e-4
    )


def test_independent_rows_are_fitted_with_one_state():
    rng = np.random.default_rng(1)
    state_counts = [
        fit_chain(twins.draw_independent(rng, row_count, discordance, 0.01)).state_count
        for row_count in (1000, 20_000)
        for discordance in (0.05, 0.3)
        for _ in range(3)
    ]
    assert state_counts == [1] * 12


@pytest.mark.parametrize("seed", range(3))
def test_saved_fit_preserves_autocorrelation_at_zero_gain(working_directory, seed):
    history = twins.draw_sticky(np.random.default_rng(seed), (1, 40_000), 0.1, 0.02, 0.6)[0]
    gatesim.fit(*build_outcomes(history)).save("fitted.yaml")
    result = run_study(
        {"kind": "fitted", "file": "fitted.yaml", "gain": [0, 0.02]},
        1000,
        ["mcnemar"],
        method="exact",
    )
    expected = run_study(
        {"discordance": 0.1, "gain": [0, 0.02], "rho": 0.6}, 1000, ["mcnemar"], method="exact"
    )
    assert result.true_gain.values == pytest.approx([0, 0.02], abs=1e-10)
    assert result.promotion_rate.values == pytest.approx(expected.promotion_rate.values, abs=0.04)


@pytest.mark.parametrize("stream", ["elec2", "slow regimes"])
def test_the_fit_predicts_the_power_of_sliding_windows(elec2, stream):
    history = (elec2.lag - elec2.seed_00).to_numpy()
    if stream != "elec2":
        history = twins.draw_regimes(np.random.default_rng(0), (1, 30_000), 0.2, 0.06, 0.12, 600)[0]
    predicted = run_study(
        gatesim.fit(*build_outcomes(history)), [200, 500, 1000], ["mcnemar"]
    ).power
    observed = [
        twins.run_mcnemar_test(sliding_window_view(history, row_count)).mean()
        for row_count in (200, 500, 1000)
    ]
    assert predicted.values == pytest.approx(observed, abs=0.05)
