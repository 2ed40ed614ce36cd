"""Processes whose rows share one random effect: cross-validation splits, and training runs."""

from dataclasses import dataclass
from typing import Annotated, Literal, NoReturn, Self

import numpy as np
from pydantic import Field

from gatesim.core import limits
from gatesim.core.errors import OptionError
from gatesim.core.options import Integer, Number, OpenShare, Rho
from gatesim.gates.batches import RowBatch, VarianceCorrection
from gatesim.gates.designs.folds import FoldCorrection
from gatesim.gates.designs.runs import RunCorrection
from gatesim.gates.scale import Scale
from gatesim.simulation.processes.process import Process

Deviation = Annotated[Number, Field(ge=0)]


class Folds(Process):
    """Each row is the difference of two scores on one cross-validation split.

    Parameters
    ----------
    sd, gain : float
        The standard deviation of the differences within one experiment, and their true mean.
    test_share : float
        Each split's share of the data.
    correlation : float, optional
        That of two splits' differences. By default `test_share`, as the corrected test assumes.
    declared : bool
        Whether the gate is told the design. If not, it takes the splits as independent.
    """

    kind: Literal["folds"] = "folds"
    sd: Annotated[Number, Field(gt=0)]
    gain: Number = 0.0
    test_share: OpenShare
    correlation: Rho | None = None
    declared: bool = True

    def build_stream(self) -> SharedEffectRows:
        correlation = self.test_share if self.correlation is None else self.correlation
        shared_variance = self.sd**2 * correlation / (1 - correlation)
        return SharedEffectRows(self, self.gain, self.sd**2, shared_variance)

    def draw_correction(
        self, row_count: int, window_count: int, rng: np.random.Generator
    ) -> VarianceCorrection:
        return FoldCorrection(self.test_share)


class Runs(Process):
    """Each row is the difference of two models' scores on one item, averaged over training runs.

    Parameters
    ----------
    sd, gain : float
        The standard deviation of the items' true differences, and their true mean.
    runs : int
        The number of runs of each model.
    run_sd : float
        The standard deviation of a run's true value around its model's.
    noise_sd : float
        That of one run's score on one item, around the item's and the run's own.
    declared : bool
        Whether the gate is told the runs. If not, it takes them as repeats.
    """

    kind: Literal["runs"] = "runs"
    sd: Deviation
    gain: Number = 0.0
    runs: Annotated[Integer, Field(ge=2, le=limits.MAX_RUNS)]
    run_sd: Deviation
    noise_sd: Deviation = 0.0
    declared: bool = True

    def build_stream(self) -> SharedEffectRows:
        row_variance = self.sd**2 + 2 * self.noise_sd**2 / self.runs
        return SharedEffectRows(self, self.gain, row_variance, 2 * self.run_sd**2 / self.runs)

    def draw_correction(
        self, row_count: int, window_count: int, rng: np.random.Generator
    ) -> VarianceCorrection:
        """Normal runs' sample variance is independent of their mean, so it is drawn separately."""
        variance, freedom = self.run_sd**2 + self.noise_sd**2 / row_count, self.runs - 1
        variances = variance * rng.chisquare(freedom, (2, window_count)) / freedom
        return RunCorrection(variances, (self.runs, self.runs))


@dataclass(frozen=True)
class SharedEffectRows:
    """Independent normal rows, plus one normal effect that a window's rows share."""

    process: Folds | Runs
    gain: float
    variance: float
    shared_variance: float
    scale = Scale(is_binary=False, is_share=False)

    def compute_inflation(self, row_count: int) -> float:
        return 1 + row_count * self.shared_variance / (self.variance or 1.0)

    def take_every(self, step: int) -> NoReturn:
        raise OptionError(f"a process of kind {self.process.kind!r} has no time to spread over.")

    def shuffle_rows(self) -> Self:
        return self

    def draw_windows(self, row_count: int, window_count: int, rng: np.random.Generator) -> RowBatch:
        values = rng.normal(0, self.variance**0.5, (window_count, row_count))
        values += rng.normal(self.gain, self.shared_variance**0.5, (window_count, 1))
        if not self.process.declared:
            return RowBatch(values)
        return RowBatch(
            values, correction=self.process.draw_correction(row_count, window_count, rng)
        )
