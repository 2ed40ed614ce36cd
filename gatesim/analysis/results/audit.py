"""The result of `audit`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gatesim.analysis.results.guardrails import GuardrailRates
from gatesim.analysis.results.size import SizeEstimate
from gatesim.analysis.timeline import Timeline
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice
from gatesim.gates.rules.kinds import Calibrated
from gatesim.gates.rules.rule import Rule, is_within_level

type ChoiceReason = Literal["reached", "higher_alpha", "unreachable", "no_target", "requested"]


class _LevelClaim:
    false_promotion: float | None
    false_promotion_error: float | None
    level: float | None

    @property
    def breaks_level(self) -> bool:
        if self.level is None or self.false_promotion is None:
            return False
        return not is_within_level(
            self.false_promotion, self.false_promotion_error, self.level, errors=1
        )


@dataclass(frozen=True)
class AuditRow(_LevelClaim):
    """One rule at one window size. A figure that the history cannot support is None."""

    rule: str
    rows: int
    windows: int
    observed: float | None
    observed_error: float | None
    predicted: float
    predicted_error: float
    false_promotion: float | None
    false_promotion_error: float | None
    level: float | None  # that the rule claims
    duration_days: float | None = None


@dataclass(frozen=True)
class OperatingPoint(_LevelClaim):
    """One gate at one window and one alpha. A figure that the history cannot support is None."""

    rule: str
    alpha: float | None  # the gate's whole alpha; None for a rule with no test
    rows: int  # for a duration, the mean over its calendar windows
    duration_days: float | None
    false_promotion: float | None
    false_promotion_error: float | None
    power: float | None
    power_error: float | None
    level: float | None  # that one decision claims: `alpha`, or its share among `tries`
    exceeds_history: bool
    _rule: Rule = field(compare=False, repr=False)


class GateChoice(NamedTuple):
    """The recommended point of the operating table."""

    point: OperatingPoint
    reason: ChoiceReason
    gate: dict[str, Any]  # its rule, window, tries and design, as in a gate file
    is_calibration_better: bool


class SizeAdvice(NamedTuple):
    """An audit's recommended size, or the error that prevents one."""

    gain: float
    estimate: SizeEstimate[Notice] | None = None
    spread: int | None = None  # a window of one row in this many has nearly independent rows
    spread_row_count: int | None = None
    error: GatesimError | None = None
    is_history_short: bool = False


@dataclass(frozen=True, repr=False, kw_only=True)
class AuditStatistics:
    """See `gatesim.Audit`."""

    rows: int
    models: int
    metric: str
    discordance: float | None
    sd: float
    gap: float
    alpha: float
    effective_rows: float
    block_rows: int
    autocorrelation: list[float]  # of the first pair's differences, from lag 1
    inflation: dict[str, list[float]]
    lead: dict[str, list[float]]  # row counts and the first pair's cumulative sum, thinned
    duration_days: float | None  # that the history covers
    gain: float | None  # at which power is stated; None is the history's own gap
    target_power: float
    operating_points: list[OperatingPoint]
    results: list[AuditRow]
    guardrails: list[GuardrailRates]
    own_rule: str | None  # the name in `results` of the rule that the user gave
    calibrated: list[Calibrated]
    _build_process: Callable[[], Any] = field(compare=False)


class AuditOutcome(NamedTuple):
    statistics: AuditStatistics
    choice: GateChoice
    advice: SizeAdvice
    timeline: Timeline | None
    notices: list[Notice]
