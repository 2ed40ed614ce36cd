"""The designs whose units are the rows of the sample, or its clusters if it has them."""

from dataclasses import dataclass
from typing import ClassVar

from gatesim.core.choices import TestName
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch


@dataclass
class RowDesign:
    name: str
    default_test: TestName
    is_ordered: bool
    supports_windows: ClassVar[bool] = True

    def build_batch(self, pair: Sample) -> RowBatch:
        return RowBatch.from_sample(pair)


TIME = RowDesign("time", default_test="robust", is_ordered=True)
INDEPENDENT = RowDesign("independent", default_test="paired", is_ordered=False)
