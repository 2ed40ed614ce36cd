"""Arrange one model's results by training run and item."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.gates.input_options import InputOptions
from gatesim.io.paired_columns import ModelColumn
from gatesim.io.values import encode_groups, find_blank


def arrange_runs(model: ModelColumn, results: Array, options: InputOptions) -> Array:
    """Return `results` as [run, item]. An item's repeats within a run are averaged."""
    column, item_indices, metric = model.runs, model.item_indices, options.resolved_metric
    assert column and item_indices is not None
    column.reject_rows(find_blank(column), "empty")
    runs, item_count = encode_groups(column), int(item_indices.max()) + 1
    cells, first_rows, cell_indices = np.unique(
        runs.codes.astype(np.int64) * item_count + item_indices,
        return_index=True,
        return_inverse=True,
    )
    item_counts = np.bincount(cells // item_count)
    if item_counts.min() < item_count:
        raise GatesimError(
            f"{column.message_prefix}run {runs.names[item_counts.argmin()]!r} of {model.name!r} "
            f"has {item_counts.min():,} of the {item_count:,} items. Score every run on the same "
            "items."
        )
    if len(cells) == len(results):
        return results[first_rows].reshape(-1, item_count)
    if not (options.id and metric.is_mean):
        column.reject_rows(
            first_rows[cell_indices] != np.arange(len(results)),
            "the run of an earlier row for the same model and item",
            t"Give the columns that identify an item with {format_option('id', 'COL')}.",
        )
    means = np.bincount(cell_indices, results) / np.bincount(cell_indices)
    return means.reshape(-1, item_count)
