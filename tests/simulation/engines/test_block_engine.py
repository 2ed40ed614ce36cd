import numpy as np
import pytest

import gatesim
from gatesim.gates.rules.parsing import parse_rule
from gatesim.simulation.engines.blocks.engine import BlockEngine
from gatesim.simulation.engines.blocks.sampler import Sampler
from gatesim.simulation.engines.engine import PROMOTED, ROWS_USED, Experiment
from gatesim.simulation.processes.binary import Sticky
from tests.support import build_outcomes, is_within_sampling_error, run_study

RULE_SPECS = [
    "naive",
    {"kind": "margin", "margin": 0.03, "every": 70},
    "mcnemar",
    {"kind": "mcnemar", "every": 1},
    {"kind": "mcnemar", "min_gain": -0.02},
    "robust",
    {"kind": "robust", "min_gain": 0.01, "every": 100},
    {"kind": "sequential", "test": "mcnemar", "at": [0.3, 0.8], "spending": "pocock"},
    {"kind": "sequential", "test": "robust", "looks": 4, "futility": 0.2},
    {"kind": "anytime", "test": "paired", "every": 10},
    {"kind": "anytime", "test": "robust", "every": 50},
    {"kind": "anytime", "test": "mcnemar", "min_gain": -0.03},
    {"kind": "calibrated", "rows": 311, "inflation": 2.5},
    {"kind": "calibrated", "rows": 311, "inflation": 2.5, "guard": 0.15},
    {"all": ["robust", {"margin": {"margin": 0.08}}]},
]


@pytest.mark.parametrize("spec", RULE_SPECS, ids=str)
def test_decide_and_the_compiled_engine_give_the_same_verdict_on_the_same_rows(spec):
    gain = 0.03 if "naive" in str(spec) else 0.09
    chain, verdicts = Sticky(discordance=0.3, gain=gain, rho=0.4).build_stream(), set()
    # With a look after every row, the engine draws each row, so the test can reproduce them.
    experiment = Experiment(chain, (parse_rule(spec), gatesim.Naive(every=1)), 311)
    engine, sampler = BlockEngine(experiment, 1), Sampler.from_chain(chain, np.arange(312), 1)
    for seed in map(np.random.SeedSequence, range(60)):
        cumulative_sums = sampler.draw_paths(1, np.random.SFC64(seed))[:, 1, 0]
        decision = gatesim.decide(*build_outcomes(np.diff(cumulative_sums)), spec, rows=311)
        engine_counts = engine(1, seed)[0]
        assert (decision.promote, decision.rows) == (
            engine_counts[PROMOTED],
            engine_counts[ROWS_USED],
        )
        verdicts.add(decision.promote)
    assert verdicts == {True, False}


def test_a_boundary_for_every_few_rows_agrees_with_the_exact_engine():
    process = {"discordance": 0.3, "gain": 0.05, "rho": 0.3}
    rules = {"sequential": {"every": 4, "futility": 0.1, "min_gain": -0.01}}
    exact, simulated = (
        run_study(process, 300, rules, method=method) for method in ("exact", "simulate")
    )
    assert is_within_sampling_error(exact.power, simulated.power, 100_000)
    assert abs(exact.rows_used - simulated.rows_used) < 1
