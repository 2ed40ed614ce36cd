"""The one-sided paired test for real-valued contributions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from gatesim.core.sufficient_statistics import SufficientStatistics

_SKEWNESS_THRESHOLD = 2.0  # in standard errors of the skewness of normal rows
_SKEWNESS_MULTIPLIER = 1.25  # the sample skewness underestimates that of a heavy tail
_UNITS_PER_SIGN_TRIAL = 5  # with a negative `min_gain`, ties also support the challenger


@dataclass(frozen=True)
class MeanTest:
    """The paired t test that the gain is above `min_gain`, for independent rows or clusters.

    Without `is_mean` the rows are influence values, and are referred to the normal distribution,
    as in DeLong's test.
    """

    min_gain: float = 0.0
    inflation: float = 1.0  # multiplies the variance, to adjust for dependence
    is_mean: bool = True
    is_share: bool = False
    is_discrete: bool = False  # apply a continuity correction, as for F1
    is_plain: bool = False  # an uncorrected z test, as used for futility
    max_degrees_of_freedom: int | None = None  # if the variance comes from a jackknife

    def compute_p_value(self, statistics: SufficientStatistics) -> Any:
        t = (
            self._compute_corrected_sum(statistics) - statistics.row_count * self.min_gain
        ) / self._compute_standard_error(statistics)
        if self.is_plain:
            return ndtr(-t)
        t = np.clip(t, -1e50, 1e50)
        # Rare large losses inflate the t test's size, so Hall's (1992) transform must also pass.
        correction = self._compute_skewness_correction(statistics)
        t = np.where(
            t > 0,
            np.minimum(t, t + correction * t**2 + correction**2 * t**3 / 3 + correction / 2),
            t,
        )
        degrees_of_freedom = self._get_degrees_of_freedom(statistics)
        return np.maximum(
            ndtr(-t) if degrees_of_freedom is None else stdtr(degrees_of_freedom, -t),
            self._compute_sign_test_bound(statistics),
        )

    def can_reject(self, statistics: SufficientStatistics, alpha: Any) -> Any:
        """Return False where a z test fails, which is much cheaper than evaluating the t test."""
        return statistics.difference_sum - statistics.row_count * self.min_gain > -ndtri(
            alpha
        ) * self._compute_standard_error(statistics)

    def compute_lower_bound(self, statistics: SufficientStatistics, alpha: float) -> float:
        """Return the lower confidence bound on one window's gain, at level `alpha`."""
        critical_value = self._compute_critical_value(statistics, alpha)
        correction = float(self._compute_skewness_correction(statistics))
        if correction and critical_value < np.inf:
            critical_value = max(
                critical_value,
                (np.cbrt(1 + 3 * correction * (critical_value - correction / 2)) - 1) / correction,
            )
        return float(
            (
                self._compute_corrected_sum(statistics)
                - critical_value * self._compute_standard_error(statistics)
            )
            / statistics.row_count
        )

    def compute_interval_end(self, statistics: SufficientStatistics, tail: float) -> float:
        """Return the lower end of the standard t interval for one window."""
        return float(
            (
                statistics.difference_sum
                - self._compute_critical_value(statistics, tail)
                * self._compute_standard_error(statistics)
            )
            / statistics.row_count
        )

    def _compute_corrected_sum(self, statistics: SufficientStatistics) -> Any:
        """Return the difference sum, minus a continuity correction if `is_discrete` is true.

        The correction is the size of a typical nonzero row, which approximates McNemar's exact
        test.
        """
        if not self.is_discrete:
            return statistics.difference_sum
        return statistics.difference_sum - np.sqrt(
            statistics.row_variance / np.maximum(statistics.differing_count, 1)
        )

    def _compute_standard_error(self, statistics: SufficientStatistics) -> Any:
        variance = statistics.corrected_variance
        variance = statistics.variance if variance is None else variance
        return np.sqrt(variance * self.inflation) + 1e-150

    def _get_degrees_of_freedom(self, statistics: SufficientStatistics) -> Any:
        if statistics.degrees_of_freedom is not None:
            return np.minimum(statistics.degrees_of_freedom, self.max_degrees_of_freedom or np.inf)
        if self.max_degrees_of_freedom:
            return np.clip(statistics.unit_count - 1, 1, self.max_degrees_of_freedom)
        return (
            np.maximum(statistics.unit_count - 1, 1)
            if self.is_mean or statistics.by_cluster
            else None
        )

    def _compute_critical_value(self, statistics: SufficientStatistics, alpha: float) -> float:
        degrees_of_freedom = self._get_degrees_of_freedom(statistics)
        if (statistics.unit_count < 2 and not statistics.corrected_variance) or alpha < 1e-100:
            return np.inf
        return -float(
            ndtri(alpha) if degrees_of_freedom is None else stdtrit(degrees_of_freedom, alpha)
        )

    def _compute_skewness_correction(self, statistics: SufficientStatistics) -> Any:
        """Return `skewness / (3 * sqrt(unit_count))`, scaled, if significantly negative; else 0."""
        if statistics.cube_sum is None:
            return 0.0
        clusters, unit_count = statistics.by_cluster, statistics.unit_count
        square_sum, cube_sum = (
            (clusters.square_sum, clusters.cube_sum)
            if clusters
            else (statistics.square_sum, statistics.cube_sum)
        )
        mean = statistics.difference_sum / unit_count
        variance = (
            np.maximum(square_sum / unit_count - mean**2, 1e-6 * square_sum / unit_count) + 1e-100
        )
        skewness = (
            cube_sum / unit_count - 3 * mean * square_sum / unit_count + 2 * mean**3
        ) / variance**1.5
        skewness = np.maximum(skewness, -np.sqrt(unit_count))  # a lower one is rounding error
        is_left_skewed = (skewness < -_SKEWNESS_THRESHOLD * np.sqrt(6 / unit_count)) & (
            not self.is_share
        )
        return np.where(
            is_left_skewed, _SKEWNESS_MULTIPLIER * skewness / (3 * np.sqrt(unit_count)), 0.0
        )

    def _compute_sign_test_bound(self, statistics: SufficientStatistics) -> Any:
        """Return a floor on the p-value, since a t test overrates a few equal differences."""
        trial_count = (statistics.by_cluster or statistics).differing_count
        if statistics.cube_sum is None:
            return 0.5**trial_count * (statistics.corrected_variance == 0)
        if self.min_gain >= 0:
            return 0.5**trial_count
        if not self.is_share:
            return 0.5 ** np.maximum(trial_count, statistics.unit_count / _UNITS_PER_SIGN_TRIAL)
        # The probability that a true loss of `-min_gain` affects none of the rows.
        support = (
            statistics.unit_count
            if statistics.support is None
            else np.minimum(statistics.unit_count, statistics.support)
        )
        return 0.5**trial_count * (1 + self.min_gain) ** support
