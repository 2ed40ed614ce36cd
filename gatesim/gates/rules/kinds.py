"""The rules that a study, a gate file or a command can name. `docs/rules.md` describes each."""

from bisect import bisect_right
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import ndtr, ndtri

from gatesim.core import limits
from gatesim.core.arrays import Array
from gatesim.core.choices import Spending, TestName
from gatesim.core.errors import OptionError
from gatesim.core.messages import format_option
from gatesim.core.options import Alpha, Amount, Integer, Number, RowCount, Tolerance
from gatesim.gates.rules.plan import RulePlan
from gatesim.gates.rules.rule import DEFAULT_ALPHA, Rule, check_look_count
from gatesim.gates.scale import Scale, parse_percentage
from gatesim.inference.binary_tests import (
    BinaryTest,
    compute_mixture_p_value,
    compute_score_p_value,
)
from gatesim.inference.hac_test import HacTTest
from gatesim.inference.mean_test import MeanTest
from gatesim.inference.spending import compute_anytime_levels, compute_spending_boundaries
from gatesim.inference.thresholds import compute_sum_at_least
from gatesim.inference.variance.cosine import MIN_BLOCK_COUNT, CosineVarianceEstimator
from gatesim.inference.variance.estimator import VarianceEstimator


class Naive(Rule):
    """Promotes if the challenger is ahead. A tie is not ahead."""

    kind: Literal["naive"] = "naive"

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        return RulePlan(looks, scale.compute_sum_above(0, looks))


class Margin(Rule):
    """Promotes if the challenger is ahead by at least `margin`.

    The default is 0.01 for a share such as accuracy, and 1% of the champion's value otherwise.
    """

    kind: Literal["margin"] = "margin"
    margin: Tolerance | None = None

    def resolve_amounts(self, scale: Scale) -> Self:
        margin = scale.resolve_amount(self._get_margin(scale), "margin")
        return self if margin == self.margin else self.model_copy(update={"margin": margin})

    def get_margin_share(self, scale: Scale) -> float:
        margin = self._get_margin(scale)
        return parse_percentage(margin) if isinstance(margin, str) else 0.0

    def _get_margin(self, scale: Scale) -> float | str:
        return scale.get_default_amount(0.01) if self.margin is None else self.margin

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        return RulePlan(looks, scale.compute_sum_at_least(float(self.margin or 0), looks))


class HypothesisRule(Rule):
    """A rule that promotes if a one-sided test at `alpha` shows a gain above `min_gain`."""

    alpha: Alpha = DEFAULT_ALPHA
    min_gain: Amount = 0.0

    def resolve_amounts(self, scale: Scale) -> Self:
        min_gain = scale.resolve_amount(self.min_gain, "min_gain")
        return self if min_gain == self.min_gain else self.model_copy(update={"min_gain": min_gain})

    @property
    def variance_estimator(self) -> VarianceEstimator | None:
        """For the subclasses that have the option `test`."""
        return CosineVarianceEstimator() if self.__dict__.get("test") == "robust" else None

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        if self.min_gain or self.is_autocorrelation_robust:
            check_look_count(len(looks), limits.MAX_BOUNDARY_LOOKS)
        return self._build_test_plan(looks, scale, self._compute_levels(looks))

    def _compute_levels(self, looks: Array) -> Array:
        """Return the nominal level at each look."""
        return np.full(len(looks), self.alpha)

    def _build_test_plan(self, looks: Array, scale: Scale, levels: Array) -> RulePlan:
        min_gain, estimator = self.null_gain, self.variance_estimator
        return RulePlan(
            looks,
            scale.compute_sum_above(min_gain, looks),
            ((scale.build_paired_test(min_gain), levels),),
            (HacTTest(estimator, min_gain), levels) if estimator else None,
        )


class Paired(HypothesisRule):
    """The usual test for independent rows: McNemar, paired t, DeLong or the delta method."""

    kind: Literal["paired"] = "paired"


class McNemar(HypothesisRule):
    """`paired` for binary outcomes, under its usual name."""

    kind: Literal["mcnemar"] = "mcnemar"

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        if not scale.is_binary:
            raise OptionError(
                "McNemar's test requires one binary outcome on each row. The rule 'paired' is its "
                "counterpart for these results."
            )
        return super().build_look_plan(looks, scale)


class Robust(HypothesisRule):
    """`paired`, and also a HAC t test if the window shows autocorrelation.

    With `terms`, the HAC test always runs, on so many cosine terms, with no adjustment for drift.
    """

    kind: Literal["robust"] = "robust"
    terms: Annotated[Integer, Field(ge=1, lt=MIN_BLOCK_COUNT)] | None = None

    @property
    def variance_estimator(self) -> VarianceEstimator:
        return CosineVarianceEstimator(self.terms)


