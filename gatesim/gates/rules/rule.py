"""The base class of a rule: validated options that become a `RulePlan` at any window size."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from pydantic import field_validator

from gatesim.core import limits
from gatesim.core.arrays import Array
from gatesim.core.errors import OptionError
from gatesim.core.options import Options, RowCount
from gatesim.gates.rules.plan import RulePlan
from gatesim.gates.rules.slice_check import SliceCheck
from gatesim.gates.scale import BINARY_SCALE, Scale, parse_percentage
from gatesim.inference.variance.estimator import VarianceEstimator

DEFAULT_ALPHA = 0.05


class Rule(Options):
    """The options of every rule. Use its subclasses, or a `FunctionRule` for a custom rule.

    Parameters
    ----------
    every : int, optional
        Look after every so many rows, as well as at the window's end. One pass promotes.
    cluster : bool, optional
        Test clusters, not rows, as the independent units.
    slices : SliceCheck or mapping, optional
        When a drop in a slice blocks.
    """

    kind: str
    every: RowCount | None = None
    cluster: bool | None = None
    slices: SliceCheck | None = None

    @field_validator("slices", mode="before")
    @classmethod
    def _parse_slices(cls, values: Any) -> Any:
        return values if isinstance(values, SliceCheck | None) else SliceCheck.parse(values)

    def build_plan(self, row_count: int, scale: Scale = BINARY_SCALE) -> RulePlan:
        """Return the looks, and the tests at each, for a window of `row_count` rows."""
        plan = _build_absolute_plan(
            self.resolve_amounts(scale), row_count, replace(scale, champion_value=None)
        )
        if not any(part.relative_gain or part.get_margin_share(scale) for part in self.parts):
            return plan
        sign = -1 if (scale.champion_value or 0) < 0 else 1  # a share is of the absolute value
        part_plans = []
        for part in self.parts:
            part_plan = replace(
                part.resolve_amounts(scale).build_look_plan(plan.looks, scale),
                is_clustered=plan.is_clustered,
                margin_share=part.get_margin_share(scale),
            )
            if part.relative_gain:
                part_plan = part_plan.with_min_gain_share(sign * part.relative_gain)
            part_plans.append(part_plan)
        return replace(plan, relative_parts=tuple(part_plans))

    def resolve_amounts(self, scale: Scale) -> Self:
        """Return the rule with relative and default amounts converted to the metric's unit."""
        return self

    def get_margin_share(self, scale: Scale) -> float:
        """Return its margin as a share of the champion's value, or 0 if it is not relative."""
        return 0.0

    def get_look_schedule(self, row_count: int) -> Array:
        """Return the row count at each look. The last is `row_count`."""
        if self.every is None:
            return np.array([row_count])
        check_look_count(-(-row_count // self.every), limits.MAX_LOOKS)
        return np.append(np.arange(self.every, row_count, self.every), row_count)

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        """Return the plan for this schedule."""
        raise NotImplementedError

    @property
    def parts(self) -> tuple[Rule, ...]:
        """The rules that must all pass."""
        return (self,)

    def map_parts(self, transform: Callable[[Rule], Any]) -> Self:
        """Return the rule with `transform(part)` in place of each part."""
        return transform(self)

    def with_tests(self, **options: Any) -> Self:
        """Return the rule with these options, such as `alpha`, set on each part that has them."""

        def update_part(part: Rule) -> Rule:
            fields = type(part).model_fields
            return part.model_copy(update={key: options[key] for key in options if key in fields})

        return self.map_parts(update_part)

    def scale_alpha(self, factor: float) -> Self:
        """Return the rule with `alpha` multiplied by `factor`, as one of several comparisons."""
        if factor == 1:
            return self
        return self.map_parts(lambda part: part.with_tests(alpha=(part.level or 0) * factor))

    @property
    def level(self) -> float | None:
        """The false-promotion rate that the rule claims, if it claims one."""
        return min((part.alpha for part in self.parts if hasattr(part, "alpha")), default=None)

    @property
    def min_gains(self) -> list[Any]:
        """The `min_gain` of each part that has one. A relative one is a string."""
        return [part.min_gain for part in self.parts if hasattr(part, "min_gain")]

    @property
    def null_gain(self) -> float:
        """The gain above which a promotion is correct. It requires `resolve_amounts`."""
        return max(self.min_gains, default=0.0)

    @property
    def relative_gain(self) -> float:
        """Its largest `min_gain` that is a share of the champion's value, or 0."""
        amounts = (amount for amount in self.min_gains if isinstance(amount, str))
        return max(map(parse_percentage, amounts), default=0.0)

    @property
    def has_looks(self) -> bool:
        """Whether it looks before the window's end."""
        return self.every is not None

    @property
    def variance_estimator(self) -> VarianceEstimator | None:
        """That of its HAC test, which its slice tests use too. None assumes independent units."""
        return None

    @property
    def is_autocorrelation_robust(self) -> bool:
        return self.variance_estimator is not None

    @property
    def needs_order(self) -> bool:
        """Whether the order of the rows can turn its verdict into a promotion."""
        return self.has_looks or self.has_part("function")

    @property
    def corrects_for_looks(self) -> bool:
        """Whether it may be run again on a file that has grown."""
        return self.has_part("sequential", "anytime")

    def has_part(self, *kinds: str) -> bool:
        """Return whether it is, or includes, a rule of one of these kinds."""
        return any(part.kind in kinds for part in self.parts)

    def is_approximate(self, scale: Scale) -> bool:
        """Return whether its level only approximates `alpha`, even under its own assumptions."""
        return bool(
            self.is_autocorrelation_robust or self.null_gain or self.cluster or not scale.is_binary
        )

    @property
    def slice_check(self) -> SliceCheck:
        """Its `slices`, or the defaults."""
        return self.slices or _DEFAULT_SLICE_CHECK

    @property
    def title(self) -> str:
        """Its name in a table."""
        return self.kind

    def format_description(self) -> str:
        """Return its title, with the options that differ from their defaults."""
        hidden = {"kind", "slices", "all", "name", "vectorized"}
        options = ", ".join(
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in self.model_dump(exclude_defaults=True, exclude=hidden).items()
        )
        title = self.title
        if self.kind == "all":
            title = " and ".join(part.format_description() for part in self.parts)
        return f"{title} ({options})" if options else title


_DEFAULT_SLICE_CHECK = SliceCheck.model_construct()


@lru_cache(maxsize=256)
def _build_absolute_plan(rule: Rule, row_count: int, scale: Scale) -> RulePlan:
    looks = rule.get_look_schedule(row_count)
    if rule.cluster or not scale.is_mean:  # each look then reads its rows again
        check_look_count(len(looks), limits.MAX_REREADING_LOOKS)
    return replace(rule.build_look_plan(looks, scale), is_clustered=bool(rule.cluster))


def is_within_level(
    rate: Any, error: Any, level: Any, is_approximate: bool = True, errors: float = 2
) -> Any:
    """Return whether a false-promotion rate exceeds `level` by at most `errors` standard errors.

    An approximate test may exceed it by a tenth, so that 0.055 counts as holding 0.05.
    """
    return rate <= level * (1.1 if is_approximate else 1) + errors * error


def check_look_count(look_count: int, max_look_count: int) -> None:
    if look_count > max_look_count:
        raise OptionError(
            f"{look_count:,} looks are past this rule's limit of {max_look_count:,}. Raise "
            "'every'.",
            ("every",),
        )
