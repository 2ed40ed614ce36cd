"""Checks that a comparison of two models is valid: leakage, serving skew and trainability."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime
from itertools import product
from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_value_list
from gatesim.io.arrays import require_same_index
from gatesim.suites.behaviour import Predict, minimum_functionality
from gatesim.suites.results import Counterexample, SuiteResult, check_tolerance, require_same_length


def no_overlap(training: Any, evaluation: Any) -> SuiteResult:
    """No evaluation key, or whole row, is also in the training data.

    Parameters
    ----------
    training, evaluation : list, array or data frame
        Keys, or whole rows with the same columns.

    Returns
    -------
    SuiteResult

    Examples
    --------
    >>> from gatesim import suites
    >>> suites.no_overlap([1, 2, 3], [3, 4]).failures
    1
    """
    require_same_length(training=training)
    require_same_length(evaluation=evaluation)
    column_sets = [
        set(table.columns) for table in (training, evaluation) if hasattr(table, "columns")
    ]
    if len(column_sets) == 2 and column_sets[0] != column_sets[1]:
        raise GatesimError(
            f"the columns {format_value_list(sorted(map(str, column_sets[0] ^ column_sets[1])))} "
            "are in only "
            "one of training and evaluation. Select the same columns in both."
        )
    training_counts, evaluation_keys = Counter(_extract_keys(training)), _extract_keys(evaluation)
    key_types = (
        {_get_key_type(key) for key in training_counts},
        {_get_key_type(key) for key in evaluation_keys},
    )
    if not any(_is_comparable(first, second) for first, second in product(*key_types)):
        raise GatesimError(
            f"training has keys like {next(iter(training_counts))!r} and evaluation like "
            f"{evaluation_keys[0]!r}, which "
            "can never match. Give both the same columns and types."
        )
    overlap_counts = np.array([training_counts[key] for key in evaluation_keys])
    return SuiteResult.from_failures(
        "no overlap",
        overlap_counts > 0,
        overlap_counts,
        lambda index: Counterexample(
            index, evaluation_keys[index], "not in training", f"{overlap_counts[index]} there"
        ),
    )


def _extract_keys(rows: Any) -> list[Any]:
    """Return hashable keys that are independent of the container.

    Columns are sorted by name, and a single column is reduced to its value.
    """

    def normalize_key(value: Any) -> Any:
        if isinstance(value, dict):
            value = [value[name] for name in sorted(value)]
        if isinstance(value, list | tuple | np.ndarray):
            return normalize_key(value[0]) if len(value) == 1 else tuple(map(normalize_key, value))
        if isinstance(value, np.datetime64):
            value = value.astype("M8[us]").item()
        # All missing values compare equal.
        return None if str(value) in ("nan", "<NA>", "NaT") else value

    if hasattr(rows, "columns"):
        return [
            normalize_key(row)
            for row in zip(*(rows[name] for name in sorted(rows.columns)), strict=True)
        ]
    return [normalize_key(row) for row in rows]


def _get_key_type(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_get_key_type, key))
    return (
        None
        if key is None
        else next(kind for kind in (str, datetime, date, object) if isinstance(key, kind))
    )


def _is_comparable(first: Any, second: Any) -> bool:
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_is_comparable, first, second, strict=True))
    return first is None or second is None or first == second


def no_future_features(feature_times: Any, label_times: Any) -> SuiteResult:
    """No feature's timestamp is later than its label's. A missing timestamp is a failure.

    `feature_times` has one time for each row, or a column of them for each feature.

    Parameters
    ----------
    feature_times, label_times : array or data frame
        Timestamps, as dates or numbers.

    Returns
    -------
    SuiteResult

    Examples
    --------
    >>> from gatesim import suites
    >>> suites.no_future_features([1, 5], [2, 4]).failures
    1
    """
    require_same_index({"feature_times": feature_times, "label_times": label_times})
    features, labels = _parse_timestamps(feature_times), _parse_timestamps(label_times)
    require_same_length(feature_times=features, label_times=labels)
    if (features.dtype.kind == "M") != (labels.dtype.kind == "M"):
        raise GatesimError(
            f"feature_times has dtype {features.dtype} and label_times has {labels.dtype}. Give "
            "both as dates, or both as numbers."
        )
    latest_features = features.reshape(len(labels), -1).max(axis=1)
    return SuiteResult.from_failures(
        "no future features",
        ~(latest_features <= labels),
        (latest_features - labels).astype(float),
        lambda index: Counterexample(
            index, f"row {index}", f"no later than {labels[index]}", str(latest_features[index])
        ),
    )


def _parse_timestamps(values: Any) -> Array:
    times = np.asarray(values)
    if times.dtype.kind in "iufM":
        return times
    import pandas as pd  # slow to load, and only needed for time zones and strings

    try:
        parsed = pd.to_datetime(times.ravel(), utc=True, format="ISO8601")
    except (TypeError, ValueError) as error:
        raise GatesimError(f"times must be numbers, dates or ISO 8601 text: {error}") from None
    return parsed.tz_localize(None).to_numpy().reshape(times.shape)


def online_matches_offline(online: Any, offline: Any, *, tolerance: float = 1e-6) -> SuiteResult:
    """The same rows get the same predictions in serving as in evaluation. NaN is a failure.

    Parameters
    ----------
    online, offline : array
        The two sets of predictions, in the same order.
    tolerance : float
        The maximum absolute difference between two predictions.

    Returns
    -------
    SuiteResult

    Examples
    --------
    >>> from gatesim import suites
    >>> bool(suites.online_matches_offline([0.2, 0.7], [0.2, 0.7]))
    True
    """
    require_same_index({"online": online, "offline": offline})
    check_tolerance(tolerance)
    actual, expected = np.asarray(online), np.asarray(offline)
    require_same_length(online=actual, offline=expected)
    actual, expected = actual.reshape(len(actual), -1), expected.reshape(len(expected), -1)
    if actual.shape != expected.shape:
        raise GatesimError(f"online has shape {actual.shape} and offline {expected.shape}.")
    try:
        max_differences = abs(actual.astype(float) - expected.astype(float)).max(axis=1)
    except TypeError, ValueError:  # class names
        max_differences = np.where((actual != expected).any(axis=1), np.inf, 0)
    return SuiteResult.from_failures(
        "online matches offline",
        ~(max_differences <= tolerance),
        max_differences,
        lambda index: Counterexample(
            index,
            f"row {index}",
            expected[index].squeeze().tolist(),
            actual[index].squeeze().tolist(),
        ),
    )


def fits_tiny_batch(train: Callable[[Any, Any], Predict], cases: Any, labels: Any) -> SuiteResult:
    """The model or `predict` callable from `train(cases, labels)` reproduces every label.

    Parameters
    ----------
    train : callable
        Fits a fresh model.
    cases, labels : array
        A few rows that any working model can memorize.

    Returns
    -------
    SuiteResult

    Examples
    --------
    >>> from gatesim import suites
    >>> def train(cases, labels):
    ...     known = dict(zip(cases, labels))
    ...     return lambda batch: [known[case] for case in batch]
    >>> bool(suites.fits_tiny_batch(train, ["a", "b"], [0, 1]))
    True
    """
    trained = train(cases, labels)
    predict = getattr(trained, "predict", trained)
    if not callable(predict):
        raise GatesimError(f"train must return a model or its predict, but returned {trained!r}.")
    result = minimum_functionality(predict, cases, labels)
    return replace(result, name="fits a tiny batch")
