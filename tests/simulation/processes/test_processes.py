import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gatesim.core.errors import GatesimError, ImpossibleProcessError
from gatesim.simulation.parsing import parse_process
from tests import twins
from tests.support import run_study

KINDS = [
    {"kind": "sticky", "rho": 0.95},
    {"kind": "bursts", "rho": 0.8},
    {"kind": "regimes", "swing": 0.01, "regime_rows": 300},
    {"kind": "clustered", "cluster_rows": 7, "correlation": 0.4},
    {"kind": "error_runs", "accuracy": 0.8, "champion_run": 4, "challenger_run": 3},
    {"kind": "error_runs", "accuracy": 0.8, "champion_run": 2, "challenger_run": 9},
]


@given(st.sampled_from(KINDS), st.floats(0.02, 0.3), st.floats(-0.5, 0.5))
def test_every_kind_has_its_discordance_and_gain(kind, discordance, gain_fraction):
    try:
        chain = parse_process(
            kind | {"discordance": discordance, "gain": gain_fraction * discordance}
        ).build_stream()
    except ImpossibleProcessError:
        assume(False)
    assert chain.transition.sum(axis=1) == pytest.approx(1)
    assert chain.stationary @ chain.transition == pytest.approx(chain.stationary)
    assert (chain.discordance, chain.gain) == pytest.approx(
        (discordance, gain_fraction * discordance), abs=1e-12
    )


@pytest.mark.parametrize("run_lengths", [(4, 3), (2, 6), (8, 2), (40, 40)])
def test_error_runs_have_their_mean_lengths(run_lengths):
    process = {"kind": "error_runs", "accuracy": 0.85, "discordance": 0.1, "gain": 0.01}
    chain = parse_process(
        process | {"champion_run": run_lengths[0], "challenger_run": run_lengths[1]}
    ).build_stream()
    states = twins.draw_states(np.random.default_rng(0), (2000, 500), chain.transition)
    for is_error, run_length, accuracy in zip(
        (states % 2 == 1, states >= 2), run_lengths, (0.85, 0.86), strict=True
    ):
        run_count = (is_error[:, :-1] & ~is_error[:, 1:]).sum()
        assert is_error[:, :-1].sum() / run_count == pytest.approx(run_length, rel=0.06)
        assert 1 - is_error.mean() == pytest.approx(accuracy, abs=0.01)


def test_inflation_of_a_sticky_chain_matches_the_autocorrelation_sum():
    chain, lags = parse_process({"discordance": 0.1, "rho": 0.7}).build_stream(), np.arange(1, 64)
    assert chain.compute_inflation(64) == pytest.approx(1 + 2 * ((1 - lags / 64) * 0.7**lags).sum())


@pytest.mark.parametrize("gain", [-0.1, -0.03, 0, 0.099])
def test_any_feasible_gain_can_be_set(gain):
    chain = (
        parse_process({"discordance": 0.1, "gain": 0.02, "rho": 0.6}).build_stream().with_gain(gain)
    )
    assert (chain.discordance, chain.gain) == pytest.approx((0.1, gain), abs=1e-9)


def test_bursts_do_not_inflate_mcnemar():
    process = {"kind": "bursts", "discordance": [0.05, 0.3], "rho": [0.5, 0.95]}
    assert run_study(process, [200, 1000], ["mcnemar"], method="exact").false_promotion.max() < 0.05


ERROR_RUNS = {"kind": "error_runs", "discordance": 0.2, "champion_run": 1, "challenger_run": 1}
CHAIN = {"kind": "chain", "transition": [[1, 0], [0, 1]], "emission": [[1, 0, 0], [0, 1, 0]]}


@pytest.mark.parametrize(
    ("process", "message"),
    [
        (
            {"discordance": 0.1, "gain": -0.2},
            "a gain of -0.2 is larger than the discordance of 0.1",
        ),
        (ERROR_RUNS | {"accuracy": 0.95}, "accuracy=0.95 is infeasible .* from 0.1 to 0.9"),
        (ERROR_RUNS | {"accuracy": 0.2}, "champion_run=1 and challenger_run=1 are infeasible"),
        ({"sd": 1, "rho": 0.5, "horizon": 3}, "rho=0.5 and horizon=3 are mutually exclusive"),
        (CHAIN, "no unique stationary distribution"),
        (CHAIN | {"emission": [[1, 0, 0]]}, "got 2 and 1 rows"),
        (CHAIN | {"transition": [[0.5, 0.4], [0, 1]]}, "got 2 that sum to 0.9"),
        (
            {
                "kind": "slices",
                "discordance": 0.1,
                "slices": {"a": {"share": 0.6}, "b": {"share": 0.7}},
            },
            "at most 1; got 1.3",
        ),
    ],
)
def test_invalid_process_error_names_the_values(process, message):
    with pytest.raises(GatesimError, match=message):
        parse_process(process).build_stream()
