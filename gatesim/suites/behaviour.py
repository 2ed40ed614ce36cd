"""The three kinds of behavioural test of Ribeiro and others' CheckList (2020).

`predict` takes a batch of cases, in the container that they came in, and returns a value for each.
`perturb` takes one case and returns a changed copy, or a list of copies.
"""

import copy
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.suites.results import (
    Counterexample,
    SuiteResult,
    check_tolerance,
    get_case,
    require_same_length,
)

Predict = Callable[[Any], Any]
BATCH_SIZE = 256


def minimum_functionality(
    predict: Predict, cases: Any, labels: Any, *, batch_size: int = BATCH_SIZE
) -> SuiteResult:
    """Each case gets its known label. `labels` is one for each case, or one for all.

    Parameters
    ----------
    predict : callable
        Takes a batch of cases, and returns a prediction for each.
    cases : list, array or data frame
        The inputs.
    labels : array or one value
        The expected predictions.
    batch_size : int
        The maximum number of cases per call of `predict`.

    Returns
    -------
    SuiteResult

    Examples
    --------
    >>> from gatesim import suites
    >>> suites.minimum_functionality(lambda xs: [x > 0 for x in xs], [1, 2, -3], True).failures
    1
    """
    expected = (
        np.full(len(cases), labels, object) if np.ndim(labels) == 0 else np.asarray(labels, object)
    )
    require_same_length(cases=cases, labels=expected)
    predictions = _predict_batches(predict, cases, batch_size).astype(object)
    if predictions.shape != expected.shape:
        raise GatesimError(
            f"predict gives shape {predictions.shape}, and the labels have {expected.shape}."
        )

    failed = np.array(
        [
            not _is_equal(prediction, label)
            for prediction, label in zip(predictions.tolist(), expected.tolist(), strict=True)
        ]
    )
    return SuiteResult.from_failures(
        "minimum functionality",
        failed,
        np.zeros(len(failed)),
        lambda index: Counterexample(
            index, get_case(cases, index), expected[index], predictions[index]
        ),
    )


def _is_equal(actual: Any, expected: Any) -> bool:
    is_equal = actual == expected
    return isinstance(is_equal, bool | np.bool_) and bool(
        is_equal
    )  # a missing value may be neither


def invariance(
    predict: Predict,
    cases: Any,
    perturb: Callable[[Any], Any],
    *,
    tolerance: float = 0.0,
    batch_size: int = BATCH_SIZE,
) -> SuiteResult:
    """No perturbed copy moves the score, or any of several scores, by more than `tolerance`.

    Parameters
    ----------
    predict : callable
        Takes a batch of cases, and returns a prediction for each.
    cases : list, array or data frame
        The inputs.
    perturb : callable
        Takes one case, and returns a perturbed copy or a list of copies.
    tolerance : float
        The maximum absolute change in a score.
    batch_size : int
        The maximum number of cases per call of `predict`.

    Returns
    -------
    SuiteResult

    Examples
    --------
    >>> from gatesim import suites
    >>> bool(suites.invariance(lambda xs: [len(x) for x in xs], ["a", "bc"], str.upper))
    True
    """
    return _run_perturbation_suite(
        "invariance", predict, cases, perturb, np.abs, tolerance, batch_size
    )


def directional(
    predict: Predict,
    cases: Any,
    perturb: Callable[[Any], Any],
    *,
    direction: Literal["up", "down"],
    tolerance: float = 0.0,
    batch_size: int = BATCH_SIZE,
) -> SuiteResult:
    """No perturbed copy moves the score against `direction` by more than `tolerance`.

    Parameters
    ----------
    predict : callable
        Takes a batch of cases, and returns a prediction for each.
    cases : list, array or data frame
        The inputs.
    perturb : callable
        Takes one case, and returns a perturbed copy or a list of copies.
    direction : {"up", "down"}
        The direction in which the perturbation should move the score.
    tolerance : float
        The maximum change in the opposite direction.
    batch_size : int
        The maximum number of cases per call of `predict`.

    Returns
    -------
    SuiteResult

    Examples
    --------
    >>> from gatesim import suites
    >>> suites.directional(lambda xs: xs, [1, 2], lambda x: x + 1, direction="down").failures
    2
    """
    if direction not in ("up", "down"):
        raise GatesimError(f"direction is {direction!r}, but should be 'up' or 'down'.")

    def compute_violation(change: Array) -> Array:
        if change.shape[1] > 1:
            raise GatesimError(
                f"directional needs one score per case, but predict returned {change.shape[1]} "
                "columns."
            )
        return -change if direction == "up" else change

    return _run_perturbation_suite(
        f"directional ({direction})",
        predict,
        cases,
        perturb,
        compute_violation,
        tolerance,
        batch_size,
    )


