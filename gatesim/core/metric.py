"""The protocol of a metric."""

from typing import Literal

import numpy as np

from gatesim.core.arrays import Array

Predictions = Literal["classes", "positive class", "ranks", "probabilities", "numbers", "values"]


class Metric:
    """The quantity on which models are compared. A custom metric overrides `row_values`.

    To first order, the gap in any smooth metric is the mean of one number for each row, called the
    row's contribution (its influence function). Rules, `size` and `audit` use only the
    contributions, so a metric needs no other code.

    Attributes
    ----------
    name : str
        Shown in every output.
    reads : str
        What a model's column holds. With "classes", labels and predictions arrive as class numbers
        from 0. With "positive class", "ranks" or "probabilities", the label is True for the
        positive class, and a prediction is True for it, a score for it, or its probability.
        With "numbers", both are floats. With "values", they are numbers or text, as given.
    higher_is_better : bool
    is_share : bool
        Whether it lies between 0 and 1, so that 0.01 is one point. Otherwise it has another
        unit, and a default margin or `max_drop` is relative to the champion's value.
    is_mean : bool
        Whether a row's value depends on that row alone.

    Examples
    --------
    >>> import gatesim, numpy as np
    >>> class Pinball(gatesim.Metric):
    ...     name, higher_is_better = "pinball_90", False
    ...     def row_values(self, label, prediction):
    ...         return np.maximum(0.9 * (label - prediction), 0.1 * (prediction - label))
    >>> truth = np.random.default_rng(0).normal(size=500)
    >>> gatesim.decide(np.zeros(500), np.full(500, 1.3), label=truth, metric=Pinball()).verdict
    'promote'
    """

    name = "metric"
    reads: Predictions = "numbers"
    higher_is_better = True
    is_share = False
    is_mean = True
    reads_all_classes = False  # whether a prediction may also hold every class's probability
    parameter: str | None = None  # the option, and the attribute, that it requires
    max_degrees_of_freedom: int | None = None  # of the variance of its contributions

    def bind_rows(self, weights: Array | None, clusters: Array | None) -> Metric:
        """Return the metric for rows with these weights and clusters, if it depends on them."""
        return self

    def row_values(self, label: Array, prediction: Array) -> Array:
        """Return one value for each row, whose mean is the metric.

        For a mean, that is the row's own value. For any other metric, it is the metric plus the
        row's influence on it. Rows lie along the last axis, and other axes are separate windows.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method row_values.")

    def value(self, label: Array, prediction: Array) -> Array:
        """Return the metric of each window."""
        return self.row_values(label, prediction).mean(axis=-1)

    def contributions(self, label: Array, champion: Array, challenger: Array) -> Array:
        """Return each row's contribution. Their mean is positive for a better challenger."""
        differences = self.row_values(label, challenger)
        differences -= self.row_values(label, champion)
        return differences if self.higher_is_better else np.negative(differences, out=differences)

    def compute_relative_contributions(
        self, label: Array, champion: Array, challenger: Array, share: float
    ) -> Array:
        """Return each row's contribution to the gap minus `share` times the champion's value.

        A relative `min_gain` tests these. Without `row_values`, that value counts as a constant.
        """
        has_row_values = type(self).row_values is not Metric.row_values
        champion_values = (
            self.row_values(label, champion)
            if has_row_values
            else np.asarray(self.value(label, champion))[..., None]
        )
        return self.contributions(label, champion, challenger) - share * champion_values

    def support(self, label: Array, champion: Array, challenger: Array) -> Array:
        """Return the row count of the smallest group that the metric uses; 0 if it is undefined."""
        return np.full(label.shape[:-1], label.shape[-1])

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Accuracy(Metric):
    """The fraction of rows that are correct. It is the default metric."""

    name, reads, is_share = "accuracy", "classes", True

    def row_values(self, label: Array, prediction: Array) -> Array:
        return label == prediction


def count_minority_class(label: Array) -> Array:
    positive_count = np.count_nonzero(label, axis=-1)
    return np.minimum(positive_count, label.shape[-1] - positive_count)
