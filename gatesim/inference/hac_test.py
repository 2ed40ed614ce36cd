"""A one-sided t test of the gain, with a variance estimate that allows for autocorrelation."""

from dataclasses import dataclass
from typing import Any

from scipy.special import stdtr, stdtrit

from gatesim.core.arrays import Array
from gatesim.core.formulas import is_t_test_passing
from gatesim.inference.variance.estimator import VarianceEstimator


@dataclass(frozen=True)
class HacTTest:
    """Tests that the gain is above `min_gain`. A standard error of 0 waives the test."""

    estimator: VarianceEstimator
    min_gain: float = 0.0

    def compute_critical_value(self, alpha: float, row_count: int) -> Any:
        """Return the t statistic above which the test rejects."""
        if alpha <= 1e-100:
            return 1e20
        return -stdtrit(self.estimator.get_degrees_of_freedom(row_count), alpha)

    def is_passing(
        self, difference_sum: Array, standard_error: Array, row_count: int, alpha: float
    ) -> Array:
        """Return whether the p-value is below `alpha`, without the cost of computing it."""
        excess = difference_sum - row_count * self.min_gain
        return is_t_test_passing(
            excess, standard_error, self.compute_critical_value(alpha, row_count)
        )

    def compute_p_value(self, difference_sum: Any, standard_error: Any, row_count: int) -> Any:
        t = (difference_sum - row_count * self.min_gain) / (standard_error + 1e-150)
        return stdtr(self.estimator.get_degrees_of_freedom(row_count), -t) * (standard_error > 0)
