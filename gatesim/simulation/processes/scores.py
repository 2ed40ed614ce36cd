"""Normal score differences, with autocorrelation, overlapping forecasts and slow drift."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gatesim.core.arrays import Array
from gatesim.core.errors import OptionError
from gatesim.core.options import Integer, Number, Rho, Share
from gatesim.gates.batches import RowBatch
from gatesim.gates.scale import Scale
from gatesim.simulation.processes.process import MeanLength, Process


class Scores(Process):
    """Each row's difference between the two models' scores is normal.

    Parameters
    ----------
    sd, gain : float
        The standard deviation and the mean of the difference.
    rho : float
        The correlation of adjacent rows, which falls by that factor with each further row.
    horizon : int
        Instead of `rho`: each row is a sum over this many steps, as overlapping forecasts are.
    drift, drift_rows : float
        The share of the variance that drifts slowly, and about how many rows a drift lasts.
    """

    kind: Literal["scores"] = "scores"
    sd: Annotated[Number, Field(gt=0)]
    gain: Number = 0.0
    rho: Rho = 0.0
    horizon: Annotated[Integer, Field(ge=1, le=10_000)] = 1
    drift: Share = 0.0
    drift_rows: MeanLength = 1000.0

    @model_validator(mode="after")
    def _check_single_autocorrelation(self) -> Self:
        if self.rho and self.horizon > 1:
            message = (
                f"rho={self.rho:g} and horizon={self.horizon} are mutually exclusive. Set only one."
            )
            raise OptionError(message, ("horizon",))
        return self

    def build_stream(self) -> NormalRows:
        drift_rho = float(np.exp(-1 / self.drift_rows))
        return NormalRows(self.sd, self.gain, self.rho, self.horizon, self.drift, drift_rho)


@dataclass(frozen=True)
class NormalRows:
    """Every `step`-th row of the stream of `Scores`. Its `repr` keys the random streams."""

    sd: float
    gain: float
    rho: float = 0.0
    horizon: int = 1
    drift: float = 0.0
    drift_rho: float = 0.0
    step: int = 1
    scale = Scale(is_binary=False, is_share=False)

    @property
    def key(self) -> str:
        """Equal for streams with equal parameters, which then share random streams."""
        return repr(self.shuffle_rows() if self.is_independent else self)

    @property
    def is_independent(self) -> bool:
        return not (self.rho or self.drift) and self.horizon <= self.step

    @property
    def variance(self) -> float:
        return self.sd**2

    def compute_inflation(self, row_count: int) -> float:
        return float(
            self.compute_sum_variance(np.array([row_count]))[0] / row_count / self.variance
        )

    def take_every(self, step: int) -> NormalRows:
        return replace(self, step=self.step * step)

    def shuffle_rows(self) -> NormalRows:
        return NormalRows(self.sd, self.gain)

    def draw_windows(self, row_count: int, window_count: int, rng: np.random.Generator) -> RowBatch:
        if self.horizon > self.step:
            steps = rng.standard_normal(
                (window_count, row_count * self.step + self.horizon)
            ).cumsum(axis=1)
            sums = steps[:, self.horizon :] - steps[:, : -self.horizon]
            values = sums[:, :: self.step] / np.sqrt(self.horizon)
        else:
            values = _draw_ar1(self.rho**self.step, (window_count, row_count), rng)
        values *= self.sd * np.sqrt(1 - self.drift)
        if self.drift:
            drift_component = _draw_ar1(self.drift_rho**self.step, (window_count, row_count), rng)
            values += self.sd * np.sqrt(self.drift) * drift_component
        values += self.gain
        return RowBatch(values)

    def compute_sum_variance(self, row_counts: Array) -> Array:
        """Return the variance of a sum of consecutive rows, for each of `row_counts`."""
        short_range = _compute_ar1_sum_variance(self.rho**self.step, row_counts)
        for lag in range(1, -(-self.horizon // self.step)):
            short_range += 2 * (1 - lag * self.step / self.horizon) * (row_counts - lag).clip(0)
        drift_component = _compute_ar1_sum_variance(self.drift_rho**self.step, row_counts)
        return self.sd**2 * ((1 - self.drift) * short_range + self.drift * drift_component)


def _draw_ar1(rho: float, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    values = rng.standard_normal(shape)
    if rho:
        from gatesim.simulation.processes.kernels import apply_autoregression

        apply_autoregression(values, rho)
    return values


def _compute_ar1_sum_variance(rho: float, row_counts: Array) -> Array:
    if not rho:
        return row_counts + 0.0
    return row_counts + 2 * rho / (1 - rho) * (
        row_counts + np.expm1(row_counts * np.log(rho)) / (1 - rho)
    )
