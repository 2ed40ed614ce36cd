"""Paired tests of binary outcomes, for a gain above a share of the champion's accuracy."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from gatesim.core.arrays import Array
from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.inference.binary_tests import (
    BET_FRACTIONS,
    BinaryTest,
    compute_exact_p_value,
    compute_mcnemar_p_value,
    compute_mixture_p_value,
    compute_score_p_value,
    find_largest_gain,
)

_MIN_SHARE = -1 + 1e-9  # the ratio of two accuracies is not negative


def compute_ratio_score_p_value(wins: Any, losses: Any, both_correct: Any, share: float) -> Array:
    """The score test that the challenger's accuracy exceeds 1 + `share` times the champion's.

    Its variance is at the maximum likelihood estimate under that ratio, as in Tango's test.
    """
    ratio, any_correct = 1 + share, both_correct + wins + losses
    linear = (both_correct + losses) * ratio**2 - any_correct - losses
    discriminant = linear**2 + 4 * (1 + ratio) * losses * share * any_correct
    variance = (abs(discriminant) ** 0.5 - linear) / 2 + any_correct * share
    excess = wins - losses - share * (both_correct + losses)
    return ndtr(-excess / (abs(variance) + 1e-18) ** 0.5)


def compute_ratio_mcnemar_p_value(wins: Any, losses: Any, both_correct: Any, share: float) -> Array:
    """Return the score test's p-value, bounded by the exact one as in `compute_mcnemar_p_value`."""
    score = compute_ratio_score_p_value(wins, losses, both_correct, share)
    exact = compute_exact_p_value(wins, losses)
    if share >= 0:
        return np.maximum(score, exact)
    return np.where(wins > losses, np.minimum(score, exact), score)


def compute_ratio_mixture_p_value(wins: Any, losses: Any, both_correct: Any, share: float) -> Array:
    """As `compute_mixture_p_value`, for bets on challenger - (1 + `share`) * champion."""
    bets = BET_FRACTIONS / (1 + share)
    log_wealth = (
        np.multiply.outer(wins, np.log1p(bets))
        + np.multiply.outer(losses, np.log1p(-BET_FRACTIONS))
        + np.multiply.outer(both_correct, np.log1p(-bets * share))
    )
    return 1 / np.exp(log_wealth.clip(-700, 700)).mean(axis=-1).clip(1)


_RATIO_STATISTICS: dict[Any, Any] = {
    compute_mcnemar_p_value: compute_ratio_mcnemar_p_value,
    compute_score_p_value: compute_ratio_score_p_value,
    compute_mixture_p_value: compute_ratio_mixture_p_value,
}


@dataclass(frozen=True)
class RatioTest(BinaryTest):
    """Tests the statistics of `difference - share * champion + min_gain`, with `champion_sum`."""

    share: float = 0.0

    @classmethod
    def from_binary_test(cls, test: BinaryTest, share: float) -> Self:
        return cls(_RATIO_STATISTICS[test.statistic], test.min_gain, test.inflation, share)

    def compute_p_value(self, statistics: SufficientStatistics) -> Any:
        p_value = self.statistic(*self._get_counts(statistics), max(self.share, _MIN_SHARE))
        return self._apply_cluster_floor(p_value, statistics)

    def compute_lower_bound(self, statistics: SufficientStatistics, alpha: float) -> float:
        """Return the lower bound on one window's shifted mean, by inverting the test."""
        accuracy = statistics.champion_sum / statistics.row_count
        counts = self._get_counts(statistics)
        if not accuracy:
            return self.min_gain
        gain = find_largest_gain(
            lambda gain: self.statistic(*counts, max(gain / accuracy, _MIN_SHARE)) < alpha,
            -accuracy,
        )
        return float(gain - self.share * accuracy + self.min_gain)

    def _get_counts(self, statistics: SufficientStatistics) -> tuple[Any, Any, Any]:
        """Return the effective counts of wins, losses and rows with both models correct."""
        shift = self.min_gain * statistics.row_count - self.share * statistics.champion_sum
        losses = (statistics.differing_count - np.rint(statistics.difference_sum - shift)) / 2
        inflation = self._compute_inflation(statistics)
        counts = statistics.differing_count - losses, losses, statistics.champion_sum - losses
        return counts[0] / inflation, counts[1] / inflation, counts[2] / inflation
