import gc
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gatesim
from benchmarks.streams import draw_sample
from benchmarks.timing import clear_caches
from gatesim.api.history import build_history
from gatesim.gates.rules.parsing import parse_rule
from gatesim.simulation.engines.blocks.engine import BlockEngine
from gatesim.simulation.engines.blocks.kernels.randomness import advance_state
from gatesim.simulation.engines.blocks.kernels.tables import STATE_SHIFT, Lanes, draw_outcomes
from gatesim.simulation.engines.blocks.sampler import Sampler
from gatesim.simulation.engines.blocks.table_builder import TableBuilder
from gatesim.simulation.engines.engine import PROMOTED, ROWS_USED, Experiment
from gatesim.simulation.engines.exact import ExactEngine
from gatesim.simulation.engines.normal import NormalEngine
from gatesim.simulation.engines.pool import PoolEngine
from gatesim.simulation.engines.resampled import ResampledEngine
from gatesim.simulation.engines.rows import RowEngine
from gatesim.simulation.engines.select import choose_engine
from gatesim.simulation.history import History
from gatesim.simulation.parsing import parse_process
from gatesim.simulation.recording import Recording
from gatesim.simulation.resampling import BlockBootstrap
from gatesim.simulation.source import Pool
from tests import references, twins
from tests.support import draw_classifier_outputs, is_within_sampling_error, run_study

PROCESSES = {
    "sticky": {"discordance": 0.2, "gain": 0.03, "rho": 0.8},
    "bursts": {"discordance": 0.2, "gain": 0.03, "rho": 0.8},
    "regimes": {"discordance": 0.2, "gain": 0.02, "swing": 0.15, "regime_rows": 40},
    "clustered": {"discordance": 0.2, "gain": 0.02, "cluster_rows": 8, "correlation": 0.5},
    "chain": {
        "transition": [[0.9, 0.1, 0], [0, 0.7, 0.3], [0.05, 0, 0.95]],
        "emission": [[0.5, 0.45, 0.05], [0.2, 0.1, 0.7], [0.9, 0.03, 0.07]],
    },
    "error_runs": {
        "discordance": 0.2,
        "gain": 0.02,
        "accuracy": 0.7,
        "champion_run": 6,
        "challenger_run": 4,
    },
}
REFERENCE_SAMPLERS = {
    "sticky": twins.draw_sticky,
    "bursts": twins.draw_bursts,
    "regimes": twins.draw_regimes,
    "clustered": twins.draw_clustered,
    "chain": twins.draw_chain,
}


@pytest.mark.parametrize("method", ["simulate", "exact"])
@pytest.mark.parametrize(
    ("row_count", "discordance", "gain", "alpha", "power"), references.MCNEMAR_POWER
)
def test_power_matches_published_values(method, row_count, discordance, gain, alpha, power):
    process = {"discordance": discordance, "gain": gain}
    result = run_study(
        process, row_count, {"mcnemar": {"alpha": alpha}}, method=method, replicates=1e6
    )
    assert abs(result.promotion_rate - power) < max(4 * result.standard_error, 2e-6)


@pytest.mark.parametrize("method", ["simulate", "exact"])
@pytest.mark.parametrize(("gain", "rho", "row_count", "every", "expected"), references.STICKY_RATES)
def test_rates_match_a_forward_recursion(method, gain, rho, row_count, every, expected):
    rules = {kind: {"every": every} for kind in ("naive", "margin", "mcnemar")}
    process = {"discordance": 0.07, "gain": gain, "rho": rho}
    result = run_study(process, row_count, rules, method=method, replicates=1e6)
    assert (
        abs(result.promotion_rate - expected) < np.maximum(4 * result.standard_error, 1e-6)
    ).all()


