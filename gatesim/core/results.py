"""The parts of a decision's result. They hold data only; `reporting` renders them."""

from dataclasses import dataclass
from typing import NamedTuple

COUNT_NAMES = ("both_right", "challenger_only", "champion_only", "both_wrong")


class TestResult(NamedTuple):
    """What one window shows under a rule, at the look that decides."""

    row_count: int
    gap: float
    passed: bool
    is_worse: bool
    is_futile: bool
    p_value: float
    alpha: float  # the level of `p_value` at that look
    lower_bound: float
    interval: tuple[float, float]
    detectable_gain: float | None
    fails_only_hac_test: bool  # the paired test alone would have passed
    insufficient_support: int | None  # the rows of the rarer class, if they are too few to test


@dataclass(frozen=True, kw_only=True)
class PairSummary:
    """Two models on some rows. The four counts are None unless the outcomes are binary."""

    rows: int
    both_right: int | None
    challenger_only: int | None
    champion_only: int | None
    both_wrong: int | None
    champion_value: float
    challenger_value: float
    champion_accuracy: float | None  # the same, for accuracy and for `scores`
    challenger_accuracy: float | None
    gap: float  # positive when the challenger is better, in the metric's unit


@dataclass(frozen=True, kw_only=True)
class SliceResult(PairSummary):
    """One slice of a decision."""

    column: str
    slice: str
    p_value: float  # that the challenger is worse here
    adjusted_p_value: float  # after Holm's correction across all slices
    dropped: bool  # by more than max_drop
    under_floor: bool
    blocks: bool
    undefined: bool  # the metric has no value here, as AUC has none on one class


@dataclass(frozen=True)
class ChallengerResult:
    """One of a decision's challengers. Its p-value has Holm's correction for the others."""

    name: str
    gap: float
    p_value: float
    passes: bool


@dataclass(frozen=True, kw_only=True)
class GuardrailResult:
    """One guardrail of a decision. `gap` is positive when the challenger is better.

    `p_value` is that of the test that the challenger is worse or, if `require` is "non_inferior",
    that it drops by less than `max_drop`.
    """

    name: str
    metric: str
    champion_value: float
    challenger_value: float
    gap: float
    max_drop: float  # in the metric's unit
    require: str
    p_value: float
    adjusted_p_value: float  # after Holm's correction across all guardrails and slices
    dropped: bool  # by more than max_drop
    undefined: bool  # the metric has no value on these rows
    blocks: bool
    blocking_slices: list[SliceResult]  # in this metric, for a guardrail that checks slices
