"""A row for each model and a column for each split, as in scikit-learn's `cv_results_`."""

import re
from fnmatch import fnmatchcase

import numpy as np

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option, format_value_list
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import Column, normalize_name
from gatesim.io.numbers import find_missing, parse_numbers
from gatesim.io.paired_columns import ModelColumn, PairedColumns
from gatesim.io.pairing import split_by_model
from gatesim.io.selection import Selection
from gatesim.io.tables.table import Table

# Models are values in such a table, so their names alone would mark a record as the header.
HEADER_NAMES = ("params", "split0_test_score", "split1_test_score", "mean_test_score")
_SPLIT_COLUMN = re.compile(r"split[0-9]+_test_(.+)")


def find_fold_columns(table: Table, options: InputOptions) -> list[str]:
    """Return the splits' columns, or none if the splits are the table's rows.

    `outcome` may be a glob that matches them, or name one of `cv_results_`'s metrics.
    """
    pattern = normalize_name(options.outcome or "")
    is_wide = not options.model and all(map(table.has_column, options.model_names))
    if options.design != "folds" or is_wide or (pattern and table.has_column(pattern)):
        return []
    columns_by_metric: dict[str, list[str]] = {}
    for name in table.column_names:
        if match := _SPLIT_COLUMN.fullmatch(normalize_name(name)):
            columns_by_metric.setdefault(match[1], []).append(name)
    if pattern:
        matches = [
            name for name in table.column_names if fnmatchcase(normalize_name(name), pattern)
        ]
        return matches or columns_by_metric.get(pattern.removeprefix("test_"), [])
    if len(columns_by_metric) > 1:
        raise GatesimError(
            t"{table.name} has the splits of several metrics "
            t"({format_value_list(columns_by_metric)}). Choose one with "
            t"{format_option('outcome', 'NAME')}."
        )
    return next(iter(columns_by_metric.values()), [])


def pair_fold_columns(
    table: Table, options: InputOptions, fold_names: list[str], *, is_history: bool
) -> PairedColumns:
    if not options.model:
        raise GatesimError(
            t"{table.name} has a column for each split, so its rows are the models. Give the "
            t"column that names them with {format_option('model', 'COL')}; it has "
            t"{table.format_column_names()}."
        )
    if options.slices or options.order:
        key = "slices" if options.slices else "order"
        raise GatesimError(t"{table.name} has a column for each split: omit {format_option(key)}.")
    selection, models = Selection(table, options, fold_names), []
    selection.load_results(fold_names)
    for name, rows in split_by_model(selection, options, is_history).items():
        if len(rows) > 1:
            rows[options.model].reject_row(
                1,
                "the name of an earlier row too",
                t"Give a column that is unique, such as params, or add "
                t"{format_option('where', {'COL': 'VALUE'})}.",
            )
        for fold_name in fold_names:
            fix = "A model needs a score on every split; fit it again."
            rows[fold_name].reject_rows(find_missing(rows[fold_name]), "empty", fix)
        scores = np.concatenate([parse_numbers(rows[fold_name]) for fold_name in fold_names])
        location = rows[options.model].format_row_location(0)
        column = Column(name, scores, None, lambda _, location=location: location, table.name)  # type: ignore[misc]
        models.append(ModelColumn(name, column))
    parameters = {"columns": tuple(fold_names), "models": tuple(model.name for model in models)}
    source = f"{table.name}: {', '.join(parameters['models'])}"
    return PairedColumns(models, Notice("fold_column_layout", parameters), source)
