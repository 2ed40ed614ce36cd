"""Each gate's observed and simulated promotion rates on a team's own history."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from gatesim.analysis.audit_rates import AuditSources
from gatesim.analysis.audit_windows import AuditWindow
from gatesim.analysis.calibration import calibrate_on_sample
from gatesim.analysis.guardrail_rates import estimate_guardrail_rates
from gatesim.analysis.history import (
    check_history_length,
    fit_history,
    is_one_sided,
    list_omitted_checks,
)
from gatesim.analysis.joint_rates import AuditedGate
from gatesim.analysis.operating_table import OperatingTable
from gatesim.analysis.power import PowerModel, SizeRequest
from gatesim.analysis.rates import Rejection
from gatesim.analysis.results.audit import AuditOutcome, AuditRow, AuditStatistics, SizeAdvice
from gatesim.analysis.sizing import estimate_size
from gatesim.analysis.timeline import Timeline
from gatesim.core.arrays import Array
from gatesim.core.durations import Duration
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option
from gatesim.core.options import Alpha, Number, Options, RowCount, Seed, Tolerance
from gatesim.core.sample import Sample
from gatesim.gates.checks import Check
from gatesim.gates.designs import select_design
from gatesim.gates.rules.kinds import Calibrated, Margin, McNemar, Naive, Paired, Robust
from gatesim.gates.rules.rule import DEFAULT_ALPHA, Rule
from gatesim.io.progress import track_progress
from gatesim.simulation.dependence import Dependence
from gatesim.simulation.history import History
from gatesim.simulation.processes.process import Process
from gatesim.simulation.resampling import Resampled

_MAX_LAG = 50
_SPREADS = (2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000, 2000, 5000, 10_000)


class AuditRequest(Options):
    rows: Annotated[tuple[RowCount, ...], Field(min_length=1, max_length=20)] = (200, 1000)
    window: Duration | None = None  # in place of `rows`
    gain: Tolerance | None = None
    power: Annotated[Number, Field(ge=0.1, le=0.9999)] = 0.8
    alpha: Alpha = DEFAULT_ALPHA  # of the usual rules: one decision's share of the gate's
    seed: Seed = 0


def audit_history(
    sample: Sample,
    gate: AuditedGate | None,
    request: AuditRequest,
    *,
    requires_calibrated: bool = False,
) -> AuditOutcome:
    """With `requires_calibrated`, the recommended gate is the first window's calibrated one."""
    windows = _build_windows(sample, gate, request, requires_calibrated)
    history = History.from_sample(sample, max(windows).row_count)
    sources = AuditSources.from_sample(sample, history, request.seed)
    scale, cluster = history.scale, history.has_clusters or None
    paired = (McNemar if scale.is_binary else Paired)(alpha=request.alpha, cluster=cluster)
    robust = Robust(alpha=request.alpha, cluster=cluster)
    table = _build_operating_table(sources, gate, windows, request)
    if requires_calibrated and not table.calibrate_rule(windows[0], request.alpha):
        # It raises the reason.
        calibrate_on_sample(sample, Calibrated(rows=windows[0].row_count, inflation=1), 0)
    results, calibrated_rules = [], []
    notices = [Notice("one_sided_history")] if is_one_sided(history) else []
    notices += list_omitted_checks(sample, history.checks | {Check.ROUNDING})
    for window in track_progress(windows, "audit"):
        rules: list[Rule] = [Naive(), Margin(), paired, robust]
        if calibrated := table.calibrate_rule(window, request.alpha):
            calibrated_rules.append(calibrated)
            rules.append(calibrated)
        gates, user_rule_name = _name_gates(rules, gate)
        rows, rejections = _estimate_rows(gates, window, sources)
        results += rows
        if (rejection := rejections[name := user_rule_name or "robust"]).check:
            notices.append(rejection.to_notice(name, window.row_count))
    points, choice = table.choose_gate(requires_calibrated)
    timeline = Timeline.from_times(sample.times)
    observed, dependence = sources.observed_history, history.dependence
    differences = observed.series[0].values
    marks = np.unique(np.linspace(0, len(differences), 500).astype(int))
    statistics = AuditStatistics(
        rows=history.row_count,
        models=len(sample.names),
        metric=sample.metric.name,
        discordance=observed.discordance if scale.is_binary else None,
        sd=observed.variance**0.5,
        gap=observed.gap,
        alpha=request.alpha,
        effective_rows=history.row_count / max(history.compute_inflation(history.row_count), 1.0),
        block_rows=round(dependence.block_length * history.rows_per_unit),
        autocorrelation=_compute_autocorrelation(differences),
        inflation={
            "rows": np.rint(dependence.lengths * history.rows_per_unit).astype(int).tolist(),
            "observed": (dependence.variances / (dependence.variances[0] or 1.0)).tolist(),
            "fitted": [dependence.compute_inflation(length) for length in dependence.lengths],
        },
        lead={
            "rows": marks.tolist(),
            "lead": [0.0, *np.add.reduceat(differences, marks[:-1], dtype=float).cumsum().tolist()],
        },
        duration_days=timeline.day_count if timeline else None,
        gain=table.gain,
        target_power=request.power,
        operating_points=points,
        results=results,
        guardrails=estimate_guardrail_rates(
            sample,
            gate.rule if gate else robust,
            [window.row_count for window in windows],
            request.seed,
        ),
        own_rule=user_rule_name,
        calibrated=calibrated_rules,
        _build_process=partial(_build_process, sample, history),
    )
    slices = {"slices": table.gate.rule.slices}
    paired, robust = paired.model_copy(update=slices), robust.model_copy(update=slices)
    advice = _recommend_size(history, request, paired, robust, choice.is_calibration_better)
    return AuditOutcome(statistics, choice, advice, timeline, notices)


