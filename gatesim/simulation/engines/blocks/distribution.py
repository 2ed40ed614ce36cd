"""The exact joint distribution of a segment's discordant and loss counts, used by two engines.

The transfer matrix of the characteristic function is raised to the segment's length, and inverted
by an FFT over the counts with non-negligible probability. A count's index in that grid is the count
modulo the grid's size.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from gatesim.core.arrays import LOSS, TIE, Array
from gatesim.simulation.processes.chain import Chain


class Axis(NamedTuple):
    """The counts from `first` to `last`, outside which the probability is negligible."""

    first: int
    last: int

    @property
    def size(self) -> int:
        return fft.next_fast_len(self.last - self.first + 1, real=True)

    def get_grid_counts(self, size: int) -> Array:
        """Return the count at each index of a grid of `size` points."""
        return self.first + (np.arange(size) - self.first) % size


def compute_count_axis(chain: Chain, increment_probabilities: Array, row_count: int) -> Axis:
    from gatesim.simulation.engines.blocks.kernels.transforms import compute_count_upper_bound

    first = row_count - compute_count_upper_bound(
        chain.transition, 1 - increment_probabilities, row_count
    )
    return Axis(
        first, compute_count_upper_bound(chain.transition, increment_probabilities, row_count)
    )


@lru_cache(maxsize=64)
def compute_discordant_axis(chain: Chain, row_count: int) -> Axis:
    return compute_count_axis(chain, 1 - chain.emission[:, TIE], row_count)


@lru_cache(maxsize=64)
def compute_support(chain: Chain, row_count: int) -> tuple[Axis, Axis]:
    """Return the ranges of the discordant count and the loss count in `row_count` rows."""
    return compute_discordant_axis(chain, row_count), compute_count_axis(
        chain, chain.emission[:, LOSS].copy(), row_count
    )


def compute_spectrum(
    chain: Chain,
    row_count: int,
    shape: tuple[int, int],
    *,
    by_state: bool,
    frequencies: tuple[Array, Array] | None = None,
) -> Array:
    """Return the distribution's `rfft2` [start, end, discordant, losses], at `frequencies` or all.

    With `by_state`, the start and end states are kept separate. Otherwise the start is stationary.
    """
    from gatesim.simulation.engines.blocks.kernels.transforms import compute_characteristic_function

    frequencies = frequencies or (np.arange(shape[0]), np.arange(shape[1] // 2 + 1))
    x, y = (np.exp(-2j * np.pi / size * k) for k, size in zip(frequencies, shape, strict=True))
    starts = np.eye(chain.state_count) if by_state else chain.stationary[None]
    return compute_characteristic_function(
        chain.transition, chain.emission, starts, by_state, row_count, x, y
    )


def compute_block_distribution(
    chain: Chain, row_count: int, *, by_state: bool
) -> tuple[Array, Array, Array]:
    """Return probabilities [start, end, discordant, losses] and the last two axes' counts."""
    discordant, losses = compute_support(chain, row_count)
    shape = discordant.size, losses.size
    probabilities = fft.irfft2(compute_spectrum(chain, row_count, shape, by_state=by_state), shape)
    return probabilities, discordant.get_grid_counts(shape[0]), losses.get_grid_counts(shape[1])
