"""Expand list-valued parameters of processes and rules into dimensions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import KeyPath, OptionError

_UNSWEPT_KEYS = ("at", "transition", "emission", "kind", "file", "rows")


@dataclass(frozen=True)
class Variants[Item]:
    """The expanded variants of labelled entries.

    `index[label, *axes]` is an index into `items`, or -1 if the label omits that value.
    """

    labels: list[str]
    axes: dict[str, list[Any]]
    items: list[Item]
    key_paths: list[KeyPath]  # each item's key path in the study
    index: Array

    def expand_to_axes(self, values: Array) -> Array:
        """Reshape `values` from [item, ...] to [label, *axes, ...], with NaN for missing items."""
        nan_row = np.full((1, *values.shape[1:]), np.nan)
        return np.concatenate([values, nan_row])[self.index]


def expand_variants[Item](
    entries: Sequence[tuple[str, Any, KeyPath]],
    parse: Callable[[Any, KeyPath, str], Item],
    max_combinations: int,
) -> Variants[Item]:
    """Parse every combination of each entry's lists. Lists of the same name share a dimension."""
    labels = [label for label, _, _ in entries]
    lists_by_entry = [
        list(_iterate_swept_lists(spec, (), key_path)) for _, spec, key_path in entries
    ]
    axis_indices: dict[str, dict[Any, int]] = {}
    for (label, _, key_path), swept_lists in zip(entries, lists_by_entry, strict=True):
        if labels.count(label) > 1:
            raise OptionError(
                f"{label!r} is listed twice. Give each entry a unique label, as in "
                "'strict: {kind: ...}'.",
                key_path,
            )
        for name, _, values in swept_lists:
            value_indices = axis_indices.setdefault(name, {})
            for value in values:
                value_indices.setdefault(value, len(value_indices))
    shape = (len(entries), *map(len, axis_indices.values()))
    if prod(shape) > max_combinations:
        message = (
            f"these lists make {prod(shape):,} combinations, past the limit of "
            f"{max_combinations:,}."
        )
        raise OptionError(message, entries[0][2])
    index = np.full(shape, -1)
    items: list[Item] = []
    key_paths = []
    for entry_index, ((label, spec, key_path), swept_lists) in enumerate(
        zip(entries, lists_by_entry, strict=True)
    ):
        entry_axes = {name: values for name, _, values in swept_lists}
        for name, path, values in swept_lists:
            if values != entry_axes[name]:
                raise OptionError(
                    f"{name} is swept twice, over {values!r:.60} and {entry_axes[name]!r:.60}. "
                    "Give both the same list.",
                    (*key_path, *path),
                )
        for combination in product(*entry_axes.values()):
            values_by_axis, variant = dict(zip(entry_axes, combination, strict=True)), spec
            for name, path, _ in swept_lists:
                variant = _replace_at_path(variant, path, values_by_axis[name])
            axis_selectors = (
                value_indices[values_by_axis[name]] if name in values_by_axis else slice(None)
                for name, value_indices in axis_indices.items()
            )
            index[(entry_index, *axis_selectors)] = len(items)
            items.append(parse(variant, key_path, label))
            key_paths.append(key_path)
    return Variants(
        labels,
        {name: list(value_indices) for name, value_indices in axis_indices.items()},
        items,
        key_paths,
        index,
    )


def check_axis_values(values: Sequence[Any], key_path: KeyPath) -> None:
    if not values:
        raise OptionError(f"{key_path[-1]} is an empty list. Give it a value.", key_path)
    if any(isinstance(value, dict | list | None) for value in values):
        raise OptionError(f"{key_path[-1]} must list scalar values, as in [0, 0.5].", key_path)
    if len(set(values)) < len(values):
        raise OptionError(f"{key_path[-1]} lists a value twice: {list(values)!r:.60}.", key_path)


def _iterate_swept_lists(
    spec: Any, path: KeyPath, key_path: KeyPath
) -> Iterator[tuple[str, KeyPath, list[Any]]]:
    """Yield the dimension name, relative key path and values of each swept list in `form`."""
    if isinstance(spec, dict):
        for key, value in spec.items():
            yield from _iterate_swept_lists(value, (*path, key), key_path)
    elif isinstance(spec, list) and path and path[-1] == "all":
        for index, part in enumerate(spec):
            yield from _iterate_swept_lists(part, (*path, index), key_path)
    elif isinstance(spec, list) and path and path[-1] not in _UNSWEPT_KEYS:
        check_axis_values(spec, (*key_path, *path))
        is_named_slice = len(path) == 3 and path[0] == "slices"
        yield f"{path[1]}_{path[2]}" if is_named_slice else str(path[-1]), path, spec


def _replace_at_path(spec: Any, path: KeyPath, value: Any) -> Any:
    """Return a copy of `form` with `value` at `path`."""
    if not path:
        return value
    copy = spec.copy()
    copy[path[0]] = _replace_at_path(spec[path[0]], path[1:], value)
    return copy