@pytest.mark.parametrize("window", ["contiguous", "spread", "pool", "random"])
@pytest.mark.parametrize("kind", PROCESSES)
def test_each_process_and_window_matches_the_reference_implementation(kind, window):
    rng, window_count, row_count = np.random.default_rng(1), 12_000, 120
    process = {"kind": kind, **PROCESSES[kind]}

    def draw_differences(size):
        if kind != "error_runs":
            return REFERENCE_SAMPLERS[kind](rng, size, **PROCESSES[kind])
        chain = parse_process(process).build_stream()
        return twins.draw_chain(rng, size, chain.transition, chain.emission)

    differences, settings = {
        "contiguous": lambda: (draw_differences((window_count, row_count)), {}),
        "spread": lambda: (
            draw_differences((window_count, 3 * row_count))[:, ::3],
            {"windows": {"spread": 3}},
        ),
        "pool": lambda: (
            rng.permuted(draw_differences((window_count, 200)), axis=1)[:, :row_count],
            {"windows": "random", "pool": 200},
        ),
        "random": lambda: (
            draw_differences((window_count * row_count, 1)).reshape(window_count, row_count),
            {"windows": "random"},
        ),
    }[window]()
    peeking_verdicts, rows_used = twins.run_repeated_mcnemar_test(differences, 25)
    passes_hac_test = twins.compute_robust_p_value(differences, 40) < 0.05
    expected = [
        differences.sum(axis=1) > 0,
        differences.sum(axis=1) >= 6,
        twins.run_mcnemar_test(differences),
        peeking_verdicts,
        twins.run_mcnemar_test(differences) & passes_hac_test,
    ]
    rules = {
        "naive": {},
        "margin": {"margin": 0.05},
        "mcnemar": {},
        "peeking": {"kind": "mcnemar", "every": 25},
        "robust": {},
    }
    result = run_study(process, row_count, rules, replicates=200_000, **settings)
    assert is_within_sampling_error(
        result.promotion_rate.values, np.mean(expected, axis=1), window_count, 200_000
    )
    assert abs(result.rows_used.sel(rule="peeking") - rows_used.mean()) < 4.2 * stats.sem(rows_used)


RULES = st.one_of(
    st.fixed_dictionaries(
        {
            "kind": st.just("margin"),
            "margin": st.floats(0, 0.1),
            "every": st.none() | st.integers(20, 90),
        }
    ),
    st.fixed_dictionaries(
        {
            "kind": st.sampled_from(["mcnemar", "anytime", "sequential"]),
            "alpha": st.floats(0.01, 0.3),
            "min_gain": st.sampled_from([0, 0, -0.05, 0.02]),
            "every": st.none() | st.integers(20, 90),
        }
    ),
    st.just({"kind": "sequential", "looks": 4, "futility": 0.2, "spending": "pocock"}),
    st.just({"all": ["mcnemar", "margin"], "every": 50}),
)


@given(
    st.integers(0, 10**6),
    st.integers(1, 5),
    st.integers(1, 260),
    RULES,
    st.sampled_from(["contiguous", "random", "spread_2"]),
)
def test_exact_agrees_with_simulation_on_random_chains(seed, state_count, row_count, rule, window):
    rng = np.random.default_rng(seed)
    persistence = rng.random()
    transition = persistence * np.eye(state_count) + (1 - persistence) * rng.dirichlet(
        np.ones(state_count), state_count
    )
    process = {
        "kind": "chain",
        "transition": transition,
        "emission": rng.dirichlet([4, 1, 0.9], state_count),
    }
    exact = run_study(process, row_count, {"rule": rule}, windows=window, method="exact")
    simulated = run_study(
        process, row_count, {"rule": rule}, windows=window, replicates=100_000, seed=seed
    )
    assert is_within_sampling_error(exact.promotion_rate, simulated.promotion_rate, 100_000)
    assert abs(exact.rows_used - simulated.rows_used) < 2 * row_count / 100_000**0.5
    assert exact.standard_error == 0


@pytest.mark.parametrize(
    ("process", "row_count"),
    [
        ({"discordance": 0.07, "gain": 0.001, "rho": 0.5}, 99_991),
        ({"discordance": 0.001, "gain": 0.0002, "rho": 0.3}, 200_000),
        ({"discordance": 0.9, "gain": -0.01, "rho": 0.9}, 20_000),
        ({"discordance": 1, "gain": 0.01, "rho": 0.2}, 30_000),
        ({"discordance": 0.1, "gain": 0.01, "rho": 0.999}, 1009),
        # Wins occur only in pairs, so the spectrum has a second peak.
        (
            {
                "kind": "chain",
                "transition": [[0.9, 0.05, 0, 0.05], [0, 0, 1, 0], [1, 0, 0, 0], [0.5, 0, 0, 0.5]],
                "emission": [[1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]],
            },
            5000,
        ),
    ],
)
def test_exact_agrees_with_simulation_on_long_windows_and_extreme_chains(process, row_count):
    exact = run_study(process, row_count, ["naive", "mcnemar"], method="exact")
    simulated = run_study(process, row_count, ["naive", "mcnemar"], replicates=300_000)
    assert is_within_sampling_error(
        exact.promotion_rate.values, simulated.promotion_rate.values, 300_000
    )


