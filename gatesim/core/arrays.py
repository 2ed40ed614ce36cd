"""The array type of every signature, and the codes of a row's outcome."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]

# On a win only the challenger is correct, and on a loss only the champion is.
TIE, WIN, LOSS = 0, 1, 2
