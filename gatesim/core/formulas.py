"""Elementwise formulas that NumPy evaluates on arrays and the kernels compile for scalars.

Each may use only operators, ufuncs and this module's constants, and this module imports no Numba.
"""

from typing import Any

import numpy as np

_DRIFT_ALLOWANCE, _MAX_DRIFT_ALLOWANCE = 1.42, 2.3  # for drift that outlasts the window


def compute_sum_variance(square_sum: Any, explained_square_sum: Any, unit_count: Any) -> Any:
    """Return the unbiased variance of a sum of independent units; 0 if it is rounding error."""
    residual = square_sum - explained_square_sum
    bias_correction = unit_count / np.maximum(unit_count - 1, 1)
    return residual * (residual > 1e-12 * square_sum) * bias_correction


def compute_drift_adjusted_error(low_frequency_variance: Any, high_frequency_variance: Any) -> Any:
    """Return the HAC standard error, inflated more as the low frequencies exceed the high ones."""
    denominator = np.maximum(high_frequency_variance, 1e-6 * low_frequency_variance)
    ratio = np.maximum(low_frequency_variance / (denominator + (denominator == 0)), 1)
    allowance = np.minimum(_DRIFT_ALLOWANCE * np.sqrt(np.sqrt(ratio)), _MAX_DRIFT_ALLOWANCE)
    return np.sqrt(low_frequency_variance * allowance)


def detect_autocorrelation(weighted_variance: Any, independent_variance: Any, limit: Any) -> Any:
    """Return whether the cosine terms vary over `limit` times as much as independent rows do."""
    return (weighted_variance > limit * independent_variance) & (independent_variance > 0)


def is_t_test_passing(excess: Any, standard_error: Any, critical_value: Any) -> Any:
    """Return whether `excess` over the null is significant. An error of 0 waives the test."""
    return (standard_error == 0) | (excess > critical_value * standard_error)
