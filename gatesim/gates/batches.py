"""What a gate reads of a batch of windows: their rows, or only their cumulative sums."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import GuardedMetric, Sample
from gatesim.core.sufficient_statistics import ClusterStatistics, SufficientStatistics
from gatesim.gates.scale import DEFAULT_MAX_DROP, Scale, parse_percentage

_TIE_TOLERANCE = 1e-11  # relative; a smaller difference sum is floating-point error


class WindowBatch(Protocol):
    """Windows of one length."""

    def compute_statistics(self, looks: Array) -> SufficientStatistics:
        """Return the sums [window, look] over the rows that each look reads."""

    def compute_block_sums(self, window_indices: Array, edges: Array) -> Array:
        """Return the difference sums [window, block], as the look at the last edge sees them."""


class VarianceCorrection(Protocol):
    """A sampling design's variance, where the rows are not its only source. It has one look."""

    def correct_statistics(self, statistics: SufficientStatistics) -> SufficientStatistics:
        """Return the statistics [window, 1] with their `corrected_variance`."""

    def scale_champion(self, factor: float) -> VarianceCorrection:
        """Return the correction for the champion's results multiplied by `factor`."""


class SliceGroup(NamedTuple):
    """Slices of equal length, from any windows of a batch, as the windows of another batch."""

    window_indices: Array
    slice_indices: Array
    batch: RowBatch


class GuardedBatch(NamedTuple):
    """The same windows in another metric. See `GuardedMetric`."""

    name: str
    batch: RowBatch
    scale: Scale
    max_drop: float | str
    requires_non_inferiority: bool = False
    confirms_drop: bool = True
    checks_slices: bool = False

    @classmethod
    def from_guardrail(
        cls, guardrail: GuardedMetric, batch: RowBatch, scale: Scale
    ) -> GuardedBatch:
        name, _, max_drop, *options = guardrail
        max_drop = scale.get_default_amount(DEFAULT_MAX_DROP) if max_drop is None else max_drop
        return cls(name, batch, scale, max_drop, *options)


