"""The one evaluation of a whole gate, for one real window or for many simulated ones.

`decide`, `audit`, `size`, `backtest` and sweeps all get their verdicts from `GatePlan.evaluate`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch, WindowBatch
from gatesim.gates.checks import NO_CHECKS, Check, Checks, list_checks
from gatesim.gates.designs import select_design
from gatesim.gates.guardrails import build_guardrails
from gatesim.gates.guardrails.guardrail import Candidates, CheckResult, Guardrail
from gatesim.gates.rules.plan import RulePlan
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale
from gatesim.gates.sensitivity import SENSITIVITY_CHECKS, get_alternative

type CheckResults = dict[Check, CheckResult]


class GateEvaluation(NamedTuple):
    """The arrays are [challenger, window]."""

    passed_rule: Array
    look_index: Array  # of the look at which the rule stopped
    comparison_counts: Array  # the challengers that shared alpha when this one was last tested
    rejections: dict[Check, Array]  # where each check withholds or blocks a pass
    guardrail_results: dict[int, CheckResults]  # by challenger, on the windows checked

    @property
    def is_eligible(self) -> Array:
        """Where a challenger passes the rule and every check."""
        is_eligible = self.passed_rule
        for is_rejected in self.rejections.values():
            is_eligible = is_eligible & ~is_rejected
        return is_eligible

    @property
    def promoted(self) -> Array:
        """[window]: whether any challenger is eligible."""
        return self.is_eligible.any(axis=0)


@dataclass(frozen=True, eq=False)
class GatePlan:
    """A gate for windows of `row_count` rows: its rule, multiplicity correction and checks."""

    rule: Rule  # at the gate's whole alpha
    scale: Scale
    row_count: int
    checks: Checks = NO_CHECKS
    challenger_count: int = 1
    tries: int | None = None  # the challengers that share alpha, if more are to come
    planned_row_count: int | None = None  # if the looks are scheduled for another window size
    _rule_plans: dict[int, RulePlan] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not self.rule.has_looks and self.planned_row_count in (None, self.row_count):
            object.__setattr__(self, "checks", self.checks - {Check.REVERSAL})

    @classmethod
    def from_window(
        cls,
        rule: Rule,
        window: Sample,
        planned_row_count: int | None = None,
        tries: int | None = None,
        checks: Checks | None = None,
    ) -> GatePlan:
        """Return the plan of a decision on `window`, whose first model is the champion."""
        row_count = len(window)
        planned_row_count = planned_row_count or row_count
        if rule.corrects_for_looks and not rule.has_looks:
            planned_row_count = min(planned_row_count, row_count)  # it may look at any row
        # A relative margin is taken at the first look, so that it stays fixed as a file grows.
        first_look = rule.get_look_schedule(planned_row_count)[0] if rule.has_looks else row_count
        scale = Scale.from_sample(window.take_rows(slice(first_look)))
        rule.slice_check.resolve_max_drop(scale)  # raises if it does not suit the metric
        checks = list_checks(window) if checks is None else checks
        return cls(rule, scale, row_count, checks, len(window.names) - 1, tries, planned_row_count)

    def get_rule(self, comparison_count: int) -> Rule:
        """Return the rule at one of Holm's steps, where so many challengers remain."""
        alpha_share = self.challenger_count / self.tries if self.tries else 1.0
        return self.rule.scale_alpha(alpha_share / comparison_count)

    def get_rule_plan(self, comparison_count: int) -> RulePlan:
        """Return the plan of `get_rule`, with the looks that `row_count` rows complete."""
        if comparison_count not in self._rule_plans:
            rule = self.get_rule(comparison_count)
            plan = rule.build_plan(self.planned_row_count or self.row_count, self.scale)
            self._rule_plans[comparison_count] = plan.truncate_rows(self.row_count)
        return self._rule_plans[comparison_count]

    @property
    def rule_plan(self) -> RulePlan:
        """That of Holm's first step. Without `checks`, a window promotes just when one passes."""
        return self.get_rule_plan(self.challenger_count)

    @cached_property
    def guardrails(self) -> list[Guardrail]:
        return build_guardrails(self.checks, self.rule, self.scale)

    def evaluate(
        self,
        batches: Sequence[WindowBatch],
        *,
        first_step_only: bool = False,
        checks_failed_windows: bool = False,
    ) -> GateEvaluation:
        """Run the gate. `batches` holds the same windows for each challenger in turn.

        Without `checks`, one batch may hold several challengers, and `first_step_only` skips the
        steps that can change only which of them pass. Guardrails check every challenger that
        passes, and with `checks_failed_windows` the others too.
        """
        evaluation = self._run_rule(batches, self.challenger_count)
        if self.challenger_count > 1 and self.rule.level and not first_step_only:
            self._run_later_steps(batches, evaluation)
        if not self.guardrails:
            return evaluation
        is_checked = evaluation.is_eligible | checks_failed_windows
        evaluation.rejections.update(
            {
                check: np.zeros_like(is_checked)
                for guardrail in self.guardrails
                for check in guardrail.checks
            }
        )
        for challenger, batch in enumerate(batches):
            assert isinstance(batch, RowBatch)
            if len(indices := np.flatnonzero(is_checked[challenger])):
                look_indices = evaluation.look_index[challenger, indices]
                results = self.check_guardrails(batch.select_windows(indices), look_indices)
                evaluation.guardrail_results[challenger] = results
                for check, result in results.items():
                    evaluation.rejections[check][challenger, indices] = result.blocks
        return evaluation

    def check_guardrails(self, batch: RowBatch, look_indices: Array) -> CheckResults:
        looks = self.rule_plan.looks
        candidates = Candidates(
            batch.truncate_rows(self.planned_row_count or self.row_count),
            batch,
            looks[look_indices] if len(looks) else np.full(len(look_indices), self.row_count),
        )
        return {
            check: result
            for guardrail in self.guardrails
            for check, result in guardrail.check_candidates(candidates).items()
        }

    def plan_alternative(self, pair: Sample, comparison_count: int) -> GatePlan:
        """Return the plan of the rule alone, for another version of one challenger's window."""
        # If it has more rows, the planned window and that of a calibrated rule grow in proportion.
        planned_row_count = (self.planned_row_count or self.row_count) * len(pair) // self.row_count
        rule = self.get_rule(comparison_count).with_tests(rows=len(pair))
        return GatePlan.from_window(rule, pair, planned_row_count, checks=NO_CHECKS)

    def _run_rule(self, batches: Sequence[WindowBatch], comparison_count: int) -> GateEvaluation:
        """Run the rule at one level, and the sensitivity checks where it passes."""
        plan = self.get_rule_plan(comparison_count)
        if len(plan.looks):
            passed, look_index = (
                np.concatenate(arrays).reshape(self.challenger_count, -1)
                for arrays in zip(*map(plan.evaluate_batch, batches), strict=True)
            )
        else:  # only a real window can end before the first look
            passed = np.zeros((self.challenger_count, 1), bool)
            look_index = np.zeros(passed.shape, np.int64)
        evaluation = GateEvaluation(
            passed, look_index, np.full(passed.shape, comparison_count, np.int32), {}, {}
        )
        for check in (check for check in SENSITIVITY_CHECKS if check in self.checks):
            is_withheld = np.zeros_like(passed)
            for challenger, window_index in np.argwhere(evaluation.is_eligible).tolist():
                batch = batches[challenger]
                assert isinstance(batch, RowBatch)
                if (pair := get_alternative(check, batch, window_index)) is not None:
                    alternative = self.plan_alternative(pair, comparison_count)
                    retest = alternative.evaluate([select_design(pair).build_batch(pair)])
                    is_withheld[challenger, window_index] = not retest.promoted[0]
            evaluation.rejections[check] = is_withheld
        return evaluation

    def _run_later_steps(self, batches: Sequence[WindowBatch], evaluation: GateEvaluation) -> None:
        """Holm's procedure: each challenger that passes hands its share of alpha to the others."""
        for comparison_count in range(self.challenger_count - 1, 0, -1):
            is_remaining = ~evaluation.is_eligible
            if (is_retested := is_remaining & (is_remaining.sum(axis=0) == comparison_count)).any():
                step = self._run_rule(batches, comparison_count)
                targets = *evaluation[:3], *evaluation.rejections.values()
                sources = *step[:3], *step.rejections.values()
                for target, source in zip(targets, sources, strict=True):
                    np.copyto(target, source, where=is_retested)
