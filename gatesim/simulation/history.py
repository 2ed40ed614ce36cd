"""What resampling needs of a sample: each pair's series, and the dependence between its rows."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np

from gatesim.core.errors import GatesimError, ImpossibleProcessError
from gatesim.core.messages import format_option
from gatesim.core.sample import Sample
from gatesim.gates.batches import GuardedBatch, RowBatch
from gatesim.gates.checks import NO_CHECKS, Check, Checks
from gatesim.gates.config import require_windows
from gatesim.gates.designs import select_design
from gatesim.gates.guardrails.metrics import build_guarded_batch
from gatesim.gates.scale import Scale
from gatesim.simulation.dependence import Dependence
from gatesim.simulation.recording import list_window_checks
from gatesim.simulation.series import Series

_MAX_ROW_COUNT = 1_000_000  # over all pairs; above it, a random subset of the pairs is taken
_MIN_CONVERTED_ROW_COUNT = 50_000  # over all pairs, when binary outcomes are given another gain
# The same for a null. Each copy has other runs flipped, which averages the conversion's noise out.
_MIN_NULL_ROW_COUNT = 1_000_000
_MAX_EQUAL_Z = 3.0  # standard errors; a pair with a smaller gap counts as equal
_CLOSEST_RATIO = 1.5  # otherwise, the closest pairs are within this factor of the smallest z


@dataclass(frozen=True, eq=False)
class History:
    series: Sequence[Series]
    scale: Scale
    is_independent: bool = False  # a benchmark's items have no autocorrelation
    metric: str = "accuracy"
    model_count: int = 2
    checks: Checks = NO_CHECKS  # of a gate on such rows
    template: Sample | None = None  # with `checks`: a pair with no rows; see `Series.to_sample`
    guardrails: Sequence[GuardedBatch] = ()  # each holds only its gap between the first two models

    @classmethod
    def from_sample(
        cls, sample: Sample, min_row_count: int = 1, relative_gain: float = 0.0
    ) -> History:
        """Use each pair of models that shares `min_row_count` rows. See `Series.from_sample`."""
        spans = sample.spans
        overlaps = {
            (a, b): min(spans[a][1], spans[b][1]) - max(spans[a][0], spans[b][0])
            for a, b in combinations(range(len(spans)), 2)
        }
        min_overlap = max(min(min_row_count, max(overlaps.values())), 1)
        pairs = [pair for pair, overlap in overlaps.items() if overlap >= min_overlap]
        # By name, so that the subset does not depend on which model is the champion.
        pairs.sort(key=lambda pair: sorted(sample.names[model] for model in pair))
        total_row_count = max(sum(overlaps[pair] for pair in pairs), 1)
        pair_count = max(len(pairs) * _MAX_ROW_COUNT // total_row_count, 12)
        indices = np.sort(np.random.default_rng(0).permutation(len(pairs))[:pair_count])
        samples = [sample.select_pair(*pairs[index]) for index in indices]
        history = cls.from_pairs(samples, Scale.from_sample(sample), relative_gain)
        has_first_pair = sample.guardrails and overlaps[0, 1] > 0
        return replace(
            history,
            guardrails=_summarize_guardrails(sample.select_pair(0, 1))
            if has_first_pair
            else history.guardrails,
            model_count=len({model for index in indices for model in pairs[index]}),
        )

    @classmethod
    def from_pairs(
        cls, pairs: Sequence[Sample], scale: Scale | None = None, relative_gain: float = 0.0
    ) -> History:
        """`scale` is by default that of the first pair."""
        require_windows(first := pairs[0])
        checks = NO_CHECKS.union(*map(list_window_checks, pairs))
        keeps_columns = bool(checks - {Check.GUARDRAILS})
        all_series = (
            Series.from_sample(pair, relative_gain, keeps_columns=keeps_columns) for pair in pairs
        )
        if not (series := [series for series in all_series if series.values.any()]):
            raise GatesimError("the models never differ in this history, so it shows nothing.")
        template = replace(first, repeats=None, guardrails=()).take_rows(np.arange(0))
        return cls(
            series,
            scale or Scale.from_sample(first),
            not select_design(first).is_ordered or bool(first.repeats),
            first.metric.name,
            checks=checks,
            template=template if keeps_columns else None,
            guardrails=_summarize_guardrails(first),
        )

    @cached_property
    def without_checks(self) -> History:
        """The contributions alone, on which a gate is only its rule."""
        if not self.checks:
            return self
        series = [series.drop_columns() for series in self.series]
        return replace(self, series=series, checks=NO_CHECKS, template=None, guardrails=())

    @cached_property
    def _gap_z_scores(self) -> list[float]:
        """Each pair's absolute gap, in standard errors."""
        z_scores = []
        for series in self.series:
            dependence = Dependence.from_series([series.units], self.is_independent)
            error = np.sqrt(dependence.compute_variance() * dependence.unit_count)
            z_scores.append(abs(series.values.sum(dtype=float)) / error if error else np.inf)
        return z_scores

    @property
    def has_equal_pair(self) -> bool:
        return min(self._gap_z_scores) <= _MAX_EQUAL_Z

    @cached_property
    def closest_pairs(self) -> History:
        """The pairs that best show how equal models differ, whichever model is the champion."""
        z_scores = self._gap_z_scores
        max_z = _MAX_EQUAL_Z if self.has_equal_pair else _CLOSEST_RATIO * min(z_scores)
        indices = [index for index in np.argsort(z_scores) if z_scores[index] <= max_z]
        model_count = round(self.model_count * np.sqrt(len(indices) / len(z_scores)))
        series = [self.series[index].orient_models() for index in indices]
        closest = replace(self, series=series, model_count=max(model_count, 2))
        closest.__dict__["closest_pairs"] = closest  # so that conversions of it are cached once
        return closest

    @cached_property
    def gap(self) -> float:
        """The mean of the pairs' gaps."""
        return float(np.mean([series.values.mean() for series in self.series]))

    @property
    def effective_pair_count(self) -> float:
        """Models share the stream's hard segments, so each adds less than an independent pair."""
        return float(np.sqrt(self.model_count - 1))

    @cached_property
    def dependence(self) -> Dependence:
        units = [series.units for series in self.series]
        return Dependence.from_series(units, self.is_independent, self.effective_pair_count)

    @property
    def has_clusters(self) -> bool:
        return self.series[0].clusters is not None

    @cached_property
    def variance(self) -> float:
        """Of one row's contribution."""
        values = [series.values for series in self.series]
        return float(np.average([array.var() for array in values], weights=list(map(len, values))))

    def compute_inflation(self, row_count: int) -> float:
        """Return the variance of a window's sum, relative to that of independent rows."""
        unit_variance = self.dependence.compute_variance(row_count / self.rows_per_unit)
        return unit_variance / self.rows_per_unit / self.variance if self.variance else 1.0

    @property
    def row_count(self) -> int:
        return max(len(series.values) for series in self.series)

    @cached_property
    def rows_per_unit(self) -> float:
        clusters = self.series[0].clusters
        return 1.0 if clusters is None else len(clusters) / (int(clusters[-1]) + 1)

    @cached_property
    def discordance(self) -> float:
        """The share of rows on which two models differ."""
        discordant_count = sum(np.count_nonzero(series.values) for series in self.series)
        return discordant_count / sum(len(series.values) for series in self.series)

    @cached_property
    def digest(self) -> str:
        columns = (column for series in self.series for column in series if column is not None)
        digests = (hashlib.sha256(np.ascontiguousarray(column).data).digest() for column in columns)
        return hashlib.sha256(b"".join(digests)).hexdigest()[:16]

    def select_pairs(self, gain: float | None) -> History:
        """Return the pairs that describe a challenger with `gain`."""
        return self if gain is None or gain > 0 else self.closest_pairs

    def with_gain(self, gain: float | None) -> History:
        """None keeps each pair's own gap. A challenger that is no better is exchangeable with the
        champion, so it is taken from the closest pairs, in both orders.
        """
        return self if gain is None else _convert_gain(self.select_pairs(gain), gain)


