"""The columns of one table that the options name, on the rows that they select."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from gatesim.core import limits
from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks.totals import check_total_row
from gatesim.io.class_columns import expand_class_names, match_class_columns
from gatesim.io.columns import Column, normalize_name
from gatesim.io.labels import find_interior_gaps, find_missing_results
from gatesim.io.paired_columns import ModelColumn, Records
from gatesim.io.tables.table import ColumnType, Table
from gatesim.io.values import normalize_class

MODEL_BATCH_SIZE = 20  # columns of a wide table in memory at once


class Selection:
    """Reads every column that is known to be needed in one pass over the file."""

    def __init__(
        self,
        table: Table,
        options: InputOptions,
        result_names: Sequence[str],
        *,
        is_champion: bool = True,
        guardrail_names: Sequence[str] = (),
    ) -> None:
        """`result_names` are the models' columns. The champion's file gives order and groups."""
        self.table, self.options = table, options
        self._row_indices: Array | None = None
        self._guardrail_names = guardrail_names
        self._result_type: ColumnType = "number" if options.reads_numbers else "text"
        identifier_names = list(options.id or ())
        if is_champion:
            identifier_names += filter(
                None, (options.order, options.cluster, *(options.slices or ()))
            )
        types: dict[str | None, ColumnType] = dict.fromkeys(identifier_names, "identifier")
        if options.label and (is_champion or table.has_column(options.label)):
            types[options.label] = (
                "number" if options.resolved_metric.reads == "numbers" else "text"
            )
        types |= dict.fromkeys((options.model, options.run, *(options.where or ())), "text")
        auxiliary_names = filter(table.has_column, options.auxiliary_names)
        for name in (*auxiliary_names, *expand_class_names(table, guardrail_names)):
            types.setdefault(name, "number")
        first_names = expand_class_names(table, result_names[:MODEL_BATCH_SIZE])
        types |= dict.fromkeys(first_names, self._result_type)
        self._columns = table.read_columns(
            {
                table.get_column_index(name): column_type
                for name, column_type in types.items()
                if name
            }
        )
        self._record_count = len(next(iter(self._columns.values())))
        if self._record_count > limits.MAX_ROWS:
            raise GatesimError(f"{table.name} is past the limit of {limits.MAX_ROWS:,} rows.")
        self._apply_filters(options.where or {})

    def __len__(self) -> int:
        return self._record_count if self._row_indices is None else len(self._row_indices)

    def __getitem__(self, name: str) -> Column:
        index = self.table.get_column_index(name)
        if index not in self._columns:
            self._columns |= self.table.read_columns({index: "text"})
        column = self._columns[index]
        return column if self._row_indices is None else column.take_rows(self._row_indices)

    @property
    def records(self) -> Records:
        return Records(self.table, self._record_count, self._row_indices)

    def get_label(self) -> Column | None:
        name = self.options.label
        return self[name] if name and self.table.has_column(name) else None

    def load_results(self, names: Sequence[str]) -> None:
        """Read these models' columns in one pass, unless they are loaded."""
        names = expand_class_names(self.table, names)
        if indices := set(map(self.table.get_column_index, names)) - set(self._columns):
            self._columns |= self.table.read_columns(dict.fromkeys(indices, self._result_type))

    def get_model(self, model_index: int, model_name: str, column_name: str) -> ModelColumn:
        """Return a model's column, with its column in each guardrail."""

        def get_columns(name: str) -> ModelColumn:
            class_names = match_class_columns(self.table, name) or {}
            classes = {key: self[column] for key, column in class_names.items()}
            column = next(iter(classes.values())) if classes else self[name]
            return ModelColumn(model_name, column, classes=classes or None)

        model = get_columns(column_name)
        names = (
            guardrail.get_column_name(model_index, model_name)
            for guardrail in self.options.guardrails or ()
        )
        return model._replace(guardrails=[get_columns(name) if name else model for name in names])

    def get_weight(self) -> Column | None:
        name = self.options.weight
        return self[name] if name and self.table.has_column(name) else None

    def release_column(self, name: str) -> None:
        """Free a column that is not needed again."""
        for column_name in expand_class_names(self.table, [name]):
            self._columns.pop(self.table.get_column_index(column_name), None)

    def take_rows(self, row_indices: Array) -> Selection:
        subset = copy(self)
        subset._row_indices = (
            row_indices if self._row_indices is None else self._row_indices[row_indices]
        )
        return subset

    def check_totals(self, result_names: Sequence[str]) -> None:
        names = expand_class_names(self.table, result_names[:MODEL_BATCH_SIZE])
        columns = [self[name] for name in names]
        has_last_record = (
            self._row_indices is None or self._row_indices[-1] == self._record_count - 1
        )
        check_total_row(self.options, columns, self.table if has_last_record else None)

    def drop_missing(self, result_names: Sequence[str], *, is_history: bool) -> list[Notice]:
        """With the option `common`, omit the rows that lack a result. Return a notice if any do."""
        if not self.options.common:
            return []
        result_names = [*result_names, *self._guardrail_names]
        self.load_results(result_names)
        is_dropped, missing_counts = np.zeros(len(self), bool), {}
        for name in expand_class_names(self.table, result_names):
            is_missing = find_missing_results(self[name], self.get_label(), self.options)
            if is_history:  # a model has no results before it exists, or after it is retired
                is_missing = find_interior_gaps(is_missing)
            is_dropped |= is_missing
            if is_missing.any():
                missing_counts[name] = int(is_missing.sum())
        if is_dropped.all():
            raise GatesimError(f"{self.table.name} has no row with a result for every model.")
        if not missing_counts:
            return []
        self._row_indices = self.take_rows(np.flatnonzero(~is_dropped))._row_indices
        parameters = {
            "file": self.table.name,
            "omitted_count": int(is_dropped.sum()),
            "compared_count": len(self),
            "missing_counts": missing_counts,
        }
        return [Notice("omitted_rows", parameters)]

    def _apply_filters(self, filters: dict[str, str]) -> None:
        for name, value in filters.items():
            expected = normalize_name(normalize_class(value))
            column = self[name].to_categorical()
            is_match = [
                normalize_name(normalize_class(text)) == expected
                for text in column.categories or ()
            ]
            self._row_indices = self.take_rows(
                np.flatnonzero(np.array(is_match, bool)[column.values])
            )._row_indices
            if not len(self):
                break
        if not len(self):
            raise GatesimError(
                f"{self.table.name} has no rows{f' with {filters}' if filters else ''}."
            )


def list_guardrail_columns(
    options: InputOptions, models: Sequence[str], first_index: int = 0
) -> list[str]:
    """Return the guardrails' own columns for these models."""
    names = (
        guardrail.get_column_name(index, model)
        for index, model in enumerate(models, first_index)
        for guardrail in options.guardrails or ()
    )
    return [name for name in dict.fromkeys(names) if name]
