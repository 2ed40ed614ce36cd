"""Replay a history of retrains under several gates, and compare the live models that they leave."""

from collections.abc import Mapping
from functools import cache
from itertools import combinations
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import stdtrit

from gatesim.analysis.guardrail_rates import estimate_guardrail_rates
from gatesim.analysis.results.backtest import BacktestRow, BacktestStatistics, Difference
from gatesim.analysis.retrain_advice import ALPHAS, build_retrain_study, recommend_gate
from gatesim.analysis.retrain_history import LiveModels, RetrainHistory
from gatesim.analysis.timeline import Timeline, format_times
from gatesim.core.arrays import Array
from gatesim.core.durations import DAY, parse_duration
from gatesim.core.messages import Notice
from gatesim.core.options import Alpha, Number, Options, Seed
from gatesim.core.sample import Sample
from gatesim.gates.checks import Check, list_checks
from gatesim.gates.evaluation import GatePlan
from gatesim.gates.guardrails.drops import DropGuardrail
from gatesim.gates.rules.parsing import parse_rule
from gatesim.gates.rules.rule import DEFAULT_ALPHA, Rule
from gatesim.inference.variance.cosine import MEAN_ERROR_TERMS, estimate_mean_error
from gatesim.io.progress import track_progress

_MIN_DIFFERING_PERIODS = 6  # fewer cannot exclude chance, however consistent they are


class BacktestRequest(Options):
    alpha: Alpha = DEFAULT_ALPHA
    swap_cost: Annotated[Number, Field(ge=0)] | None = None
    seed: Seed = 0


class BacktestGate(NamedTuple):
    rule: Rule
    slice_names: tuple[str, ...]  # the columns that it checks
    tries: int | None = None
    checks_classes: bool = True  # false if it states the metric that the sample has by default


def backtest_history(
    sample: Sample, window: int | str, gates: Mapping[str, BacktestGate], request: BacktestRequest
) -> tuple[BacktestStatistics, list[Notice]]:
    """`window` is a row count or a duration."""
    history = RetrainHistory(sample, window)
    sample, lengths = history.sample, np.diff(history.edges)
    sign = 1 if sample.metric.higher_is_better else -1
    always = tuple(range(1, history.decision_count + 1))

    @cache
    def measure_sequence(live_models: LiveModels) -> tuple[float, Array]:
        """Return the live value, and each period's difference sum against always promoting."""
        pair = history.build_live_pair(always, live_models)
        sums = np.concatenate([[0], pair.compute_differences().cumsum(dtype=float)])
        return pair.compute_value(1), np.diff(sums[history.edges - history.edges[0]])

    def build_row(name: str, live_models: LiveModels, alpha: float | None = None) -> BacktestRow:
        promotions = history.list_promotions(live_models)
        harmful_periods = [period for period, is_harmful in promotions.items() if is_harmful]
        return BacktestRow(
            rule=name,
            live_value=measure_sequence(live_models)[0],
            promotions=len(promotions),
            harmful_promotions=len(harmful_periods),
            alpha=alpha,
            live_models=[sample.names[model] for model in live_models],
            period_values=[
                sign * history.get_value(model, period) if lengths[period] else np.nan
                for period, model in enumerate(live_models)
            ],
            harmful_periods=harmful_periods,
        )

    sequences = {
        "never": history.replay_decisions(lambda *_: False),
        "always": history.replay_decisions(lambda *_: True),
    }
    for name, gate in track_progress(list(gates.items()), "backtest"):
        sequences[name] = _replay_gate(history, gate)
    paired_kind, cluster = get_paired_kind(sample), sample.clusters is not None or None
    tests = tuple(
        parse_rule({"kind": kind, "alpha": alpha})
        for kind in (paired_kind, "robust")
        for alpha in ALPHAS
    )
    by_alpha = []
    for rule in track_progress(tests, "backtest"):
        gate = BacktestGate(rule.model_copy(update={"cluster": cluster}), tuple(sample.slices))
        by_alpha.append(build_row(rule.kind, _replay_gate(history, gate), rule.level))
    period_sums = {name: measure_sequence(models)[1] for name, models in sequences.items()}
    # Choosing period by period is best for a mean. For a pooled metric, a rule can beat it.
    hindsight = max(
        [history.find_best_sequence(), *sequences.values()],
        key=lambda live_models: sign * measure_sequence(live_models)[0],
    )
    variation, decay = history.variation_and_decay
    study = None if np.isnan(variation) else build_retrain_study(history, paired_kind, request.seed)
    statistics = BacktestStatistics(
        metric=sample.metric.name,
        higher_is_better=sample.metric.higher_is_better,
        rows=history.row_count,
        window_rows=history.window_row_counts.tolist(),
        **_describe_times(history, window),
        retrains=history.decision_count,
        period_ends=history.edges.tolist(),
        results=[build_row(name, live_models) for name, live_models in sequences.items()],
        hindsight=build_row("hindsight", hindsight),
        differences=[
            _compare_gates(second, first, period_sums[second] - period_sums[first], lengths)
            for first, second in combinations(sequences, 2)
        ],
        by_alpha=by_alpha,
        guardrails=estimate_guardrail_rates(
            sample,
            list(gates.values())[-1].rule if gates else tests[-1],
            [history.row_count],
            request.seed,
        ),
        variation=variation,
        decay=decay,
        study=study,
        recommendation=None
        if request.swap_cost is None
        else recommend_gate(history, study, tests, request.swap_cost, request.seed),
    )
    notices = list(history.notices)
    if statistics.recommendation and (
        unsimulated := list_checks(sample) & DropGuardrail.handled_checks
    ):
        notices.append(Notice("unsimulated_checks", {"checks": sorted(unsimulated)}))
    return statistics, notices


