"""Rows that are the scores of cross-validation splits, whose training sets overlap."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gatesim.core.choices import TestName
from gatesim.core.sample import Sample
from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.gates.batches import RowBatch


@dataclass(frozen=True)
class FoldCorrection:
    """The corrected resampled t test of Nadeau and Bengio (2003)."""

    test_share: float

    def correct_statistics(self, statistics: SufficientStatistics) -> SufficientStatistics:
        inflation = 1 + statistics.row_count * self.test_share / (1 - self.test_share)
        return statistics._replace(
            cube_sum=None,
            corrected_variance=statistics.variance * inflation,
            degrees_of_freedom=np.maximum(statistics.row_count - 1, 1),
        )

    def scale_champion(self, factor: float) -> FoldCorrection:
        return self


@dataclass
class FoldDesign:
    name: str = "folds"
    default_test: TestName = "paired"
    is_ordered: bool = False
    supports_windows: ClassVar[bool] = False

    def build_batch(self, pair: Sample) -> RowBatch:
        assert pair.test_share is not None
        return replace(RowBatch.from_sample(pair), correction=FoldCorrection(pair.test_share))
