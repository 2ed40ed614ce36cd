"""Read each model's column as declared, one at a time, so that a wide table needs little memory."""

from operator import methodcaller
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import ChoiceError, GatesimError
from gatesim.core.messages import Message, format_option
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks import scales
from gatesim.io.columns import Column
from gatesim.io.labels import Labels, find_interior_gaps, find_missing_results
from gatesim.io.numbers import find_missing, parse_numbers, reject_ambiguous_grouping
from gatesim.io.paired_columns import ModelColumn, Records
from gatesim.io.runs import arrange_runs
from gatesim.io.values import INVALID_OUTCOME, is_outcome_word, parse_outcomes
from gatesim.metrics.weighted import get_weighted_metric


class RepeatedResults(NamedTuple):
    """One model's results before the repeats of each item are averaged."""

    results: Array
    item_indices: Array
    records: Records | None


def build_declaration_error(source: str) -> ChoiceError:
    return ChoiceError(
        f"{source}: declare what the models' columns hold, with one of",
        t"{format_option('outcomes', True)} for binary outcomes: correct (1) and incorrect (0)",
        t"{format_option('scores', 'higher')} or {format_option('scores', 'lower')} for a score "
        t"on each row, such as a loss; error flags are 'lower'",
        t"{format_option('label', 'COL')} for predictions of the column COL",
    )


def _read_weights(column: Column) -> Array:
    fix = "Give every row a weight of 0 or more."
    column.reject_rows(find_missing(column), "empty", fix)
    weights = parse_numbers(column).astype(float, copy=False)
    if column.may_have_thousands_separators:
        reject_ambiguous_grouping([column])
    column.reject_rows(weights < 0, "a negative weight", fix)
    if not weights.any():
        raise GatesimError(f"{column.message_prefix}every weight in {column.name!r} is 0.")
    return weights


