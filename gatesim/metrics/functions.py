"""A metric that is a user's function of labels and predictions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.user_code import PortableFunction, describe_user_error
from gatesim.metrics.jackknife import JackknifeMetric
from gatesim.metrics.probabilities import unpack_classes


class FunctionMetric(JackknifeMetric):
    """Any function of labels and predictions, such as those of `sklearn.metrics`.

    Parameters
    ----------
    function : callable
        Takes two arrays, the labels and the predictions, and returns a number. They hold numbers
        if their columns do, and text otherwise. With weights it must also take `sample_weight`.
    higher_is_better : bool
    name : str, optional
        How outputs and gate files name it. By default, the function's name.
    is_share : bool
        Whether it lies between 0 and 1; see `Metric`.

    Examples
    --------
    >>> import gatesim, numpy as np
    >>> def compute_median_error(label, prediction):
    ...     return np.median(abs(label - prediction))
    >>> metric = gatesim.FunctionMetric(compute_median_error, higher_is_better=False)
    >>> truth, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> gatesim.decide(truth + noise, truth + noise / 2, label=truth, metric=metric).verdict
    'promote'
    """

    reads = "values"

    def __init__(
        self,
        function: Callable[..., Any],
        higher_is_better: bool,
        *,
        name: str | None = None,
        is_share: bool = False,
    ) -> None:
        if not callable(function) or not isinstance(higher_is_better, bool):
            raise GatesimError(
                "FunctionMetric takes a function, and higher_is_better=True or False."
            )
        inner_function = getattr(function, "func", function)  # of a partial
        self.name = name or getattr(inner_function, "__name__", type(function).__name__)
        self.function = PortableFunction(function)
        self.higher_is_better, self.is_share = higher_is_better, is_share

    def compute_value(self, label: Array, prediction: Array, weights: Array | None) -> float:
        # Copies, so that the function cannot change the rows.
        arguments = np.array(label), np.array(unpack_classes(prediction))
        keywords = {} if weights is None else {"sample_weight": np.array(weights)}
        try:
            result = self.function(*arguments, **keywords)
        except (Exception, SystemExit) as error:
            raise GatesimError(
                f"the metric {self.name!r}, on {len(label):,} rows, raised "
                f"{describe_user_error(error)}"
            ) from error
        is_number = np.ndim(result) == 0 and np.asarray(result).dtype.kind in "fiu"
        if not (is_number and math.isfinite(result)):
            raise GatesimError(
                f"the metric {self.name!r} returned {result!r:.60} on {len(label):,} rows. It must "
                "return a finite number, also for a slice and with a twentieth of the rows omitted."
            )
        return float(result)

    def __repr__(self) -> str:
        return f"FunctionMetric({self.name})"
