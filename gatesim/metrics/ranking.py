"""Ranking metrics of scores for the positive class. Ties count as in scikit-learn."""

from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.metric import count_minority_class
from gatesim.metrics.classes import BalancedAccuracy
from gatesim.metrics.jackknife import JackknifeMetric
from gatesim.metrics.probabilities import has_classes, unpack_classes
from gatesim.metrics.weighted import WeightableMetric, compute_effective_count


class _Ranking(WeightableMetric):
    reads, is_share = "ranks", True

    def row_values(self, label: Array, prediction: Array) -> Array:
        order = np.argsort(prediction, axis=-1)
        ties = _TieGroups(np.take_along_axis(prediction, order, -1))
        weights = None if self.weights is None else np.take_along_axis(self.weights, order, -1)
        sorted_label = np.take_along_axis(label, order, -1)
        sorted_values = self._compute_sorted_values(sorted_label, ties, weights)
        values = np.empty_like(sorted_values)
        np.put_along_axis(values, order, sorted_values, -1)
        return values

    def _compute_sorted_values(self, label: Array, ties: _TieGroups, weights: Any) -> Array:
        """Return `row_values` for rows in ascending order of score."""
        raise NotImplementedError

    def support(self, label: Array, champion: Array, challenger: Array) -> Array:
        return self._limit_support(self._limit_support(count_minority_class(label), label), ~label)


class RocAuc(_Ranking):
    """The probability that a positive row has a higher score than a negative one.

    Row values are placements, scaled so that their plain variance is that of DeLong, DeLong and
    Clarke-Pearson (1988). For class probabilities it is the mean of each class against the rest.
    """

    name, reads_all_classes = "roc_auc", True

    def row_values(self, label: Array, prediction: Array) -> Array:
        if not has_classes(prediction):
            return super().row_values(label, prediction)
        total, present_count = np.zeros(label.shape), np.zeros((*label.shape[:-1], 1))
        for code, scores in enumerate(np.moveaxis(unpack_classes(prediction), -1, 0)):
            is_present = (label == code).any(axis=-1, keepdims=True)
            total += super().row_values(label == code, scores) * is_present
            present_count += is_present
        return total / present_count

    def support(self, label: Array, champion: Array, challenger: Array) -> Array:
        if has_classes(champion):
            return (
                BalancedAccuracy()
                .bind_rows(self.weights, None)
                .support(label, champion, challenger)
            )
        return super().support(label, champion, challenger)

    def _compute_sorted_values(self, label: Array, ties: _TieGroups, weights: Any) -> Array:
        row_count = label.shape[-1]
        masses = (label, ~label) if weights is None else (label * weights, ~label * weights)
        totals = [mass.sum(axis=-1, keepdims=True, dtype=float) for mass in masses]
        counts = (
            totals if weights is None else [compute_effective_count(m)[..., None] for m in masses]
        )
        totals = [np.where(total > 0, total, 1) for total in totals]
        # Twice the mass of the other class below each row, with a tie counting half.
        doubled_masses = np.where(
            label, ties.sum_doubled_below(masses[1]), ties.sum_doubled_below(masses[0])
        )
        placements = doubled_masses / 2
        placements /= np.where(label, totals[1], -totals[0])
        placements += ~label
        auc = np.vecdot(placements, masses[0])[..., None] / totals[0]
        scales = [
            np.sqrt(row_count * (row_count - 1) * count.clip(1) / (count - 1).clip(1)) / total
            for count, total in zip(counts, totals, strict=True)
        ]
        placements -= auc
        placements *= np.where(label, *scales)
        if weights is not None:
            placements *= weights
        placements += auc
        return placements


class AveragePrecision(_Ranking):
    """The mean, over positive rows, of the precision at that row's score."""

    name = "average_precision"

    def _compute_sorted_values(self, label: Array, ties: _TieGroups, weights: Any) -> Array:
        positive_mass, precision, predicted_mass = _compute_precision(label, ties, weights)
        positive_total = positive_mass.sum(axis=-1, keepdims=True, dtype=float).clip(1e-300)
        average = np.vecdot(precision, positive_mass)[..., None] / positive_total
        # A row also affects the precision at every positive row whose score is not higher.
        values = precision - average
        values += ties.sum_through(positive_mass / predicted_mass)
        values *= label
        precision *= positive_mass
        precision /= predicted_mass
        values -= ties.sum_through(precision)
        values *= label.shape[-1] / positive_total * (1 if weights is None else weights)
        values += average
        return values


class RecallAtPrecision(JackknifeMetric):
    """The highest recall among the thresholds whose precision is at least `min_precision`."""

    name, reads, is_share, parameter = "recall_at_precision", "ranks", True, "min_precision"
    min_precision: float
    support = _Ranking.support

    def compute_value(self, label: Array, prediction: Array, weights: Array | None) -> float:
        order = np.argsort(prediction)
        ties = _TieGroups(prediction[order])
        positive_mass, precision, _ = _compute_precision(
            label[order], ties, None if weights is None else weights[order]
        )
        is_precise = precision >= self.min_precision - 1e-12
        if not (is_precise.any() and positive_mass.any()):
            return 0.0
        return float(positive_mass[is_precise.argmax() :].sum() / positive_mass.sum())


def _compute_precision(label: Array, ties: _TieGroups, weights: Any) -> tuple[Array, Array, Array]:
    """Return each sorted row's positive mass, and the precision and predicted mass at its score."""
    mass = np.ones(label.shape, bool) if weights is None else weights
    positive_mass = label if weights is None else label * weights
    predicted_mass = ties.sum_from(mass).clip(1e-300)
    return positive_mass, ties.sum_from(positive_mass) / predicted_mass, predicted_mass


class _TieGroups:
    """Cumulative sums of non-negative masses over ascending scores, equal for tied rows."""

    def __init__(self, scores: Array) -> None:
        self.is_first, self.is_last = np.ones((2, *scores.shape), bool)
        self.is_first[..., 1:] = self.is_last[..., :-1] = scores[..., 1:] != scores[..., :-1]

    def sum_through(self, masses: Array) -> Array:
        """Return, for each row, the sum of `masses` over rows with its score or a lower one."""
        return _accumulate_groups(masses, self.is_last)

    def sum_from(self, masses: Array) -> Array:
        """The same over rows with its score or a higher one."""
        return _accumulate_groups(masses[..., ::-1], self.is_first[..., ::-1])[..., ::-1]

    def sum_doubled_below(self, masses: Array) -> Array:
        """Return twice the mass with a lower score, plus the mass with the same score."""
        sums = self.sum_through(masses)
        sums += sums[..., -1:] - self.sum_from(masses)
        return sums


def _accumulate_groups(masses: Array, is_group_end: Array) -> Array:
    sums = np.cumsum(masses, axis=-1, dtype=np.int32 if masses.dtype == bool else float)
    np.copyto(sums, sums[..., -1:].copy(), where=~is_group_end)
    reversed_sums = sums[..., ::-1]
    np.minimum.accumulate(reversed_sums, axis=-1, out=reversed_sums)
    return sums
