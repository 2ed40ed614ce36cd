"""Sizes, audits and backtests."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gatesim
from benchmarks import inputs, peers
from benchmarks.results import Measurement, Target
from benchmarks.timing import (
    GATESIM_ARGUMENTS,
    ROOT,
    time_call,
    time_interleaved_processes,
    time_process,
)
from gatesim.metrics import METRICS

_TIME_TARGET = Target("under", 10)
_STICKY = {"discordance": 0.07, "rho": 0.5}
_SLICE = {"slice_share": 0.001, "discordance": 0.2}

# The gains are those whose answer is about 57 million rows.
LARGE_SIZES = {
    "`mcnemar`, independent rows": {"rule": "mcnemar", "gain": 8.7e-5, "discordance": 0.07},
    "`mcnemar`, rho 0.5": {"rule": "mcnemar", "gain": 1.09e-4} | _STICKY,
    "`robust`, rho 0.5": {"rule": "robust", "gain": 2e-4} | _STICKY,
    "a drop of 0.15 in a slice of 0.001": {"drop": 0.15} | _SLICE,
    "a drop of 0.05 in a slice of 0.001, rho 0.5": {"drop": 0.05, "rho": 0.5} | _SLICE,
}


def measure_sizes(directory: Path) -> Iterator[Measurement]:
    size_seconds = time_call(lambda: gatesim.size(gain=0.01, discordance=0.07, rule="mcnemar"), 5)
    peer_seconds = 100 * time_call(lambda: peers.compute_scipy_exact_power(4507, 0.07, 0.01), 20)
    yield Measurement(
        "an exact size for `mcnemar`", size_seconds, "100 power sums in SciPy", peer_seconds
    )
    for name, options in LARGE_SIZES.items():
        process = time_process(
            [*GATESIM_ARGUMENTS, "size", *inputs.format_flags(options), "--json"], directory
        )
        job = f"`gatesim size`: {name} ({json.loads(process.output)['rows']:,} rows)"
        yield Measurement(job, process.seconds, target=_TIME_TARGET)


def measure_audit(directory: Path) -> Iterator[Measurement]:
    path = ROOT / "studies" / "data" / "elec2_outcomes.csv.gz"
    command = [
        *GATESIM_ARGUMENTS,
        "audit",
        path,
        "--champion",
        "seed_00",
        "--challenger",
        "lag",
        "--outcomes",
    ]
    (process,) = time_interleaved_processes(command, directory=directory, repeat_count=3)
    yield Measurement("`gatesim audit`, with its report", process.seconds)


def measure_metrics(directory: Path) -> Iterator[Measurement]:
    label, old, new = (column.to_numpy() for column in inputs.draw_probabilities(100_000))
    options_by_metric = {
        f"`{name}`": {"label": label} | inputs.get_metric_options(name)
        for name in METRICS
        if name != "mape"  # labels of 0
    }
    for name, options in (options_by_metric | {"scores": {"scores": "higher"}}).items():
        for function_name, call in (
            ("size", partial(gatesim.size, gain="2%", history=(old, new), **options)),
            ("audit", partial(gatesim.audit, old, new, **options)),
        ):
            yield Measurement(f"`{function_name}`, {name}", time_call(call), target=_TIME_TARGET)


def measure_backtests(directory: Path) -> Iterator[Measurement]:
    for name, suffix in (("Parquet", "parquet"), ("CSV", "csv")):
        path = inputs.write_table(inputs.draw_retrains, 10**6, directory, suffix)
        process = time_process(
            [*GATESIM_ARGUMENTS, "backtest", path, "--outcomes", "--rows", 2000], directory
        )
        job = f"`gatesim backtest` of 100 retrains on a million rows of {name}, with its report"
        yield Measurement(job, process.seconds, target=_TIME_TARGET)
        yield Measurement(
            "its peak memory", process.megabytes, target=Target("under", 1000), unit="MB"
        )