def _run_perturbation_suite(
    name: str,
    predict: Predict,
    cases: Any,
    perturb: Callable[[Any], Any],
    compute_violation: Callable[[Array], Array],
    tolerance: float,
    batch_size: int,
) -> SuiteResult:
    """Fail each case for which `compute_violation(score change)` exceeds `tolerance` or is NaN."""
    require_same_length(cases=cases)
    check_tolerance(tolerance)
    copies: list[Any] = []
    copy_offsets = [0]
    for index in range(len(cases)):
        case = get_case(cases, index)
        perturbed = perturb(copy.deepcopy(case))  # `perturb` may mutate its argument
        is_multiple = isinstance(perturbed, list | Iterator)
        if isinstance(perturbed, list) and isinstance(case, list):  # a flat list is one copy
            is_multiple = all(isinstance(item, list) for item in perturbed)
        copies += list(perturbed) if is_multiple else [perturbed] * (perturbed is not None)
        if len(copies) == copy_offsets[-1]:
            raise GatesimError(
                f"perturb returned no copy of case {index}, {case!r}. Remove that case."
            )
        copy_offsets.append(len(copies))
    original_scores = _predict_scores(predict, cases, batch_size)
    perturbed_scores = _predict_scores(predict, _convert_copies(cases, copies), batch_size)
    with np.errstate(invalid="ignore"):
        violations = compute_violation(
            perturbed_scores - np.repeat(original_scores, np.diff(copy_offsets), axis=0)
        ).max(axis=1)
    max_violations = np.maximum.reduceat(
        np.where(np.isnan(violations), np.inf, violations), copy_offsets[:-1]
    )

    def build_counterexample(index: int) -> Counterexample:
        copy_index = copy_offsets[index] + int(
            violations[copy_offsets[index] : copy_offsets[index + 1]].argmax()
        )
        original_score, perturbed_score = (
            scores.squeeze().tolist()
            for scores in (original_scores[index], perturbed_scores[copy_index])
        )
        return Counterexample(
            index, get_case(cases, index), original_score, perturbed_score, copies[copy_index]
        )

    return SuiteResult.from_failures(
        name,
        (max_violations == np.inf) | (max_violations > tolerance + 1e-12),
        max_violations,
        build_counterexample,
    )


def _convert_copies(cases: Any, copies: list[Any]) -> Any:
    """Return `copies` in the same container type as `cases`."""
    if isinstance(cases, np.ndarray):
        return np.array(copies)
    return type(cases)(copies) if hasattr(cases, "to_numpy") else copies


def _predict_scores(predict: Predict, cases: Any, batch_size: int) -> Array:
    predictions = _predict_batches(predict, cases, batch_size)
    try:
        return predictions.astype(float).reshape(len(cases), -1)
    except TypeError, ValueError:
        raise GatesimError(
            f"predict must return numeric scores, not values like {predictions[0]!r}."
        ) from None


def _predict_batches(predict: Predict, cases: Any, batch_size: int) -> Array:
    if batch_size < 1:
        raise GatesimError(f"batch_size is {batch_size}, but should be 1 or more.")
    batch_predictions = []
    for start in range(0, len(cases), batch_size):
        batch = getattr(cases, "iloc", cases)[start : start + batch_size]
        values = np.atleast_1d(predict(batch))
        require_same_length(batch=batch, predictions=values)
        batch_predictions.append(values[:, 0] if values.shape[1:] == (1,) else values)
    return np.concatenate(batch_predictions)
