"""Pair the models' rows: in a wide table, a long table, or a file for each model."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from operator import methodcaller

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option, format_value_list, suggest_name
from gatesim.core.sample import IdColumn
from gatesim.gates.guardrail_options import MODEL_PLACEHOLDER
from gatesim.gates.input_options import InputOptions
from gatesim.io.class_columns import expand_class_names
from gatesim.io.columns import normalize_name
from gatesim.io.items import encode_ids, find_first_rows, match_items
from gatesim.io.models import match_models
from gatesim.io.paired_columns import ModelColumn, PairedColumns
from gatesim.io.selection import MODEL_BATCH_SIZE, Selection, list_guardrail_columns
from gatesim.io.tables.table import Table
from gatesim.io.values import encode_groups, find_blank, normalize_group


def pair_wide_table(
    table: Table, options: InputOptions, models: Sequence[str], *, is_history: bool
) -> PairedColumns:
    """The table has a column for each model."""
    if len(models) < 2 or options.outcome or options.prediction:
        raise GatesimError(
            t"name the models' columns of {table.name} with {format_option('champion')} and "
            t"{format_option('challenger')} (it has {table.format_column_names()}). "
            t"{format_option('outcome')} and {format_option('prediction')} are for two files, or "
            t"a long table with {format_option('model')}."
        )
    column_names = expand_class_names(table, models)
    indices = [table.get_column_index(name) for name in column_names]
    for name, index in zip(column_names, indices, strict=True):
        if indices.count(index) > 1:
            raise GatesimError(
                f"{table.name}: the column {name!r} is named as both models. Name two."
            )
        if options.label and index == table.get_column_index(options.label):
            raise GatesimError(f"{table.name}: {name!r} is both the label and a model.")
    for guardrail in options.guardrails or ():
        if MODEL_PLACEHOLDER not in (
            guardrail.outcome or guardrail.prediction or MODEL_PLACEHOLDER
        ):
            raise GatesimError(
                f"{table.name} has a column for each model, so the guardrail {guardrail.title!r} "
                f"needs 'champion' and 'challenger', or a pattern such as '{MODEL_PLACEHOLDER}_ms'."
            )
    guardrail_names = list_guardrail_columns(options, models)
    selection = Selection(table, options, models, guardrail_names=guardrail_names)
    selection.check_totals(models)
    notices = selection.drop_missing(models, is_history=is_history)
    item_indices = first_rows = None
    if options.id or options.run:
        items = match_items([selection], [table.name], options)
        if options.run or len(items.first_rows[0]) < len(selection):
            item_indices, first_rows = items.item_indices[0], items.first_rows[0]

    def iterate_models() -> Iterator[ModelColumn]:
        label = None if item_indices is None else selection.get_label()
        runs = selection[options.run] if options.run else None
        weight = None if item_indices is None else selection.get_weight()
        for batch in batched(enumerate(models), MODEL_BATCH_SIZE, strict=False):
            selection.load_results([name for _, name in batch])
            for index, name in batch:
                model = selection.get_model(index, name, name)
                selection.release_column(name)
                yield model._replace(
                    label=label,
                    weight=weight,
                    item_indices=item_indices,
                    runs=runs,
                    records=selection.records,
                )

    layout = Notice("wide_layout", {"champion": models[0], "challengers": tuple(models[1:])})
    source = f"{table.name}: {', '.join(models)}"
    return _assemble_columns(iterate_models(), selection, first_rows, layout, source, notices)


def pair_by_id(
    tables: Sequence[Table], options: InputOptions, *, is_history: bool
) -> PairedColumns:
    """A long table, or a file for each model. The champion's rows give the order and the groups."""
    shared_name = options.outcome or options.prediction
    names = [shared_name] * len(tables) if shared_name else options.model_names
    has_items = options.id or options.run  # without ids, each run has one score
    if not has_items or len(names) != len(tables) or (len(tables) == 1 and not shared_name):
        raise GatesimError(
            t"to pair the models' rows, give {format_option('id', 'COL')}, and "
            t"{format_option('outcome', 'COL')} or else {format_option('prediction', 'COL')} with "
            t"{format_option('label', 'COL')}. {tables[0].name} has "
            t"{tables[0].format_column_names()}."
        )
    if len(tables) == 1:
        shared_names = [
            name
            for guardrail in options.guardrails or ()
            if (name := guardrail.outcome or guardrail.prediction)
        ]
        full_selection = Selection(tables[0], options, names, guardrail_names=shared_names)
        selections_by_model = split_by_model(full_selection, options, is_history)
        if (
            is_history
            and not (options.common or options.run)
            and len(set(map(len, selections_by_model.values()))) > 1
        ):
            return _pair_staggered(full_selection, selections_by_model, names[0])
        models, selections, names = (
            list(selections_by_model),
            list(selections_by_model.values()),
            names * len(selections_by_model),
        )
        source_names = [f"{tables[0].name} for {model!r}" for model in models]
    elif options.model or options.models:
        key = "model" if options.model else "models"
        raise GatesimError(t"{format_option(key)} is for one table. Omit it, or give one table.")
    else:
        selections = [
            Selection(
                table,
                options,
                [name],
                is_champion=not index,
                guardrail_names=list_guardrail_columns(options, [table.name], index),
            )
            for index, (table, name) in enumerate(zip(tables, names, strict=True))
        ]
        models = source_names = [table.name for table in tables]
    notices = []
    for selection, name in zip(selections, names, strict=True):
        selection.check_totals([name])
        notices += selection.drop_missing([name], is_history=False)
    items = match_items(selections, source_names, options)
    item_count = len(items.first_rows[0])
    has_repeats = bool(options.run) or any(
        np.count_nonzero(indices >= 0) > item_count for indices in items.item_indices
    )
    columns: list[ModelColumn] = []
    for model, selection, name, item_indices, first_rows in zip(
        models, selections, names, items.item_indices, items.first_rows, strict=True
    ):
        row_indices = np.flatnonzero(item_indices >= 0) if has_repeats else first_rows
        subset = selection.take_rows(row_indices)
        columns.append(
            subset.get_model(len(columns), model, name)._replace(
                label=subset.get_label(),
                weight=subset.get_weight(),
                item_indices=item_indices[row_indices] if has_repeats else None,
                runs=subset[options.run] if options.run else None,
                records=subset.records,
            )
        )
    layout = Notice(
        "joined_layout",
        {
            "column": names[0],
            "sources": tuple(source_names),
            "id_columns": options.id or (options.run,),
        },
    )
    source = f"{', '.join(source_names)}: {names[0]}"
    return _assemble_columns(
        columns, selections[0], items.first_rows[0], layout, source, notices + items.notices
    )


