"""Sample weights for any metric."""

from copy import copy
from typing import Any, Self

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.metric import Metric


class WeightableMetric(Metric):
    """A metric that is not a mean, and whose formulas use `weights` once it is bound to rows."""

    is_mean = False
    weights: Any = None  # [..., row], with a mean of 1 in each window; None if they are equal

    def bind_rows(self, weights: Array | None, clusters: Array | None) -> Self:
        if weights is None:
            return self
        bound = copy(self)
        bound.weights = weights / weights.mean(axis=-1, keepdims=True).clip(1e-300)
        return bound

    def _apply_weights(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def _compute_mean(self, values: Array) -> Array:
        """Return the weighted mean of each window, as [..., 1]."""
        return self._apply_weights(values).mean(axis=-1, keepdims=True)

    def _limit_support(self, support: Array, is_counted: Array | bool = True) -> Array:
        """Limit `support` to the effective number of the rows that are `is_counted` (Kish's)."""
        if self.weights is None:
            return support
        return np.minimum(support, np.rint(compute_effective_count(self.weights * is_counted)))


class WeightedMean(WeightableMetric):
    """The weighted form of a metric that is a mean. Its predictions are that metric's row values.

    It is a ratio of two sums, so a row's contribution depends on the other rows.
    """

    def __init__(self, metric: Metric) -> None:
        self.name, self.reads = metric.name, metric.reads
        self.higher_is_better, self.is_share = metric.higher_is_better, metric.is_share

    def row_values(self, label: Any, prediction: Array) -> Array:
        mean = self._compute_mean(prediction)
        return mean + self._apply_weights(prediction - mean)

    def support(self, label: Any, champion: Array, challenger: Array) -> Array:
        return self._limit_support(np.full(champion.shape[:-1], champion.shape[-1]))


def get_weighted_metric(metric: Metric) -> Metric:
    """Return the form of `metric` that a sample with weights has."""
    if metric.is_mean:
        return WeightedMean(metric)
    if not isinstance(metric, WeightableMetric):
        raise GatesimError(
            f"the metric {metric.name!r} is not a mean, so its weighted form is unknown. Give it "
            "as a gatesim.FunctionMetric whose function takes sample_weight."
        )
    return metric


def compute_effective_count(weights: Array) -> Array:
    return weights.sum(axis=-1) ** 2 / np.vecdot(weights, weights).clip(1e-300)