@dataclass(frozen=True, eq=False)
class RowBatch:
    """Every row's contribution to the gap, [window, row]. Binary outcomes are int8: +1, 0, -1."""

    differences: Array
    clusters: Array | None = None  # each row's cluster, numbered from 0 within its window
    support: Array | None = None  # [window]; see `Metric.support`
    differs: Array | None = None  # where the models differ, if that is not `differences != 0`
    # For a metric such as AUC, a row's contribution depends on the other rows that a look reads.
    build_prefix: Callable[[int], RowBatch] | None = None
    sample: Sample | None = None  # the pair, unless only its differences were simulated
    champion_outcomes: Array | None = None  # see `subtract_share`
    simulated_slices: Sequence[SliceGroup] = ()  # in place of the slices of `sample`
    simulated_guardrails: Sequence[GuardedBatch] = ()  # and of its guardrails
    correction: VarianceCorrection | None = None

    @classmethod
    def from_sample(cls, pair: Sample) -> RowBatch:
        """`pair` holds one window, or an array [window, row] of them."""
        differences = pair.compute_differences()
        clusters = None if pair.clusters is None else _renumber_clusters(pair.clusters)
        if (support := pair.compute_support()) is None:
            return cls(np.atleast_2d(differences), clusters, sample=pair)
        return cls(
            np.atleast_2d(differences),
            clusters,
            np.atleast_1d(support),
            np.atleast_2d(
                (differences != 0) & (bool(pair.runs) or (pair.results[0] != pair.results[1]))
            ),
            lambda row_count: cls.from_sample(take_prefix(pair, row_count)),
            pair,
        )

    @property
    def window_count(self) -> int:
        return self.differences.shape[0]

    @property
    def row_count(self) -> int:
        return self.differences.shape[1]

    @cached_property
    def cache(self) -> dict[object, Any]:
        """Values computed from this batch, which several rules share."""
        return {}

    def get_window(self, index: int) -> Sample:
        assert self.sample is not None
        return self.sample if self.sample.results[0].ndim == 1 else self.sample.take_rows(index)

    def compute_values(self, model: int) -> Array:
        """Return the metric [window] of the champion (0) or the challenger (1)."""
        pair = self.sample
        assert pair is not None
        if pair.results[0].ndim == 1:
            return np.array([pair.compute_value(model)])
        return pair.compute_window_values(model)

    def resolve_amount(self, amount: float | str, scale: Scale, option_name: str) -> Any:
        """As `Scale.resolve_amount`, but relative to each window's champion if that is known."""
        if isinstance(amount, str) and self.sample is not None:
            return parse_percentage(amount) * abs(self.compute_values(0))
        return scale.resolve_amount(amount, option_name)

    def select_windows(self, window_indices: Array) -> RowBatch:
        """Return these windows, in a batch with its own `cache`. The indices are increasing."""
        if len(window_indices) == self.window_count:
            return replace(self)
        assert not (self.simulated_slices or self.correction)
        if self.sample is not None:
            batch = RowBatch.from_sample(self.sample.take_rows(window_indices))
        else:
            arrays = self.clusters, self.support, self.differs
            clusters, support, differs = (None if a is None else a[window_indices] for a in arrays)
            batch = RowBatch(self.differences[window_indices], clusters, support, differs)
        guardrails = [
            guarded._replace(batch=guarded.batch.select_windows(window_indices))
            for guarded in self.simulated_guardrails
        ]
        return replace(batch, simulated_guardrails=guardrails)

    def subtract_share(self, share: float, offset: float) -> RowBatch:
        """Return the rows `difference - share * champion + offset`.

        Their mean exceeds `offset` just when the gap exceeds `share` times the champion's value,
        and their variance includes that of the champion's value.
        """
        pair = self.sample
        assert pair is not None
        factor = 1 + share if pair.metric.higher_is_better else 1 - share
        correction = self.correction and self.correction.scale_champion(factor)
        if pair.metric.is_mean:
            champion = np.atleast_2d(pair.results[0])
            return RowBatch(
                self.differences - share * champion + offset,
                self.clusters,
                differs=self.differences != 0,
                champion_outcomes=champion if pair.is_binary else None,
                correction=correction,
            )
        if pair.runs:  # the correction holds the variance of the champion's value
            values = self.differences - share * self.compute_values(0)[:, None]
        else:
            values = pair.bound_metric.compute_relative_contributions(
                pair.label, pair.results[0], pair.results[1], share
            )
        return replace(
            self,
            differences=np.atleast_2d(values) + offset,
            build_prefix=lambda count: self.truncate_rows(count).subtract_share(share, offset),
            sample=None,
            correction=correction,
        )

    def truncate_rows(self, row_count: int) -> RowBatch:
        """Return each window's first `row_count` rows."""
        if row_count >= self.row_count:
            return self
        if self.build_prefix:
            return self.build_prefix(row_count)
        arrays = self.clusters, self.differs, self.champion_outcomes
        clusters, differs, outcomes = (None if a is None else a[:, :row_count] for a in arrays)
        return RowBatch(
            self.differences[:, :row_count],
            clusters,
            None if self.support is None else self.support * row_count / self.row_count,
            differs,
            sample=None if self.sample is None else take_prefix(self.sample, row_count),
            champion_outcomes=outcomes,
        )

    def swap_models(self) -> RowBatch:
        """Return the batch with the champion and the challenger exchanged."""
        build_prefix = self.build_prefix and (lambda count: self.truncate_rows(count).swap_models())
        swapped = replace(
            self, differences=-self.differences, build_prefix=build_prefix, sample=None
        )
        swapped.cache.update(
            (key, value.swap_models())
            for key, value in self.cache.items()
            if isinstance(value, SufficientStatistics)
        )
        return swapped

    def compute_statistics(self, looks: Array) -> SufficientStatistics:
        if (key := looks.tobytes()) not in self.cache:
            statistics = self._sum_rows(looks)
            correction = self.correction
            self.cache[key] = (
                correction.correct_statistics(statistics) if correction else statistics
            )
        return self.cache[key]

    def _sum_rows(self, looks: Array) -> SufficientStatistics:
        if len(looks) > 1 and (self.build_prefix or self.clusters is not None):
            return SufficientStatistics.concatenate_looks(
                [self._sum_rows(looks[[index]]) for index in range(len(looks))]
            )
        batch = self.truncate_rows(int(looks[-1]))
        values, starts = batch.differences, np.concatenate([[0], looks[:-1]])

        def sum_to_looks(terms: Array) -> Array:
            dtype = float if terms.dtype.kind == "f" else np.int32
            if len(starts) == 1 and dtype is np.int32:  # much faster on short windows
                return np.einsum("ij->i", terms, dtype=dtype)[:, None]
            return np.add.reduceat(terms, starts, axis=1, dtype=dtype).cumsum(axis=1)

        sums = sum_to_looks(values)
        row_counts = np.zeros_like(sums, np.int64) + looks
        by_cluster = None if batch.clusters is None else _sum_clusters(values, batch.clusters)
        if values.dtype == np.int8:
            discordant_counts = sum_to_looks(values & 1)
            return SufficientStatistics(row_counts, sums, discordant_counts, by_cluster=by_cluster)
        powers = values * values
        square_sums = sum_to_looks(powers)
        powers *= values
        sums[abs(sums) <= _TIE_TOLERANCE * np.sqrt(row_counts * square_sums)] = 0
        outcomes = batch.champion_outcomes
        return SufficientStatistics(
            row_counts,
            sums,
            square_sums,
            sum_to_looks(powers),
            sum_to_looks(values != 0 if batch.differs is None else batch.differs),
            None if batch.support is None else batch.support[:, None] * looks / looks[-1],
            None if outcomes is None else sum_to_looks(outcomes),
            by_cluster=by_cluster,
        )

    def compute_block_sums(self, window_indices: Array, edges: Array) -> Array:
        values = self.truncate_rows(int(edges[-1])).differences
        selected = values if len(window_indices) == len(values) else values[window_indices]
        if len(edges) > values.shape[1]:  # each block is one row
            return selected.astype(float)
        dtype = float if values.dtype.kind == "f" else np.int32
        return np.add.reduceat(selected, edges[:-1], axis=1, dtype=dtype).astype(float, copy=False)


