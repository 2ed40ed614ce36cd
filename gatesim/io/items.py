"""Match the models' rows by their ids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, Notice, format_option, format_value_list
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import Column, factorize_values
from gatesim.io.selection import Selection
from gatesim.io.values import encode_groups, find_blank, normalize_group


class MatchedItems(NamedTuple):
    """Items are numbered in the champion's order. Each list has an array for each model."""

    item_indices: list[Array]  # of each row; -1 if it is omitted
    first_rows: list[Array]  # of each item
    notices: list[Notice]


def match_items(
    selections: Sequence[Selection], source_names: Sequence[str], options: InputOptions
) -> MatchedItems:
    id_names = options.id or ()
    all_keys = encode_ids(selections, id_names)
    key_count = max(int(keys.max()) for keys in all_keys) + 1
    all_first_rows = [find_first_rows(keys, key_count) for keys in all_keys]
    is_shared = np.all([first_rows >= 0 for first_rows in all_first_rows], axis=0)
    unmatched_ids = []
    for selection, source_name, first_rows in zip(
        selections, source_names, all_first_rows, strict=True
    ):
        if len(unmatched_rows := np.sort(first_rows[(first_rows >= 0) & ~is_shared])):
            examples = [
                " ".join(selection[name].get_text(row) for name in id_names).strip()
                for row in unmatched_rows[:3]
            ]
            unmatched_ids.append((source_name, len(unmatched_rows), tuple(examples)))
    if unmatched_ids and not (options.common and is_shared.any()):
        problem = "; ".join(
            f"only {source_name} has {id_count:,} of the ids, such as {format_value_list(ids)}"
            for source_name, id_count, ids in unmatched_ids
        )
        fix = (
            Message(t", or add {format_option('common', True)} to compare the shared ones")
            if is_shared.any()
            else ""
        )
        raise GatesimError(t"{problem}. Score the models on the same rows{fix}.")
    shared_keys = np.flatnonzero(is_shared)
    shared_keys = shared_keys[np.argsort(all_first_rows[0][shared_keys])]
    item_indices = np.full(key_count, -1)
    item_indices[shared_keys] = np.arange(len(shared_keys))
    for selection, keys, first_rows in zip(selections, all_keys, all_first_rows, strict=True):
        if np.count_nonzero(first_rows >= 0) < len(keys):
            _check_repeats(selection, first_rows[keys], options)
    parameters = {
        "omitted_count": key_count - len(shared_keys),
        "compared_count": len(shared_keys),
        "unmatched_ids": tuple(unmatched_ids),
    }
    return MatchedItems(
        [item_indices[keys] for keys in all_keys],
        [first_rows[shared_keys] for first_rows in all_first_rows],
        [Notice("omitted_ids", parameters)] if unmatched_ids else [],
    )


def encode_ids(selections: Sequence[Selection], id_names: Sequence[str]) -> list[Array]:
    """Return an integer key for each row, which is the same for an id in every selection."""
    keys = np.zeros(sum(map(len, selections)), np.int64)
    for name in id_names:
        codes = _encode_jointly([selection[name] for selection in selections])
        keys = factorize_values(keys * (int(codes.max()) + 1) + codes)[1].astype(np.int64)
    return np.split(keys, np.cumsum([len(selection) for selection in selections])[:-1])


def find_first_rows(keys: Array, key_count: int) -> Array:
    """Return the index of each key's first row, or -1."""
    first_rows = np.full(key_count, -1)
    first_rows[keys[::-1]] = np.arange(len(keys))[::-1]
    return first_rows


def _encode_jointly(columns: Sequence[Column]) -> Array:
    if all(column.categories is None and column.values.dtype.kind == "i" for column in columns):
        return factorize_values(np.concatenate([column.values for column in columns]))[1]
    codes: dict[str, int] = {}

    def encode_id(text: str) -> int:
        return codes.setdefault(normalize_group(text), len(codes))

    for column in columns:
        column.reject_rows(find_blank(column), "empty")
    return np.concatenate([column.map_text(encode_id, np.int64) for column in columns])


def _check_repeats(selection: Selection, first_rows: Array, options: InputOptions) -> None:
    """`first_rows` holds, for each row, the first row with its id."""
    for name in filter(None, (*(options.slices or ()), options.cluster)):
        if selection.table.has_column(name):
            codes = encode_groups(selection[name]).codes
            selection[name].reject_rows(
                codes != codes[first_rows],
                "different in an earlier row with the same id, so the rows are not repeats",
                Message(t"Add that column to {format_option('id')}."),
            )
