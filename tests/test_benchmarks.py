"""The baselines compute the same results as gatesim. No test measures time."""

from types import SimpleNamespace

import numpy as np
import pytest

import gatesim
from benchmarks import baselines, cases, inputs, pages, peers, simulations, timing
from benchmarks.inputs import THREE_RULES
from benchmarks.parts import PARTS
from benchmarks.results import Measurement, Target, format_amount
from gatesim.gates.rules.parsing import parse_rule
from gatesim.simulation.parsing import parse_process
from gatesim.sweeps.grid import load_grid
from tests import twins
from tests.support import is_within_sampling_error, run_study

INDEPENDENT = {"discordance": 0.2, "gain": 0.03}
PROCESS = INDEPENDENT | {"rho": 0.5}


def compute_exact_rates(process):
    return run_study(process, 200, THREE_RULES, method="exact").power.values


@pytest.mark.parametrize(
    "simulator",
    [
        baselines.build_numba_simulator,
        peers.build_quantecon_simulator,
        peers.build_statsmodels_simulator,
    ],
)
def test_a_simulator_of_chains_gives_the_exact_rates(simulator):
    simulated_rates = simulator(gatesim.Sticky(**PROCESS).build_stream(), 200)(4000)
    assert is_within_sampling_error(simulated_rates, compute_exact_rates(PROCESS), 4000)


def test_the_numpy_loop_gives_the_exact_rates():
    assert is_within_sampling_error(
        baselines.build_numpy_simulator(**PROCESS, row_count=200)(50_000),
        compute_exact_rates(PROCESS),
        50_000,
    )


def test_the_peers_for_independent_rows_give_the_exact_rates():
    exact = compute_exact_rates(INDEPENDENT)
    assert is_within_sampling_error(
        peers.build_multinomial_simulator(**INDEPENDENT, row_count=200)(50_000), exact, 50_000
    )
    assert peers.compute_scipy_exact_power(200, **INDEPENDENT) == pytest.approx(exact[2])


@pytest.mark.parametrize("kind", ["sticky", "bursts"])
@pytest.mark.parametrize(
    "rule", ["robust", {"sequential": {"every": 50}}, {"sequential": {"test": "robust"}}]
)
def test_the_loop_applies_looks_and_the_variance_test(kind, rule):
    process = PROCESS | {"kind": kind}
    loop_rates = baselines.build_numba_simulator(
        parse_process(process).build_stream(), 310, parse_rule(rule)
    )(100_000)
    assert is_within_sampling_error(
        loop_rates[2], run_study(process, 310, [rule]).power, 100_000, 100_000
    )


@pytest.mark.parametrize("rho", [0.2, 0.9])
def test_the_loops_variance_test_gives_the_twins_verdict_on_each_window(rho):
    windows = twins.draw_sticky(np.random.default_rng(0), (500, 1000), **INDEPENDENT, rho=rho)
    gate = baselines._build_rule_tables(gatesim.Robust(), 1000)
    block_sums = np.empty(48, np.float32)
    cumulative_sums = np.pad(windows.cumsum(axis=1), ((0, 0), (1, 0))).take(gate.cuts, axis=1)
    verdicts = [
        baselines._run_variance_test(
            window_sums, block_sums, 0, 1000, discordant_count, gate.variance_tables
        )
        for window_sums, discordant_count in zip(
            cumulative_sums.astype(np.float32), abs(windows).sum(axis=1), strict=True
        )
    ]
    assert 0 < sum(verdicts) < len(verdicts)
    assert verdicts == (twins.compute_robust_p_value(windows, block_count=40) < 0.05).tolist()


def test_the_loop_of_years_agrees_with_a_study():
    process = {"discordance": 0.2, "rho": 0.5}
    retrains = {"count": 12, "variation": 0.03, "decay": 0.004}
    loop = baselines.build_numba_year_simulator(
        **process, row_count=200, rule=gatesim.Robust(), **retrains
    )
    batches = np.array([loop(500) for _ in range(40)])
    study = run_study(process, 200, ["robust"], retrains=retrains)
    expected = [study[name].item() for name in ("live_gain", "promotions", "harmful_promotions")]
    standard_errors = batches.std(axis=0, ddof=1) / np.sqrt(len(batches))
    assert (
        abs(batches.mean(axis=0) - expected) < 5 * standard_errors
    ).all()  # the study has an error too


