"""Other processes, windows and rules compared with the Numba loop, including the slowest cases."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import baselines
from benchmarks.inputs import THREE_RULES, build_sweep_runner
from benchmarks.results import Measurement, Target
from benchmarks.timing import time_call, time_window
from gatesim.gates.rules.parsing import parse_rule
from gatesim.simulation.parsing import parse_process
from gatesim.simulation.processes.slices import SlicedStream

_RNG = np.random.default_rng(8)
_EIGHT_STATES = {
    "kind": "chain",
    "transition": (0.8 * np.eye(8) + 0.2 * _RNG.dirichlet(np.ones(8), 8)).tolist(),
    "emission": _RNG.dirichlet([9, 1, 1], 8).tolist(),
}
_BINARY_PARAMETERS = {"discordance": 0.09, "gain": 0.01}
_STICKY = _BINARY_PARAMETERS | {"rho": 0.6}
_ERROR_RUNS = {"kind": "error_runs", "accuracy": 0.85, "champion_run": 3, "challenger_run": 4}
_CLUSTERS = _BINARY_PARAMETERS | {"kind": "clustered", "cluster_rows": 10, "correlation": 0.3}
_POOL = {"windows": "random", "pool": 2000}

# Each case below states only what it changes in this study.
BASE_STUDY = {"process": _STICKY, "rows": 1000, "rules": THREE_RULES}


def _build_rule_overrides(kind: str, **options: Any) -> dict[str, Any]:
    return {"rules": [{kind: options}]}


def _build_slice_overrides(slice_count: int) -> dict[str, Any]:
    return {"process": _STICKY | {"kind": "slices", "count": slice_count}}


STRUCTURED_CASES = {
    "a pool of 2,000 rows": _POOL,
    "a pool of 2,000 rows, `robust`": _POOL | _build_rule_overrides("robust"),
    "clusters of 10 rows": {"process": _CLUSTERS} | _build_rule_overrides("mcnemar", cluster=True),
    "clusters of 10 rows, `robust`": {"process": _CLUSTERS}
    | _build_rule_overrides("robust", cluster=True),
    "10 slices": _build_slice_overrides(10) | _build_rule_overrides("mcnemar"),
    "10 slices, `robust`": _build_slice_overrides(10) | _build_rule_overrides("robust"),
    "30 slices, `robust`": _build_slice_overrides(30) | _build_rule_overrides("robust"),
}
VARIED_CASES = {
    "`error_runs`": {"process": _BINARY_PARAMETERS | _ERROR_RUNS},
    "`bursts`": {"process": _STICKY | {"kind": "bursts"}},
    "`regimes`": {
        "process": _BINARY_PARAMETERS | {"kind": "regimes", "swing": 0.04, "regime_rows": 500}
    },
    "a chain of eight states": {"process": _EIGHT_STATES},
    "discordance 0.9": {"process": _STICKY | {"discordance": 0.9}},
    "rho 0.999": {"process": _STICKY | {"rho": 0.999}},
    "99,991 rows": {"rows": 99_991},
    "`robust`, 200 rows": {"rows": 200} | _build_rule_overrides("robust"),
    "`robust` every 100 rows": _build_rule_overrides("robust", every=100),
    "`sequential` with `robust`, 5 looks": _build_rule_overrides("sequential", test="robust"),
    "`mcnemar` after every row": _build_rule_overrides("mcnemar", every=1),
    "`sequential` after every row": _build_rule_overrides("sequential", every=1),
}
_CELL_COUNT = 40  # of a million rows each, so that a sweep's fixed cost is not charged to one cell


def build_baseline(study: dict[str, Any]) -> baselines.Simulator:
    """Return the Numba loop with the chain, looks and variance test of `study`.

    It omits slices and clusters. For a pool it draws the pool's rows, but no window from them.
    """
    stream = parse_process(study["process"]).build_stream()
    chain = stream.chains[0] if isinstance(stream, SlicedStream) else stream
    row_count = study.get("pool", study["rows"])
    return baselines.build_numba_simulator(chain, row_count, parse_rule(study["rules"][-1]))


def measure_structured_cases(directory: Path) -> Iterator[Measurement]:
    target = Target("at least", 1)
    for name, overrides in STRUCTURED_CASES.items():
        study = BASE_STUDY | overrides
        loop_seconds = time_window(build_baseline(study), 0.2)
        gains = {"gain": np.linspace(0, 0.02, _CELL_COUNT).tolist()}
        run_small_cells = build_sweep_runner(study | {"process": study["process"] | gains})
        for size_label, gatesim_seconds, window_count in (
            ("a million", time_call(partial(run_small_cells, 1000), 2) / _CELL_COUNT, 1000),
            (
                "100 million",
                time_call(partial(build_sweep_runner(study), 100_000), 2),
                100_000,
            ),
        ):
            job = f"{name}, a cell of {size_label} rows"
            yield Measurement(
                job, gatesim_seconds, "the Numba loop", loop_seconds * window_count, target
            )


def measure_varied_cases(directory: Path) -> Iterator[Measurement]:
    for name, overrides in VARIED_CASES.items():
        study = BASE_STUDY | overrides
        gatesim_seconds = time_window(build_sweep_runner(study), 0.4)
        loop_seconds = time_window(build_baseline(study), 0.1)
        yield Measurement(name, gatesim_seconds, "the Numba loop", loop_seconds)
