"""Sensitivity checks: a pass counts only if it also holds on another version of the rows."""

from collections.abc import Callable

from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch
from gatesim.gates.checks import Check
from gatesim.gates.rounding import equalize_precision

# Each returns the other version of a pair, or None if it would not differ.
SENSITIVITY_CHECKS: dict[Check, Callable[[Sample], Sample | None]] = {
    Check.ROUNDING: equalize_precision,
    Check.WORST_CASE: lambda pair: pair.worst_case,
}


def get_alternative(check: Check, batch: RowBatch, window_index: int) -> Sample | None:
    if (key := (check, window_index)) not in batch.cache:
        batch.cache[key] = SENSITIVITY_CHECKS[check](batch.get_window(window_index))
    return batch.cache[key]
