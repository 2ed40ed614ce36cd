"""How often each guardrail blocks a harmless model, and the drop that it catches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gatesim.analysis.history import is_one_sided
from gatesim.analysis.rates import Rate
from gatesim.analysis.results.guardrails import GuardrailRates
from gatesim.core.sample import GuardedMetric, Sample
from gatesim.gates.batches import GuardedBatch, RowBatch
from gatesim.gates.checks import Check
from gatesim.gates.guardrails.drops import DropGuardrail
from gatesim.gates.guardrails.guardrail import Candidates
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale
from gatesim.simulation.history import History
from gatesim.simulation.resampling import BlockBootstrap

_CATCH_RATE = 0.8
_BATCH_ROW_COUNT, _SEARCH_ROW_BUDGET, _WINDOW_COUNT_RANGE = 1_000_000, 3_000_000, (20, 1000)
_BISECTION_STEPS = 8


def estimate_guardrail_rates(
    sample: Sample, rule: Rule, row_counts: Sequence[int], seed: int
) -> list[GuardrailRates]:
    """Each guardrail is simulated alone, at the share of the level that Holm's first step gives."""
    if not sample.guardrails:
        return []
    slice_count = sum(len(groups.names) for groups in sample.slices.values())
    test_count = slice_count * rule.slice_check.confirm + sample.is_default_metric * (
        1 + slice_count
    )
    test_count += sum(
        item.confirms_drop and not item.requires_non_inferiority for item in sample.guardrails
    )
    check = rule.slice_check.model_copy(
        update={"alpha": rule.slice_check.alpha / (test_count or 1)}
    )
    rule = rule.model_copy(update={"slices": check})
    return [
        _estimate_rates(guardrail, rule, row_count, seed)
        for guardrail in sample.guardrails
        for row_count in row_counts
    ]


def _estimate_rates(
    guardrail: GuardedMetric, rule: Rule, row_count: int, seed: int
) -> GuardrailRates:
    sample, scale = guardrail.sample, Scale.from_sample(guardrail.sample)
    guarded = GuardedBatch.from_guardrail(guardrail, RowBatch(np.empty((0, 0))), scale)
    max_drop = scale.resolve_amount(guarded.max_drop, "max_drop")
    pairs = (sample.select_pair(model - 1, model) for model in range(1, len(sample.names)))
    if not any(len(pair) and pair.compute_differences().any() for pair in pairs):
        return GuardrailRates(guardrail.name, row_count, max_drop, 0.0, 0.0, None)
    history = History.from_sample(sample, row_count).without_checks
    null = BlockBootstrap.from_history(history, 0.0)
    check = DropGuardrail(rule, scale, frozenset({Check.GUARDRAILS}))

    def estimate_block_rate(source: BlockBootstrap, window_count: int) -> Rate:
        rng, blocked_count = np.random.default_rng(seed), 0
        batch_size = max(_BATCH_ROW_COUNT // row_count, 1)
        for start in range(0, window_count, batch_size):
            batch = source.draw_windows(row_count, min(batch_size, window_count - start), rng)
            batch = replace(batch, simulated_guardrails=[guarded._replace(batch=batch)])
            results = check.check_candidates(Candidates.from_batch(batch))
            blocked_count += int(results[Check.GUARDRAILS].blocks.sum())
        return Rate.from_counts(blocked_count, window_count)

    window_count = int(np.clip(_SEARCH_ROW_BUDGET // row_count, *_WINDOW_COUNT_RANGE))
    closest = history.closest_pairs

    def is_caught(drop: float) -> bool:
        series = [
            series.with_gain(-drop, 50_000 // len(closest.series) + 1) for series in closest.series
        ]
        source = replace(null, history=replace(closest, series=series))
        return estimate_block_rate(source, window_count).value >= _CATCH_RATE

    error = (closest.variance * closest.compute_inflation(row_count) / row_count) ** 0.5
    low, high = 0.0, max_drop + 12 * error
    if scale.is_binary:  # a model can only lose on rows where the two differ
        high = min(high, closest.discordance)
    is_reachable = is_caught(high)
    for _ in range(_BISECTION_STEPS * is_reachable):
        middle = (low + high) / 2
        low, high = (low, middle) if is_caught(middle) else (middle, high)
    rate = None if is_one_sided(history) else estimate_block_rate(null, 4 * window_count)
    return GuardrailRates(
        guardrail.name,
        row_count,
        max_drop,
        rate.value if rate else None,
        rate.error if rate else None,
        float(high) if is_reachable else None,
    )
