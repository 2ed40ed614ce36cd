"""python -m benchmarks.calibration: the error rates of calibrated gates on held-out rows."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

import gatesim
from benchmarks.streams import DATA_DIRECTORY
from gatesim.core.sample import Sample
from gatesim.simulation.engines.engine import PROMOTED, WINDOWS
from gatesim.simulation.engines.replay import replay_recording
from gatesim.simulation.recording import Recording
from gatesim.simulation.source import Window

ROW_COUNTS = (200, 1000)
STREAMS = {  # the input options, and the tolerance within which two models count as equal
    "elec2_outcomes": ({}, 0.002),
    "weather_outcomes": ({}, 0.002),
    "weather_errors": ({"scores": "lower"}, 0.01),
}


def compute_promotion_rates(
    pairs: list[Sample], rules: tuple, row_count: int, window: str = "contiguous"
) -> np.ndarray:
    counts = sum(
        replay_recording(Recording(pair), rules, row_count, Window(window)) for pair in pairs
    )
    return counts[:, PROMOTED] / counts[:, WINDOWS]


def compute_held_out_rates(
    sample: Sample, tolerance: float, row_count: int, model_count: int | None = None
) -> np.ndarray:
    """Calibrate on each half of the seeds' rows, and evaluate on the other half.

    Return the false promotion rates of the paired test, robust and the calibrated rule on equal
    seeds, followed by their power for the last model, which is the better one.
    """
    last_index, halves = len(sample.names) - 1, np.array_split(np.arange(len(sample)), 2)
    values = [sample.compute_value(model) for model in range(last_index)]
    equal_pairs = [
        (first, second)
        for first, second in permutations(range(last_index), 2)
        if abs(values[first] - values[second]) <= tolerance
    ]
    seeds = replace(
        sample,
        names=sample.names[: model_count or last_index],
        results=sample.results[: model_count or last_index],
    )
    rates = []
    for training_indices, test_indices in (halves, halves[::-1]):
        rules = (
            gatesim.Paired(),
            gatesim.Robust(),
            gatesim.calibrate(seeds.take_rows(training_indices), rows=row_count),
        )
        test_sample = sample.take_rows(test_indices)
        null_rates = compute_promotion_rates(
            [test_sample.select_pair(*pair) for pair in equal_pairs], rules, row_count
        )
        rates.append(
            [
                *null_rates,
                *compute_promotion_rates(
                    [test_sample.select_pair(0, last_index)], rules, row_count, "sliding"
                ),
            ]
        )
    return np.mean(rates, axis=0)


if __name__ == "__main__":
    table = {
        (name, "two seeds" if model_count else "every seed", row_count): compute_held_out_rates(
            gatesim.read(DATA_DIRECTORY / f"{name}.csv.gz", **(options or {"outcomes": True})),
            tolerance,
            row_count,
            model_count,
        )
        for name, (options, tolerance) in STREAMS.items()
        for model_count in (None, 2)
        for row_count in ROW_COUNTS
    }
    columns = pd.MultiIndex.from_product(
        [["false promotion", "power"], ["paired", "robust", "calibrated"]]
    )
    print(pd.DataFrame(table, columns).T.round(3).to_string())
