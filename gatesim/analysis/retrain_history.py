"""A history of retrains: when each model was tested, and how each did while it could be live."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from operator import itemgetter

import numpy as np

from gatesim.analysis.retrain_windows import find_retrain_windows
from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch
from gatesim.gates.config import require_windows
from gatesim.gates.designs import select_design

LiveModels = tuple[int, ...]  # the index of the live model after each decision
_MAX_LAG = 4  # in retrains, over which decay is measured


def _reorder_models(sample: Sample, order: list[int]) -> Sample:
    return replace(
        sample,
        names=tuple(sample.names[model] for model in order),
        results=tuple(sample.results[model] for model in order),
        starts=tuple(sample.spans[model][0] for model in order),
        guardrails=tuple(
            guardrail._replace(sample=_reorder_models(guardrail.sample, order))
            for guardrail in sample.guardrails
        ),
    )


class RetrainHistory:
    """Decision `d` tests model `d + 1` on its first `window`, a row count or a duration. Period `d`
    follows it, and lasts until the next such window ends.
    """

    def __init__(self, sample: Sample, window: int | str) -> None:
        require_windows(sample)
        order = np.argsort([start for start, _ in sample.spans], kind="stable").tolist()
        self.sample = _reorder_models(sample, order)
        self.spans = self.sample.spans
        self.window_starts, window_ends, self.notices = find_retrain_windows(self.sample, window)
        self.window_row_counts = window_ends - self.window_starts
        self.row_count = round(float(np.median(self.window_row_counts)))  # of a typical window
        self.edges = np.array([*window_ends, len(sample)])
        self.decision_count = len(window_ends)
        cache_size = 2**23 // round(self.window_row_counts.mean()) + 1
        self.get_batch = lru_cache(maxsize=cache_size)(self._build_batch)
        self.get_value = cache(self._compute_value)

    def replay_decisions(self, should_promote: Callable[[int, int], bool]) -> LiveModels:
        """`should_promote(live, challenger)` is called at each decision."""
        live, live_models = 0, []
        for challenger in range(1, self.decision_count + 1):
            self._require_results(live, self.edges[challenger - 1], "is live")
            live = challenger if should_promote(live, challenger) else live
            live_models.append(live)
        return tuple(live_models)

    def get_window(self, live: int, challenger: int) -> Sample:
        start, end = int(self.window_starts[challenger - 1]), int(self.edges[challenger - 1])
        self._require_results(challenger, end, "is tested")
        return self.sample.select_pair(live, challenger, slice(start, end))

    def _build_batch(self, live: int, challenger: int, slice_names: tuple[str, ...]) -> RowBatch:
        window = self.get_window(live, challenger)
        window = replace(window, slices={name: window.slices[name] for name in slice_names})
        return select_design(window).build_batch(window)

    def _require_results(self, model: int, end: int, role: str) -> None:
        if self.spans[model][1] < end:
            raise GatesimError(
                f"{self.sample.names[model]!r} {role} until row {end:,} under one of the rules, "
                f"but has no results after row {self.spans[model][1]:,}. Score it on the later "
                "rows too."
            )

    def _get_period_results(self, model: int, period: int) -> Array:
        role = "is live, or is compared with its successor,"
        self._require_results(model, self.edges[period + 1], role)
        start, end = self.edges[period : period + 2] - self.spans[model][0]
        return self.sample.results[model][start:end]

    def build_live_pair(self, first: LiveModels, second: LiveModels) -> Sample:
        """Return two sequences of live models as a pair, on all rows after the first decision."""
        results = tuple(
            np.concatenate(
                [self._get_period_results(model, period) for period, model in enumerate(models)]
            )
            for models in (first, second)
        )
        return self._build_sample(results, slice(self.edges[0], None))

    def _build_sample(self, results: tuple[Array, ...], rows: slice) -> Sample:
        label, weights = (
            None if values is None else values[rows]
            for values in (self.sample.label, self.sample.weights)
        )
        return Sample(("",) * len(results), results, self.sample.metric, label, weights=weights)

    def _compute_value(self, model: int, period: int) -> float:
        """Return the metric in that period, signed so that higher is better; 0 with no rows."""
        results = self._get_period_results(model, period)
        if not len(results):
            return 0.0
        rows = slice(*self.edges[period : period + 2])
        value = self._build_sample((results,), rows).compute_value(0)
        return value if self.sample.metric.higher_is_better else -value

    def list_promotions(self, live_models: LiveModels) -> dict[int, bool]:
        """Return each promotion's period, and whether the new model did worse in it."""
        promotions = {}
        for period, (old, new) in enumerate(zip((0, *live_models), live_models, strict=False)):
            if old != new:
                old_value = self.get_value(old, period)
                promotions[period] = self.get_value(new, period) < old_value - 1e-12 * abs(
                    old_value
                )
        return promotions

    def find_best_sequence(self) -> LiveModels:
        """Return the promotions with the best mean over the periods, by dynamic programming."""
        best: dict[int, tuple[float, LiveModels]] = {0: (0.0, ())}
        for period, row_count in enumerate(np.diff(self.edges).tolist()):
            best[period + 1] = max(best.values(), key=itemgetter(0))
            best = {
                model: (total + row_count * self.get_value(model, period), (*sequence, model))
                for model, (total, sequence) in best.items()
                if self.spans[model][1] >= self.edges[period + 1]
            }
        return max(best.values(), key=itemgetter(0))[1]

    def _compute_gap(self, model: int, lag: int, period: int) -> float:
        return self.get_value(model, period) - self.get_value(model - lag, period)

    def _has_results(self, model: int, lag: int, end: int) -> bool:
        return min(self.spans[model][1], self.spans[model - lag][1]) >= end

    @cached_property
    def variation_and_decay(self) -> tuple[float, float]:
        """As in a study's `retrains`.

        A newer model leads an older one by the decay times the retrains between them. Noise does
        not last from one period to the next, so the covariance of a pair's gaps in two periods is
        that of their true difference, which is twice the variation squared.
        """
        period_count = self.decision_count - (self.edges[-1] == self.edges[-2])
        slopes, weights, covariances = [], [], []
        for lag in range(1, _MAX_LAG + 1):
            gaps = np.array(
                [
                    [self._compute_gap(model, lag, period) for period in (model - 1, model)]
                    for model in range(lag, period_count)
                    if self._has_results(model, lag, self.edges[model + 1])
                ]
            )
            if len(gaps) > 2:
                slopes.append(gaps.mean() / lag)
                weights.append(lag**2)
                covariances.append(np.cov(gaps.T)[0, 1])
        if not slopes:
            return np.nan, np.nan
        variation = float(np.sqrt(max(np.mean(covariances) / 2, 0)))
        return variation, max(float(np.average(slopes, weights=weights)), 0.0)

    @cached_property
    def max_decay(self) -> float | None:
        """Where decay saturates, if old models have lost far less than linear decay predicts."""
        variation, decay = self.variation_and_decay
        losses = [
            (self._compute_gap(model, lag, model - 1), lag * decay)
            for lag in range(self.decision_count // 4 + 1, self.decision_count // 2)
            for model in range(lag, self.decision_count)
            if self._has_results(model, lag, self.edges[model])
        ]
        observed, expected = np.mean(losses or [(0, 0)], axis=0)
        is_saturated = expected > variation and observed < expected / 2
        return max(float(observed), decay) if is_saturated else None