@pytest.mark.parametrize(("discordance", "rho"), [(0.2, 0.4), (0.999, 0.7)])
def test_pruning_frequencies_preserves_exact_rates(monkeypatch, discordance, rho):
    rules = {"mcnemar": {}, "sequential": {"at": [0.001, 0.4], "futility": 0.1}}
    rules = tuple(parse_rule({"kind": kind, **options}) for kind, options in rules.items())
    process = parse_process({"discordance": discordance, "gain": 0.005, "rho": rho})

    def compute_tally_and_work():
        chain = process.build_stream()
        return ExactEngine(Experiment(chain, rules, 6000), 1)(), ExactEngine.estimate_work(
            Experiment(chain, rules[:1], 6000)
        )

    pruned, work = compute_tally_and_work()
    monkeypatch.setattr("gatesim.simulation.engines.exact._MIN_MAGNITUDE", -1)
    clear_caches()
    unpruned, unpruned_work = compute_tally_and_work()
    clear_caches()
    assert unpruned_work > 2 * work
    assert unpruned == pytest.approx(pruned, abs=1e-11)


def test_exact_rates_of_one_look_and_of_several_agree():
    process = {"discordance": 0.2, "gain": 0.005, "rho": 0.4}
    one_look = run_study(process, 6000, ["mcnemar"], method="exact").promotion_rate
    # A first look at one row cannot pass, but selects the code path for several looks.
    several_looks = run_study(
        process, 6000, {"sequential": {"at": [0.0001]}}, method="exact"
    ).promotion_rate
    assert float(several_looks) == pytest.approx(float(one_look), abs=1e-10)


def test_models_that_never_disagree_are_never_promoted():
    rules = ["naive", "margin", "mcnemar", "robust", "sequential", "anytime"]
    assert (run_study({"discordance": 0, "rho": 0.5}, [1, 300], rules).promotion_rate == 0).all()


def test_inlined_generator_matches_numpy_sfc64():
    seed = np.random.SeedSequence(5)
    state = np.random.SFC64(seed).state["state"]["state"]
    for expected in np.random.SFC64(seed).random_raw(100):
        word, state = advance_state(tuple(np.array(state, np.uint64)))
        assert word == expected


@pytest.mark.parametrize(("draw_count", "is_direct"), [(0, False), (10**9, True)])
def test_tables_sample_the_given_distribution(draw_count, is_direct):
    distribution = np.random.default_rng(0).dirichlet(np.full(150, 0.1), 3)
    table_builder = TableBuilder()
    distribution[2] = np.arange(150) == 7  # the alias table's residual is then zero
    table_builder.add_table(np.ones((1, 1)), np.zeros(1, np.uint32), np.ones(1), 10**6)
    table_index = table_builder.add_table(
        distribution.copy(), np.arange(150, dtype=np.uint32), np.full(3, 1 / 3), draw_count
    )
    tables, entries = table_builder.build_arrays()
    assert bool(tables[table_index]["direct_width"]) == is_direct
    starts = np.arange(3_000_000, dtype=np.uint32) % 3
    lanes = Lanes.from_sizes(len(starts), np.random.SFC64(0))
    lanes.outcomes[:] = starts << STATE_SHIFT
    draw_outcomes(entries, tables[table_index], lanes)
    counts = np.bincount(starts * 150 + lanes.outcomes, minlength=450)
    tails = stats.binom(10**6, distribution.ravel())
    assert np.minimum(tails.cdf(counts), tails.sf(counts - 1)).min() > 1e-5


def test_kernels_stay_within_their_arrays_and_are_cached(tmp_path):
    script = """
import gatesim
from gatesim.simulation.engines.blocks.kernels.windows import simulate_windows
rules = {"robust": {"every": 7}, "sequential": {"futility": 0.2, "min_gain": -0.1}}
for rules in (rules, ["robust"], ["naive"], {"naive": {"every": 7}}):
    gatesim.sweep({"process": {"discordance": [0, 0.3, 1], "rho": 0.7},
                   "rows": [1, 2, 61], "pool": 61, "windows": ["contiguous", "random"],
                   "replicates": 100_777, "rules": rules})
for process, rules in (
    ({"kind": "slices", "count": [1, 7]}, ["mcnemar", "robust"]),
    ({"kind": "clustered", "cluster_rows": [1.5, 99], "correlation": 1},
     {"robust": {"cluster": True}}),
):
    gatesim.sweep({"process": process | {"discordance": [0, 0.3, 1]}, "rows": [1, 2, 61],
                   "replicates": 2777, "rules": rules})
print(sum(simulate_windows.stats.cache_misses.values()))
"""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    cache_misses = [
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    ]
    assert list(map(int, cache_misses)) == [1, 0]


@pytest.mark.parametrize(
    ("discordance", "gain", "every"), [(1, -0.1, 10), (0.999, 0, 8), (0.99, 0.98, 3), (1e-4, 0, 16)]
)
def test_exact_early_looks_with_nearly_constant_counts(discordance, gain, every):
    probabilities, promoted = np.zeros(95), 0.0  # of each difference sum, from -47
    probabilities[47] = 1
    step = [(discordance - gain) / 2, 1 - discordance, (discordance + gain) / 2]
    for row in range(1, 48):
        probabilities = np.convolve(probabilities, step, "same")
        if row % every == 0 or row == 47:
            promoted += probabilities[48:].sum()
            probabilities[48:] = 0
    process = {"discordance": discordance, "gain": gain}
    result = run_study(process, 47, {"naive": {"every": every}}, method="exact")
    assert result.promotion_rate == pytest.approx(promoted, abs=1e-10)


