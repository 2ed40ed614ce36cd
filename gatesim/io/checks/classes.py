"""Check that predictions use the labels' classes. A miscoded champion always loses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, format_option, format_value_list
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks.check import define_input_check, get_subsample_slice
from gatesim.io.columns import Column
from gatesim.io.numbers import find_missing, is_missing_text, parse_number
from gatesim.io.values import ClassEncoder

_MAX_UNCHECKED_CLASS_COUNT = 20
_MAX_NONINTEGER_FRACTION = 0.15  # of the rows; a few decimals among integer answers are ordinary
_MAX_RENAMED_FRACTION = 0.05  # of the rows; a model may have no name for a rare class
_CRITICAL_Z = 5.0


class Predictions(NamedTuple):
    """One model's predicted classes and their labels, as codes of `encoder`."""

    column: Column
    encoder: ClassEncoder
    label_codes: Array
    codes: Array

    def get_subsampled_codes(self) -> tuple[Array, Array]:
        rows = get_subsample_slice(len(self.codes))
        return self.label_codes[rows].astype(np.int64), self.codes[rows].astype(np.int64)


class Agreement(NamedTuple):
    """A model's accuracy, and that of the same predictions in random order."""

    name: str  # with its file
    accuracy: float
    expected_accuracy: float
    standard_error: float  # of the accuracy, under independence
    is_varied: bool  # false for a model that nearly always predicts one class


def _get_forecast_fix() -> Message:
    return Message(
        t"For forecasts of a number, use {format_option('metric', 'mae')} or "
        t"{format_option('metric', 'rmse')}."
    )


def _is_above_limit(fraction: float, limit: float, row_count: int) -> bool:
    """Allow two standard errors, or files from one source would be refused at random."""
    return bool(fraction > limit + 2 * np.sqrt(limit * (1 - limit) / row_count))


def _is_fractional(text: str) -> bool:
    return parse_number(text) % 1 > 0


@define_input_check("continuous_values")
def check_discrete_labels(options: InputOptions, label: Column) -> None:
    subsample = label.take_rows(get_subsample_slice(len(label))).to_categorical()
    is_fractional = subsample.map_text(_is_fractional, bool)
    if len(subsample.categories or ()) > _MAX_UNCHECKED_CLASS_COUNT and _is_above_limit(
        is_fractional.mean(), _MAX_NONINTEGER_FRACTION, len(subsample)
    ):
        subsample.reject_rows(is_fractional, "a measurement and not a class", _get_forecast_fix())


@define_input_check("continuous_values")
def check_discrete_predictions(options: InputOptions, predictions: Predictions) -> None:
    column, encoder, _, codes = predictions
    label_count = len(encoder.label_names)
    is_fractional = np.array(
        [False] * label_count + [*map(_is_fractional, encoder.names[label_count:])]
    )
    if not is_fractional.any():
        return
    is_invalid = is_fractional[codes]
    if label_count <= 2:
        fix = Message(
            t"These look like probabilities: add {format_option('threshold', 0.5)} or use "
            t"{format_option('metric', 'roc_auc')}."
        )
        column.reject_rows(is_invalid, "not a class", fix)
    if is_invalid.mean() > 0.5:
        column.reject_rows(is_invalid, "not a class", _get_forecast_fix())


@define_input_check("missing_values")
def check_missing_labels(options: InputOptions, label: Column, encoder: ClassEncoder) -> None:
    """Among words, `NA` may be a class. Among numbers it is a missing label."""
    words = [name for name in encoder.label_names if np.isnan(parse_number(name))]
    if 0 < len(words) < len(encoder.label_names) and all(map(is_missing_text, words)):
        label.reject_rows(find_missing(label), "a missing label")


@define_input_check("missing_values")
def check_missing_predictions(options: InputOptions, predictions: Predictions) -> None:
    column, encoder, _, codes = predictions
    is_missing = np.array(list(map(is_missing_text, encoder.names)))
    is_missing[: len(encoder.label_names)] = False
    if is_missing.any():
        fix = "Fill in or remove such rows; with the waiver they count as incorrect."
        column.reject_rows(is_missing[codes], "a missing prediction", fix)


