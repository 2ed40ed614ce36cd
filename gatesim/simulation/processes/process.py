"""The base class of a process: validated parameters that describe a stream of rows."""

from typing import Annotated, Self

from pydantic import Field

from gatesim.core import limits
from gatesim.core.options import Number, Options
from gatesim.simulation.source import Stream

MeanLength = Annotated[Number, Field(ge=1, le=limits.MAX_ROWS)]


class Process(Options):
    """How two models' results are generated. A study's `process`, and that of `size`, is one."""

    kind: str

    def build_stream(self) -> Stream:
        """Return the stream. Raises ImpossibleProcessError if the parameters are incompatible."""
        raise NotImplementedError

    def with_gain(self, gain: float) -> Self:
        """Return a copy with the given `gain`."""
        return self.model_copy(update={"gain": gain})

    def get_key(self) -> str:
        """Return the serialized parameters, which key the random streams."""
        return self.model_dump_json()
