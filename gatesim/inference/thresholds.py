"""Gain thresholds as integer difference sums, in exact arithmetic: 0.01 is 2 rows of 200."""

from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from gatesim.core.arrays import Array


def compute_sum_at_least(share: float, row_count: Any) -> Array:
    """Return the smallest difference sum whose mean is at least `share`."""
    return -_compute_floor_product(-share, row_count)


def compute_sum_above(share: float, row_count: Any) -> Array:
    """Return the smallest difference sum whose mean exceeds `share`."""
    return _compute_floor_product(share, row_count) + 1


def _compute_floor_product(share: float, row_count: Any) -> Array:
    fraction = _to_decimal_fraction(share)
    return np.asarray(row_count, np.int64) * fraction.numerator // fraction.denominator


@lru_cache(maxsize=1024)
def _to_decimal_fraction(share: float) -> Fraction:
    return Fraction(share).limit_denominator(10**9)