def test_a_samplers_tables_are_freed_without_the_garbage_collector():
    chain = parse_process({"discordance": 0.1, "rho": 0.5}).build_stream()
    gc.collect()
    gc.disable()
    try:
        Sampler.from_chain(chain, np.array([0, 1, 2, 200]), 10**6)
        assert not any(type(candidate) is TableBuilder for candidate in gc.get_objects())
    finally:
        gc.enable()


def _build_stream(**process):
    return parse_process(process).build_stream()


def _build_bootstrap(process, gain, block_rows):
    return BlockBootstrap.from_history(
        History.from_sample(draw_sample(process, 5000, 0)), gain, block_rows
    )


def _build_auc_bootstrap():
    label, champion, challenger = draw_classifier_outputs(
        np.random.default_rng(0), 4000, positive_rate=0.05
    )
    sample = build_history(champion, challenger, {"metric": "roc_auc"}, label=label)
    return BlockBootstrap.from_history(History.from_sample(sample), 0.05, 25)


STICKY = {"discordance": 0.2, "gain": 0.04, "rho": 0.6}
ACCELERATED = {
    "blocks": (BlockEngine, lambda: _build_stream(**STICKY)),
    "blocks of regimes": (
        BlockEngine,
        lambda: _build_stream(kind="regimes", **PROCESSES["regimes"]),
    ),
    "a pool": (PoolEngine, lambda: Pool(_build_stream(**STICKY), 500)),
    "a recording": (PoolEngine, lambda: Recording(draw_sample(STICKY, 700, 0))),
    "independent scores": (NormalEngine, lambda: _build_stream(sd=2, gain=0.2)),
    "autocorrelated scores with drift": (
        NormalEngine,
        lambda: _build_stream(sd=1, gain=0.2, rho=0.8, drift=0.1),
    ),
    "spread forecasts": (
        NormalEngine,
        lambda: _build_stream(sd=1, gain=0.2, horizon=12).take_every(5),
    ),
    "resampled outcomes": (ResampledEngine, lambda: _build_bootstrap(STICKY, 0.06, 40)),
    "resampled scores": (
        ResampledEngine,
        lambda: _build_bootstrap({"sd": 1, "rho": 0.5}, 0.15, 33),
    ),
    "many blocks of outcomes": (ResampledEngine, lambda: _build_bootstrap(STICKY, 0.06, 1)),
    "many blocks of scores": (ResampledEngine, lambda: _build_bootstrap({"sd": 1}, 0.1, 1)),
    "resampled AUC": (ResampledEngine, _build_auc_bootstrap),
}
COMPARED_RULES = (
    gatesim.Naive(),
    gatesim.Margin(margin=0.045),
    gatesim.Paired(),
    gatesim.Paired(min_gain=-0.03, every=110),
    gatesim.Robust(),
    gatesim.Sequential(test="robust", looks=3, futility=0.1),
)


@pytest.mark.parametrize("case", ACCELERATED)
def test_each_accelerator_agrees_with_the_row_engine(case):
    engine, build_source = ACCELERATED[case]
    experiment, seed = Experiment(build_source(), COMPARED_RULES, 300), np.random.SeedSequence(0)
    assert choose_engine(experiment) is engine
    accelerated, reference = (
        engine_class(experiment, 20_000)(20_000, seed) / 20_000
        for engine_class in (engine, RowEngine)
    )
    assert is_within_sampling_error(
        accelerated[:, PROMOTED], reference[:, PROMOTED], 20_000, 20_000
    )
    assert accelerated[:, ROWS_USED] == pytest.approx(reference[:, ROWS_USED], abs=4)


@pytest.mark.parametrize("process", [STICKY, {"sd": 1, "gain": 0.1}])
def test_the_exact_engine_agrees_with_the_row_engine(process):
    experiment = Experiment(_build_stream(**process), COMPARED_RULES[:3], 300)
    assert choose_engine(experiment, "quickest") is ExactEngine
    reference = RowEngine(experiment, 40_000)(40_000, np.random.SeedSequence(0))
    assert is_within_sampling_error(
        ExactEngine(experiment, 1)()[:, PROMOTED], reference[:, PROMOTED] / 40_000, 40_000
    )


def test_function_rule_selects_the_row_engine():
    rules = gatesim.Paired(), gatesim.FunctionRule(lambda differences: True)
    assert choose_engine(Experiment(_build_stream(**STICKY), rules, 300), "quickest") is RowEngine
