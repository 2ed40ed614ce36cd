"""Metrics of forecasts of a number."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.metric import Metric
from gatesim.metrics.weighted import WeightableMetric


class MeanAbsoluteError(Metric):
    """An error in the label's unit."""

    name, higher_is_better = "mae", False

    def row_values(self, label: Array, prediction: Array) -> Array:
        return abs(prediction - label)


class MeanAbsolutePercentageError(Metric):
    """The error as a fraction of each row's label, which must not be 0."""

    name, higher_is_better = "mape", False

    def row_values(self, label: Array, prediction: Array) -> Array:
        return abs(prediction - label) / abs(label).clip(np.finfo(float).eps)


class Pinball(Metric):
    """The loss that a forecast of the label's `quantile` minimises."""

    name, higher_is_better, parameter = "pinball", False, "quantile"
    quantile: float

    def row_values(self, label: Array, prediction: Array) -> Array:
        errors = label - prediction
        return np.maximum(self.quantile * errors, (self.quantile - 1) * errors)


class WeightedAbsolutePercentageError(WeightableMetric):
    """The sum of the absolute errors over that of the absolute labels."""

    name, higher_is_better = "wape", False

    def row_values(self, label: Array, prediction: Array) -> Array:
        errors, sizes = abs(prediction - label), abs(label)
        mean_size = self._compute_mean(sizes)
        mean_size = np.where(mean_size > 0, mean_size, np.inf)  # it then has no support
        ratio = self._compute_mean(errors) / mean_size
        return ratio + self._apply_weights(errors - ratio * sizes) / mean_size

    def support(self, label: Array, champion: Array, challenger: Array) -> Array:
        return self._limit_support(np.count_nonzero(label, axis=-1))


class RootMeanSquaredError(WeightableMetric):
    """An error in the label's unit."""

    name, higher_is_better = "rmse", False

    def value(self, label: Array, prediction: Array) -> Array:
        return np.sqrt(self._compute_mean((prediction - label) ** 2)[..., 0])

    def contributions(self, label: Array, champion: Array, challenger: Array) -> Array:
        return self.compute_relative_contributions(label, champion, challenger, 0.0)

    def compute_relative_contributions(
        self, label: Array, champion: Array, challenger: Array, share: float
    ) -> Array:
        # A difference of roots is the difference of their squares over their sum.
        factor = max(1 - share, 0.0)
        champion_value = self.value(label, champion)[..., None]
        root_sum = factor * champion_value + self.value(label, challenger)[..., None]
        differences = (factor * (champion - label)) ** 2 - (challenger - label) ** 2
        if self.weights is not None:
            mean = self._compute_mean(differences)
            differences = mean + self.weights * (differences - mean)
        return differences / root_sum.clip(1e-300) + (1 - share - factor) * champion_value

    def support(self, label: Array, champion: Array, challenger: Array) -> Array:
        return self._limit_support(super().support(label, champion, challenger))
