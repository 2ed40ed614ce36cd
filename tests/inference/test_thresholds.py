from decimal import Decimal
from math import ceil, floor

import pytest

from gatesim.inference.thresholds import compute_sum_above, compute_sum_at_least

# In binary floating point, 0.07 * 100 is above 7 and 0.29 * 100 is below 29.
SHARES = ["0", "0.01", "0.07", "0.29", "-0.07", "-0.29", "0.000001", "0.123456789", "1"]
ROW_COUNTS = [*range(1, 301), 10**6, 10**9]


@pytest.mark.parametrize("share", SHARES)
def test_sum_at_least_matches_decimal_arithmetic(share):
    expected = [ceil(Decimal(share) * row_count) for row_count in ROW_COUNTS]
    assert compute_sum_at_least(float(share), ROW_COUNTS).tolist() == expected


@pytest.mark.parametrize("share", SHARES)
def test_sum_above_matches_decimal_arithmetic(share):
    expected = [floor(Decimal(share) * row_count) + 1 for row_count in ROW_COUNTS]
    assert compute_sum_above(float(share), ROW_COUNTS).tolist() == expected