def _assemble_columns(
    models: Iterable[ModelColumn],
    selection: Selection,
    row_indices: Array | None,
    layout: Notice,
    source: str,
    notices: Sequence[Notice] = (),
) -> PairedColumns:
    """Add the columns of the other roles, on `row_indices` or else on every row."""
    subset, options = (
        selection if row_indices is None else selection.take_rows(row_indices),
        selection.options,
    )
    label, order, cluster = (
        subset[name] if name else None for name in (options.label, options.order, options.cluster)
    )
    slices = [subset[name] for name in dict.fromkeys(options.slices or ())]
    id_columns = (subset[name] for name in options.id or ())
    return PairedColumns(
        models,
        layout,
        source,
        label,
        order,
        cluster,
        slices,
        subset.records,
        notices=notices,
        ids=[IdColumn(column.values, column.categories) for column in id_columns],
        auxiliary={name: subset[name] for name in options.auxiliary_names},
    )


def split_by_model(
    selection: Selection, options: InputOptions, is_history: bool
) -> dict[str, Selection]:
    """A history that names no model has all of them, in order of first appearance."""
    column, source = selection[str(options.model)], selection.table.name
    column.reject_rows(find_blank(column), "empty")
    groups = encode_groups(column)
    first_rows = find_first_rows(groups.codes, len(groups.names))
    available_names = [groups.names[code] for code in np.argsort(first_rows)]
    selections_by_model = {}
    for requested_name in (
        match_models(available_names, options, source) or available_names * is_history
    ):
        key = normalize_name(normalize_group(requested_name))
        matches = (
            [requested_name]
            if requested_name in available_names
            else [name for name in available_names if normalize_name(name) == key]
        )
        if len(matches) != 1:
            raise GatesimError(
                f"{source}: the models must be values of {column.name!r}, and {requested_name!r} "
                f"is not. {suggest_name(requested_name, available_names)}"
            )
        if matches[0] in selections_by_model:
            raise GatesimError(
                f"{requested_name!r} is named as both models. Name two different ones."
            )
        selections_by_model[matches[0]] = selection.take_rows(
            np.flatnonzero(groups.codes == groups.names.index(matches[0]))
        )
    if len(selections_by_model) < 2:
        raise GatesimError(
            t"{source}: name two values of {column.name!r} with {format_option('champion')} and "
            t"{format_option('challenger')}. It has {format_value_list(available_names, 10)}."
        )
    return selections_by_model


def _pair_staggered(
    full_selection: Selection, selections_by_model: dict[str, Selection], result_name: str
) -> PairedColumns:
    """A long table of retrains, in which each model has only the rows since it was trained."""
    id_names = full_selection.options.id or ()
    all_keys, *model_keys = encode_ids([full_selection, *selections_by_model.values()], id_names)
    first_rows = find_first_rows(all_keys, int(all_keys.max()) + 1)
    key_order, id_column = np.argsort(first_rows), full_selection[id_names[-1]]
    is_counter = id_column.categories is None and all(
        (np.diff(subset[id_names[-1]].values) > 0).all() for subset in selections_by_model.values()
    )
    if is_counter and not full_selection.options.order and len(id_names) == 1:
        key_order = np.argsort(id_column.values[first_rows])  # the table may be grouped by model

    def iterate_models() -> Iterator[ModelColumn]:
        for index, (model, subset) in enumerate(selections_by_model.items()):
            keys = model_keys[index]
            row_indices, label = find_first_rows(keys, len(first_rows)), subset.get_label()
            subset[id_names[-1]].reject_rows(
                row_indices[keys] != np.arange(len(keys)),
                "repeated for that model",
                "Keep one such row.",
            )
            columns = subset.get_model(index, model, result_name)._replace(label=label)
            yield columns.map_columns(methodcaller("take_rows_or_blanks", row_indices[key_order]))

    layout = Notice(
        "staggered_layout",
        {
            "column": result_name,
            "model_count": len(selections_by_model),
            "file": full_selection.table.name,
        },
    )
    return _assemble_columns(
        iterate_models(),
        full_selection,
        first_rows[key_order],
        layout,
        f"{full_selection.table.name}: {result_name}",
    )
