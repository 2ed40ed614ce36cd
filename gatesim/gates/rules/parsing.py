"""Parse a rule as a study, a gate file, a command or a call writes it, and join several."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import field_validator, model_validator

from gatesim.core.arrays import Array
from gatesim.core.errors import KeyPath, OptionError, prefix_error_path
from gatesim.core.options import parse_kind
from gatesim.gates.rules.functions import FunctionRule
from gatesim.gates.rules.kinds import (
    Anytime,
    Calibrated,
    HypothesisRule,
    Margin,
    McNemar,
    Naive,
    Paired,
    Robust,
    Sequential,
)
from gatesim.gates.rules.plan import RulePlan
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale
from gatesim.inference.variance.estimator import VarianceEstimator


class All(Rule):
    """Promotes at a look where every rule in `all` does."""

    kind: Literal["all"] = "all"
    all: tuple[Rule, ...]

    @field_validator("all", mode="before")
    @classmethod
    def _parse_parts(cls, specs: Any) -> Any:
        entries = list_labelled_rules(specs, ())
        parts = [parse_rule(spec, key_path, label) for label, spec, key_path in entries]
        if any(part.cluster or part.slices or part.kind == "all" for part in parts):
            raise OptionError("list plain rules in 'all'; put 'cluster' and 'slices' beside it.")
        if sum(part.is_autocorrelation_robust for part in parts) > 1:
            raise OptionError("only one rule in 'all' can be robust.")
        return parts

    @model_validator(mode="after")
    def _require_one_schedule(self) -> Self:
        schedules = {
            part.every or index
            for index, part in enumerate(self.all, start=-len(self.all))
            if part.has_looks
        }
        if len(schedules | {self.every} - {None}) > 1:
            raise OptionError("the rules in 'all' share their looks: give only one schedule.")
        return self

    @property
    def parts(self) -> tuple[Rule, ...]:
        return self.all

    def map_parts(self, transform: Callable[[Rule], Any]) -> Self:
        return self.model_copy(update={"all": tuple(map(transform, self.all))})

    def resolve_amounts(self, scale: Scale) -> Self:
        return self.map_parts(lambda part: part.resolve_amounts(scale))

    @property
    def has_looks(self) -> bool:
        return super().has_looks or any(part.has_looks for part in self.all)

    @property
    def variance_estimator(self) -> VarianceEstimator | None:
        return next(filter(None, (part.variance_estimator for part in self.all)), None)

    @property
    def title(self) -> str:
        return " and ".join(part.title for part in self.all)

    def get_look_schedule(self, row_count: int) -> Array:
        if part := next((part for part in self.all if part.has_looks), None):
            return part.get_look_schedule(row_count)
        return super().get_look_schedule(row_count)

    def build_look_plan(self, looks: Array, scale: Scale) -> RulePlan:
        plans = [part.build_look_plan(looks, scale) for part in self.all]
        return RulePlan(
            looks,
            np.max([plan.min_difference_sum for plan in plans], axis=0),
            tuple(test for plan in plans for test in plan.tests),
            next((plan.hac_test for plan in plans if plan.hac_test), None),
            next((plan.futility for plan in plans if plan.futility), None),
            tuple(function for plan in plans for function in plan.functions),
        )


KINDS: dict[str, type[Rule]] = {
    rule_class.model_fields["kind"].default: rule_class
    for rule_class in (
        Naive,
        Margin,
        Paired,
        McNemar,
        Robust,
        Sequential,
        Anytime,
        Calibrated,
        FunctionRule,
        All,
    )
}
type RuleLike = str | Mapping[str, Any] | Rule | Callable[[Array], Any]


class LabelledRule(NamedTuple):
    label: str
    spec: Any
    key_path: KeyPath


def parse_rule(spec: Any, key_path: KeyPath = (), label: str | None = None) -> Rule:
    """`spec` is a kind, options with a `kind`, one `label: options` pair, or a function."""
    if isinstance(spec, type) and issubclass(spec, Rule):
        spec = spec.parse({}, key_path)
    if isinstance(spec, Rule):
        with prefix_error_path(key_path):
            return spec.require_builtin_class()
    if callable(spec):
        return FunctionRule(spec)
    if isinstance(spec, str | None):
        spec = {"kind": spec or label}
    if not isinstance(spec, Mapping):
        example = "as in 'margin: {margin: 0.01}'"
        raise OptionError(f"a rule takes named options, {example}, but found {spec!r}.", key_path)
    if label is None and len(spec) == 1 and not {"kind", "all"} & set(spec):
        ((label, options),) = spec.items()
        return parse_rule(options, (*key_path, label), label)
    return parse_kind(KINDS, {"kind": "all" if "all" in spec else label, **spec}, key_path, "rule")


def list_labelled_rules(specs: Any, key_path: KeyPath) -> list[LabelledRule]:
    """Return the unparsed rules of a mapping or a list."""
    if (
        isinstance(specs, str | Rule)
        or callable(specs)
        or (isinstance(specs, Mapping) and "kind" in specs)
    ):
        specs = [specs]
    if not specs or not isinstance(specs, Mapping | list | tuple):
        raise OptionError("name at least one rule, as in [naive, mcnemar].", key_path)
    if isinstance(specs, Mapping):
        return [LabelledRule(label, spec, (*key_path, label)) for label, spec in specs.items()]
    entries = []
    for index, spec in enumerate(specs):
        if isinstance(spec, Mapping) and not {"kind", "all"} & set(spec):
            entries += list_labelled_rules(spec, (*key_path, index))
            continue
        if isinstance(spec, Mapping):
            label = str(spec.get("name", spec.get("kind", "all")))
        else:
            is_object = isinstance(spec, Rule) or callable(spec)
            label = parse_rule(spec).title if is_object else str(spec)
        entries.append(LabelledRule(label, spec, (*key_path, index)))
    return entries


def bind_functions(rule: Rule, functions: Mapping[str, Any] | None) -> Rule:
    """Return the rule with the code of each function that it names."""
    if not rule.has_part("function"):
        return rule
    return rule.map_parts(
        lambda part: part.bind_function(functions) if isinstance(part, FunctionRule) else part
    )


def apply_rule_options(
    spec: RuleLike, options: Mapping[str, Any], functions: Mapping[str, Any] | None = None
) -> Rule:
    """Return a rule with `options` added, as commands and keywords give them.

    A `margin` beside another rule joins the two, and `alpha` is ignored where there is no test.
    A name that is no kind of rule may be one of `functions`.
    """
    if isinstance(spec, str) and spec not in KINDS and spec in (functions or ()):
        spec = FunctionRule(name=spec)
    rule, options = parse_rule(spec), dict(options)
    if rule.level is None and "alpha" in options:
        HypothesisRule.parse({"kind": rule.kind, "alpha": options.pop("alpha")})
    if not options:
        return bind_functions(rule, functions)
    values = rule.get_explicit_values()
    if isinstance(rule, All):
        test_options: dict[str, Any] = {
            key: options.pop(key) for key in ("alpha", "min_gain") if key in options
        }
        values["all"] = [
            apply_rule_options(part, test_options) if isinstance(part, HypothesisRule) else part
            for part in rule.all
        ]
        options |= test_options if rule.level is None else {}
    if "slices" in options and rule.slices:
        options["slices"] = rule.slices.get_explicit_values() | options["slices"]
    values |= options
    if "margin" in options and rule.kind != "margin":
        shared: dict[str, Any] = {
            key: values.pop(key) for key in ("cluster", "slices") if key in values
        }
        margin = {"kind": "margin", "margin": values.pop("margin")}
        values = {"all": [values, margin], **shared}
    return bind_functions(parse_rule(values), functions)
