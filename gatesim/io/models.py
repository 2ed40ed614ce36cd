"""Select the models among a history's columns or a long table's values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import batched, pairwise
from math import isnan

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option, suggest_name
from gatesim.gates.guardrail_options import MODEL_PLACEHOLDER
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import Column, normalize_name
from gatesim.io.features import find_features
from gatesim.io.migrations import is_context_column
from gatesim.io.numbers import is_missing_text, parse_number
from gatesim.io.selection import MODEL_BATCH_SIZE
from gatesim.io.tables.table import ColumnType, Table
from gatesim.io.values import INVALID_OUTCOME, normalize_class, normalize_group, parse_outcome


def match_models(candidates: Sequence[str], options: InputOptions, source: str) -> list[str]:
    """Return the champion and the challengers, and then the other `candidates` in `models`."""
    names = options.model_names
    named_keys = set(map(normalize_name, names))
    for pattern in options.models or ():
        key = normalize_name(pattern)
        matches = (
            [name for name in candidates if name == pattern]
            or [name for name in candidates if normalize_name(name) == normalize_group(key)]
            or [name for name in candidates if fnmatchcase(normalize_name(name), key)]
        )
        if not matches:
            raise GatesimError(
                t"{source}: {format_option('models', pattern)} matches no model. "
                t"{suggest_name(pattern, candidates)}"
            )
        names += [
            name for name in matches if name not in names and normalize_name(name) not in named_keys
        ]
    return names


def find_guardrail_columns(table: Table, options: InputOptions) -> set[int]:
    """Return the indices of the columns that the guardrails name for the models."""
    patterns = [
        re.escape(normalize_name(name)).replace(re.escape(MODEL_PLACEHOLDER), ".+")
        for item in options.guardrails or ()
        for name in (item.champion, *(item.challenger or ()), item.outcome, item.prediction)
        if name
    ]
    names = map(normalize_name, table.column_names) if patterns else ()
    return {index for index, name in enumerate(names) if re.fullmatch("|".join(patterns), name)}


def list_unassigned_columns(table: Table, options: InputOptions) -> list[str]:
    """Return the columns to which the options give no role other than that of a model."""
    roles = options.model_copy(update={"champion": None, "challenger": None, "models": None})
    assigned = set(map(table.get_column_index, roles.column_names))
    assigned |= find_guardrail_columns(table, options)
    return [
        name
        for index, name in enumerate(table.column_names)
        if index not in assigned and name.strip()
    ]


def find_default_models(
    table: Table, options: InputOptions, is_study: bool
) -> tuple[list[str], list[Notice]]:
    """Return the unassigned columns that fit the declaration and are no features, and notices."""

    def get_head(name: str) -> list[str]:
        index = table.get_column_index(name)
        return [record[index] for record in table.head]

    def read_columns(names: Sequence[str]) -> Iterator[Column]:
        column_type: ColumnType = "number" if options.reads_numbers else "text"
        for indices in batched(map(table.get_column_index, names), MODEL_BATCH_SIZE, strict=False):
            columns = table.read_columns(dict.fromkeys(indices, column_type))
            yield from (columns[index] for index in indices)

    heads = {name: get_head(name) for name in list_unassigned_columns(table, options)}
    models = filter_model_columns(heads, get_head(options.label) if options.label else [], options)
    complete_count = sum(not any(map(is_missing_text, heads[name])) for name in models)
    if is_study:
        models = [name for name in models if not is_context_column(name)]
    # In an ordered file, the first records already show whether retrains start later.
    elif complete_count > 1 and (complete_count < len(models) or options.order):
        features = find_features(models, read_columns, options)
        models = [name for name in models if name not in features]
    if len(models) < 2:
        raise GatesimError(
            t"{table.name} does not have two columns that hold what is declared (it has "
            t"{table.format_column_names()}). Name the models with "
            t"{format_option('models', 'PATTERN')}."
        )
    return models, list_omission_notices(list(heads), models)


def filter_model_columns(
    heads: Mapping[str, Sequence[str]], label_head: Sequence[str], options: InputOptions
) -> list[str]:
    """Return the names of the columns whose first values fit the declaration."""
    labels = {normalize_class(text).lower() for text in label_head}

    def is_valid(text: str) -> bool:
        if options.reads_numbers:
            return not isnan(parse_number(text))
        return (
            normalize_class(text).lower() in labels
            if labels
            else parse_outcome(text) != INVALID_OUTCOME
        )

    def is_model(head: Sequence[str]) -> bool:
        texts = [text for text in head if not is_missing_text(text)]
        is_row_number = len(texts) > 5 and {
            current - previous for previous, current in pairwise(map(parse_number, texts))
        } == {1}
        # A column with some invalid values counts as a model, so that they are reported.
        min_valid_count = (0.2 if labels else 0.7) * len(texts)
        return sum(map(is_valid, texts)) >= min_valid_count and not is_row_number

    return [name for name, head in heads.items() if is_model(head)]


def list_omission_notices(candidates: Sequence[str], models: Sequence[str]) -> list[Notice]:
    omitted = tuple(name for name in candidates if name not in models)
    return [Notice("omitted_columns", {"columns": omitted})] if omitted else []
