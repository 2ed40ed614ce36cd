"""What a guardrail does on windows of one size."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GuardrailRates:
    name: str
    rows: int
    max_drop: float  # in its metric's unit, as the drops are
    # The share of windows in which it blocks a model that is equal in it. None if the history's
    # models are too far apart to show that.
    blocked_falsely: float | None
    blocked_falsely_error: float | None
    detectable_drop: float | None  # that it blocks four times in five; None if there is none
