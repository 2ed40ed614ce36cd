"""The base class of the checks that block a challenger which the rule passes."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.batches import RowBatch
from gatesim.gates.checks import Check, Checks
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale


class Candidates(NamedTuple):
    """One challenger on some windows."""

    batch: RowBatch  # the planned rows, so that an early stop hides no harm
    full_batch: RowBatch  # with any rows given beyond them
    deciding_row_counts: Array  # [window]: the rows of the look at which the rule stopped

    @classmethod
    def from_batch(cls, batch: RowBatch) -> Candidates:
        """For a rule with one look."""
        return cls(batch, batch, np.full(batch.window_count, batch.row_count))


class CheckResult(NamedTuple):
    blocks: Array  # [window]
    details: Any = None  # see each guardrail


@dataclass(frozen=True)
class Guardrail:
    rule: Rule
    scale: Scale
    checks: Checks  # those of `handled_checks` that the gate has
    handled_checks: ClassVar[Checks]

    def check_candidates(self, candidates: Candidates) -> dict[Check, CheckResult]:
        raise NotImplementedError
