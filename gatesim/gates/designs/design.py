"""The protocol of a sampling design."""

from typing import ClassVar, Protocol

from gatesim.core.choices import TestName
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch


class SamplingDesign(Protocol):
    """How the rows were sampled, which determines their statistics and the default test."""

    name: str
    default_test: TestName
    is_ordered: bool  # whether neighbouring rows may be correlated
    supports_windows: ClassVar[bool]  # whether a part of the rows is a sample of the same design

    def build_batch(self, pair: Sample) -> RowBatch:
        """Return the units from which the tests' sufficient statistics are computed."""
