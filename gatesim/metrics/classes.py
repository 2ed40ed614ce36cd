"""Metrics of predicted classes: for each class, its correct rows over a count of its rows."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.metric import count_minority_class
from gatesim.metrics.weighted import WeightableMetric


class _ClassRatio(WeightableMetric):
    """A class's ratio is its correct rows over a weighted sum of its labels and its predictions.

    The metric is the positive class's ratio, or the mean over the classes that the labels have, so
    that both models are averaged over the same classes. As in scikit-learn, 0 / 0 is 0.
    """

    is_share = True
    label_weight: float  # the rest of the weight is on the predictions

    def value(self, label: Array, prediction: Array) -> Array:
        ratios, _, class_weights = self._compute_class_ratios(
            label, prediction, _get_class_count(label, prediction)
        )
        return (ratios * class_weights).sum(axis=-1)

    def contributions(self, label: Array, champion: Array, challenger: Array) -> Array:
        if self.label_weight < 1:
            return self.compute_relative_contributions(label, champion, challenger, 0.0)
        # Both models have the labels' denominators, so only their numerators differ.
        _, denominators, class_weights = self._compute_class_ratios(
            label, label, _get_class_count(label)
        )
        gradient = label.shape[-1] * class_weights * (denominators > 0) / denominators.clip(1e-300)
        differences = (label == challenger).view(np.int8) - (label == champion).view(np.int8)
        return self._apply_weights(_gather_by_code(gradient, label) * differences)

    def compute_relative_contributions(
        self, label: Array, champion: Array, challenger: Array, share: float
    ) -> Array:
        """By the delta method. Each class's gap is assigned to that class's rows, as in McNemar's
        test, so that a gap which depends on a few rows has a large variance.
        """
        class_count = _get_class_count(label, champion, challenger)
        label_weight, prediction_weight = self.label_weight, 1 - self.label_weight
        champion_terms, challenger_terms = (
            self._compute_class_ratios(label, prediction, class_count)
            for prediction in (champion, challenger)
        )
        class_gaps = (challenger_terms[0] - (1 + share) * champion_terms[0]) * champion_terms[2]
        gap_per_count = class_gaps / ((champion_terms[1] + challenger_terms[1]) / 2).clip(1e-300)
        contributions = np.zeros(label.shape)
        for factor, prediction, (ratios, denominators, class_weights) in (
            (-1 - share, champion, champion_terms),
            (1, challenger, challenger_terms),
        ):
            is_correct = label == prediction
            numerator_gradient = (
                factor * class_weights * (denominators > 0) / denominators.clip(1e-300)
            )
            denominator_gradient = gap_per_count / 2 - numerator_gradient * ratios
            contributions += _gather_by_code(numerator_gradient, label) * is_correct
            contributions += _gather_by_code(label_weight * denominator_gradient, label)
            contributions += _gather_by_code(prediction_weight * denominator_gradient, prediction)
            if self.reads == "classes" and prediction_weight:
                # The ratio is convex in its false positives, so in a class of a few rows the
                # derivative understates their effect. They get the HC2 leverage correction, and
                # the class's true positives the opposite amount, which preserves the sum.
                leverage = prediction_weight / denominators.clip(1)
                leverage_correction = (
                    prediction_weight * numerator_gradient * (1 / np.sqrt(1 - leverage) - 1)
                )
                false_positives = _count_by_class(
                    np.where(is_correct, class_count, prediction), class_count + 1, self.weights
                )
                contributions += np.where(
                    is_correct,
                    _gather_by_code(
                        leverage_correction * false_positives[..., :-1] / denominators.clip(1e-300),
                        prediction,
                    ),
                    _gather_by_code(-leverage_correction * ratios, prediction),
                )
        contributions = self._apply_weights(contributions)
        contributions *= label.shape[-1]
        contributions[abs(contributions) < 1e-12] = 0
        return contributions

    def support(self, label: Array, champion: Array, challenger: Array) -> Array:
        if self.reads == "positive class":
            return self._limit_support(count_minority_class(label), label)
        # For two classes this is about the minority count. Among many, each class weighs less.
        label_counts = _count_by_class(label, _get_class_count(label))
        if self.weights is not None:  # each class's effective count
            sums, square_sums = (
                _count_by_class(label, _get_class_count(label), self.weights**power)
                for power in (1, 2)
            )
            label_counts = sums**2 / square_sums.clip(1e-300)
        present_count = np.count_nonzero(label_counts, axis=-1)
        inverse_sum = ((label_counts > 0) / label_counts.clip(1)).sum(axis=-1)
        return np.where(present_count > 1, np.ceil(present_count**2 / (4 * inverse_sum)), 0)

    def _compute_class_ratios(
        self, label: Array, prediction: Array, class_count: int
    ) -> tuple[Array, ...]:
        """Return the ratio, its denominator and its weight in the metric, each as [..., class]."""
        correct_counts = _count_by_class(
            np.where(label == prediction, label, class_count), class_count + 1, self.weights
        )[..., :-1]
        label_counts = _count_by_class(label, class_count, self.weights)
        denominators = self.label_weight * label_counts
        denominators = denominators + (1 - self.label_weight) * _count_by_class(
            prediction, class_count, self.weights
        )
        class_weights = (label_counts > 0) / np.count_nonzero(
            label_counts, axis=-1, keepdims=True
        ).clip(1)
        if self.reads == "positive class":
            class_weights = np.broadcast_to(np.arange(class_count) == 1, denominators.shape)
        return correct_counts / denominators.clip(1e-300), denominators, class_weights


class Precision(_ClassRatio):
    """The fraction of predicted positives that are true positives."""

    name, reads, label_weight = "precision", "positive class", 0.0

    def support(self, label: Array, champion: Array, challenger: Array) -> Array:
        predicted_positive_counts = (
            np.count_nonzero(prediction, axis=-1) for prediction in (champion, challenger)
        )
        return np.minimum(
            super().support(label, champion, challenger), np.minimum(*predicted_positive_counts)
        )


class Recall(_ClassRatio):
    """The fraction of positive rows that are predicted positive."""

    name, reads, label_weight = "recall", "positive class", 1.0


class F1(_ClassRatio):
    """The harmonic mean of precision and recall."""

    name, reads, label_weight = "f1", "positive class", 0.5


class BalancedAccuracy(_ClassRatio):
    """The mean recall of the classes."""

    name, reads, label_weight = "balanced_accuracy", "classes", 1.0


class MacroF1(_ClassRatio):
    """The mean F1 of the classes that the labels have."""

    name, reads, label_weight = "macro_f1", "classes", 0.5


class Matthews(WeightableMetric):
    """The correlation of predicted and true classes, which some evaluation harnesses report."""

    name, reads, is_share = "mcc", "classes", True

    def row_values(self, label: Array, prediction: Array) -> Array:
        class_count, row_count = _get_class_count(label, prediction), label.shape[-1]
        label_fractions, prediction_fractions = (
            _count_by_class(codes, class_count, self.weights) / row_count
            for codes in (label, prediction)
        )
        expected_agreement = (label_fractions * prediction_fractions).sum(axis=-1, keepdims=True)
        is_correct = label == prediction
        gini_indices = [
            1 - (fractions**2).sum(axis=-1, keepdims=True)
            for fractions in (label_fractions, prediction_fractions)
        ]
        scale = (np.minimum(*gini_indices) > 1e-12) / np.sqrt(
            np.multiply(*gini_indices).clip(1e-300)
        )
        accuracy = self._compute_mean(is_correct)
        value = (accuracy - expected_agreement) * scale
        values = (
            is_correct
            - accuracy
            - _gather_by_code(prediction_fractions, label)
            - _gather_by_code(label_fractions, prediction)
            + 2 * expected_agreement
        ) * scale
        for fractions, codes, gini_index in zip(
            (label_fractions, prediction_fractions), (label, prediction), gini_indices, strict=True
        ):
            values += (
                value
                * (_gather_by_code(fractions, codes) - 1 + gini_index)
                / gini_index.clip(1e-12)
            )
        return self._apply_weights(values) + value

    def support(self, label: Array, champion: Array, challenger: Array) -> Array:
        return BalancedAccuracy().bind_rows(self.weights, None).support(label, champion, challenger)


def _get_class_count(*columns: Array) -> int:
    return max(1, *(int(column.max()) for column in columns)) + 1


def _count_by_class(codes: Array, class_count: int, weights: Array | None = None) -> Array:
    """Return the row count, or the sum of weights, of each class, as [..., class]."""
    window_count = codes.size // codes.shape[-1]
    bin_indices = codes.reshape(window_count, -1) + class_count * np.arange(window_count)[:, None]
    return np.bincount(
        bin_indices.ravel(),
        None if weights is None else weights.ravel(),
        minlength=window_count * class_count,
    ).reshape(*codes.shape[:-1], -1)


def _gather_by_code(class_values: Array, codes: Array) -> Array:
    return np.take_along_axis(
        class_values, codes.view(np.int8) if codes.dtype == bool else codes, -1
    )
