"""Metrics of predicted probabilities: of the positive class, or of every class."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.metric import Metric


def pack_classes(probabilities: Array) -> Array:
    """Return [row, class] as one record for each row, so that it is indexed like any prediction."""
    dtype = np.dtype([("classes", float, probabilities.shape[-1:])])
    return np.ascontiguousarray(probabilities, float).view(dtype)[..., 0]


def has_classes(prediction: Array) -> bool:
    return prediction.dtype.names is not None


def unpack_classes(prediction: Array) -> Array:
    """Return [..., row, class] for packed predictions, and any others unchanged."""
    return prediction["classes"] if has_classes(prediction) else prediction


def _get_true_class_probability(label: Array, prediction: Array) -> Array:
    return np.take_along_axis(unpack_classes(prediction), label[..., None], -1)[..., 0]


class LogLoss(Metric):
    """Cross-entropy in nats. A probability of 0 counts as float64's epsilon, whatever its dtype,
    so that one model in two precisions is a tie.
    """

    name, reads, higher_is_better = "log_loss", "probabilities", False
    reads_all_classes = True

    def row_values(self, label: Array, prediction: Array) -> Array:
        epsilon = np.finfo(float).eps
        if has_classes(prediction):
            probabilities = _get_true_class_probability(label, prediction)
        else:  # computed in place, for long files
            probabilities = np.subtract(1, prediction, dtype=float)
            np.copyto(probabilities, prediction, where=label)
        np.log(probabilities.clip(epsilon, 1 - epsilon, out=probabilities), out=probabilities)
        return np.negative(probabilities, out=probabilities)


class Brier(Metric):
    """The squared error of the probabilities. As in scikit-learn, it is halved for two classes."""

    name, reads, higher_is_better = "brier", "probabilities", False
    reads_all_classes = True

    def row_values(self, label: Array, prediction: Array) -> Array:
        if not has_classes(prediction):
            return (prediction - label) ** 2
        probabilities = unpack_classes(prediction)
        errors = np.vecdot(probabilities, probabilities) + 1
        errors -= 2 * _get_true_class_probability(label, prediction)
        return errors / 2 if probabilities.shape[-1] == 2 else errors
