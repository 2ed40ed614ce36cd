"""The parts of a run, by the names that `python -m benchmarks` takes."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import (
    analyses,
    bootstrap,
    cases,
    decisions,
    features,
    readings,
    simulations,
    startup,
    studies,
)
from benchmarks.results import Result


class Part(NamedTuple):
    """One table of the results. `measure` takes a directory for temporary files."""

    title: str
    measure: Callable[[Path], Iterator[Result]]


PARTS = {
    "main": Part("The main study", studies.measure_main_study),
    "release": Part("Against the last release", studies.measure_against_release),
    "rules": Part("Built-in rules on binary outcomes", simulations.measure_rules),
    "grid": Part("The everyday grid", simulations.measure_grid),
    "functions": Part("A user's vectorised function", simulations.measure_functions),
    "resampling": Part("Resampled windows", simulations.measure_resampling),
    "years": Part("Simulated years", simulations.measure_years),
    "structured": Part("Pools, clusters and slices", cases.measure_structured_cases),
    "varied": Part("Other processes and rules", cases.measure_varied_cases),
    "decide": Part("Decisions in Python", decisions.measure_decide),
    "bootstrap": Part("Weights and functions", bootstrap.measure_against_bootstrap),
    "files": Part("Decisions on files", decisions.measure_file_decisions),
    "readings": Part("The check of other readings", readings.measure_design_check),
    "size": Part("Sizes", analyses.measure_sizes),
    "audit": Part("The audit of Elec2", analyses.measure_audit),
    "metrics": Part("Every metric, from a history of 100,000 rows", analyses.measure_metrics),
    "backtest": Part("Backtests", analyses.measure_backtests),
    "compiling": Part("The first sweep", startup.measure_compilation),
    "estimates": Part("The estimate of `--dry-run`", startup.measure_estimates),
    "features": Part(
        "Other features, at a usual size and at ten times that", features.measure_features
    ),
}
