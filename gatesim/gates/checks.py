"""The parts of a gate that follow its rule, and which of them apply to a sample."""

from enum import StrEnum

from gatesim.core.sample import Sample


class Check(StrEnum):
    """Each value names the check in a message."""

    SLICES = "the slice check"
    BALANCED_ACCURACY = "the balanced-accuracy check"
    GUARDRAILS = "the check of the guardrails"
    REVERSAL = "the check of an early pass on all rows"
    ROUNDING = "the rounding check"
    WORST_CASE = "the check of errored items"


type Checks = frozenset[Check]
NO_CHECKS: Checks = frozenset()


def list_checks(sample: Sample) -> Checks:
    """Return the checks of a decision on this sample."""
    applies = {
        Check.SLICES: bool(sample.slices),
        Check.BALANCED_ACCURACY: sample.is_default_metric and sample.results[0].dtype == bool,
        Check.GUARDRAILS: bool(sample.guardrails),
        Check.REVERSAL: True,
        Check.ROUNDING: sample.results[0].dtype.kind == "f",
        Check.WORST_CASE: sample.worst_case is not None,
    }
    return frozenset(check for check in applies if applies[check])
