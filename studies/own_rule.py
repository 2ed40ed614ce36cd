"""A user-defined rule, for `gatesim sweep own_rule.yaml --rules own_rule.py`."""

import numpy as np


def three_days(differences: np.ndarray) -> bool:
    """Promote a challenger that wins each of the last three days of a week."""
    daily_sums = differences.reshape(7, -1).sum(axis=1)
    return bool((daily_sums[-3:] > 0).all())
