"""A gate's size with its error rates, and a valid alternative if it exceeds its level."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import ceil, floor

import numpy as np

from gatesim.analysis.calibration import calibrate_on_history, calibrate_on_source
from gatesim.analysis.history import is_one_sided
from gatesim.analysis.power import PowerModel
from gatesim.analysis.rates import add_history_errors
from gatesim.analysis.results.size import RepeatAdvice, SizeEstimate
from gatesim.analysis.solvers import (
    WindowSize,
    round_row_count,
    round_size_up,
    solve_gain,
    solve_margin,
    solve_row_count,
)
from gatesim.analysis.timeline import Timeline
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option
from gatesim.core.sample import Sample
from gatesim.gates.rules.kinds import Calibrated, Robust
from gatesim.gates.rules.rule import Rule, is_within_level
from gatesim.simulation.history import History

type Estimate = SizeEstimate[Notice]
_MIN_SAVING = 0.15  # the share of rows that calibration must save to be mentioned
_Z_90 = 1.645  # of a range that holds 9 values in 10


def estimate_size(
    model: PowerModel, rule: Rule, gain: float | None, *, tries_calibration: bool = True
) -> Estimate:
    """Solve for whichever of the gain and the request's rows is missing, or else for the power."""
    request = model.request
    if isinstance(rule, Calibrated) and request.rows != rule.rows:
        raise GatesimError(
            t"a calibrated rule has its size: give {format_option('rows', rule.rows)}."
        )
    estimate = solve_request(model, rule, gain)
    if request.rows:
        estimate = replace(estimate, margin=solve_margin(model, request.rows, rule.null_gain))
    if not estimate.holds_level:
        return replace(estimate, alternative=_find_alternative(model, rule, gain, estimate.rows))
    may_save = tries_calibration and rule.kind == "robust" and not (request.rows or rule.has_looks)
    if may_save and model.get_stream(0.0).compute_inflation(estimate.rows) > 1.3:
        calibrated = _estimate_calibrated_size(model, rule, gain, estimate.rows // 2)
        if calibrated and calibrated.rows < (1 - _MIN_SAVING) * estimate.rows:
            return replace(estimate, calibrated_rows=calibrated.rows)
    return estimate


def _find_alternative(
    model: PowerModel, rule: Rule, gain: float | None, row_count: int
) -> Estimate | None:
    """Return the size of a rule that holds its level."""
    robust = Robust(
        alpha=model.request.alpha, min_gain=rule.null_gain, cluster=rule.cluster, slices=rule.slices
    )
    candidates: list[Rule] = [robust]
    if rule.kind in ("sequential", "anytime"):
        candidates.insert(0, rule.with_tests(test="robust"))
    for candidate in candidates:
        with suppress(GatesimError):  # this rule has no size here, though the next may
            if candidate != rule and (other := solve_request(model, candidate, gain)).holds_level:
                return other
    return _estimate_calibrated_size(model, rule, gain, row_count)


def _estimate_calibrated_size(
    model: PowerModel, rule: Rule, gain: float | None, row_count: int
) -> Estimate | None:
    """The inflation and the window depend on each other, so they are found alternately."""
    request = model.request
    if model.history and is_one_sided(model.history):  # it has no null to calibrate on
        return None
    with suppress(GatesimError):
        for _ in range(4):
            template = Calibrated(
                rows=request.rows or max(row_count, 1),
                inflation=1,
                alpha=request.alpha,
                min_gain=rule.null_gain,
                cluster=rule.cluster,
                slices=rule.slices,
            )
            if model.history and request.spread == 1:
                calibrated = calibrate_on_history(model.history, template, request.seed)
            else:
                null = model.get_stream(rule.null_gain)
                calibrated = calibrate_on_source(null, template, request.seed)
            if (estimate := solve_request(model, calibrated, gain)).holds_level:
                return estimate
            row_count = int(estimate.rows * 1.1)
    return None


def solve_request(model: PowerModel, rule: Rule, gain: float | None) -> Estimate:
    request, history, rows_range = model.request, model.history, None
    if request.rows is None:
        assert gain is not None
        size = solve_row_count(model, rule, gain)
        if history:
            size, rows_range = _add_history_range(model, history, rule, gain, size)
    else:
        gain = solve_gain(model, rule, request.rows) if gain is None else gain
        rejection = model.estimate_rejection(gain, rule, request.rows)
        size = WindowSize(
            request.rows, 0.0, model.estimate_gate_rate(gain, rule, request.rows), rejection
        )
    row_count, rows_error, power, rejection = size
    stream, null_rate = model.get_stream(gain), model.estimate_false_promotion(rule, row_count)
    holds_level = is_within_level(*null_rate, request.alpha, rule.is_approximate(stream.scale))
    is_exact, notices = not power.error, []
    if history:
        unit_count = row_count * request.spread / history.rows_per_unit
        degrees_of_freedom = history.dependence.compute_degrees_of_freedom(unit_count)
        power, null_rate = add_history_errors(power, null_rate, degrees_of_freedom)
    has_null = not (history and is_one_sided(history))
    if not has_null:
        notices.append(Notice("one_sided_history"))
    if rejection.check:
        notices.append(rejection.to_notice(rule.title, row_count))
    process_history = getattr(model.process, "history", None)
    cluster_rows = (
        process_history.rows_per_unit
        if process_history
        else getattr(model.process, "cluster_rows", 1)
    )
    yearly_count = request.retrains_per_year if has_null else None
    return SizeEstimate(
        rule=rule.title if rule.kind == "function" else rule.kind,
        rows=row_count,
        gain=gain,
        power=power.value,
        false_promotion=null_rate.value if has_null else None,
        holds_level=holds_level if has_null else rule.is_autocorrelation_robust,
        alpha=request.alpha,
        metric=history.metric if history else "accuracy" if stream.scale.is_share else "score",
        discordance=stream.variance + stream.gain**2 if stream.scale.is_binary else None,
        sd=stream.variance**0.5,
        method="exact" if is_exact else "simulated",
        rows_error=rows_error,
        rows_range=rows_range,
        spread=request.spread,
        power_error=power.error,
        false_promotion_error=null_rate.error if has_null else None,
        false_promotions_per_year=yearly_count and yearly_count * null_rate.value,
        challengers=request.challengers,
        clusters=round(row_count / cluster_rows) if cluster_rows > 1 else None,
        gate=rule.with_tests(rows=row_count).to_dict(),
        notices=notices,
        power_at=partial(model.estimate_power, gain, rule),
    )


def _add_history_range(
    model: PowerModel, history: History, rule: Rule, gain: float, size: WindowSize
) -> tuple[WindowSize, list[int]]:
    """Return the size, rounded to the digits that the history supports, and its range."""
    unit_count = size.row_count * model.request.spread / history.rows_per_unit
    low, high = size.row_count * np.array(history.dependence.compute_variance_range(unit_count))
    # The range is asymmetric, so the error is taken from its ratio.
    error = float(np.hypot(size.error, size.row_count * np.log(high / low) / (2 * _Z_90)))
    rounded = round_size_up(model, rule, gain, size, error)
    return rounded._replace(error=error), [
        round_row_count(low - _Z_90 * size.error, error, floor),
        round_row_count(max(high + _Z_90 * size.error, rounded.row_count), error, ceil),
    ]


def add_history_span(estimate: Estimate, row_count: int, timeline: Timeline | None) -> Estimate:
    """Compare the rows that the window spans with a history's `row_count`, and add durations."""
    span = estimate.rows * estimate.spread
    alternative = estimate.alternative and add_history_span(
        estimate.alternative, row_count, timeline
    )
    estimate = replace(
        estimate,
        alternative=alternative,
        history_rows=row_count,
        is_beyond_history=span > row_count,
    )
    if timeline is None:
        return estimate
    return replace(
        estimate,
        duration_days=timeline.to_days(span),
        duration_range_days=[
            timeline.to_days(bound * estimate.spread) for bound in estimate.rows_range or ()
        ]
        or None,
        history_days=timeline.day_count,
    )


def add_repeat_advice(estimate: Estimate, sample: Sample | None) -> Estimate:
    """An item's variance is that between items, plus that between its repeats over their count."""
    if sample is None or (sample.has_order and not sample.repeats):
        return estimate
    if not sample.repeats or min(moments[0].max() for moments in sample.repeats[:2]) < 2:
        return replace(estimate, repeats=RepeatAdvice(1.0, None, None, None))
    counts, variances = np.moveaxis(np.array(sample.repeats[:2]), 1, 0)
    within_variances = ((counts - 1) * variances).sum(axis=1) / (counts - 1).sum(axis=1)
    item_variance = sample.select_pair(0, 1).compute_differences().var(ddof=1)
    noise_share = min(float(within_variances @ (1 / counts).mean(axis=1) / item_variance), 1.0)
    item_counts = (int(np.ceil(estimate.rows * (1 - noise_share * cut))) for cut in (0.5, 1))
    return replace(estimate, repeats=RepeatAdvice(float(counts.mean()), noise_share, *item_counts))
