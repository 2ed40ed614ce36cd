"""Sweeps compared with other simulators, on one core."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gatesim
from benchmarks import baselines, inputs, peers
from benchmarks.inputs import STICKY, THREE_RULES, build_sweep_runner
from benchmarks.results import Measurement, Target
from benchmarks.timing import time_call, time_process, time_window
from gatesim.core.arrays import Array

# The target seconds of a timed run. A sweep's is longer, since it includes building tables.
SWEEP_SECONDS, PEER_SECONDS = 2.0, 0.3

# Each case has its rows, its rule (or else the three), and the ratio that it must reach.
RULE_CASES = {
    "three rules, a window of 200 rows": (200, None, 400),
    "three rules, a window of 1,000 rows": (1000, None, 1500),
    "three rules, a window of 5,000 rows": (5000, None, 3900),
    "three rules, a window of 100,000 rows": (100_000, None, 2600),
    "`sequential` every 200, a window of 5,000 rows": (5000, gatesim.Sequential(every=200), 270),
    "`robust`, a window of 1,000 rows": (1000, gatesim.Robust(), 20),
    "`robust`, a window of 5,000 rows": (5000, gatesim.Robust(), 100),
}
TYPICAL_GRID = {
    "process": {"discordance": [0.03, 0.07, 0.15], "gain": [0, 0.01], "rho": [0.3, 0.6, 0.9]},
    "rows": [1000, 5000],
    "rules": THREE_RULES,
}
USER_TESTS = {
    "McNemar's test": (peers.compute_mcnemar_p_value, {"discordance": 0.07, "gain": 0.01}),
    "the t test": (peers.compute_t_test_p_value, {"sd": 1, "gain": 0.05}),
}
YEAR_OPTIONS = {"count": 52, "variation": 0.01, "decay": 0.001}


def _time_numpy_window(row_count: int) -> float:
    """Return the NumPy loop's seconds for a window, with no looks and no variance test.

    Its cost for a row is the same in any long window, so it is timed on at most 5,000.
    """
    timed_row_count = min(row_count, 5000)
    loop = baselines.build_numpy_simulator(**STICKY, row_count=timed_row_count)
    window_count = baselines.NUMPY_BATCH_SIZE * (5000 // timed_row_count)
    return time_call(lambda: loop(window_count), 3) / window_count * row_count / timed_row_count


def time_fastest_row_by_row(row_count: int, rule: gatesim.Rule | None = None) -> tuple[str, float]:
    """Return the faster baseline's name, and its seconds for a window."""
    loop = baselines.build_numba_simulator(gatesim.Sticky(**STICKY).build_stream(), row_count, rule)
    costs = {
        "the Numba loop": time_window(loop, PEER_SECONDS),
        "the NumPy loop": _time_numpy_window(row_count),
    }
    return min(costs.items(), key=lambda item: item[1])


def measure_rules(directory: Path) -> Iterator[Measurement]:
    for job, (row_count, rule, min_ratio) in RULE_CASES.items():
        study = {"process": STICKY, "rows": row_count, "rules": [rule] if rule else THREE_RULES}
        gatesim_seconds = time_window(build_sweep_runner(study), SWEEP_SECONDS)
        target = Target("at least", min_ratio)
        yield Measurement(
            job, gatesim_seconds, *time_fastest_row_by_row(row_count, rule), target, is_in_docs=True
        )
        if (row_count, rule) == (1000, None):
            peer, peer_seconds = time_fastest_row_by_row(row_count)
            short_run_seconds = time_call(partial(build_sweep_runner(study), 10**7), 3)
            yield Measurement(
                f"{job}, ten million of them",
                short_run_seconds,
                peer,
                peer_seconds * 10**7,
                is_in_docs=True,
            )
            yield from _measure_other_simulators(job, gatesim_seconds, study)


def _measure_other_simulators(
    job: str, gatesim_seconds: float, study: dict[str, Any]
) -> Iterator[Measurement]:
    chain, row_count = gatesim.Sticky(**STICKY).build_stream(), study["rows"]
    for peer, simulator in (
        ("QuantEcon's `MarkovChain`", peers.build_quantecon_simulator(chain, row_count)),
        (
            "NumPy and statsmodels, a window at a time",
            peers.build_statsmodels_simulator(chain, row_count),
        ),
    ):
        yield Measurement(
            job, gatesim_seconds, peer, time_window(simulator, PEER_SECONDS), is_in_docs=True
        )
    with patch("gatesim.simulation.engines.select.ACCELERATORS", ()):
        row_engine_seconds = time_window(build_sweep_runner(study), PEER_SECONDS)
    yield Measurement(
        job, gatesim_seconds, "gatesim's own row engine", row_engine_seconds, is_in_docs=True
    )
    yield Measurement(
        "three rules, a window of 1,000 independent rows",
        time_window(
            build_sweep_runner(study | {"process": STICKY | {"rho": 0}}), SWEEP_SECONDS / 2
        ),
        "NumPy's `multinomial`",
        time_window(peers.build_multinomial_simulator(0.07, 0.01, row_count), PEER_SECONDS),
    )


