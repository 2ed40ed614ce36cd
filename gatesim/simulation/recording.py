"""One recorded pair of models, as a source of random windows and of true nulls."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch
from gatesim.gates.checks import Check, Checks, list_checks
from gatesim.gates.config import require_windows
from gatesim.gates.designs import select_design
from gatesim.gates.rounding import equalize_precision
from gatesim.gates.scale import Scale


def list_window_checks(pair: Sample, segment_count: int = 1) -> Checks:
    """Return the checks of a gate on windows that are taken from `pair`.

    Their rows arrive one at a time, so none follow an early pass. The rounding check is slow, and
    is included only if one of `segment_count` segments shows rounding.
    """
    checks = list_checks(pair) - {Check.REVERSAL, Check.WORST_CASE}
    edges = np.unique(np.linspace(0, len(pair), segment_count + 1).astype(int)).tolist()
    segments = (pair.take_rows(slice(*bounds)) for bounds in pairwise(edges))
    if Check.ROUNDING in checks and not any(map(equalize_precision, segments)):
        return checks - {Check.ROUNDING}
    return checks


@dataclass(frozen=True, eq=False)
class Recording:
    """Its windows are rows in random order, without replacement."""

    pair: Sample
    stated_checks: Checks | None = None  # by default, those of `list_window_checks`

    def __post_init__(self) -> None:
        require_windows(self.pair)

    @cached_property
    def scale(self) -> Scale:
        return Scale.from_sample(self.pair)

    @cached_property
    def gain(self) -> float:
        return float(self.pair.compute_differences().mean())

    @cached_property
    def checks(self) -> Checks:
        return list_window_checks(self.pair) if self.stated_checks is None else self.stated_checks

    def draw_windows(self, row_count: int, window_count: int, rng: np.random.Generator) -> RowBatch:
        length = len(self.pair)
        row_indices = [rng.choice(length, row_count, replace=False) for _ in range(window_count)]
        return select_design(self.pair).build_batch(self.pair.take_rows(np.array(row_indices)))

    def swap_blocks(self, block_length: int, rng: np.random.Generator) -> Recording:
        """Return a true null, made by exchanging the models in a random half of the blocks."""
        row_count = len(self.pair)
        offset = int(rng.integers(block_length))  # so that blocks do not align with windows
        block_indices = (np.arange(row_count) + offset) // block_length
        is_swapped = (rng.random(row_count // block_length + 2) < 0.5)[block_indices]
        return Recording(_swap_rows(self.pair, is_swapped), self.checks - {Check.ROUNDING})


def _swap_rows(pair: Sample, is_swapped: Array) -> Sample:
    champion, challenger = pair.results
    results = np.where(is_swapped, challenger, champion), np.where(is_swapped, champion, challenger)
    guardrails = tuple(
        guardrail._replace(sample=_swap_rows(guardrail.sample, is_swapped))
        for guardrail in pair.guardrails
    )
    return replace(pair, results=results, guardrails=guardrails)