def _build_windows(
    sample: Sample, gate: AuditedGate | None, request: AuditRequest, requires_calibrated: bool
) -> list[AuditWindow]:
    if request.window is None:
        return [AuditWindow.from_row_count(count, sample) for count in dict.fromkeys(request.rows)]
    if requires_calibrated or (gate and gate.rule.has_part("calibrated", "sequential", "anytime")):
        name = "calibrated" if requires_calibrated or not gate else gate.rule.title
        raise GatesimError(
            t"the rule {name} counts rows, so it cannot run on a window of {request.window}. Give "
            t"{format_option('rows', 'N')}, or use {format_option('rule', 'robust')}."
        )
    return [AuditWindow.from_duration(request.window, sample)]


def _build_operating_table(
    sources: AuditSources,
    gate: AuditedGate | None,
    windows: list[AuditWindow],
    request: AuditRequest,
) -> OperatingTable:
    history = sources.observed_history
    default_test = Robust if select_design(sources.sample).default_test == "robust" else Paired
    rule: Rule = default_test(alpha=request.alpha, cluster=history.has_clusters or None)
    if gate:
        min_gain = max(
            gate.rule.min_gains,
            key=lambda amount: history.scale.resolve_amount(amount, "min_gain"),
            default=0.0,
        )
        rule = rule.with_tests(
            alpha=gate.rule.level or request.alpha, min_gain=min_gain, slices=gate.rule.slices
        )
    gain = None if request.gain is None else history.scale.resolve_amount(request.gain, "gain")
    return OperatingTable(sources, gate or AuditedGate(rule), rule, windows, gain, request.power)


def _name_gates(
    rules: list[Rule], gate: AuditedGate | None
) -> tuple[dict[str, AuditedGate], str | None]:
    """Return the usual rules' gates and the user's by name, and the name of the user's."""
    gates = {rule.kind: AuditedGate(rule) for rule in rules}
    if gate is None:
        return gates, None
    rule = gate.pair_rule
    if gate.challenger_count == 1 and rule in rules:
        return gates, rule.kind
    description = rule.format_description()
    names = rule.title, description, f"{description} (yours)"
    name = next(name for name in names if name not in gates)
    return {name: gate} | gates, name


def _estimate_rows(
    gates: dict[str, AuditedGate], window: AuditWindow, sources: AuditSources
) -> tuple[list[AuditRow], dict[str, Rejection]]:
    rows, rejections = [], {}
    for (name, gate), (window_count, observed), (predicted, null_rate, rejection) in zip(
        gates.items(),
        sources.replay_gates(list(gates.values()), window),
        sources.simulate_gates(list(gates.values()), window),
        strict=True,
    ):
        assert predicted
        rejections[name] = rejection
        rows.append(
            AuditRow(
                rule=name,
                rows=window.row_count,
                windows=window_count,
                observed=observed.value if observed else None,
                observed_error=observed.error if observed else None,
                predicted=predicted.value,
                predicted_error=predicted.error,
                false_promotion=null_rate.value if null_rate else None,
                false_promotion_error=null_rate.error if null_rate else None,
                level=gate.level,
                duration_days=window.day_count,
            )
        )
    return rows, rejections


def _build_process(sample: Sample, history: History) -> Process:
    return fit_history(sample) if sample.is_binary else Resampled(history=history)


def _compute_autocorrelation(differences: Array) -> list[float]:
    centred = differences - differences.mean()
    square_sum = centred @ centred or 1.0
    lags = range(1, min(_MAX_LAG + 1, len(centred)))
    return [float(centred[lag:] @ centred[:-lag] / square_sum) for lag in lags]


def _recommend_size(
    history: History, request: AuditRequest, paired: Rule, robust: Rule, allows_calibrated: bool
) -> SizeAdvice:
    scale = history.scale
    amount = scale.get_default_amount(0.01) if request.gain is None else request.gain
    gain = scale.resolve_amount(amount, "gain")
    if length_error := check_history_length(history):
        return SizeAdvice(gain, error=length_error, is_history_short=True)
    size_request = SizeRequest(alpha=request.alpha, power=request.power, seed=request.seed)
    model = PowerModel(Resampled(history=history), size_request, history)
    is_independent = not (history.dependence.is_autocorrelated or is_one_sided(history))
    try:
        rule = paired if is_independent else robust
        estimate = estimate_size(model, rule, gain, tries_calibration=allows_calibrated)
        alternative = estimate.alternative
        if alternative and (allows_calibrated or alternative.rule != "calibrated"):
            estimate = alternative
        if is_independent:
            return SizeAdvice(gain, estimate, 1, estimate.rows)
        if history.has_clusters or not (spread := _find_spread(history)):
            return SizeAdvice(gain, estimate)
        model = replace(model, request=size_request.model_copy(update={"spread": spread}))
        spread_estimate = estimate_size(model, robust, gain, tries_calibration=False)
    except GatesimError as error:
        return SizeAdvice(gain, error=error)
    return SizeAdvice(gain, estimate, spread, spread_estimate.rows)


def _find_spread(history: History) -> int | None:
    """Return the smallest step at which rows are nearly independent, if the history shows one."""
    unit_arrays = [series.units for series in history.series[:12]]
    for step in (step for step in _SPREADS if step <= history.row_count / 100):
        offsets = range(0, step, -(-step // 8))
        subsequences = [units[offset::step] for units in unit_arrays for offset in offsets]
        if Dependence.from_series(subsequences).compute_inflation() < 1.2:
            return step
    return None
