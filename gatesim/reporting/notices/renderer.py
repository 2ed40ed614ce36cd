"""The type of a table from notice codes to their text."""

from collections.abc import Callable

from gatesim.core.messages import Text

type Renderers = dict[str, Callable[..., Text]]
