"""A history from a data frame or a mapping, which may hold other columns beside its models."""

from dataclasses import replace
from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice
from gatesim.core.options import drop_none
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.arrays import build_columns, list_named_columns, require_same_index
from gatesim.io.columns import Column
from gatesim.io.features import find_features
from gatesim.io.models import filter_model_columns, list_omission_notices
from gatesim.io.paired_columns import ModelColumn, PairedColumns
from gatesim.io.tables.table import HEAD_RECORD_COUNT
from gatesim.io.validation import build_sample


def read_frame(frame: Any, options: InputOptions, **arrays: Any) -> Sample:
    """`options` name the columns of the other roles, unless `arrays` has their values."""
    values = dict(list_named_columns(frame, "models"))
    role_names = [*filter(None, (options.label, options.order, options.cluster))]
    role_names += [*(options.slices or ()), *options.auxiliary_names]
    if any(guardrail.has_own_columns for guardrail in options.guardrails or ()):
        raise GatesimError("a guardrail with its own columns needs the file. Pass its path.")
    values |= {getattr(options, role): array for role, array in drop_none(**arrays).items()}
    for name in role_names:
        if name not in values:
            raise GatesimError(f"the models have no column {name!r} beside them.")
    require_same_index(values)
    # Parsing times from their text would take most of the run, so they are sorted as integers.
    times = _get_times(values[options.order]) if options.order else None
    if options.order and times is not None and role_names.count(options.order) == 1:
        values[options.order] = times.view(np.int64)
    columns = dict(zip(values, build_columns(values.items()), strict=True))
    label, order, cluster = (
        columns[name] if name else None for name in (options.label, options.order, options.cluster)
    )
    candidates = [name for name in columns if name not in role_names]
    heads = {name: _get_head(columns[name]) for name in candidates}
    models = filter_model_columns(heads, _get_head(label) if label else [], options)
    if len(models) < 2:
        models = candidates  # so that their invalid values are reported
    features = find_features(models, lambda names: (columns[name] for name in names), options)
    models = [name for name in models if name not in features]
    paired = PairedColumns(
        [
            model._replace(guardrails=[model] * len(options.guardrails or ()))
            for model in (ModelColumn(name, columns[name]) for name in models)
        ],
        Notice("array_layout"),
        label=label,
        order=order,
        cluster=cluster,
        slices=[columns[name] for name in options.slices or ()],
        auxiliary={name: columns[name] for name in options.auxiliary_names},
        notices=list_omission_notices(candidates, models),
    )
    sample = build_sample(paired, options, is_history=True)
    return sample if times is None else replace(sample, times=np.sort(times))


def _get_times(values: Any) -> Array | None:
    """Return a NumPy or pandas column of times in UTC; None for any other, or if one is missing."""
    if getattr(getattr(values, "dtype", None), "kind", None) != "M":
        return None
    times = np.asarray(values, "datetime64[us]")
    return None if np.isnat(times).any() else times


def _get_head(column: Column) -> list[str]:
    return [column.get_text(index) for index in range(min(len(column), HEAD_RECORD_COUNT))]
