"""Sizes in a design's own unit: repeats of the folds, or runs of each model."""

from bisect import bisect_left
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import chdtri

from gatesim.analysis.power import PowerModel, SizeRequest
from gatesim.analysis.sizing import Estimate, solve_request
from gatesim.analysis.solvers import solve_gain
from gatesim.core import limits
from gatesim.core.errors import GatesimError
from gatesim.core.sample import Sample
from gatesim.gates.rules.rule import Rule
from gatesim.simulation.processes.experiments import Folds, Runs

_MAX_REPEATS = 100
_WINDOW_COUNT, _PILOT_WINDOW_COUNT = 10_000, 2000  # at most, for the answer and for its range


def fit_design_process(sample: Sample) -> tuple[Folds | Runs, int]:
    """Return the process of a pilot experiment, and the degrees of freedom of its main variance."""
    pair = sample.select_pair(0, 1)
    differences = pair.compute_differences()
    row_variance = float(differences.var(ddof=1)) if len(pair) > 1 else 0.0
    if pair.runs is None:
        if not row_variance > 0:
            raise GatesimError("the splits' differences do not vary, so they give no size.")
        return Folds(sd=row_variance**0.5, test_share=pair.test_share), len(pair) - 1
    # A two-way analysis of variance, pooled over the models.
    advantages = [pair.compute_run_advantages(model) for model in (0, 1)]
    freedom, item_count = sum(len(runs) - 1 for runs in advantages), len(pair)
    deviations = np.concatenate([runs - runs.mean(axis=0) for runs in advantages])
    run_effects = deviations.mean(axis=1, keepdims=True)
    noise_variance = ((deviations - run_effects) ** 2).sum() / (freedom * max(item_count - 1, 1))
    run_variance = (run_effects**2).sum() / freedom - noise_variance / item_count
    item_variance = row_variance - noise_variance * sum(1 / len(runs) for runs in advantages)
    sd, run_sd, noise_sd = np.sqrt(np.maximum([item_variance, run_variance, noise_variance], 0))
    run_count = min(max(map(len, advantages)), limits.MAX_RUNS)
    return Runs(sd=sd, run_sd=run_sd, noise_sd=noise_sd, runs=run_count), freedom


def estimate_design_size(
    process: Folds | Runs,
    request: SizeRequest,
    rule: Rule,
    gain: float | None,
    pilot_freedom: int | None = None,
) -> Estimate:
    """`request.rows` is the number of items for runs, and any fixed number of splits for folds.

    Without a `gain`, return the smallest that the experiment detects as it is.
    """
    is_folds = isinstance(process, Folds)
    if gain is None or (is_folds and request.rows):
        estimate = solve_request(PowerModel(process, request), rule, gain)
        return estimate if isinstance(process, Folds) else replace(estimate, runs=process.runs)
    if (count := _solve_count(process, request, rule, gain, _WINDOW_COUNT)) is None:
        raise _build_unreachable_error(process, request, rule, gain)
    estimate = solve_request(_build_model(process, request, count, _WINDOW_COUNT), rule, gain)
    count_range = None
    if pilot_freedom:
        ratios = pilot_freedom / chdtri(pilot_freedom, [0.05, 0.95])
        count_range = [
            _solve_count(
                _scale_variance(process, request, ratio), request, rule, gain, _PILOT_WINDOW_COUNT
            )
            for ratio in ratios
        ]
    if is_folds:
        return replace(estimate, fold_repeats=count, count_range=count_range)
    return replace(estimate, runs=count, count_range=count_range)


def _list_counts(process: Folds | Runs) -> range:
    return (
        range(1, _MAX_REPEATS + 1) if isinstance(process, Folds) else range(2, limits.MAX_RUNS + 1)
    )


def _build_model(
    process: Folds | Runs, request: SizeRequest, count: int, window_count: int
) -> PowerModel:
    if isinstance(process, Runs):
        return PowerModel(process.model_copy(update={"runs": count}), request, None, window_count)
    split_count = count * max(round(1 / process.test_share), 2)
    return PowerModel(process, request.model_copy(update={"rows": split_count}), None, window_count)


def _estimate_power(model: PowerModel, rule: Rule, gain: float) -> float:
    assert model.request.rows
    return model.estimate_gate_rate(gain, rule, model.request.rows).value


def _solve_count(
    process: Folds | Runs, request: SizeRequest, rule: Rule, gain: float, window_count: int
) -> int | None:
    counts = _list_counts(process)

    @cache
    def has_target_power(count: int) -> bool:
        model = _build_model(process, request, count, window_count)
        return _estimate_power(model, rule, gain) >= request.power

    end = 1  # small experiments are the cheapest to simulate, and the likeliest answers
    while end < len(counts) and not has_target_power(counts[end - 1]):
        end *= 2
    index = bisect_left(counts, True, end // 2, min(end, len(counts)), key=has_target_power)
    return counts[index] if index < len(counts) else None


def _scale_variance(process: Folds | Runs, request: SizeRequest, ratio: float) -> Folds | Runs:
    """Scale the variance that the pilot estimates with few degrees of freedom."""
    if isinstance(process, Folds):
        return process.model_copy(update={"sd": process.sd * ratio**0.5})
    noise = process.noise_sd**2 / (request.rows or 1)
    run_variance = max((process.run_sd**2 + noise) * ratio - noise, 0)
    return process.model_copy(update={"run_sd": run_variance**0.5})


def _build_unreachable_error(
    process: Folds | Runs, request: SizeRequest, rule: Rule, gain: float
) -> GatesimError:
    max_count = _list_counts(process)[-1]
    model = _build_model(process, request, max_count, _PILOT_WINDOW_COUNT)
    assert model.request.rows
    units, cause = "runs of each model", "Runs do not reduce the variance between items: add items"
    if isinstance(process, Folds):
        units, cause = "repeats of the folds", "Repeats reuse the same data: collect more"
    return GatesimError(
        f"no size exists: {max_count:,} {units} detect a gain of {gain:g} with a power of only "
        f"{_estimate_power(model, rule, gain):.2f}. {cause}, or ask for a gain of at least "
        f"{solve_gain(model, rule, model.request.rows):.2g}."
    )