class Anytime(HypothesisRule):
    """A test that may look after any row, with no planned end.

    `test` is "robust" by default, except in a study, where it is "paired".
    """

    kind: Literal["anytime"] = "anytime"
    test: TestName | None = None

    def _compute_levels(self, looks: Array) -> Array:
        return compute_anytime_levels(looks, self.alpha)

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        plan = super().build_look_plan(looks, scale)
        if not scale.is_binary:
            return plan
        e_process = BinaryTest(compute_mixture_p_value, self.null_gain)
        return replace(plan, tests=((e_process, np.full(len(looks), self.alpha)),))


class _InflatedPaired(Paired):
    inflation: float

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        test = scale.build_paired_test(self.null_gain, self.inflation)
        plan = super().build_look_plan(looks, scale)
        return replace(plan, tests=((test, np.full(len(looks), self.alpha)),))


class Calibrated(HypothesisRule):
    """`paired`, with its variance multiplied by an `inflation` that `gatesim.calibrate` has set.

    It is for windows of `rows` rows, and for one `metric`. `robust`'s HAC test must also pass at
    the lenient level `guard`, in case the stream has changed since its history.
    """

    kind: Literal["calibrated"] = "calibrated"
    rows: RowCount
    inflation: Annotated[Number, Field(ge=1)]
    guard: Alpha | None = None
    metric: str | None = None
    every: None = None

    @model_validator(mode="before")
    @classmethod
    def _require_inflation(cls, values: Any) -> Any:
        if "inflation" not in values:
            raise OptionError("a calibrated rule comes from `gatesim audit --write-gate FILE`.")
        return values

    @property
    def variance_estimator(self) -> VarianceEstimator:
        # A rule stored with no `guard` was calibrated beside a test of fixed terms, at `alpha`.
        terms = None if self.guard else 9 + bisect_right((320, 1500, 3000), self.rows)
        return CosineVarianceEstimator(terms)

    def build_paired_rule(self, inflation: float) -> Rule:
        """Return its paired test alone, with this inflation."""
        return _InflatedPaired(
            alpha=self.alpha, min_gain=self.min_gain, cluster=self.cluster, inflation=inflation
        )

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        if looks.tolist() != [self.rows]:
            raise OptionError(
                t"this rule is calibrated for one look at {self.rows:,} rows, but the window has "
                t"{looks[-1]:,}. Use that many (in a decision, "
                t"{format_option('last', self.rows)}), or calibrate again."
            )
        levels = np.array([max(self.guard or 0, self.alpha)])
        return replace(
            self.build_paired_rule(self.inflation).build_look_plan(looks, scale),
            hac_test=(HacTTest(self.variance_estimator, self.null_gain), levels),
        )


class Sequential(HypothesisRule):
    """Planned looks that share `alpha` by Lan and DeMets' spending.

    Parameters
    ----------
    every, looks, at : optional
        One of: a look every so many rows; so many even looks (5); looks at these fractions.
    spending : {"obrien-fleming", "pocock"}
    test : {"paired", "mcnemar", "robust"}
        A real decision must state it. A study uses the paired test by default.
    futility : float, optional
        Stop when the predictive probability of passing the last look is below this.
    """

    kind: Literal["sequential"] = "sequential"
    looks: Annotated[Integer, Field(ge=1, le=limits.MAX_BOUNDARY_LOOKS)] | None = None
    at: tuple[Annotated[Number, Field(gt=0, le=1)], ...] | None = None
    spending: Spending = "obrien-fleming"
    test: TestName = "mcnemar"
    futility: Annotated[Number, Field(gt=0, le=0.5)] | None = None

    @model_validator(mode="after")
    def _require_one_schedule(self) -> Self:
        if sum(option is not None for option in (self.every, self.looks, self.at)) > 1:
            raise OptionError("give only one of 'every', 'looks' and 'at'.")
        if self.at is not None and (not self.at or sorted(set(self.at)) != list(self.at)):
            raise OptionError("'at' needs increasing fractions, such as [0.5, 0.75, 1].", ("at",))
        return self

    @property
    def has_looks(self) -> bool:
        return True

    def get_look_schedule(self, row_count: int) -> Array:
        if self.every:
            return super().get_look_schedule(row_count)
        if self.at:
            looks = [compute_sum_at_least(fraction, row_count) for fraction in (*self.at, 1)]
            return np.unique(np.maximum(looks, 1))
        look_count = self.looks or 5
        return np.unique(-(-row_count * np.arange(1, look_count + 1) // look_count))

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        check_look_count(len(looks), limits.MAX_BOUNDARY_LOOKS)
        times = looks / looks[-1]
        z = compute_spending_boundaries(self.spending, tuple(times), self.alpha)
        plan = self._build_test_plan(looks, scale, ndtr(-z))
        if self.futility is None:
            return plan
        # Below this z, the predictive probability of passing the last look is under `futility`.
        futility_boundary = z[-1] * np.sqrt(times) + ndtri(self.futility) * np.sqrt(1 - times)
        z_test = (
            BinaryTest(compute_score_p_value, self.null_gain)
            if scale.is_binary
            else MeanTest(self.null_gain, is_plain=True)
        )
        return replace(plan, futility=(z_test, ndtr(-futility_boundary)))
