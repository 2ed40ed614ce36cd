"""Readings that group the repeats of each id into runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import factorize_values
from gatesim.io.readings.context import ContextColumn, list_context_names, read_context_columns
from gatesim.io.readings.dependence import measure_group_dependence
from gatesim.io.readings.reading import SIGNIFICANCE_LEVEL, Reading
from gatesim.io.results import RepeatedResults
from gatesim.io.validation import ValidatedRows

_MIN_CROSSED_FRACTION = 0.9  # of the pairs of run and item, which have the usual row count
_SCREENED_ITEM_COUNT = 2000


def iterate_run_readings(
    rows: ValidatedRows, options: InputOptions, column_models: Sequence[str]
) -> Iterator[Reading]:
    """`column_models` are the names of the columns that hold results, beside the options'."""
    if not (rows.repeated_results and rows.sample.metric.is_mean):
        return
    runs_by_name: dict[str, dict[int, Array]] = {}
    p_values: dict[str, list[float]] = {}
    for model, repeats in enumerate(rows.repeated_results):
        for column in _read_run_columns(repeats, options, column_models):
            items, results = repeats.item_indices, repeats.results.astype(float)
            item_means = np.bincount(items, results) / np.bincount(items)
            residuals = results - item_means[items]
            runs_by_name.setdefault(column.name, {})[model] = item_means + _average_cells(
                residuals, column.codes, items
            )
            p_value = measure_group_dependence(residuals, column.codes, None).p_value
            p_values.setdefault(column.name, []).append(p_value)
    level = SIGNIFICANCE_LEVEL / max(sum(map(len, p_values.values())), 1)
    for name, runs in runs_by_name.items():
        if min(p_values[name]) < level:
            yield Reading("run", name, partial(_build_window, rows, runs))


def _read_run_columns(
    repeats: RepeatedResults, options: InputOptions, column_models: Sequence[str]
) -> list[ContextColumn]:
    """Return the columns that are crossed with the items, screened on some of the items."""
    records, items = repeats.records, repeats.item_indices
    item_count = int(items.max()) + 1
    if records is None or len(items) == item_count:
        return []
    names = list_context_names(records.table, options, column_models)
    if item_count > _SCREENED_ITEM_COUNT:
        indices = np.flatnonzero(items % (item_count // _SCREENED_ITEM_COUNT + 1) == 0)
        columns = read_context_columns(records, names, indices)
        screened_items = factorize_values(items[indices])[1]
        names = [column.name for column in columns if _is_crossed(column, screened_items)]
    return [column for column in read_context_columns(records, names) if _is_crossed(column, items)]


def _is_crossed(column: ContextColumn, items: Array) -> bool:
    """A model's own answers or statuses vary freely among an item's repeats, so they are not."""
    item_count, run_count = int(items.max()) + 1, len(column.row_counts)
    if not 1 < run_count <= len(items) / (_MIN_CROSSED_FRACTION * item_count):
        return False
    cells = column.codes * item_count + items
    cell_counts = np.bincount(cells, minlength=run_count * item_count).reshape(run_count, -1)
    usual_counts = np.median(cell_counts, axis=1, keepdims=True).clip(1)
    return bool(np.mean(cell_counts == usual_counts) >= _MIN_CROSSED_FRACTION)


def _average_cells(residuals: Array, run_codes: Array, items: Array) -> Array:
    """Return the means [run, item]. An item that a run lacks has that run's mean."""
    run_means = np.bincount(run_codes, residuals) / np.bincount(run_codes)
    shape = len(run_means), int(items.max()) + 1
    sums, counts = (
        np.bincount(run_codes * shape[1] + items, weights, shape[0] * shape[1]).reshape(shape)
        for weights in (residuals, None)
    )
    return np.where(counts > 0, sums / counts.clip(1), run_means[:, None])


def _build_window(rows: ValidatedRows, runs_by_model: dict[int, Array]) -> Sample:
    runs = tuple(
        runs_by_model.get(model, results[None]) for model, results in enumerate(rows.sample.results)
    )
    return replace(rows.sample, runs=runs, repeats=None).take_last_rows(len(rows.window))
