"""Simulation of years of retrains.

A gate's promotion probability depends only on the gain, so one power curve, from any engine,
replaces drawing the windows of each year.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import ndtr, ndtri

from gatesim.core import limits
from gatesim.core.arrays import Array
from gatesim.core.errors import ImpossibleProcessError
from gatesim.core.options import Integer, Number, Options
from gatesim.simulation.engines.engine import PROMOTED, WINDOWS, Experiment
from gatesim.simulation.engines.select import choose_engine

MEASURES = ("live_gain", "promotions", "harmful_promotions")
CURVE_POINT_COUNT = 33  # initial points of the power curve, which is refined where it is steep
_MAX_PROBIT_STEP, _MAX_REFINEMENTS = 1.5, 10
_BATCH_COUNT = 16  # each with an independent curve, so that the errors include the curve's
_TABLE_SIZE, _YEAR_CHUNK_SIZE = 8192, 20_000


class Retrains(Options):
    """`count` retrained models, whose true values have standard deviation `variation`.

    The live model loses `decay` before each retrain, up to `most_decay` in total.
    """

    count: Annotated[Integer, Field(ge=1, le=limits.MAX_RETRAINS)] = 52
    variation: Annotated[Number, Field(ge=0)]
    decay: Annotated[Number, Field(ge=0)] = 0.0
    most_decay: Annotated[Number, Field(ge=0)] | None = None

    def compute_decay_losses(self) -> Array:
        """Return a model's cumulative decay before each retrain, if it is never replaced."""
        losses = self.decay * np.arange(1, self.count + 1)
        return losses if self.most_decay is None else losses.clip(max=self.most_decay)


def get_curve_window_count(year_count: int) -> int:
    """Return the windows per gain, which makes the curve's error similar to that of the years."""
    return int(np.clip(year_count, 2000, 64_000))


def simulate_years(
    build_experiment: Callable[[float], Experiment],
    retrains: Retrains,
    year_count: int,
    seed: np.random.SeedSequence,
) -> Array:
    """Return [rule, column]: the year count, then each of `MEASURES` with its standard error."""
    rng = np.random.Generator(np.random.SFC64(seed))
    max_gain = 8 * retrains.variation + retrains.compute_decay_losses()[-1] + 1e-12
    grid = np.linspace(-max_gain, max_gain, _TABLE_SIZE + 1)
    gains, rates = _measure_power_curves(
        build_experiment, max_gain, get_curve_window_count(year_count) // _BATCH_COUNT, seed, rng
    )
    years_per_batch = -(-year_count // _BATCH_COUNT)
    means = []
    for batch_rates in rates:
        # The probit of power is nearly linear between the measured gains.
        tables = ndtr(
            [np.interp(grid, gains, curve) for curve in ndtri(batch_rates.T).clip(-4.5, 4.5)]
        )
        means.append(_simulate_year_means(tables, max_gain, retrains, years_per_batch, rng))
    errors = np.std(means, axis=0, ddof=1) / np.sqrt(_BATCH_COUNT)
    estimates = np.stack([np.mean(means, axis=0), errors], axis=-1).reshape(len(errors), -1)
    return np.column_stack([np.full(len(estimates), years_per_batch * _BATCH_COUNT), estimates])


def _measure_power_curves(
    build_experiment: Callable[[float], Experiment],
    max_gain: float,
    window_count: int,
    seed: np.random.SeedSequence,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Return gains, dense near 0 where power rises, and the rates [batch, gain, rule] at them."""
    null_experiment = build_experiment(0.0)
    standard_error = null_experiment.source.draw_windows(
        min(null_experiment.row_count, 5000), 40, rng
    ).differences.std() / np.sqrt(null_experiment.row_count)
    gain_scale = min(2 * standard_error + 1e-12, max_gain)
    pending_gains = gain_scale * np.sinh(
        np.linspace(-1, 1, CURVE_POINT_COUNT) * np.arcsinh(max_gain / gain_scale)
    )
    rates_by_gain = {}
    for _ in range(_MAX_REFINEMENTS):
        for gain, gain_seed in zip(
            pending_gains.tolist(), seed.spawn(len(pending_gains)), strict=True
        ):
            with suppress(ImpossibleProcessError):  # beyond the feasible gains, the curve is flat
                experiment = build_experiment(gain)
                engine = choose_engine(experiment)(experiment, window_count * _BATCH_COUNT)
                tallies = np.array(
                    [
                        engine(window_count, batch_seed)
                        for batch_seed in gain_seed.spawn(_BATCH_COUNT)
                    ]
                )
                rates_by_gain[gain] = tallies[..., PROMOTED] / tallies[..., WINDOWS]
        gains = np.array(sorted(rates_by_gain))
        rates = np.stack([rates_by_gain[gain] for gain in gains], axis=1)
        # A margin moves the steep region away from 0, to where the initial gains are sparse.
        probit_steps = abs(np.diff(ndtri(rates.mean(axis=0)).clip(-3, 3), axis=0)).max(axis=1)
        pending_gains = (gains[1:] + gains[:-1])[probit_steps > _MAX_PROBIT_STEP] / 2
        if not len(pending_gains):
            break
    return gains, rates


def _simulate_year_means(
    tables: Array, max_gain: float, retrains: Retrains, year_count: int, rng: np.random.Generator
) -> Array:
    """Return means [rule, measure]. `tables` [rule, gain] are promotion rates within `max_gain`."""
    # 16 random bits select a model's value among the quantiles, and 16 decide its promotion.
    step, level_count = 2 * max_gain / _TABLE_SIZE, 2**16
    values = (_compute_normal_quantiles(level_count) * (retrains.variation / step)).astype(
        np.float32
    )
    thresholds = np.rint(tables * level_count).astype(np.int32)
    decay = np.float32(retrains.decay / step)
    sums = np.zeros((len(tables), len(MEASURES)))
    for start in range(0, year_count, _YEAR_CHUNK_SIZE):
        chunk_size = min(_YEAR_CHUNK_SIZE, year_count - start)
        live_values = np.tile(values[rng.integers(level_count, size=chunk_size)], (len(tables), 1))
        max_decay = np.float32((retrains.most_decay or 0) / step)
        floors = live_values - max_decay
        for _ in range(retrains.count):
            quantile_indices, uniforms = (
                rng.bit_generator.random_raw(chunk_size // 2 + 1)
                .view(np.uint16)[: 2 * chunk_size]
                .reshape(2, -1)
            )
            challenger = values.take(quantile_indices)
            live_values -= decay
            for live_value, floor, table, total in zip(
                live_values, floors, thresholds, sums, strict=True
            ):
                if retrains.most_decay is not None:
                    np.maximum(live_value, floor, out=live_value)
                gain = challenger - live_value
                is_promoted = uniforms < table.take(
                    (gain + np.float32(_TABLE_SIZE / 2 + 0.5)).astype(np.intp), mode="clip"
                )
                if retrains.most_decay is not None:
                    np.copyto(floor, challenger - max_decay, where=is_promoted)
                gain *= is_promoted
                live_value += gain
                total += (
                    live_value.sum() * step,
                    np.count_nonzero(is_promoted),
                    np.count_nonzero(gain < 0),
                )
    return sums / (year_count * np.array([retrains.count, 1, 1]))


@cache
def _compute_normal_quantiles(count: int) -> Array:
    return ndtri((np.arange(count) + 0.5) / count)
