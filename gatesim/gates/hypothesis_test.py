"""The p-value and the bounds on the gain that explain one challenger's verdict."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from gatesim.core.results import TestResult
from gatesim.core.sufficient_statistics import SufficientStatistics
from gatesim.gates.batches import RowBatch
from gatesim.gates.evaluation import GateEvaluation, GatePlan
from gatesim.gates.rules.kinds import Paired
from gatesim.gates.rules.plan import BoundRulePlan, RulePlan, estimate_hac_error
from gatesim.gates.rules.rule import DEFAULT_ALPHA, Rule
from gatesim.gates.scale import PairedTest, Scale
from gatesim.inference.binary_tests import is_significant
from gatesim.inference.hac_test import HacTTest

_TAIL = 0.025  # on each side of the interval
_POWER = 0.8
_ONLY_WINDOW = np.zeros(1, np.int64)


class _PartResult(NamedTuple):
    p_value: float
    level: float
    lower_bound: float  # of the gain


def run_hypothesis_test(
    gate_plan: GatePlan, evaluation: GateEvaluation, challenger: int, batch: RowBatch
) -> tuple[TestResult, Rule]:
    """Return the result on one real window, and the rule as tested, with absolute amounts."""
    index, scale = (challenger, 0), gate_plan.scale
    comparison_count = int(evaluation.comparison_counts[index])
    rule, plan = gate_plan.get_rule(comparison_count), gate_plan.get_rule_plan(comparison_count)
    resolved_rule = rule.resolve_amounts(scale)
    if not len(plan.looks):  # A level of 0 describes the rows so far, and passes nothing.
        plan = Paired(cluster=rule.cluster).build_plan(batch.row_count, scale)
        result = _describe_look(plan, batch, scale, look=0, min_gain=0.0, passed=False)
        lower_bound = -1.0 if scale.is_share else -np.inf
        return result._replace(p_value=1.0, alpha=0.0, lower_bound=lower_bound), resolved_rule
    passed, look = bool(evaluation.passed_rule[index]), int(evaluation.look_index[index])
    reverse_rule = _build_reverse_rule(resolved_rule)
    if look and rule.relative_gain:
        tested_pair = batch.get_window(0).take_rows(slice(plan.looks[look]))
        resolved_rule = rule.resolve_amounts(Scale.from_sample(tested_pair))
    result = _describe_look(plan, batch, scale, look, resolved_rule.null_gain, passed)
    if passed:
        return result, resolved_rule
    # The challenger is shown to be worse if the reverse rule passes with the models exchanged.
    planned_row_count = gate_plan.planned_row_count or batch.row_count
    reverse = reverse_rule.build_plan(planned_row_count, scale).truncate_rows(batch.row_count)
    is_behind = (-plan.compute_statistics(batch).difference_sum >= reverse.min_difference_sum).any()
    is_worse = bool(is_behind and reverse.evaluate_batch(batch.swap_models()).passed[0])
    return result._replace(is_worse=is_worse), resolved_rule


def _build_reverse_rule(rule: Rule) -> Rule:
    """A function is replaced by the paired test, and a negative `min_gain` by 0."""
    if rule.kind == "function":
        return Paired(cluster=rule.cluster, every=rule.every)
    if rule.has_part("function"):
        return rule.map_parts(_build_reverse_rule)
    return rule.with_tests(min_gain=0.0) if rule.null_gain < 0 else rule


def _describe_look(
    plan: RulePlan, batch: RowBatch, scale: Scale, look: int, min_gain: float, passed: bool
) -> TestResult:
    overall = BoundRulePlan(plan, batch, plan.compute_statistics(batch))
    statistics = _get_look_statistics(overall, look)
    row_count = int(statistics.row_count)
    gap = statistics.difference_sum / row_count
    if plan.tests:
        parts = plan.bind_batch(batch)
    else:  # A rule without a test reports the paired test.
        default_test = scale.build_paired_test(0.0), np.full(len(plan.looks), DEFAULT_ALPHA)
        overall = overall._replace(plan=replace(plan, tests=(default_test,)))
        parts = [overall]
    results = [result for part in parts for result in _run_paired_tests(part, look, gap)]
    passes_paired = all(is_significant(result.p_value, result.level) for result in results) and all(
        part.statistics.difference_sum[0, look] >= part.plan.min_difference_sum[..., look]
        for part in parts
    )
    results += [result for part in parts for result in _run_hac_test(part, look, gap)]
    p_value, alpha, _ = max(results, key=lambda result: result.p_value / max(result.level, 1e-300))
    bound = min(result.lower_bound for result in results)
    low, high = _compute_interval(overall, look)
    lacks_support = statistics.support is not None and statistics.support < plan.min_support
    p_value = 1.0 if lacks_support else p_value
    # The exact and the approximate parts of a test can disagree slightly. The p-value decides.
    if is_significant(p_value, alpha):
        bound = max(bound, float(np.nextafter(min_gain, np.inf)))
    else:
        bound = min(bound, min_gain)
        low = min(low, bound) if alpha >= _TAIL and low > min_gain else low
    if lacks_support:
        low, high = min(low, -abs(gap), 0.0), max(high, abs(gap))
    if scale.is_share:
        bound, low, high = max(bound, -1.0), max(low, -1.0), min(high, 1.0)
    is_futile = not passed and any(
        part.plan.detect_futility(part.statistics)[0, look] for part in parts
    )
    critical_gap = max(
        plan.min_difference_sum[look] / row_count,
        min_gain + gap - bound if plan.tests else -np.inf,
        min_gain,
    )
    # Approximately the gain whose gap exceeds that with probability `_POWER`.
    detectable_gain = critical_gap + ndtri(_POWER) * (high - low) / (-2 * ndtri(_TAIL))
    is_estimable = (
        scale.is_binary or bool(statistics.corrected_variance or statistics.variance)
    ) and np.isfinite(detectable_gain)
    return TestResult(
        row_count=row_count,
        gap=gap,
        passed=passed,
        is_worse=False,
        is_futile=is_futile,
        p_value=p_value,
        alpha=alpha,
        lower_bound=bound,
        interval=(low, high),
        detectable_gain=float(detectable_gain) if is_estimable else None,
        fails_only_hac_test=bool(
            passes_paired and not (is_significant(p_value, alpha) or is_futile or lacks_support)
        ),
        insufficient_support=int(statistics.support) if lacks_support else None,
    )


def _get_look_statistics(part: BoundRulePlan, look: int) -> SufficientStatistics:
    return part.statistics.select_entries((0, look)).to_floats()


def _run_paired_tests(part: BoundRulePlan, look: int, gap: float) -> list[_PartResult]:
    statistics = _get_look_statistics(part, look)
    # From the mean of a relative test's rows to the gap.
    shift = gap - statistics.difference_sum / statistics.row_count
    return [
        _PartResult(
            float(test.compute_p_value(statistics)),
            float(levels[look]),
            test.compute_lower_bound(statistics, max(float(levels[look]), 1e-300)) + shift,
        )
        for test, levels in part.plan.tests
    ]


def _run_hac_test(part: BoundRulePlan, look: int, gap: float) -> list[_PartResult]:
    """Return no result if the plan has no HAC test, or it is waived."""
    if not (part.plan.hac_test and (error := _estimate_error(part, look))):
        return []
    test, level = part.plan.hac_test[0], float(part.plan.hac_test[1][look])
    row_count = int(part.plan.looks[look])
    p_value = float(test.compute_p_value(part.statistics.difference_sum[0, look], error, row_count))
    return [_PartResult(p_value, level, gap - _compute_half_width(test, level, error, row_count))]


def _estimate_error(part: BoundRulePlan, look: int) -> float:
    assert part.plan.hac_test
    estimator, row_count = part.plan.hac_test[0].estimator, int(part.plan.looks[look])
    statistics = _get_look_statistics(part, look)
    return float(estimate_hac_error(estimator, part.batch, statistics, _ONLY_WINDOW, row_count)[0])


def _compute_interval(part: BoundRulePlan, look: int) -> tuple[float, float]:
    """Return the widest of the tests' intervals of the gain."""
    plan, statistics = part.plan, _get_look_statistics(part, look)
    tests = [(test, float(levels[look])) for test, levels in plan.tests]
    low = min(_compute_interval_end(*test, statistics) for test in tests)
    high = -min(_compute_interval_end(*test, statistics.swap_models()) for test in tests)
    if plan.hac_test and (error := _estimate_error(part, look)):
        tail = max(_TAIL, float(plan.hac_test[1][look]) / 2)
        gap = statistics.difference_sum / statistics.row_count
        half_width = _compute_half_width(plan.hac_test[0], tail, error, int(statistics.row_count))
        low, high = min(low, gap - half_width), max(high, gap + half_width)
    return low, high


def _compute_interval_end(
    test: PairedTest, level: float, statistics: SufficientStatistics
) -> float:
    """Return the interval's lower end, limited to 0 unless the test itself shows a gain."""
    end = test.compute_interval_end(statistics, _TAIL)
    if end <= 0:
        return end
    p_value = replace(test, min_gain=0.0).compute_p_value(statistics)
    return end if is_significant(p_value, level if level >= _TAIL else DEFAULT_ALPHA) else 0.0


def _compute_half_width(test: HacTTest, level: float, error: float, row_count: int) -> float:
    return float(test.compute_critical_value(level, row_count)) * error / row_count
