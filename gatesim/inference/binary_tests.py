"""One-sided paired tests of binary outcomes, from the cumulative counts of wins and losses."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv, ndtr, ndtri

from gatesim.core.arrays import Array
from gatesim.core.sufficient_statistics import SufficientStatistics

# The e-process's bets, as fractions of the largest one that keeps its wealth positive. Squaring
# concentrates them near zero, where they detect the small gains of long windows.
BET_FRACTIONS = ((np.arange(32) + 0.5) / 32) ** 2
_BATCH_SIZE = 20_000  # p-values; the e-process stores several dozen numbers for each


def compute_exact_p_value(wins: Any, losses: Any) -> Array:
    """Return McNemar's exact p-value: the upper tail of a binomial with probability 0.5."""
    return np.where(wins > 0, betainc(np.maximum(wins, 1e-300), losses + 1, 0.5), 1.0)


def _compute_score_z(wins: Any, losses: Any, row_count: Any, min_gain: Any) -> Any:
    linear = (2 * row_count - wins + losses) * min_gain - wins - losses
    constant = -losses * min_gain * (1 - min_gain)
    # Operators only, so that plain floats stay fast. `abs` absorbs rounding around zero.
    loss_probability = (abs(linear**2 - 8.0 * row_count * constant) ** 0.5 - linear) / (
        4 * row_count
    )
    variance = row_count * (2 * loss_probability + min_gain * (1 - min_gain))
    return (wins - losses - row_count * min_gain) / (abs(variance) + 1e-18) ** 0.5


def compute_score_p_value(wins: Any, losses: Any, row_count: Any, min_gain: Any) -> Array:
    """Return the p-value of Tango's (1998) score test that the gain is above `min_gain`."""
    return ndtr(-_compute_score_z(wins, losses, row_count, min_gain))


def compute_mcnemar_p_value(wins: Any, losses: Any, row_count: Any, min_gain: float) -> Array:
    """Return the exact p-value if `min_gain` is 0, and Tango's otherwise.

    Tango's p-value is bounded by the exact one, so that a lower `min_gain` never gives a larger
    p-value.
    """
    exact = compute_exact_p_value(wins, losses)
    if not min_gain:
        return exact
    score = compute_score_p_value(wins, losses, row_count, min_gain)
    if min_gain > 0:
        return np.maximum(score, exact)
    return np.where(wins > losses, np.minimum(score, exact), score)


def compute_mixture_p_value(wins: Any, losses: Any, row_count: Any, min_gain: Any) -> Array:
    """Return the reciprocal of an e-process: the mean wealth of bets that rows exceed `min_gain`.

    Each bet's wealth is a supermartingale if the gain is at most `min_gain`, so by Ville's
    inequality the mean ever reaches 1/alpha with probability at most alpha.
    """
    wins, losses, row_count, min_gain = (
        np.asarray(x)[..., None] for x in (wins, losses, row_count, min_gain)
    )
    bets = BET_FRACTIONS / (1 + min_gain)
    log_wealth = (
        wins * np.log1p(bets * (1 - min_gain))
        + losses * np.log1p(-BET_FRACTIONS)
        + (row_count - wins - losses) * np.log1p(-bets * min_gain)
    )
    return 1 / np.exp(log_wealth.clip(-700, 700)).mean(axis=-1).clip(1)


def is_significant(p_value: Any, alpha: Any) -> Any:
    """Return `p_value < alpha`, counting a p-value within rounding error of `alpha` as equal."""
    return p_value < alpha * (1 - 1e-12)


