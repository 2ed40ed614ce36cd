"""python -m benchmarks.prediction: how well each model of a history predicts held-out rows.

Each method is fitted to one segment of a stream, and is given the gap of another. It predicts the
promotion rates of the paired test and robust on that other segment's sliding windows.
"""

from collections import defaultdict
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd

import gatesim
from benchmarks.calibration import compute_promotion_rates
from benchmarks.streams import PROCESSES, draw_sample, iterate_real_pairs
from gatesim.analysis.rates import estimate_rule_rates
from gatesim.core.sample import Sample
from gatesim.simulation.engines.engine import Experiment
from gatesim.simulation.history import History
from gatesim.simulation.processes import fitting
from gatesim.simulation.resampling import BlockBootstrap

ROW_COUNTS = (200, 1000)
RULES = gatesim.Paired(), gatesim.Robust()


def iterate_splits(repeat_count: int = 6) -> Iterator[tuple[str, Sample, Sample]]:
    """Yield a stream's name, its history, and the rows to predict."""
    for name, process in PROCESSES.items():
        future = draw_sample(process, 1_000_000, 0)
        for seed in range(1, repeat_count + 1):
            yield name, draw_sample(process, 6000, seed), future
    for name, pair in iterate_real_pairs():
        first, second = (
            pair.take_rows(row_indices) for row_indices in np.array_split(np.arange(len(pair)), 2)
        )
        yield from ((name, first, second), (name, second, first))


def build_sources(sample: Sample, gain: float, row_count: int, chains: dict) -> dict:
    history = History.from_sample(sample)
    gain = float(np.clip(gain, -0.9 * history.discordance, 0.9 * history.discordance))
    return {
        "independent rows": BlockBootstrap.from_history(history, gain, 1),
        "resampling": BlockBootstrap.from_history(history, gain),
        "blocks of a window": BlockBootstrap.from_history(
            history, gain, min(row_count, history.row_count // 8)
        ),
        **{name: chain.with_gain(gain) for name, chain in chains.items()},
    }


def fit_chains(history: Sample) -> dict:
    """Return the fitted chain, and one limited to two states."""
    if not history.is_binary:
        return {}
    with patch.object(fitting, "MAX_STATES", 2):
        two_state_chain = fitting.fit_chain(history.compute_differences())
    return {
        "fitted chain": fitting.fit_chain(history.compute_differences()),
        "chain of 2 states": two_state_chain,
    }


def compute_prediction_errors() -> pd.DataFrame:
    """Return the root mean square prediction error of each method on each stream."""
    errors = defaultdict(list)
    for name, history, future in iterate_splits():
        chains, gap = fit_chains(history), float(future.compute_differences().mean())
        for row_count in ROW_COUNTS:
            observed = compute_promotion_rates([future], RULES, row_count, "sliding")
            for method, source in build_sources(history, gap, row_count, chains).items():
                rates = estimate_rule_rates(
                    Experiment(source, RULES, row_count), 0, "simulate", 20_000
                )
                errors[name, method] += [
                    rate.value - observed_rate
                    for rate, observed_rate in zip(rates, observed, strict=True)
                ]
    table = pd.Series({key: np.sqrt(np.mean(np.square(values))) for key, values in errors.items()})
    return table.unstack(sort=False)


if __name__ == "__main__":
    table = compute_prediction_errors()
    table.loc["all of right and wrong"] = np.sqrt((table.dropna() ** 2).mean())
    print(table.round(3).to_string(na_rep=""))