def measure_grid(directory: Path) -> Iterator[Measurement]:
    job = "36 cells of 1,000 and 5,000 rows, a million replicates each"
    gatesim_seconds = time_call(lambda: build_sweep_runner(TYPICAL_GRID)(10**6), 3)
    peer, window_seconds = time_fastest_row_by_row(1000)
    peer_seconds = window_seconds * 18 * (1 + 5) * 10**6
    yield Measurement(
        job, gatesim_seconds, peer, peer_seconds, Target("at least", 800), is_in_docs=True
    )
    parallel_seconds, serial_seconds = (
        time_call(partial(build_sweep_runner(TYPICAL_GRID, workers), 10**7), 2)
        for workers in (2, 1)
    )
    yield Measurement(
        "that grid at ten million replicates, on two workers",
        parallel_seconds,
        "one worker",
        serial_seconds,
    )


def build_user_study(test: Callable[[Array], Array], process: dict[str, float]) -> dict[str, Any]:
    """Return a study of 1,000 independent rows, whose rule is that `test` passes at 0.05."""
    rule = gatesim.FunctionRule(
        lambda differences: test(differences) < 0.05, vectorized=True, name="custom"
    )
    kind = "scores" if "sd" in process else "sticky"
    return {"process": process | {"kind": kind}, "rows": 1000, "rules": [rule]}


def measure_functions(directory: Path) -> Iterator[Measurement]:
    for name, (test, process) in USER_TESTS.items():
        yield Measurement(
            f"{name} as a function, a window of 1,000 independent rows",
            time_window(build_sweep_runner(build_user_study(test, process)), SWEEP_SECONDS / 2),
            "`scipy.stats.power`",
            min(
                time_window(
                    peers.build_scipy_power_estimator(test, process, 1000, batch_size), PEER_SECONDS
                )
                for batch_size in (100, 500, 2500)
            ),
            is_in_docs=True,
        )
    script = (
        "from benchmarks.simulations import USER_TESTS, build_sweep_runner, build_user_study\n"
        "build_sweep_runner(build_user_study(*next(iter(USER_TESTS.values()))))(int(sys.argv[1]))"
    )
    small_run_megabytes, large_run_megabytes = (
        time_process(["-c", script, window_count], directory).megabytes
        for window_count in (10**5, 10**6)
    )
    job = "McNemar's test as a function, peak memory for a million windows"
    yield Measurement(
        job,
        large_run_megabytes,
        "a tenth of the windows",
        small_run_megabytes,
        Target("within", 1.1),
        "MB",
    )


def measure_resampling(directory: Path) -> Iterator[Measurement]:
    # arch's windows are as long as its data, so both get a history of 5,000 rows.
    for name, draw_table, options in (
        ("right and wrong", inputs.draw_outcomes, {"outcomes": True}),
        ("scores", inputs.draw_probabilities, {"scores": "higher"}),
    ):
        path = inputs.write_table(draw_table, 5000, directory)
        history = gatesim.read(path, champion="old", challenger="new", **options)
        process = gatesim.Resampled(history=history)
        study = {"process": process, "rows": 5000, "rules": ["paired", "robust"]}
        block_length = process.build_stream().block_length
        yield Measurement(
            f"`paired` and `robust`, a window of 5,000 rows of {name} in blocks of {block_length}",
            time_window(build_sweep_runner(study), SWEEP_SECONDS / 2),
            "arch's `StationaryBootstrap.apply(np.mean)`",
            time_window(
                peers.build_arch_simulator(history.compute_differences(), block_length),
                PEER_SECONDS,
            ),
            Target("at least", 50),
            is_in_docs=True,
        )


def measure_years(directory: Path) -> Iterator[Measurement]:
    process = {"discordance": 0.1, "rho": 0.5}
    # A study's default is 100,000 years, at which the power curve takes most of the time.
    for rule, year_count in product((gatesim.McNemar(), gatesim.Robust()), (100_000, 1_000_000)):
        run_sweep = build_sweep_runner(
            {"process": process, "retrains": YEAR_OPTIONS, "rows": 1000, "rules": [rule]}
        )
        loop = baselines.build_numba_year_simulator(
            **process, row_count=1000, rule=rule, **YEAR_OPTIONS
        )
        # Where NumPy is the faster, its time covers only drawing a year's windows.
        year_seconds, peer = min(
            (time_window(loop, PEER_SECONDS), "the Numba loop"),
            (YEAR_OPTIONS["count"] * _time_numpy_window(1000), "the NumPy loop"),
        )
        yield Measurement(
            f"`{rule.kind}`, {year_count:,} years of 52 retrains on 1,000 rows",
            time_call(partial(run_sweep, year_count), 3),
            peer,
            year_seconds * year_count,
            is_in_docs=True,
        )