@pytest.mark.parametrize(("test", "process"), simulations.USER_TESTS.values())
def test_scipy_and_a_function_rule_find_the_same_power(test, process):
    power = inputs.build_sweep_runner(simulations.build_user_study(test, process))(
        4000
    ).power.item()
    assert is_within_sampling_error(
        peers.build_scipy_power_estimator(test, process, 1000, batch_size=500)(4000),
        power,
        4000,
        4000,
    )


def test_arch_resamples_the_rows_that_gatesim_does():
    pytest.importorskip("arch")
    old, new = (column.to_numpy() for column in inputs.draw_outcomes(5000)["old", "new"])
    means = peers.build_arch_simulator(new - old, block_length=20)(500)
    assert means.mean() == pytest.approx(np.mean(new - old), abs=4 * means.std() / np.sqrt(500))


def test_mlstatkit_gives_the_p_value_of_the_paired_test_of_auc():
    pytest.importorskip("MLstatkit")
    label, old, new = (column.to_numpy() for column in inputs.draw_probabilities(2000))
    decision = gatesim.decide(old, new, "paired", label=label, metric="roc_auc")
    assert peers.compute_mlstatkit_p_value(label, old, new) == pytest.approx(
        decision.p_value, rel=0.01
    )


@pytest.mark.parametrize("engine", ["c", "pyarrow"])
def test_the_pandas_script_gives_mcnemars_p_value(engine, tmp_path, monkeypatch, capsys):
    path = inputs.write_table(inputs.draw_outcomes, 3000, tmp_path)
    monkeypatch.setattr("sys.argv", ["script", str(path), engine])
    exec(peers.PANDAS_SCRIPT, {})
    decision = gatesim.decide_files(
        path, champion="old", challenger="new", outcomes=True, rule="mcnemar"
    )
    expected = [decision.challenger_only, decision.champion_only, decision.p_value]
    assert list(map(float, capsys.readouterr().out.split())) == pytest.approx(expected)


def test_the_retrain_history_has_a_decision_for_each_retrain():
    backtest = gatesim.backtest(inputs.draw_retrains(6000, retrain_count=5), rows=200)
    assert {result.rule: result.promotions for result in backtest.results}["always"] == 5


def test_every_simulated_case_is_a_valid_study():
    for changes in (cases.STRUCTURED_CASES | cases.VARIED_CASES).values():
        assert load_grid(cases.BASE_STUDY | changes).impossible_reason is None


def test_a_kernel_that_compiles_late_is_not_timed(monkeypatch):
    clock, compile_seconds = [0.0], [30.0]

    def run_simulator(window_count):
        clock[0] += window_count * 1e-6 + (
            compile_seconds.pop() if window_count > 1000 and compile_seconds else 0
        )

    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(timing, "clear_caches", lambda: None)
    assert timing.time_window(run_simulator, 2) == pytest.approx(1e-6)
    assert not compile_seconds


@pytest.mark.parametrize(
    ("target", "passing_cost", "failing_cost"),
    [
        (Target("at least", 2), 5, 5.1),
        (Target("within", 2), 20, 21),
        (Target("within", 2), 5, 4.9),
        (Target("under", 3), 2.9, 3),
    ],
)
def test_a_target_is_missed_just_past_its_bound(target, passing_cost, failing_cost):
    assert not Measurement("job", passing_cost, "peer", 10, target).is_missed
    assert Measurement("job", failing_cost, "peer", 10, target).is_missed


def test_a_time_is_formatted_in_a_suitable_unit():
    assert [format_amount(seconds) for seconds in (712.3, 1.8, 0.0142, 3.45e-9)] == [
        "712 s",
        "1.80 s",
        "14.2 ms",
        "3.45 ns",
    ]


def test_one_run_writes_both_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "_describe_machine", lambda: "a machine")
    for page in pages.TEMPLATES.values():
        (tmp_path / page).parent.mkdir()
    results = {name: [Measurement(name, 1, "peer", 50)] for name in PARTS}
    results["rules"] = [
        Measurement("quick", 1, "peer", 30, Target("at least", 40), is_in_docs=True)
    ]
    results["varied"] = [Measurement("slow", 1, "peer", 2)]
    pages.write_pages(results, tmp_path)
    readme, docs_page = ((tmp_path / page).read_text() for page in pages.TEMPLATES.values())
    assert "| quick | peer | 1.00 s | 30.0 s | 30.0 | at least 40 | **missed** |" in readme
    assert "| quick | peer | 30.0 |" in docs_page and "| slow | 2.00 |" in docs_page
    assert "50.0" not in docs_page
