"""The seeded tables and the studies that the benchmarks share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit

import gatesim
from gatesim.metrics import METRICS

STICKY = {"discordance": 0.07, "gain": 0.01, "rho": 0.5}
THREE_RULES = ["naive", "margin", "mcnemar"]
PAIR_ARGUMENTS = ("--champion", "old", "--challenger", "new")


def build_sweep_runner(study: dict[str, Any], workers: int = 1) -> Callable[[int], Any]:
    """Return a function that runs `study` with a given replicate count."""
    return lambda replicates: gatesim.sweep(study | {"replicates": replicates}, workers=workers)


def draw_outcomes(row_count: int) -> pl.DataFrame:
    """Return autocorrelated binary outcomes of `old` and `new`, with an id and a region."""
    rng = np.random.default_rng(row_count)
    stream = gatesim.Sticky(discordance=0.1, gain=0.01, rho=0.6).build_stream()
    differences = stream.draw_windows(row_count, 1, rng).differences[0]
    is_correct = rng.random(row_count) < 0.85
    old, new = (
        np.where(differences == 0, is_correct, differences == sign).astype(np.int8)
        for sign in (-1, 1)
    )
    return pl.DataFrame(
        {
            "id": np.arange(row_count),
            "old": old,
            "new": new,
            "region": rng.integers(30, size=row_count),
        }
    )


def draw_features(row_count: int) -> pl.DataFrame:
    """Return `draw_outcomes` with 50 extra columns that are independent of the outcomes."""
    rng, table = np.random.default_rng(row_count + 1), draw_outcomes(row_count)
    columns: dict[str, Any] = {
        "time": np.datetime64("2026-01-01", "ms") + 1000 * np.arange(row_count),
        "signup": np.datetime64("2020-01-01") + rng.integers(2000, size=row_count),
    }
    for index in range(24):
        columns[f"number_{index}"] = rng.standard_normal(row_count).round(4)
    for index, value_count in enumerate(np.geomspace(2, row_count, 22).astype(int)):
        codes = pl.Series(rng.integers(value_count, size=row_count))
        columns[f"category_{index}"] = "c" + codes.cast(pl.String) if index % 3 == 0 else codes
    return table.hstack(pl.DataFrame(columns))


def draw_probabilities(row_count: int) -> pl.DataFrame:
    """Return a label `y`, and probabilities of `old` and `new` with autocorrelated errors."""
    rng = np.random.default_rng(row_count)
    label = (rng.random(row_count) < 0.3).astype(np.int8)
    shared_noise, *model_noises = lfilter([0.6], [1, -0.8], rng.standard_normal((3, row_count)))
    old, new = (
        expit(separation * (label - 0.6) + 0.8 * shared_noise + 0.6 * noise)
        for separation, noise in zip((1.5, 1.55), model_noises, strict=True)
    )
    return pl.DataFrame({"y": label, "old": old, "new": new})


def get_metric_options(metric: str) -> dict[str, Any]:
    """Return the options that evaluate the table of `draw_probabilities` with `metric`."""
    needs_classes = METRICS[metric].reads in ("classes", "positive class")
    parameter = METRICS[metric].parameter
    return (
        {"metric": metric}
        | ({parameter: 0.6} if parameter else {})
        | ({"threshold": 0.5} if needs_classes else {})
    )


def draw_retrains(row_count: int, retrain_count: int = 100) -> pl.DataFrame:
    """Return binary outcomes of a first model and its retrains, null before each exists."""
    rng = np.random.default_rng(row_count)
    difficulty, period = rng.random(row_count, np.float32), row_count // (retrain_count + 1)
    models = {}
    for index, accuracy in enumerate(rng.normal(0.85, 0.01, retrain_count + 1)):
        remaining_difficulty = difficulty[index * period :]
        is_correct = (
            remaining_difficulty + 0.3 * (rng.random(len(remaining_difficulty), np.float32) - 0.5)
            < accuracy
        )
        missing = pl.repeat(None, index * period, dtype=pl.Int8, eager=True)
        models[f"model_{index:03}"] = missing.append(pl.Series(is_correct.view(np.int8)))
    return pl.DataFrame(models)


def write_table(
    draw_table: Callable[[int], pl.DataFrame], row_count: int, directory: Path, suffix: str = "csv"
) -> Path:
    """Return the path of `draw_table(row_count)`, and write the file if it does not exist."""
    path = directory / f"{draw_table.__name__}_{row_count}.{suffix}"
    if not path.exists():
        getattr(draw_table(row_count), f"write_{suffix}")(path)
    return path


def format_flags(options: dict[str, Any]) -> list[Any]:
    """Return the command-line arguments for the keywords in `options`."""
    names = ("--slice" if key == "slices" else f"--{key.replace('_', '-')}" for key in options)
    return [part for pair in zip(names, options.values(), strict=True) for part in pair]
