"""Columns with their roles, paired row by row: the input of validation."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.messages import Notice
from gatesim.core.sample import IdColumn
from gatesim.io.columns import Column
from gatesim.io.tables.table import Table


class Records(NamedTuple):
    """The records of a table that some rows came from."""

    table: Table
    record_count: int  # of the whole table
    indices: Array | None  # each row's record; None if the rows are all records, in file order

    def take_rows(self, row_indices: Array | None) -> Records:
        if row_indices is None:
            return self
        return self._replace(
            indices=row_indices if self.indices is None else self.indices[row_indices]
        )


class ModelColumn(NamedTuple):
    """One model's results or predictions."""

    name: str
    column: Column
    label: Column | None = None  # if its rows have a separate label column
    item_indices: Array | None = None  # if items are repeated: the item of each of its rows
    runs: Column | None = None  # the training run of each of its rows
    records: Records | None = None  # of its rows, if items are repeated
    # Each class's probabilities, by its name or for an array its index. `column` is the first.
    classes: Mapping[str, Column] | Sequence[Column] | None = None
    guardrails: Sequence[ModelColumn] = ()  # its column in each guardrail
    weight: Column | None = None  # if its rows have a separate weight column

    def map_columns(self, function: Callable[[Column], Column]) -> ModelColumn:
        classes = self.classes
        return self._replace(
            column=function(self.column),
            label=self.label and function(self.label),
            weight=self.weight and function(self.weight),
            classes={name: function(column) for name, column in classes.items()}
            if isinstance(classes, Mapping)
            else classes and list(map(function, classes)),
            guardrails=[guardrail.map_columns(function) for guardrail in self.guardrails],
        )


@dataclass(frozen=True)
class PairedColumns:
    """Every column has one row for each item, except those of a model with repeats."""

    models: Iterable[ModelColumn]  # the champion first; a wide table's are read on demand
    layout: Notice  # the first element of `Sample.reading`
    source: str | None = None  # None for arrays
    label: Column | None = None
    order: Column | None = None
    cluster: Column | None = None
    slices: Sequence[Column] = ()
    records: Records | None = None  # in the champion's table
    is_log: bool = False  # a tool wrote the values, and the items have no time order
    notices: Sequence[Notice] = ()
    ids: Sequence[IdColumn] = ()
    auxiliary: Mapping[str, Column] = field(default_factory=dict)  # by `auxiliary_names`

    def reorder_rows(self, row_indices: Array) -> PairedColumns:
        def reorder_column(column: Column | None) -> Column | None:
            return column and column.take_rows(row_indices)

        def iterate_models() -> Iterator[ModelColumn]:
            for model in self.models:
                if model.item_indices is None:
                    yield model.map_columns(lambda column: column.take_rows(row_indices))
                else:
                    yield model._replace(item_indices=np.argsort(row_indices)[model.item_indices])

        return replace(
            self,
            models=iterate_models(),
            label=reorder_column(self.label),
            cluster=reorder_column(self.cluster),
            slices=[column.take_rows(row_indices) for column in self.slices],
            auxiliary={name: item.take_rows(row_indices) for name, item in self.auxiliary.items()},
            records=self.records and self.records.take_rows(row_indices),
            ids=[IdColumn(values[row_indices], categories) for values, categories in self.ids],
        )
