"""A run's selected samples as a table, whose items are identified by their questions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, format_count, format_option
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import Column, normalize_name
from gatesim.io.eval_logs.batches import LIST, MISSING, Batch, BatchSet
from gatesim.io.eval_logs.log_format import hash_text
from gatesim.io.tables.table import ColumnType, Table

ITEM, LABEL, MARK = "item", "gold", "mark_index"


@dataclass(frozen=True, eq=False)
class _ItemColumn(Column):
    """Hashes, which a message shows as the ids that a user can find in the log."""

    format_item: Callable[[int], str] = str

    def get_text(self, row_index: int) -> str:
        records = self.record_indices
        return self.format_item(row_index if records is None else int(records[row_index]))


class LogTable(Table):
    """A row for each sample or pooled mark. A sample with no result gets the worst result."""

    def __init__(
        self, batch_set: BatchSet, batches: Sequence[Batch], options: InputOptions
    ) -> None:
        self.name, self._batches = batches[0].run, batches
        self._starts = np.cumsum([0, *(len(batch.ids) for batch in batches)])
        tasks = sorted({batch.task for batch in batches})
        task_codes = np.repeat(
            [tasks.index(batch.task) for batch in batches], np.diff(self._starts)
        )
        # Each row's sample. They are sorted so that the order of a log's lines changes nothing.
        self._sample_indices = np.lexsort((_rank_ids(batches), task_codes))
        self._results = self._build_results(batch_set, options)
        names = [*self._results, ITEM, *batches[0].first_sample.attributes, *batch_set.field_names]
        self.column_names = list({normalize_name(name): name for name in names[::-1]}.values())[
            ::-1
        ]

    @property
    def items(self) -> Array:
        return self._gather_rows([batch.items for batch in self._batches])

    def read_columns(self, types: Mapping[int, ColumnType]) -> dict[int, Column]:
        return {index: self._build_column(self.column_names[index]) for index in types}

    def format_record_location(self, record_index: int) -> str:
        batch, index = self._find_sample(record_index)
        return batch.format_sample_location(index)

    def format_item(self, record_index: int, has_task: bool = False) -> str:
        batch, index = self._find_sample(record_index)
        task = f" of {batch.task!r}" if has_task and batch.task else ""
        return batch.log.format.item_template.format(id=batch.ids[index]) + task

    def _find_sample(self, record_index: int) -> tuple[Batch, int]:
        sample_index = self._sample_indices[record_index]
        batch_index = int(self._starts.searchsorted(sample_index, "right")) - 1
        return self._batches[batch_index], int(sample_index - self._starts[batch_index])

    def _gather_rows(self, arrays: Sequence[Any]) -> Array:
        return np.concatenate(arrays)[self._sample_indices]

    def _expand_to_rows(self, values: Sequence[Any]) -> Array:
        """Return each row's value, given one for each batch."""
        return np.repeat(values, np.diff(self._starts))[self._sample_indices]

    def _get_field(self, name: str) -> list[Any]:
        key = normalize_name(name)
        values = [
            value
            for batch in self._batches
            for value in batch.fields.get(key, [None] * len(batch.ids))
        ]
        return [values[index] for index in self._sample_indices]

    def _build_results(self, batch_set: BatchSet, options: InputOptions) -> dict[str, Any]:
        name, first, columns = str(options.outcome or options.prediction), batch_set.batches[0], {}
        values = self._gather_rows([batch.values for batch in self._batches])
        is_failed = self._expand_to_rows([batch.result_type == MISSING for batch in self._batches])
        if first.result_type == LIST:
            if is_failed.any():  # the label, or the number of marks, is that of another model
                codes = dict(
                    pair
                    for batch in batch_set.batches
                    for pair in zip(batch.items, batch.values, strict=True)
                )
                values[is_failed] = [
                    codes.get(item, first.values[0]) for item in self.items[is_failed]
                ]
            rows = [batch_set.lists[int(code)] for code in values]
            if options.prediction:
                columns = {LABEL: [row[0] for row in rows], name: [row[1] for row in rows]}
            else:
                lengths, values = list(map(len, rows)), np.concatenate(rows).astype(float)
                self._sample_indices = self._sample_indices.repeat(lengths)
                is_failed = is_failed.repeat(lengths)
                columns = {MARK: [index for length in lengths for index in range(length)]}
        if not is_failed.any():
            return columns if options.prediction else columns | {name: values}
        if options.prediction:
            labels = columns.get(LABEL) or self._get_field(str(options.label))
            predictions = columns[name] = columns.get(name) or self._get_field(name)
            classes = [*dict.fromkeys(labels), 0, 1]
            for row in np.flatnonzero(is_failed):
                predictions[row] = next(other for other in classes if other != labels[row])
            return columns
        bounds = np.array([*batch_set.get_numbers(), *(options.score_range or (0, 1))])
        bounds = bounds[np.isfinite(bounds)]
        values[is_failed] = bounds.max() if options.scores == "lower" else bounds.min()
        return columns | {name: values}

    def _build_column(self, name: str) -> Column:
        source, values = (self.format_record_location, self.name), self._results.get(name)
        if isinstance(values, np.ndarray):
            return Column(name, values, None, *source)
        if name == ITEM:
            return _ItemColumn(name, self.items, None, *source, format_item=self.format_item)
        if not values and name in self._batches[0].first_sample.attributes:
            texts = [batch.get_attribute(name) or "-" for batch in self._batches]
            return Column(name, self._expand_to_rows(list(map(texts.index, texts))), texts, *source)
        return Column.from_objects(name, values or self._get_field(name), *source)


