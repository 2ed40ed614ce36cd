"""The real and synthetic streams on which predictions, sizes and calibration are checked."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import gatesim
from gatesim.core.sample import Sample
from gatesim.metrics.scores import Score
from gatesim.simulation.parsing import parse_process

DATA_DIRECTORY = Path(__file__).parents[1] / "studies" / "data"
_BINARY_PARAMETERS = {"discordance": 0.12, "gain": 0.03}
PROCESSES = {
    "independent": _BINARY_PARAMETERS,
    "sticky, rho 0.5": _BINARY_PARAMETERS | {"rho": 0.5},
    "sticky, rho 0.9": _BINARY_PARAMETERS | {"rho": 0.9},
    "error runs of 6 and 4": _BINARY_PARAMETERS
    | {"kind": "error_runs", "accuracy": 0.8, "champion_run": 6, "challenger_run": 4},
    "regimes of 100 rows": _BINARY_PARAMETERS
    | {"kind": "regimes", "swing": 0.08, "regime_rows": 100},
    "independent scores": {"sd": 1, "gain": 0.08},
    "scores, rho 0.7": {"sd": 1, "gain": 0.15, "rho": 0.7},
    "scores that drift": {"sd": 1, "gain": 0.15, "drift": 0.05, "drift_rows": 100},
}


def as_sample(differences: np.ndarray) -> Sample:
    if differences.dtype == np.int8:
        return Sample(("old", "new"), (differences <= 0, differences >= 0))
    return Sample(("old", "new"), (np.zeros(len(differences)), differences), Score())


def draw_sample(process: dict, row_count: int, seed: int) -> Sample:
    stream = parse_process(process).build_stream()
    return as_sample(stream.draw_windows(row_count, 1, np.random.default_rng(seed)).differences[0])


def iterate_real_pairs() -> Iterator[tuple[str, Sample]]:
    """Yield eight pairs of each real stream."""
    elec2 = gatesim.read(DATA_DIRECTORY / "elec2_outcomes.csv.gz", outcomes=True)
    weather = gatesim.read(DATA_DIRECTORY / "weather_outcomes.csv.gz", outcomes=True)
    errors = gatesim.read(DATA_DIRECTORY / "weather_errors.csv.gz", scores="lower")
    for name, sample in (("Elec2", elec2), ("weather", weather), ("weather errors", errors)):
        for model in range(4):
            yield name, sample.select_pair(model, len(sample.names) - 1)
            yield name, sample.select_pair(2 * model, 2 * model + 1)
