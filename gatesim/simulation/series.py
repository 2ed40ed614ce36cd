"""One pair's rows as resampling needs them, and their conversion to another gain."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import Groups, Sample
from gatesim.gates.designs import select_design
from gatesim.gates.guardrails.metrics import build_guarded_batch


class Series(NamedTuple):
    """A pair's contributions in time order or, if it has clusters, cluster by cluster."""

    values: Array
    clusters: Array | None = None  # increasing from 0
    support: Array | None = None  # each row's part in `Metric.support`
    differs: Array | None = None  # see `RowBatch`
    guarded: Array | None = None  # each guardrail's contributions, as the fields of a record
    # The pair's columns, only if a gate's checks read them.
    champion: Array | None = None
    challenger: Array | None = None
    label: Array | None = None
    weights: Array | None = None
    slice_codes: Array | None = None  # [row, column]

    @classmethod
    def from_sample(
        cls, pair: Sample, relative_gain: float = 0.0, *, keeps_columns: bool = False
    ) -> Series:
        """With `relative_gain`, numbers keep their mean, and vary as the rows do that such a
        `min_gain` tests. Binary outcomes stay +1, 0 and -1.
        """
        batch = select_design(pair).build_batch(pair)
        if relative_gain and not pair.is_binary and batch.differences.any():
            champion_value = pair.compute_value(0)
            share = -relative_gain if champion_value < 0 else relative_gain
            batch = batch.subtract_share(share, share * champion_value)
        series = cls(batch.differences[0])
        if batch.support is not None and batch.differs is not None and pair.label is not None:
            is_rare = np.ones(len(pair), bool)
            if pair.label.dtype == bool:
                is_rare = pair.label == (pair.label.mean() < 0.5)
            support = is_rare * (batch.support[0] / max(is_rare.sum(), 1))
            series = series._replace(support=support, differs=batch.differs[0])
        if pair.guardrails:
            batches = (build_guarded_batch(guardrail).batch for guardrail in pair.guardrails)
            series = series.with_guarded_values([batch.differences[0] for batch in batches])
        if keeps_columns:
            codes = [groups.codes for groups in pair.slices.values()]
            series = series._replace(
                champion=pair.results[0],
                challenger=pair.results[1],
                label=pair.label,
                weights=pair.weights,
                slice_codes=np.column_stack(codes) if codes else None,
            )
        if pair.clusters is None:
            return series
        _, first_rows, clusters = np.unique(pair.clusters, return_index=True, return_inverse=True)
        clusters = np.argsort(np.argsort(first_rows))[clusters]
        return series._replace(clusters=clusters).take_rows(np.argsort(clusters, kind="stable"))

    def take_rows(self, row_indices: Array) -> Series:
        return Series._make(None if column is None else column[row_indices] for column in self)

    def list_guarded_values(self) -> list[Array]:
        records = self.guarded
        return [] if records is None else [records[name] for name in records.dtype.names or ()]

    def with_guarded_values(self, values: list[Array]) -> Series:
        return self._replace(guarded=np.asarray(np.rec.fromarrays(values)) if values else None)

    def with_guardrail_gaps(self, gaps: Sequence[float]) -> Series:
        return self.with_guarded_values(
            [
                Series(values.copy(), self.clusters).with_gain(gap, 1).values
                for values, gap in zip(self.list_guarded_values(), gaps, strict=True)
            ]
        )

    def swap_models(self) -> Series:
        swapped = self.with_guarded_values([-values for values in self.list_guarded_values()])
        return swapped._replace(
            values=-self.values, champion=self.challenger, challenger=self.champion
        )

    def orient_models(self) -> Series:
        """Return it with the better model as the challenger, whichever was given first."""
        lead = self.values.sum(dtype=float) or self.values[np.argmax(self.values != 0)]
        return self if lead > 0 else self.swap_models()

    def drop_columns(self) -> Series:
        return Series(self.values, self.clusters, self.support, self.differs)

    def to_sample(self, template: Sample) -> Sample:
        """Return its columns as a pair with the metric and the slice names of `template`."""
        assert self.champion is not None and self.challenger is not None
        codes = () if self.slice_codes is None else np.moveaxis(self.slice_codes, -1, 0)
        return replace(
            template,
            results=(self.champion, self.challenger),
            label=self.label,
            weights=self.weights,
            clusters=self.clusters,
            slices={
                name: Groups(column, groups.names)
                for (name, groups), column in zip(template.slices.items(), codes, strict=True)
            },
        )

    @property
    def units(self) -> Array:
        """The centred difference of each row, or the sum of those in each cluster."""
        centred = self.values - self.values.mean()
        return centred if self.clusters is None else np.bincount(self.clusters, centred)

    def with_gain(self, gain: float, min_row_count: int, higher_is_better: bool = True) -> Series:
        """Numbers are shifted. For binary outcomes, wins become losses, or losses wins."""
        if self.values.dtype != np.int8:
            shift = gain - self.values.mean()
            series = self._replace(values=self.values + shift)
            if self.challenger is None:
                return series
            return series._replace(
                challenger=self.challenger + (shift if higher_is_better else -shift)
            )
        # Copies let whole rows approximate the gain closely.
        copy_count = -(-min_row_count // len(self.values))
        series = self.take_rows(np.tile(np.arange(len(self.values)), copy_count))
        values, clusters = series.values, self.clusters
        target_sum = round(gain * len(values))
        if clusters is not None:
            clusters = (clusters + (clusters[-1] + 1) * np.arange(copy_count)[:, None]).ravel()
            values = _flip_clusters(values, clusters, int(values.sum(dtype=np.int64)) - target_sum)
        else:
            values = _flip_runs(values, int(values.sum(dtype=np.int64)) - target_sum)
        values = _flip_rows(values, int(values.sum(dtype=np.int64)) - target_sum)
        series = series._replace(values=values, clusters=clusters)
        if series.champion is None:
            return series
        champion = np.where(values == 0, series.champion, values < 0)
        return series._replace(champion=champion, challenger=champion ^ (values != 0))


def _flip_runs(values: Array, excess: int) -> Array:
    """Reduce the sum by about `excess`, by flipping whole runs of wins.

    Flipping single rows would shorten the runs, and so understate false promotion.
    """
    starts = np.flatnonzero(np.diff(values, prepend=2))
    lengths = np.diff(starts, append=len(values))
    if not excess or not len(candidates := np.flatnonzero(values[starts] == np.sign(excess))):
        return values
    count = int(abs(excess) / 2 / lengths[candidates].mean())
    is_flipped = np.zeros(len(starts), bool)
    is_flipped[candidates[_select_evenly(starts[candidates], count, len(values))]] = True
    return np.where(np.repeat(is_flipped, lengths), -values, values)


def _flip_rows(values: Array, excess: int) -> Array:
    """Reduce the sum by `excess`, by flipping single wins."""
    candidates = np.flatnonzero(values == np.sign(excess))
    values[candidates[_select_evenly(candidates, abs(excess) // 2, len(values))]] *= -1
    return values


def _select_evenly(positions: Array, count: int, row_count: int) -> Array:
    """Return the indices of the next of `positions` at `count` evenly spaced rows.

    Every long segment then loses the same, so drift keeps its whole variance.
    """
    ranks = np.arange(min(count, len(positions)))
    targets = np.searchsorted(positions, (ranks + 0.5) * row_count / max(len(ranks), 1))
    # Each takes a distinct position, before or after its target if necessary.
    return np.minimum(np.maximum.accumulate(targets - ranks), len(positions) - len(ranks)) + ranks


def _flip_clusters(values: Array, clusters: Array, excess: int) -> Array:
    """Reduce the sum by up to `excess`, by flipping whole clusters."""
    sums = np.bincount(clusters, values) * np.sign(excess)
    candidates = np.random.default_rng(0).permutation(np.flatnonzero(sums > 0))
    is_flipped = np.zeros(len(sums), bool)
    is_flipped[candidates[2 * np.cumsum(sums[candidates]) <= abs(excess)]] = True
    return np.where(is_flipped[clusters], -values, values)
