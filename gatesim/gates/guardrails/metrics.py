"""The guardrails on other metrics: the default one, their batches, and non-inferiority."""

from dataclasses import replace

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import GuardedMetric, Sample
from gatesim.gates.batches import GuardedBatch
from gatesim.gates.designs import select_design
from gatesim.gates.rules.kinds import Paired, Robust
from gatesim.gates.rules.plan import RulePlan
from gatesim.gates.rules.rule import DEFAULT_ALPHA, Rule
from gatesim.gates.scale import Scale
from gatesim.metrics.classes import BalancedAccuracy


def build_default_guardrail(sample: Sample, max_drop: float | str = 0.0) -> GuardedMetric:
    """Where one class is rare, a model gains accuracy by no longer predicting it."""
    assert sample.label is not None
    label = sample.label.view(np.int8) if sample.label.dtype == bool else sample.label
    # Recall needs only whether each row is correct, so one extra class stands for every error.
    results = tuple(
        np.where(is_correct, label[..., start : start + is_correct.shape[-1]], label.max() + 1)
        for is_correct, (start, _) in zip(sample.results, sample.spans, strict=True)
    )
    metric = BalancedAccuracy()
    guarded = replace(
        sample, results=results, label=label, metric=metric, guardrails=(), is_default_metric=False
    )
    return GuardedMetric(metric.name, guarded, max_drop, checks_slices=True)


def get_default_max_drop(rule: Rule) -> float | str:
    """Return the loss that a negative `min_gain` allows, which is otherwise 0."""
    amounts = [str(amount) for amount in rule.min_gains]
    if not amounts or not all(amount.startswith("-") for amount in amounts):
        return 0.0
    return amounts[0][1:] if amounts[0].endswith("%") else float(amounts[0][1:])


def build_guarded_batch(guardrail: GuardedMetric) -> GuardedBatch:
    pair = guardrail.sample
    batch = select_design(pair).build_batch(pair)
    scale = Scale.from_sample(pair, float(batch.compute_values(0).mean()))
    return GuardedBatch.from_guardrail(guardrail, batch, scale)


def run_non_inferiority_test(guarded: GuardedBatch, rule: Rule) -> tuple[Array, RulePlan]:
    """Return where the drop is shown to be below `max_drop`, and the plan that tests it.

    Every such test must pass, so they need no correction for their number.
    """
    max_drop, estimator = guarded.max_drop, rule.variance_estimator
    test = (Robust if estimator else Paired)(
        alpha=rule.level or DEFAULT_ALPHA,
        min_gain=f"-{max_drop}" if isinstance(max_drop, str) else -max_drop,
        cluster=rule.cluster,
    ).with_tests(terms=getattr(estimator, "terms", None))
    plan = test.build_plan(guarded.batch.row_count, guarded.scale)
    return plan.evaluate_batch(guarded.batch).passed, plan
