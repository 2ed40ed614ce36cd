"""NumPy's SFC64, inlined because a call for each word would double the cost of a draw.

A `stream` is the generator's state in an array. Loops hold it as a tuple, which stays in registers.
"""

from typing import Any

from numba import uint64

from gatesim.core.arrays import Array
from gatesim.simulation.engines.blocks.kernels.compiler import compile_kernel


@compile_kernel
def load_state(stream: Array) -> Any:
    return stream[0], stream[1], stream[2], stream[3]


@compile_kernel
def store_state(stream: Array, state: Any) -> None:
    stream[0], stream[1], stream[2], stream[3] = state


@compile_kernel
def advance_state(state: Any) -> Any:
    """Return a random word and the next state."""
    a, b, c, counter = state
    word = a + b + counter
    rotated = c << uint64(24) | c >> uint64(40)
    return word, (b ^ b >> uint64(11), c + (c << uint64(3)), rotated + word, counter + uint64(1))
