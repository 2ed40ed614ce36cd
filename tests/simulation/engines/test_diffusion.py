"""The Brownian limit against the exact block sampler, at the shortest supported windows."""

from bisect import bisect_left

import numpy as np
import pytest

import gatesim
from gatesim.simulation.engines.blocks.engine import BlockEngine
from gatesim.simulation.engines.diffusion import DiffusionEngine
from gatesim.simulation.engines.engine import PROMOTED, Experiment
from gatesim.simulation.engines.select import choose_engine
from gatesim.simulation.parsing import parse_process
from tests.support import is_within_sampling_error

WINDOW_COUNT = 100_000
SINGLE_LOOK = (
    gatesim.Naive(),
    gatesim.McNemar(),
    gatesim.Robust(),
    gatesim.Robust(min_gain=-0.002),
)
SEQUENTIAL = (gatesim.Sequential(test="robust", looks=3, futility=0.1),)


@pytest.mark.parametrize(
    ("process", "rules"),
    [
        ({"discordance": 0.07, "gain": 0.007, "rho": 0.9}, SINGLE_LOOK),
        ({"discordance": 0.1, "gain": 0.005, "rho": 0.5}, SEQUENTIAL),
        ({"discordance": 0.1}, SINGLE_LOOK),
        ({"discordance": 1, "gain": 0.05}, SINGLE_LOOK),
        ({"kind": "bursts", "discordance": 0.1, "rho": 0.8}, SINGLE_LOOK),
        ({"kind": "regimes", "discordance": 0.2, "swing": 0.05, "regime_rows": 100}, SINGLE_LOOK),
    ],
)
def test_rates_agree_with_the_block_engine(process, rules):
    chain = parse_process(process).build_stream()
    row_count = 1 + bisect_left(
        range(1, 10**7),
        True,
        key=lambda row_count: DiffusionEngine.supports_experiment(
            Experiment(chain, rules, row_count)
        ),
    )
    experiment, seed = Experiment(chain, rules, row_count), np.random.SeedSequence(row_count)
    approximate, exact = (
        engine(experiment, WINDOW_COUNT)(WINDOW_COUNT, seed)[:, PROMOTED] / WINDOW_COUNT
        for engine in (DiffusionEngine, BlockEngine)
    )
    assert is_within_sampling_error(approximate, exact, WINDOW_COUNT, WINDOW_COUNT)


def test_approximation_requires_may_approximate():
    experiment = Experiment(gatesim.Sticky(discordance=0.1).build_stream(), SINGLE_LOOK, 10**6)
    assert choose_engine(experiment) is BlockEngine
    assert choose_engine(experiment, may_approximate=True) is DiffusionEngine


def test_a_slowly_mixing_chain_is_not_approximated():
    chain = gatesim.Regimes(discordance=0.2, swing=0.05, regime_rows=10**5).build_stream()
    assert not DiffusionEngine.supports_experiment(Experiment(chain, SINGLE_LOOK, 10**7))
