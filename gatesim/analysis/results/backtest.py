"""The result of `backtest`."""

from dataclasses import dataclass
from typing import Any

from gatesim.analysis.results.guardrails import GuardrailRates


@dataclass(frozen=True)
class BacktestRow:
    """What one rule did. The lists have an entry for each period, which follows a decision."""

    rule: str
    live_value: float
    promotions: int
    harmful_promotions: int
    alpha: float | None  # only in `Backtest.by_alpha`
    live_models: list[str]
    period_values: list[float]
    harmful_periods: list[int]  # their indices


@dataclass(frozen=True)
class Difference:
    """How much better `rule` left the live model than `against` did, with its standard error."""

    rule: str
    against: str
    gap: float
    error: float
    is_clear: bool  # whether the history distinguishes the two, at 95% confidence


@dataclass(frozen=True)
class GateAdvice:
    """The rule with the best simulated live value, minus the cost of its promotions.

    The figures are means over simulated histories of the same length.
    """

    rule: str
    alpha: float
    swap_cost: float
    live_gain: float  # over always promoting
    promotions: float
    harmful_promotions: float
    net_over_always: float
    net_over_never: float


@dataclass(frozen=True, repr=False, kw_only=True)
class BacktestStatistics:
    """See `gatesim.Backtest`."""

    metric: str
    higher_is_better: bool
    rows: int
    window_rows: list[int]
    window: str | None = None
    duration_days: float | None = None
    period_days: float | None = None
    period_times: list[str] | None = None
    retrains: int
    period_ends: list[int]  # the row of the first decision, and then that on which each period ends
    results: list[BacktestRow]
    hindsight: BacktestRow
    differences: list[Difference]
    by_alpha: list[BacktestRow]
    guardrails: list[GuardrailRates]
    variation: float
    decay: float
    study: dict[str, Any] | None
    recommendation: GateAdvice | None