@dataclass(frozen=True)
class BinaryTest:
    """A test that the gain is above `min_gain`, for independent rows or clusters."""

    statistic: Callable[[Any, Any, Any, Any], Array] = compute_mcnemar_p_value
    min_gain: float = 0.0
    inflation: float = 1.0  # the counts are divided by it, to adjust for dependence (Rao and Scott)

    def compute_p_value(self, statistics: SufficientStatistics) -> Any:
        wins, losses, row_count = self._compute_effective_counts(statistics)
        return self._apply_cluster_floor(
            self.statistic(wins, losses, row_count, self.min_gain), statistics
        )

    @staticmethod
    def _apply_cluster_floor(p_value: Any, statistics: SufficientStatistics) -> Any:
        """Bound `p_value` from below, so that a window dominated by one cluster cannot pass."""
        if statistics.by_cluster is None:
            return p_value
        return np.maximum(
            p_value, ndtr(-statistics.row_count / np.sqrt(statistics.by_cluster.size_square_sum))
        )

    def is_passing(self, wins: Array, losses: Array, row_count: Array, alpha: Array) -> Array:
        """Return which counts are significant. The arrays are 1-D, and are processed in batches."""
        passed = np.empty(len(wins), bool)
        for start in range(0, len(wins), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            p_values = self.compute_p_value(
                SufficientStatistics(
                    row_count[batch], wins[batch] - losses[batch], wins[batch] + losses[batch]
                )
            )
            passed[batch] = is_significant(p_values, alpha[batch])
        return passed

    def can_reject(self, statistics: SufficientStatistics, alpha: Any) -> Any:
        """Return False where a cheap bound (Zubkov and Serov, 2013) proves the exact test fails."""
        if self.statistic is not compute_mcnemar_p_value or self.min_gain:
            return True
        threshold = ndtri(np.clip(alpha, 1e-300, 0.5)) ** 2 * statistics.square_sum
        return (statistics.difference_sum > 0) & (
            1.39 * statistics.difference_sum**2.0 >= threshold
        )

    def compute_lower_bound(self, statistics: SufficientStatistics, alpha: float) -> float:
        """Return the lower confidence bound on one window's gain, at level `alpha`."""
        wins, losses, row_count = map(float, self._compute_effective_counts(statistics))
        if self.statistic is compute_mixture_p_value:
            return find_largest_gain(
                lambda gain: compute_mixture_p_value(wins, losses, row_count, gain) < alpha
            )
        score = _compute_tango_bound(wins, losses, row_count, alpha)
        if self.min_gain:
            return score
        # Given the discordant rows, Clopper and Pearson's bound has the exact test's sign.
        win_probability = betaincinv(wins, losses + 1, alpha) if wins else 0.0
        exact = float((2 * win_probability - 1) * (wins + losses) / row_count)
        return exact if score <= 0 < exact else min(exact, score)

    def compute_interval_end(self, statistics: SufficientStatistics, tail: float) -> float:
        """Return the lower end of Tango's interval for one window."""
        wins, losses, row_count = map(float, self._compute_effective_counts(statistics))
        return _compute_tango_bound(wins, losses, row_count, tail)

    def _compute_effective_counts(self, statistics: SufficientStatistics) -> tuple[Any, Any, Any]:
        inflation = self._compute_inflation(statistics)
        return (
            statistics.wins / inflation,
            statistics.losses / inflation,
            statistics.row_count / inflation,
        )

    def _compute_inflation(self, statistics: SufficientStatistics) -> Any:
        inflation, gain, clusters = self.inflation, self.min_gain, statistics.by_cluster
        if clusters:  # the design effect: the variance inflation due to clusters, under the null
            cluster_square_sum = clusters.square_sum - gain * (
                2 * clusters.cross_product_sum - gain * clusters.size_square_sum
            )
            row_square_sum = statistics.square_sum - gain * (
                2 * statistics.difference_sum - gain * statistics.row_count
            )
            inflation = inflation * np.maximum(
                cluster_square_sum / np.maximum(row_square_sum, 1e-300), 1.0
            )
        return inflation


def _compute_tango_bound(wins: float, losses: float, row_count: float, alpha: float) -> float:
    critical_value = -float(ndtri(alpha))
    # The bound is below the observed gain by at most `critical_value` maximal standard errors.
    observed_gain = (wins - losses) / row_count
    low = max(observed_gain - critical_value / sqrt(row_count) - 1e-9, -1 + 1e-12)
    return find_largest_gain(
        lambda gain: _compute_score_z(wins, losses, row_count, gain) > critical_value,
        low,
        observed_gain,
    )


def find_largest_gain(
    is_rejected: Callable[[float], Any], low: float = -1 + 1e-12, high: float = 1 - 1e-12
) -> float:
    """Return the largest null gain in [`low`, `high`] that is rejected, by bisection."""
    while high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if is_rejected(middle) else (low, middle)
    return low