def _rank_ids(batches: Sequence[Batch]) -> Array:
    """Return integers that sort as the ids do. Whole numbers sort by value, even as text."""
    ids = [sample_id for batch in batches for sample_id in batch.ids]
    if all(type(sample_id) is int and abs(sample_id) < 2**63 for sample_id in ids):
        return np.array(ids, np.int64)
    texts = sorted(set(map(str, ids)), key=lambda text: (len(text), text))
    ranks = {text: rank for rank, text in enumerate(texts)}
    return np.fromiter((ranks[str(sample_id)] for sample_id in ids), np.int64, len(ids))


def make_item_hashes_unique(batch_set: BatchSet) -> None:
    """Mix its task into each item's hash, and its id too if another item has the same question."""
    for batch in batch_set.batches:
        np.frombuffer(batch.items, np.int64)[:] ^= hash_text(batch.task)
    duplicates = []
    for batches in batch_set.group_by_run().values():
        items = np.concatenate([batch.items for batch in batches])
        order = np.argsort(items)
        is_duplicate = (np.diff(items[order]) == 0) & (np.diff(_rank_ids(batches)[order]) != 0)
        duplicates.append(items[order[1:]][is_duplicate])
    for batch in batch_set.batches if batch_set.batches[0].log.format.repeats_share_id else ():
        for index in np.flatnonzero(np.isin(batch.items, np.concatenate(duplicates))):
            batch.items[index] ^= hash_text(str(batch.ids[index]))


def require_same_questions(first: LogTable, other: LogTable, options: InputOptions) -> None:
    """Raise if an id has another question in another run, since it would look like a match."""
    masks = np.isin(first.items, other.items), np.isin(other.items, first.items)
    if masks[0].any() and (options.common or options.where):
        return
    unmatched_items = [
        dict.fromkeys(table.format_item(row, True) for row in np.flatnonzero(~mask).tolist())
        for table, mask in zip((first, other), masks, strict=True)
    ]
    if changed_items := [item for item in unmatched_items[0] if item in unmatched_items[1]]:
        hint = (
            Message(t", or add {format_option('common', True)} to compare the rest")
            if masks[0].any()
            else ""
        )
        raise GatesimError(
            t"{first.name} and {other.name} have different questions or targets under "
            t"{format_count(len(changed_items), 'id')}, such as {changed_items[0]}. Use the same "
            t"data for both{hint}."
        )
