"""Control of the family-wise error rate over several tests."""

import numpy as np

from gatesim.core.arrays import Array


def adjust_holm(p_values: Array) -> Array:
    """Return Holm's adjusted p-values, for tests along the last axis."""
    order, adjusted = np.argsort(p_values, axis=-1), np.empty(p_values.shape)
    scaled = np.take_along_axis(p_values, order, -1) * np.arange(p_values.shape[-1], 0, -1)
    np.put_along_axis(adjusted, order, np.maximum.accumulate(scaled, axis=-1), -1)
    return adjusted.clip(max=1)
