"""Labels, and predictions of them, in the form that a metric reads."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, format_option, format_value_list, suggest_name
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks import classes as checks
from gatesim.io.checks.scales import check_forecast_scale, check_score_direction
from gatesim.io.class_columns import read_class_probabilities, sort_class_names
from gatesim.io.columns import Column, normalize_name
from gatesim.io.numbers import find_missing, is_missing_text, parse_number, parse_numbers
from gatesim.io.paired_columns import ModelColumn
from gatesim.io.values import ClassEncoder, find_blank, normalize_class
from gatesim.metrics.probabilities import pack_classes


class Labels:
    """The true labels. `values` are floats, class codes, or True for the positive class."""

    def __init__(self, column: Column, options: InputOptions, has_classes: bool = False) -> None:
        """With `has_classes`, a prediction holds a probability for each class."""
        self.column, self.options, self.metric = column, options, options.resolved_metric
        self._agreements: list[checks.Agreement] = []
        self._positive_code: int | None = None
        is_binarized = options.positive is not None or options.threshold is not None
        self.reads_values = self.metric.reads == "values" and not is_binarized
        self.is_numeric = self.metric.reads == "numbers" or (
            self.reads_values and not has_classes and _is_numeric(column)
        )
        if self.is_numeric:
            self.values = parse_numbers(column).astype(float, copy=False)
            if self.metric.name == "mape":
                fix = Message(t"Remove such rows, or use {format_option('metric', 'wape')}.")
                column.reject_rows(self.values == 0, "0, by which mape would divide", fix)
            if self.reads_values and (self.values == self.values.round()).all():
                self.values = self.values.astype(np.int64)
            return
        checks.check_discrete_labels(options, column)
        self.encoder = ClassEncoder(column)
        checks.check_missing_labels(options, column, self.encoder)
        self.values = self.encoder.label_codes
        if self.reads_values:
            self.values = self._decode_classes(self.values)
        elif has_classes and self.metric.reads_all_classes and not is_binarized:
            pass  # the codes index the probabilities
        elif self.metric.reads != "classes" or options.threshold is not None:
            self._positive_code = self._find_positive_code()
            self.values = self.values == self._positive_code
        elif options.positive is not None:
            self._find_positive_code()  # only to validate `positive`

    def read_classes(self, column: Column, label_rows: slice | Array) -> Array:
        """`label_rows` are the rows of the labels that the column's rows predict."""
        encoder, options = self.encoder, self.options
        codes, label_codes = encoder.encode_column(column), encoder.label_codes[label_rows]
        header_names = [normalize_name(name) for name in (self.column.name, column.name)]
        names = list(map(normalize_name, encoder.names))
        if column.file and header_names[0] in names and header_names[1] in names:
            is_header = (label_codes == names.index(header_names[0])) & (
                codes == names.index(header_names[1])
            )
            column.reject_rows(is_header, "a second header")
        predictions = checks.Predictions(column, encoder, label_codes, codes)
        checks.check_missing_predictions(options, predictions)
        checks.check_discrete_predictions(options, predictions)
        checks.check_class_codes(options, predictions)
        self._agreements.append(checks.measure_agreement(predictions))
        return codes if self._positive_code is None else codes == self._positive_code

    def has_class_names(self, column: Column) -> bool:
        """Return whether a function's predictions are classes, and not numbers."""
        return self.metric.reads == "values" and not (self.is_numeric or _is_numeric(column))

    def read_class_names(self, column: Column, label_rows: slice | Array) -> Array:
        codes = self.read_classes(column, label_rows)
        return self._decode_classes(codes) if self.reads_values else codes

    def _decode_classes(self, codes: Array) -> Array:
        names = self.encoder.names
        is_integer = all(name.removeprefix("-").isdecimal() for name in names)
        return np.array(list(map(int, names)) if is_integer else names)[codes]

    def read_probabilities(self, model: ModelColumn, label_rows: slice | Array) -> Array:
        """Return what the metric reads of a probability for each class."""
        assert model.classes
        if self.is_numeric:
            raise GatesimError(
                f"{self.metric.name} reads one forecast, and {model.name} has several."
            )
        probabilities = read_class_probabilities(model.name, model.classes, self.encoder)
        if self.reads_values:
            codes = list(map(self.encoder.encode_name, sort_class_names(self.encoder.names)))
            return pack_classes(probabilities[:, codes])
        code = self._positive_code
        if not self.options.reads_numbers:
            predicted = probabilities.argmax(axis=1).astype(np.int32)
            return predicted if code is None else predicted == code
        if code is None:
            return pack_classes(probabilities)
        return self.read_scores(model.column, probabilities[:, code].copy(), label_rows)

    def read_scores(self, column: Column, scores: Array, label_rows: slice | Array) -> Array:
        """Read predictions that are numbers: forecasts, probabilities, or scores of a class."""
        threshold, labels = self.options.threshold, self.values[label_rows]
        if self.metric.reads == "numbers":
            check_forecast_scale(self.options, column, labels, scores)
            return scores
        if self.metric.reads == "values" and threshold is None:
            return scores
        if self.metric.reads == "probabilities":
            fix = Message(
                t"Give probabilities, or use {format_option('metric', 'roc_auc')}, which takes "
                t"any scores."
            )
            column.reject_rows((scores < 0) | (scores > 1), "not a probability from 0 to 1", fix)
        check_score_direction(self.options, column, labels, scores)
        if threshold is None:
            return scores
        if threshold.is_integer():
            return scores >= threshold
        # A score of 0.7 that was ever stored in single precision is 0.69999999.
        dtype = np.float16 if column.values.dtype == np.float16 else np.float32
        with np.errstate(over="ignore"):
            return (scores >= threshold) | (scores.astype(dtype) == dtype(threshold))

    def require_equal(self, other: Column, label_rows: slice | Array) -> None:
        """Two files, or two rows of a long table, must agree on an item's label."""
        if self.is_numeric:
            is_different = ~np.isclose(
                parse_numbers(other), self.values[label_rows], rtol=1e-5, atol=1e-8
            )
        else:
            is_different = self.encoder.encode_column(other) != self.encoder.label_codes[label_rows]
        if is_different.any():
            row_index = int(np.arange(len(self.column))[label_rows][is_different.argmax()])
            problem = f"not that id's label at {self.column.format_row_location(row_index)}"
            other.reject_rows(is_different, problem, "Use the same labels for both.")

    def check_models(self) -> None:
        """Run the check that compares the models with one another."""
        checks.check_agreement(self.options, self._agreements)

    def _find_positive_code(self) -> int:
        names, positive, prefix = (
            self.encoder.label_names,
            self.options.positive,
            self.column.message_prefix,
        )
        if len(names) > 2 and self.metric.reads != "classes" and positive is None:
            raise GatesimError(
                t"{prefix}{self.metric.name} is for two classes, but the labels have "
                t"{len(names):,} ({format_value_list(names)}). Use "
                t"{format_option('metric', 'macro_f1')}, or judge one class against the rest with "
                t"{format_option('positive', 'VALUE')}."
            )
        if positive is None and not set(names) <= {"0", "1"}:
            raise GatesimError(
                t"{prefix}the labels are {format_value_list(names)}, so say which is the positive "
                t"class with {format_option('positive', 'VALUE')}."
            )
        name = normalize_class("1" if positive is None else positive)
        # A window with one class may lack the positive one, and is then inconclusive.
        if len(names) > 1 and normalize_name(name) not in map(normalize_name, names):
            raise GatesimError(
                f"{prefix}the positive class {positive!r} is not a label. "
                f"{suggest_name(positive, names)}"
            )
        return self.encoder.encode_name(name)


def _is_numeric(column: Column) -> bool:
    """Whether most of its distinct values are numbers, so that any other is an error."""
    texts = [text for text in column.categories or () if not is_missing_text(text)]
    number_count = sum(np.isfinite(parse_number(text.replace(",", "."))) for text in texts[:1000])
    return not texts or bool(number_count > len(texts[:1000]) / 2)


def find_missing_results(column: Column, label: Column | None, options: InputOptions) -> Array:
    """Return where a model has no result. `NA` and `None` are classes if the labels have them,
    or if the check for them is waived.
    """
    if label is None or options.reads_numbers or column.categories is None:
        return find_missing(column)
    is_class = "missing_values" in options.waived_checks or any(
        is_missing_text(text) and normalize_class(text) for text in label.categories or ()
    )
    return find_blank(column) if is_class else find_missing(column)


def find_interior_gaps(is_missing: Array) -> Array:
    """Return the missing rows that lie between a model's first result and its last."""
    has_started = np.logical_or.accumulate(~is_missing)
    return is_missing & has_started & np.logical_or.accumulate(~is_missing[::-1])[::-1]
