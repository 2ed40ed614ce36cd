"""Brownian motion at a window's cuts."""

import numpy as np

from gatesim.core.arrays import Array


def draw_random_walk(cuts: Array, window_count: int, rng: np.random.Generator) -> Array:
    """Return a normal random walk [cut, window] whose variance grows by 1 with each unit."""
    steps = rng.standard_normal((len(cuts), window_count), np.float32)
    steps *= np.sqrt(np.diff(cuts, prepend=0), dtype=np.float32)[:, None]
    for cut in range(1, len(cuts)):  # faster than `cumsum` along the first axis
        steps[cut] += steps[cut - 1]
    return steps