def take_prefix(pair: Sample, row_count: int) -> Sample:
    """Return the first rows of one window, or of each of an array [window, row] of them."""
    return replace(pair, repeats=None).take_rows(np.s_[..., :row_count])


def _renumber_clusters(clusters: Array) -> Array:
    """Return codes [window, row] below the row count, since sums are allocated for every code."""
    clusters = np.atleast_2d(clusters)
    if clusters.max() < clusters.shape[1]:
        return clusters
    order, codes = np.argsort(clusters, axis=1), np.empty(clusters.shape, np.int64)
    ordered = np.take_along_axis(clusters, order, axis=1)
    ranks = np.cumsum(np.diff(ordered, prepend=ordered[:, :1]) != 0, axis=1)
    np.put_along_axis(codes, order, ranks, axis=1)
    return codes


def _sum_clusters(values: Array, clusters: Array) -> ClusterStatistics:
    shape = len(values), int(clusters.max()) + 1
    bins = (clusters + shape[1] * np.arange(shape[0])[:, None]).ravel()
    sizes = np.bincount(bins, minlength=shape[0] * shape[1]).reshape(shape).astype(float)
    nonzero = np.flatnonzero(values.ravel() != 0)  # most binary outcomes are ties
    flat_sums = np.bincount(bins[nonzero], values.ravel()[nonzero], sizes.size)
    sums = flat_sums.reshape(shape).astype(float, copy=False)
    statistics = (
        np.count_nonzero(sizes, axis=1),
        np.vecdot(sums, sums),
        np.vecdot(sums, sizes),
        np.vecdot(sizes, sizes),
        np.vecdot(sums, sums * sums),
        np.count_nonzero(sums, axis=1),
    )
    return ClusterStatistics(*(statistic[:, None] for statistic in statistics))


@dataclass(frozen=True, eq=False)
class CumulativeSumBatch:
    """The difference sums [cut, window] after each row count in `cuts`, which start at 0.

    `compute_cut_statistics` returns the other statistics, for some indices into `cuts`.
    """

    cuts: Array
    cumulative_sums: Array
    compute_cut_statistics: Callable[[Array], SufficientStatistics]

    @classmethod
    def from_counts(
        cls, cuts: Array, discordant_counts: Array, cumulative_sums: Array
    ) -> CumulativeSumBatch:
        """For binary outcomes."""

        def compute_cut_statistics(cut_indices: Array) -> SufficientStatistics:
            sums = cumulative_sums[cut_indices].T
            row_counts = np.broadcast_to(cuts[cut_indices], sums.shape)
            return SufficientStatistics(row_counts, sums, discordant_counts[cut_indices].T)

        return cls(cuts, cumulative_sums, compute_cut_statistics)

    def compute_statistics(self, looks: Array) -> SufficientStatistics:
        return self.compute_cut_statistics(np.searchsorted(self.cuts, looks))

    def compute_block_sums(self, window_indices: Array, edges: Array) -> Array:
        sums = self.cumulative_sums
        sums = sums if len(edges) == len(self.cuts) else sums[self.cuts.searchsorted(edges)]
        sums = sums.take(window_indices, axis=1)
        dtype = np.float32 if sums.itemsize == 4 else float  # precise enough, and twice as fast
        return np.subtract(sums[1:], sums[:-1]).astype(dtype, copy=False).T
