"""The result of `size`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from gatesim.analysis.results.guardrails import GuardrailRates


@dataclass(frozen=True)
class RepeatAdvice:
    """Whether more repeats of each item could replace more items. None where unknown."""

    repeats: float  # of each item now, on average
    noise_share: float | None  # of an item's variance that is between its own repeats
    items_if_doubled: int | None
    items_at_least: int | None  # with any number of repeats


@dataclass(frozen=True, repr=False, kw_only=True)
class SizeEstimate[NoticeType]:
    """See `gatesim.Size`, whose notices are rendered."""

    rule: str
    rows: int
    gain: float
    power: float
    false_promotion: float | None
    holds_level: bool
    alpha: float
    metric: str
    discordance: float | None
    sd: float  # of one row's difference
    method: str  # exact or simulated
    rows_error: float = 0.0
    rows_range: list[int] | None = None
    duration_days: float | None = None
    duration_range_days: list[float] | None = None
    spread: int = 1
    history_rows: int | None = None
    history_days: float | None = None
    is_beyond_history: bool = False
    power_error: float = 0.0
    false_promotion_error: float | None = 0.0
    false_promotions_per_year: float | None = None
    challengers: int = 1
    clusters: int | None = None
    margin: float | None = None
    alternative: Self | None = None
    calibrated_rows: int | None = None
    repeats: RepeatAdvice | None = None
    runs: int | None = None
    fold_repeats: int | None = None
    count_range: list[int | None] | None = None
    drop: float | None = None
    slice_rows: int | None = None
    blocked_falsely: float | None = None
    guardrails: list[GuardrailRates] = field(default_factory=list)
    gate: dict[str, Any] = field(default_factory=dict)  # the rule, as a study or gate file has it
    notices: list[NoticeType] = field(default_factory=list)
    power_at: Callable[[int], float] | None = field(default=None, compare=False)
