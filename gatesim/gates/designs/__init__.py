"""Sampling designs. A new design is one module, and an entry in `DESIGNS`."""

from gatesim.core.sample import Sample
from gatesim.gates.designs.design import SamplingDesign
from gatesim.gates.designs.folds import FoldDesign
from gatesim.gates.designs.rows import INDEPENDENT, TIME
from gatesim.gates.designs.runs import RunDesign

DESIGNS: dict[str, SamplingDesign] = {
    design.name: design for design in (TIME, INDEPENDENT, FoldDesign())
}


def select_design(sample: Sample) -> SamplingDesign:
    design = DESIGNS[sample.design or ("time" if sample.has_order else "independent")]
    if sample.runs is None:
        return design
    return RunDesign(design.name, design.default_test, design.is_ordered)