class ResultReader:
    """With `is_history`, a column may be empty before and after its model's lifetime."""

    def __init__(
        self,
        label: Column | None,
        weight: Column | None,
        options: InputOptions,
        *,
        is_history: bool,
    ) -> None:
        self.options, self.metric, self.is_history = options, options.resolved_metric, is_history
        self._label = label
        self.labels: Labels | None = None
        self.weights = None if weight is None else _read_weights(weight)
        self._has_classes = False
        self.names: list[str] = []
        self.results: list[Array] = []
        self.starts: list[int] = []
        self.repeats: list[Array] = []
        self.runs: list[Array] = []
        self.repeated_results: list[RepeatedResults] = []
        self._summaries: list[scales.ScoreSummary] = []
        self._champion: Column | None = None

    def add_model(self, model: ModelColumn, rows: slice | None = None) -> slice:
        """Read a model's `rows`, which by default are its lifetime's, and return them."""
        if not self.names:
            self._has_classes = bool(model.classes)
            self.labels = (
                Labels(self._label, self.options, self._has_classes) if self._label else None
            )
        if bool(model.classes) != self._has_classes or (model.classes and not self.labels):
            raise GatesimError(
                t"class probabilities need {format_option('label', 'COL')}, and every model must "
                t"have them. {model.name!r} has {'them' if model.classes else 'one column'}."
            )
        labels, has_span = self.labels, self.is_history and model.item_indices is None
        rows = rows or (self._find_span(model.column) if has_span else slice(0, None))
        if has_span:
            model = model._replace(guardrails=()).map_columns(methodcaller("take_rows", rows))
        label_rows = rows if model.item_indices is None else model.item_indices
        if labels and model.label:
            labels.require_equal(model.label, label_rows)
        if self.weights is not None and model.weight:
            model.weight.reject_rows(
                ~np.isclose(
                    parse_numbers(model.weight), self.weights[label_rows], rtol=1e-5, atol=0
                ),
                "not the weight that this id has elsewhere",
                "Give each id one weight, for every model.",
            )
        results = self._read_results(model, label_rows)
        if self.metric.is_mean and labels:
            results = self.metric.row_values(labels.values[label_rows], results)
        if results.dtype.kind == "f" and not np.isfinite(results).all():
            model.column.reject_rows(
                ~np.isfinite(results), f"a row whose {self.metric.name} is not finite"
            )
        if model.item_indices is not None and self.options.id and not self.options.design:
            self.repeated_results.append(
                RepeatedResults(results, model.item_indices, model.records)
            )
        if model.runs:
            self.runs.append(runs := arrange_runs(model, results, self.options))
            # Sums are taken in order of value, so that the order of the runs cannot round them.
            results = np.sort(runs, axis=0).mean(axis=0) if self.metric.is_mean else runs[0]
        elif model.item_indices is not None:
            results = self._average_repeats(results, model.item_indices)
        self.names.append(model.name)
        self.results.append(results)
        self.starts.append(rows.start)
        return rows

    def _read_results(self, model: ModelColumn, label_rows: slice | Array) -> Array:
        column, labels = model.column, self.labels
        if labels and model.classes:
            return labels.read_probabilities(model, label_rows)
        if labels and labels.has_class_names(column):
            return labels.read_class_names(column, label_rows)
        if self.options.reads_numbers:
            results = self._read_numbers(column)
            return labels.read_scores(column, results, label_rows) if labels else results
        return labels.read_classes(column, label_rows) if labels else self._read_outcomes(column)

    def build_sample(self) -> Sample:
        scales.check_scales(self.options, self._summaries)
        scales.check_probabilities(self.options, self._summaries)
        if self.labels:
            self.labels.check_models()
        if self.runs and any(len(self.runs[0]) == len(runs) == 1 for runs in self.runs[1:]):
            raise GatesimError(
                t"{self.options.run!r} has one value for each model, so the variation between runs "
                t"is unknown. Add runs, or omit {format_option('run')} to compare these two runs."
            )
        is_ragged = any(self.starts) or len(set(map(len, self.results))) > 1
        return Sample(
            tuple(self.names),
            tuple(self.results),
            self.metric if self.weights is None else get_weighted_metric(self.metric),
            self.labels.values if self.labels else None,
            tuple(self.starts) if is_ragged else None,
            weights=self.weights,
            repeats=tuple(self.repeats) or None,
            runs=tuple(self.runs) or None,
        )

    def _reject_missing(self, column: Column) -> None:
        hint = (
            Message(t", or add {format_option('common', True)} to compare the other rows")
            if column.file
            else ""
        )
        column.reject_rows(find_missing(column), "empty", t"Fill in or remove such rows{hint}.")

    def _read_outcomes(self, column: Column) -> Array:
        codes = parse_outcomes(column)
        if codes.min() == INVALID_OUTCOME:
            column.reject_rows(
                (codes == INVALID_OUTCOME) & ~find_missing(column),
                "neither correct (1) nor incorrect (0)",
                Message(
                    t"If the column holds predictions, declare {format_option('label', 'COL')} "
                    t"instead. If it holds a score for each row, declare "
                    t"{format_option('scores', 'higher')} or {format_option('scores', 'lower')}."
                ),
            )
            self._reject_missing(column)
        if (
            column.file
            and not self.options.is_declared
            and not column.map_text(is_outcome_word, bool).all()
        ):
            raise build_declaration_error(column.file)
        return codes.view(bool)

    def _read_numbers(self, column: Column) -> Array:
        self._reject_missing(column)
        scores = parse_numbers(column)
        if column.may_have_thousands_separators:
            self._champion = self._champion or column
            reject_ambiguous_grouping([self._champion, column] if self.names else [column])
        if self.options.score_range:
            low, high = self.options.score_range
            column.reject_rows(
                (scores < low) | (scores > high),
                f"outside the declared range of {low:g} to {high:g}",
                "Correct or remove such rows.",
            )
        scores = scores.astype(float, copy=False)
        scales.check_placeholders(self.options, column, scores)
        self._summaries.append(scales.ScoreSummary.from_scores(column, scores))
        return scores

    def _find_span(self, column: Column) -> slice:
        """Return the rows from a model's first result to its last, which must have no gap."""
        is_missing = find_missing_results(
            column, self.labels.column if self.labels else None, self.options
        )
        if is_missing.all():
            fix = Message(
                t"Remove it, or name the models with {format_option('models', 'PATTERN')}."
            )
            column.reject_row(0, "empty, as the whole column is", fix, len(column))
        start, end = int(is_missing.argmin()), len(column) - int(is_missing[::-1].argmin())
        if is_missing[start:end].any():
            column.reject_rows(
                find_interior_gaps(is_missing),
                "a gap in that model's results",
                Message(
                    t"A model needs a result on every row from its first to its last. If the rows "
                    t"are not in time order, add {format_option('order', 'COL')}."
                ),
            )
        return slice(start, end)

    def _average_repeats(self, results: Array, item_indices: Array) -> Array:
        """The repeats of an item are one unit, whose result is their mean."""
        if not self.metric.is_mean:
            raise GatesimError(
                t"some ids are repeated, and {self.metric.name} is not a mean that their rows "
                t"could be averaged in. Add a column that distinguishes the rows to "
                t"{format_option('id')}, and name the item with {format_option('cluster', 'COL')}."
            )
        # Sums are taken in order of value, so that the order of the rows cannot round them.
        sorted_rows = np.argsort(results, kind="stable")
        item_indices, results = item_indices[sorted_rows], results[sorted_rows]
        counts = np.bincount(item_indices)
        means = np.bincount(item_indices, results) / counts
        squared_deviations = np.bincount(item_indices, (results - means[item_indices]) ** 2)
        self.repeats.append(np.array([counts, squared_deviations / (counts - 1).clip(1)]))
        return means