def _describe_times(history: RetrainHistory, window: int | str) -> dict[str, Any]:
    """Return the fields of `BacktestStatistics` that need times."""
    times, edges = history.sample.times, history.edges
    if times is None or (timeline := Timeline.from_times(times)) is None:
        return {}
    edge_times = times[edges.clip(max=edges[-1] - 1)]
    if isinstance(window, str):
        fields = {"window": window, "duration_days": float(parse_duration(window) / DAY)}
    else:
        fields = {"duration_days": timeline.to_days(window)}
    # The last period ends with the history, and so is left out unless it is the only one.
    period_days = np.median(np.diff(edge_times)[: max(len(edges) - 2, 1)] / DAY)
    return fields | {"period_days": float(period_days), "period_times": format_times(edge_times)}


def get_paired_kind(sample: Sample) -> str:
    return "mcnemar" if sample.is_binary else "paired"


def _replay_gate(history: RetrainHistory, gate: BacktestGate) -> LiveModels:
    def should_promote(live: int, challenger: int) -> bool:
        batch = history.get_batch(live, challenger, gate.slice_names)  # which the gates share
        window = batch.get_window(0)
        checks = list_checks(window) - (set() if gate.checks_classes else {Check.BALANCED_ACCURACY})
        plan = GatePlan.from_window(gate.rule, window, tries=gate.tries, checks=checks)
        return bool(plan.evaluate([batch]).promoted[0])

    return history.replay_decisions(should_promote)


def _compare_gates(name: str, other_name: str, period_sums: Array, lengths: Array) -> Difference:
    gap, period_count = float(period_sums.sum() / lengths.sum()), np.count_nonzero(lengths)
    residuals = (period_sums - gap * lengths)[lengths > 0]
    error = float(estimate_mean_error(residuals) * period_count / lengths.sum())
    critical_value = stdtrit(max(min(MEAN_ERROR_TERMS, period_count - 1), 1), 0.975)
    is_clear = (
        np.count_nonzero(period_sums) >= _MIN_DIFFERING_PERIODS
        and abs(gap) > critical_value * error
    )
    return Difference(name, other_name, gap, error, bool(is_clear))
