"""A model with a probability column for each class, named by a pattern such as `old_{class}`."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_value_list
from gatesim.io.columns import Column, normalize_name
from gatesim.io.numbers import parse_number, parse_numbers
from gatesim.io.tables.table import Table
from gatesim.io.values import ClassEncoder, normalize_class

CLASS_PLACEHOLDER = "{class}"
_SUM_TOLERANCE_PER_CLASS = 0.005  # probabilities may have been rounded to two decimals


def match_class_columns(table: Table, name: str) -> dict[str, str] | None:
    """Return each class's column, or None if `name` is an ordinary column's."""
    if CLASS_PLACEHOLDER not in name or table.has_column(name):
        return None
    prefix, _, suffix = map(re.escape, name.strip().partition(CLASS_PLACEHOLDER))
    pattern = re.compile(f"{prefix}(.+){suffix}", re.IGNORECASE)
    matches = filter(None, (pattern.fullmatch(column.strip()) for column in table.column_names))
    if len(columns := {match[1]: match[0] for match in matches}) < 2:
        raise GatesimError(
            f"{table.name}: {name!r} must match a column for each class, and matches "
            f"{len(columns)}. The columns are {table.format_column_names()}."
        )
    return columns


def expand_class_names(table: Table, names: Sequence[str]) -> list[str]:
    """Replace each pattern by the columns that it matches."""
    expanded = ((match_class_columns(table, name) or {name: name}).values() for name in names)
    return [name for group in expanded for name in group]


def read_class_probabilities(
    model_name: str, classes: Mapping[str, Column] | Sequence[Column], encoder: ClassEncoder
) -> Array:
    """Return [row, class code]."""
    if not isinstance(classes, Mapping):
        classes = dict(zip(_sort_classes(model_name, encoder, len(classes)), classes, strict=True))
    columns = {encoder.encode_name(normalize_class(name)): classes[name] for name in classes}
    first = next(iter(columns.values()))
    missing = [name for code, name in enumerate(encoder.names) if code not in columns]
    if missing or len(columns) < len(classes):
        raise GatesimError(
            f"{first.message_prefix}{model_name!r} needs one column for each of the classes "
            f"{format_value_list(encoder.names)}, and has {format_value_list(list(classes))}."
        )
    probabilities = np.empty((len(first), len(columns)))
    for code, column in columns.items():
        probabilities[:, code] = values = parse_numbers(column)
        column.reject_rows((values < 0) | (values > 1), "not a probability from 0 to 1")
    first.reject_rows(
        abs(probabilities.sum(axis=1) - 1) > _SUM_TOLERANCE_PER_CLASS * len(columns) + 1e-9,
        f"in a row whose probabilities of {format_value_list(list(classes))} do not add up to 1",
        "Give the probability of every class, and no other column.",
    )
    return probabilities


def sort_class_names(names: Sequence[str]) -> list[str]:
    """As `numpy.unique` sorts labels: by value if all are numbers, and otherwise as text."""
    is_numeric = np.isfinite(list(map(parse_number, names))).all()
    return sorted(names, key=parse_number) if is_numeric else sorted(names)


def _sort_classes(model_name: str, encoder: ClassEncoder, class_count: int) -> list[str]:
    names, indices = encoder.label_names, list(map(str, range(class_count)))
    if len(names) == class_count:
        return sort_class_names(names)
    if set(map(normalize_name, names)) <= set(indices):  # a window may lack a class
        return indices
    raise GatesimError(
        f"{model_name} has probabilities of {class_count:,} classes, and the labels have "
        f"{len(names):,}. Number the labels from 0, in the order of the columns."
    )
