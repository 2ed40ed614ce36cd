"""The sequential loops over rows, which NumPy cannot vectorise."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.simulation.jit import compile_kernel

GUIDE_BITS = 10


@compile_kernel
def draw_patterns(
    bounds: Array,
    guide: Array,
    patterns: Array,
    next_states: Array,
    words: Array,
    packed_codes: Array,
) -> None:
    """Fill `packed_codes` [window, step] with patterns, by inverse transform sampling.

    `bounds` [state, pattern] holds cumulative probabilities as 64-bit fractions, and its last state
    starts a window. `guide` maps the leading bits of a random word to the first candidate pattern.
    """
    states = np.full(len(packed_codes), len(bounds) - 1, np.uint32)
    for start in range(
        0, len(packed_codes), 8
    ):  # interleaved, so that the windows' lookups overlap
        for step in range(packed_codes.shape[1]):
            for window in range(start, min(start + 8, len(packed_codes))):
                state, word = states[window], words[window, step]
                index = guide[state, word >> np.uint64(64 - GUIDE_BITS)]
                while bounds[state, index] < word:
                    index += np.uint32(1)
                packed_codes[window, step], states[window] = patterns[index], next_states[index]


@compile_kernel
def apply_autoregression(noise: Array, rho: float) -> None:
    """Turn independent normal rows [window, row] into AR(1) rows of the same variance."""
    innovation_scale = np.sqrt(1 - rho * rho)
    for window in range(len(noise)):
        for row in range(1, noise.shape[1]):
            noise[window, row] = (
                rho * noise[window, row - 1] + innovation_scale * noise[window, row]
            )
