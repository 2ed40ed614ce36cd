"""A gate's decision on one real window: the verdict, and the data that explains it."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option
from gatesim.core.results import ChallengerResult, GuardrailResult, SliceResult, TestResult
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch
from gatesim.gates.checks import Check
from gatesim.gates.config import GateConfig
from gatesim.gates.designs import select_design
from gatesim.gates.diagnostics import has_autocorrelation
from gatesim.gates.evaluation import CheckResults, GateEvaluation, GatePlan
from gatesim.gates.hypothesis_test import run_hypothesis_test
from gatesim.gates.rules.rule import Rule
from gatesim.gates.sensitivity import SENSITIVITY_CHECKS, get_alternative
from gatesim.gates.summary import summarize_windows
from gatesim.inference.multiplicity import adjust_holm

type Verdict = Literal["promote", "inconclusive", "worse", "blocked", "continue"]


@dataclass(frozen=True, kw_only=True)
class GateDecision:
    """The figures are those of the chosen challenger, or else of the one closest to passing."""

    verdict: Verdict
    rule: Rule  # as the gate states it
    tested_rule: Rule  # with this challenger's share of alpha, and absolute amounts
    test: TestResult
    window: Sample
    pair: Sample  # on the rows that the deciding look read
    summary: dict[str, Any]  # the fields of a `PairSummary`
    planned_row_count: int | None
    challengers: list[ChallengerResult]
    blocked_challengers: list[str]  # the others that pass the rule and fail a guardrail
    failed_sensitivity: Check | None  # why `test` neither passes nor is worse, despite its p-value
    slices: list[SliceResult]
    default_guardrail: GuardrailResult | None  # of balanced accuracy, if no metric was stated
    guardrails: list[GuardrailResult]  # with that one first
    reversed_gap: float | None  # on all rows, if they contradict an early pass
    notices: list[Notice]


class _Comparison(NamedTuple):
    """One challenger against the champion."""

    challenger: int
    batch: RowBatch
    test: TestResult
    tested_rule: Rule
    failed_sensitivity: Check | None


def decide_window(window: Sample, config: GateConfig) -> GateDecision:
    rule, design = config.resolve_rule(window), select_design(window)
    _validate_window(window, rule, config)
    plan = GatePlan.from_window(rule, window, config.rows, config.tries)
    names = window.names[1:]
    batches = [design.build_batch(window.select_pair(0, 1 + index)) for index in range(len(names))]
    evaluation = plan.evaluate(batches)
    comparisons = [
        _describe_comparison(plan, evaluation, index, batch) for index, batch in enumerate(batches)
    ]
    ranked = _rank_comparisons(comparisons, evaluation)
    selected, test = ranked[0], ranked[0].test
    guardrails = _get_guardrail_results(plan, evaluation, selected)
    blocking = {check: result.details for check, result in guardrails.items() if result.blocks[0]}
    results: list[list[Any]] = [
        guardrails[check].details.results if check in guardrails else []
        for check in (Check.SLICES, Check.BALANCED_ACCURACY, Check.GUARDRAILS)
    ]
    slices, default_results, stated_results = results
    blocked_challengers = [
        names[other.challenger]
        for other in ranked[1:]
        if other.test.passed and not evaluation.is_eligible[other.challenger, 0]
    ]
    is_anytime = rule.has_part("anytime")
    expects_more_rows = (rule.has_looks or is_anytime) and (
        len(window) < config.rows if config.rows else is_anytime
    )
    continues = expects_more_rows and not (test.passed or test.is_futile)
    verdict: Verdict = "promote" if evaluation.promoted[0] else "inconclusive"
    if all(comparison.test.is_worse for comparison in comparisons):
        verdict = "worse"
    elif continues:
        verdict = "continue"
    elif blocking:
        verdict = "blocked"
    tested_batch = selected.batch.truncate_rows(test.row_count)
    return GateDecision(
        verdict=verdict,
        rule=rule,
        tested_rule=selected.tested_rule,
        test=test,
        window=window,
        pair=tested_batch.get_window(0),
        summary=summarize_windows(tested_batch, np.array([test.gap]))[0],
        planned_row_count=config.rows,
        challengers=_list_challengers(names, comparisons, config.tries),
        blocked_challengers=blocked_challengers,
        failed_sensitivity=selected.failed_sensitivity,
        slices=slices,
        default_guardrail=next(iter(default_results), None),
        guardrails=[*default_results, *stated_results],
        reversed_gap=float(blocking[Check.REVERSAL][0]) if Check.REVERSAL in blocking else None,
        notices=[
            *_list_look_notices(plan, test, continues),
            *_list_rule_notices(plan, selected, design.is_ordered),
            *_list_guardrail_notices(blocked_challengers, slices, window),
            *_list_metric_notices(stated_results),
        ],
    )


def _validate_window(window: Sample, rule: Rule, config: GateConfig) -> None:
    if rule.has_part("sequential") and config.rows is None:
        raise GatesimError(
            t"sequential spends its alpha over a planned window: give "
            t"{format_option('rows', 'N')}, or 'rows' in the gate file."
        )
    if config.last and rule.corrects_for_looks:
        raise GatesimError(
            t"this rule counts from the first row, and {format_option('last')} would restart it on "
            t"each run. Omit that option."
        )
    if not (rule.has_looks or rule.has_part("anytime")) and config.rows not in (None, len(window)):
        raise GatesimError(
            t"the gate is for {config.rows:,} rows, but the window has {len(window):,}. Use that "
            t"many ({format_option('last', config.rows)})."
        )
    reads_prefix = rule.needs_order or (config.rows or len(window)) != len(window)
    if window.sorted_by and reads_prefix and (rule.has_looks or config.rows):
        raise GatesimError(
            t"the rows are sorted by {window.sorted_by}, so an early look would see a biased "
            t"subset of them. Use a rule with one look, or {window.order_fix}."
        )
    if config.tries and len(window.names) - 1 > config.tries:
        raise GatesimError(
            f"the gate allows {config.tries:,} tries, and {len(window.names) - 1:,} challengers "
            "are more. Give fewer."
        )


def _describe_comparison(
    plan: GatePlan, evaluation: GateEvaluation, challenger: int, batch: RowBatch
) -> _Comparison:
    test, tested_rule = run_hypothesis_test(plan, evaluation, challenger, batch)
    checks = (check for check in SENSITIVITY_CHECKS if check in plan.checks)
    failed = next((check for check in checks if evaluation.rejections[check][challenger, 0]), None)
    if Check.ROUNDING in plan.checks and (pair := get_alternative(Check.ROUNDING, batch, 0)):
        # Rounding can also explain a loss, and the whole variance.
        alternative = plan.plan_alternative(pair, int(evaluation.comparison_counts[challenger, 0]))
        batches = [select_design(pair).build_batch(pair)]
        retest = run_hypothesis_test(alternative, alternative.evaluate(batches), 0, batches[0])[0]
        failed = Check.ROUNDING if test.is_worse and not retest.is_worse else failed
        if retest.detectable_gain is None:
            test = test._replace(detectable_gain=None)
    if failed:
        test = test._replace(passed=False, is_worse=False)
    return _Comparison(challenger, batch, test, tested_rule, failed)


def _rank_comparisons(
    comparisons: list[_Comparison], evaluation: GateEvaluation
) -> list[_Comparison]:
    """Eligible challengers by gap, then blocked ones by gap, and then the others by p-value."""
    is_eligible = evaluation.is_eligible[:, 0]

    def get_sort_key(comparison: _Comparison) -> tuple[bool, float, float]:
        test = comparison.test
        return (
            not is_eligible[comparison.challenger],
            -1 if test.passed else test.p_value,
            -test.gap,
        )

    return sorted(comparisons, key=get_sort_key)


def _get_guardrail_results(
    plan: GatePlan, evaluation: GateEvaluation, comparison: _Comparison
) -> CheckResults:
    """A challenger that fails the rule has no pass to reverse, but its drops are reported."""
    if comparison.test.passed or not plan.guardrails:
        return evaluation.guardrail_results.get(comparison.challenger, {})
    results = plan.check_guardrails(comparison.batch, evaluation.look_index[comparison.challenger])
    return {check: result for check, result in results.items() if check != Check.REVERSAL}


def _list_challengers(
    names: tuple[str, ...], comparisons: list[_Comparison], tries: int | None
) -> list[ChallengerResult]:
    tests = [comparison.test for comparison in comparisons]
    p_values = adjust_holm(np.array([test.p_value for test in tests])) * (tries or len(names))
    return [
        ChallengerResult(name, test.gap, min(p_value / len(names), 1.0), test.passed)
        for name, test, p_value in zip(names, tests, p_values.tolist(), strict=True)
    ]


def _list_look_notices(plan: GatePlan, test: TestResult, continues: bool) -> list[Notice]:
    looks = plan.rule.get_look_schedule(plan.planned_row_count or plan.row_count)
    later_looks = looks[looks > plan.row_count].tolist()
    if len(later_looks) == len(looks):
        return [Notice("no_look_yet", {"first_look": later_looks[0]})]
    notices = []
    if test.row_count < plan.row_count:
        notices.append(Notice("early_look", {"look": test.row_count, "row_count": plan.row_count}))
    if continues and later_looks:
        notices.append(Notice("next_look", {"look": later_looks[0], "last_look": later_looks[-1]}))
    return notices


def _list_rule_notices(plan: GatePlan, comparison: _Comparison, is_ordered: bool) -> list[Notice]:
    rule, pair, notices = plan.rule, comparison.batch.get_window(0), []
    tested_rows = slice(comparison.test.row_count)
    assumes_independence = not (rule.is_autocorrelation_robust or rule.cluster or pair.sorted_by)
    if (pair.results[0][tested_rows] == pair.results[1][tested_rows]).all():
        notices.append(Notice("identical_models"))
    elif (
        is_ordered
        and assumes_independence
        and has_autocorrelation(comparison.batch.differences[0, tested_rows])
    ):
        notices.append(Notice("autocorrelation", {"rule": rule.title}))
    if rule.has_looks and not rule.corrects_for_looks:
        notices.append(Notice("uncorrected_looks"))
    if plan.challenger_count > 1 and rule.level is None:
        parameters = {"rule": rule.title, "challenger_count": plan.challenger_count}
        notices.append(Notice("uncorrected_challengers", parameters))
    return notices


def _list_guardrail_notices(
    blocked_challengers: list[str], slices: list[SliceResult], window: Sample
) -> list[Notice]:
    notices = []
    if blocked_challengers:
        notices.append(Notice("blocked_challengers", {"names": blocked_challengers}))
    if unconfirmed := [result for result in slices if result.dropped and not result.blocks]:
        notices.append(Notice("unconfirmed_drop", {"slices": unconfirmed}))
    if undefined := [result for result in slices if result.undefined]:
        parameters = {"metric": window.metric.name, "slices": undefined}
        notices.append(Notice("undefined_slices", parameters))
    return notices


def _list_metric_notices(guardrails: list[GuardrailResult]) -> list[Notice]:
    return [
        Notice(
            "unconfirmed_guardrail" if result.dropped else "undefined_guardrail", {"result": result}
        )
        for result in guardrails
        if (result.dropped or result.undefined) and not result.blocks
    ]