@define_input_check("class_codes")
def check_class_codes(options: InputOptions, predictions: Predictions) -> None:
    column, encoder = predictions[:2]
    labels, codes = predictions.get_subsampled_codes()
    label_count, predicted_codes = len(encoder.label_names), np.unique(codes)
    if predicted_codes[0] >= label_count and (label_count > 1 or len(predicted_codes) > 1):
        problem = "share no value"
    elif _has_renamed_classes(labels, codes, label_count):
        problem = "use different codes for the same classes"
    else:
        return
    is_numeric = label_count > 2 and not np.isnan(list(map(parse_number, encoder.names))).any()
    label_names = format_value_list(encoder.label_names, 10)
    predicted_names = format_value_list((encoder.names[code] for code in predicted_codes), 10)
    hint = t" {_get_forecast_fix()}" if is_numeric else ""
    raise GatesimError(
        t"{column.message_prefix}the labels ({label_names}) and the predictions in "
        t"{column.name!r} ({predicted_names}) {problem}. Use the same class codes in both.{hint}"
    )


def _has_renamed_classes(labels: Array, codes: Array, label_count: int) -> bool:
    """Return whether classes are consistently predicted under other codes."""
    row_count, class_count = len(labels), max(int(codes.max()) + 1, label_count)
    label_fractions, code_fractions, correct_fractions = (
        np.bincount(values, minlength=class_count) / row_count
        for values in (labels, codes, labels[labels == codes])
    )
    pairs, counts = np.unique(labels * class_count + codes, return_counts=True)
    (label, code), cell_fractions = np.divmod(pairs, class_count), counts / row_count
    expected = label_fractions[label] * code_fractions[code]
    variance = expected * (1 - label_fractions[label]) * (1 - code_fractions[code]) / row_count
    is_associated = (cell_fractions - expected > _CRITICAL_Z * np.sqrt(variance)) & (counts >= 5)
    is_new_name = (code >= label_count) & (code_fractions[label] == 0)
    # The label is rarely predicted as itself, and its code rarely means that code's own class.
    is_exchanged = (code < label_count) & (
        cell_fractions > 3 * np.maximum(correct_fractions[label], correct_fractions[code])
    )
    # Of two values for two classes, one that no label has is a code even for a rare class.
    is_code = is_new_name & (is_associated | (code_fractions[code] > 0.5) & (counts >= 5))
    if label_count == 2 == np.count_nonzero(code_fractions) and is_code.any():
        return True
    renamed_fraction = cell_fractions[is_associated & (is_new_name | is_exchanged)].sum()
    return _is_above_limit(renamed_fraction, _MAX_RENAMED_FRACTION, row_count)


def measure_agreement(predictions: Predictions) -> Agreement:
    (labels, codes), column = predictions.get_subsampled_codes(), predictions.column
    label_fractions, code_fractions = (
        np.bincount(values, minlength=len(predictions.encoder.names)) / len(values)
        for values in (labels, codes)
    )
    products = label_fractions * code_fractions
    expected_accuracy = products.sum()
    # The null variance of Cohen's kappa (Fleiss, Cohen and Everitt, 1969), with a floor of one row.
    variance = max(
        float(
            expected_accuracy + expected_accuracy**2 - products @ (label_fractions + code_fractions)
        ),
        1 / len(codes),
    )
    return Agreement(
        f"{column.message_prefix}{column.name!r}",
        float(np.mean(labels == codes)),
        expected_accuracy,
        np.sqrt(variance / len(codes)),
        bool(1 - code_fractions.max() > (1 - label_fractions.max()) / 2),
    )


@define_input_check("chance_level")
def check_agreement(options: InputOptions, agreements: Sequence[Agreement]) -> None:
    """Misaligned rows or shifted codes make predictions independent of the labels."""
    best_excess = max(
        (model.accuracy - model.expected_accuracy for model in agreements), default=0.0
    )
    for name, accuracy, expected_accuracy, standard_error, is_varied in agreements:
        excess = accuracy - expected_accuracy
        is_uninformative = is_varied and excess + 3 * standard_error < best_excess / 5
        if is_uninformative or excess < -_CRITICAL_Z * standard_error:
            raise GatesimError(
                t"{name} matches {accuracy:.1%} of the labels, where the chance level is "
                t"{expected_accuracy:.1%}. Check that it has the labels' rows, row order and "
                t"class codes. {_get_forecast_fix()}"
            )