def _summarize_guardrails(pair: Sample) -> list[GuardedBatch]:
    return [
        guarded._replace(batch=RowBatch(guarded.batch.differences.mean(axis=1, keepdims=True)))
        for guarded in map(build_guarded_batch, pair.guardrails)
    ]


@lru_cache(maxsize=6)  # an audit requests the same few repeatedly
def _convert_gain(history: History, gain: float) -> History:
    checks = history.checks - {Check.ROUNDING}  # a stated gain is no rounding error
    if (column_checks := checks - {Check.GUARDRAILS}) and not history.scale.is_mean:
        if Check.SLICES not in column_checks:
            raise GatesimError(
                t"cannot simulate {Check.BALANCED_ACCURACY} on weighted rows at a stated gain. "
                t"State {format_option('metric', 'accuracy')}, with "
                t"{format_option('guardrails', 'balanced_accuracy')}."
            )
        raise GatesimError(
            t"cannot simulate {Check.SLICES} in {history.metric} at a stated gain, since a gain "
            t"does not determine the predictions. Omit {format_option('slices')} and any 'slices' "
            t"in the gate file to simulate the rest of the gate, or use `gatesim audit` for the "
            t"rates at the history's own gap."
        )
    source = history if checks else history.without_checks
    # A gain says nothing about a guardrail, so its harm is kept and its gain is not relied on.
    gaps = [min(guarded.batch.differences.item(), 0.0) for guarded in source.guardrails]
    series = source.series
    if history.scale.is_binary:
        series = [candidate for candidate in series if np.mean(candidate.values != 0) >= abs(gain)]
        if not series:
            raise ImpossibleProcessError(
                f"a gain of {gain:g} is larger than the discordance of "
                f"{history.discordance:.3g}: a model can only gain on rows where the two differ"
            )
    if gain <= 0:  # one order alone would keep the skew of the gap that is removed
        series = [*series, *(original.swap_models() for original in series)]
    total_row_count = _MIN_CONVERTED_ROW_COUNT if gain > 0 else _MIN_NULL_ROW_COUNT
    min_row_count = total_row_count // len(series) + 1
    higher_is_better = source.template is None or source.template.metric.higher_is_better
    converted = [
        original.with_guardrail_gaps(gaps).with_gain(gain, min_row_count, higher_is_better)
        for original in series
    ]
    template = source.template if column_checks else None
    return replace(source, series=converted, checks=checks, template=template)
