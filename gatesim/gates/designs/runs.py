"""Several training runs of each model on the same items. A run's effect is shared by its items."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.choices import TestName
from gatesim.core.sample import Sample
from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.gates.batches import RowBatch


@dataclass(frozen=True, eq=False)
class RunCorrection:
    """Adds each model's variance between runs, with Satterthwaite's degrees of freedom."""

    variances: Array  # [model, window]: of the metric, between that model's runs
    run_counts: tuple[int, int]

    @classmethod
    def from_run_values(cls, champion: Array, challenger: Array) -> RunCorrection:
        """The arrays are [run, window]. A model with one run is given the other's variance."""
        first, second = (
            values if len(values) > 1 else other
            for values, other in ((champion, challenger), (challenger, champion))
        )
        variances = np.array([first.var(axis=0, ddof=1), second.var(axis=0, ddof=1)])
        return cls(variances, (len(champion), len(challenger)))

    def correct_statistics(self, statistics: SufficientStatistics) -> SufficientStatistics:
        run_terms = [
            statistics.row_count**2.0 * variance[:, None] / run_count
            for variance, run_count in zip(self.variances, self.run_counts, strict=True)
        ]
        run_freedoms = [run_count - 1 for run_count in self.run_counts]
        if not all(run_freedoms):  # both terms come from one estimate
            run_terms, run_freedoms = [run_terms[0] + run_terms[1]], [max(run_freedoms)]
        terms = [statistics.variance, *run_terms]
        freedoms = [np.maximum(statistics.unit_count - 1, 1), *run_freedoms]
        variance = np.sum(terms, axis=0)
        denominator = sum(
            (term / variance.clip(1e-300)) ** 2 / freedom
            for term, freedom in zip(terms, freedoms, strict=True)
        )
        has_items = statistics.row_count.max() > 1  # else it is Welch's test of the runs' scores
        return statistics._replace(
            cube_sum=statistics.cube_sum if has_items else None,
            corrected_variance=variance,
            degrees_of_freedom=1 / np.where(variance > 0, denominator, 1.0),
        )

    def scale_champion(self, factor: float) -> RunCorrection:
        return replace(self, variances=self.variances * [[factor**2], [1]])


@dataclass
class RunDesign:
    """The items have a design of their own, whose name and default test it keeps."""

    name: str
    default_test: TestName
    is_ordered: bool
    supports_windows: ClassVar[bool] = False

    def build_batch(self, pair: Sample) -> RowBatch:
        run_values = (pair.compute_run_advantages(model).mean(axis=-1) for model in (0, 1))
        champion, challenger = (values.reshape(len(values), -1) for values in run_values)
        correction = RunCorrection.from_run_values(champion, challenger)
        return replace(RowBatch.from_sample(pair), correction=correction)
