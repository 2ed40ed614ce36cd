"""Detect, in one window, the autocorrelation that would invalidate a paired test."""

import numpy as np
from scipy.special import chdtrc, ndtr

from gatesim.core.arrays import Array
from gatesim.inference.variance.cosine import MEAN_ERROR_TERMS, MIN_BLOCK_COUNT, estimate_mean_error

_DETECTION_LEVEL = 0.005


def has_autocorrelation(differences: Array) -> bool:
    """Return whether the lag 1 autocorrelation or the low-frequency variance is significant."""
    row_count = len(differences)
    if row_count < MIN_BLOCK_COUNT or np.count_nonzero(differences) < 10:
        return False
    centred = differences - np.float32(differences.mean())
    variance = float(centred @ centred) / row_count
    if not variance > 0:
        return False
    products = centred[1:] * centred[:-1]
    error = max(float(products @ products), row_count * variance**2) ** 0.5
    inflation = row_count * estimate_mean_error(differences) ** 2 / variance
    p_values = ndtr(-products.sum() / error), chdtrc(MEAN_ERROR_TERMS, MEAN_ERROR_TERMS * inflation)
    return bool(min(p_values) < _DETECTION_LEVEL)
