"""Columns from Python: lists, NumPy arrays, and pandas or polars Series and frames."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice
from gatesim.core.options import drop_none
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import Column
from gatesim.io.paired_columns import ModelColumn, PairedColumns
from gatesim.io.validation import build_sample

# One column, or several by name, as in a data frame.
type Columns = ArrayLike | Mapping[str, ArrayLike]


def read_arrays(
    models: list[tuple[str, Any]],
    options: InputOptions,
    *,
    label: Any = None,
    cluster: Any = None,
    slices: Any = None,
    weight: Any = None,
    is_history: bool = False,
) -> Sample:
    """The first model is the champion. `slices` may be a mapping or a frame of several columns."""
    named_slices = [] if slices is None else list_named_columns(slices, "slice")
    arrays = dict(models) | drop_none(label=label, cluster=cluster, weight=weight)
    arrays |= {f"slice {name}": values for name, values in named_slices}
    for guardrail in options.guardrails or ():
        arrays |= guardrail.arrays
    require_same_index(arrays)
    columns: list[Column] = []

    def build_column(name: str, values: Any) -> Column:
        columns.append(_build_column(name, values))
        return columns[-1]

    def get_array(name: str) -> Any:
        if name not in arrays:
            raise GatesimError(
                f"a guardrail names the column {name!r}. Pass an array in its place, or call "
                "decide_files."
            )
        return arrays[name]

    def build_model(name: str, values: Any) -> ModelColumn:
        shape = _get_shape(values)
        if len(shape) != 2 or shape[1] < 2 or label is None:
            return ModelColumn(name, build_column(name, values))
        classes = [
            build_column(f"{name}[:, {index}]", column)
            for index, column in enumerate(np.asarray(values).T)
        ]
        return ModelColumn(name, classes[0], classes=classes)

    model_columns = []
    for index, (name, values) in enumerate(models):
        model = build_model(name, values)
        names = (item.get_column_name(index, name) for item in options.guardrails or ())
        guardrails = [build_model(key, get_array(key)) if key else model for key in names]
        model_columns.append(model._replace(guardrails=guardrails))
    paired = PairedColumns(
        model_columns,
        Notice("array_layout"),
        label=None if label is None else build_column("label", label),
        cluster=None if cluster is None else build_column("cluster", cluster),
        slices=[build_column(name, values) for name, values in named_slices],
        auxiliary={
            name: build_column(name, get_array("weight" if name == options.weight else name))
            for name in options.auxiliary_names
        },
    )
    require_same_length(columns)
    return build_sample(paired, options, is_history=is_history)


def _get_shape(values: Any) -> tuple[int, ...]:
    if isinstance(values, list | tuple):  # without converting all of it
        is_nested = values and isinstance(values[0], list | tuple | np.ndarray)
        is_regular = is_nested and all(np.shape(row) == np.shape(values[0]) for row in values)
        return (len(values), *np.shape(values[0])) if is_regular else (len(values),)
    return getattr(values, "shape", ())


def list_models(champion: Any, challenger: Any) -> list[tuple[str, Any]]:
    """`challenger` may be a mapping or a frame of several."""
    return [("champion", champion), *list_named_columns(challenger, "challenger")]


def build_array_options(label: Any, weight: Any = None, **options: Any) -> InputOptions:
    """Return options in which arrays of labels and weights have the names of their roles."""
    names = {role: role for role in drop_none(label=label, weight=weight)}
    return InputOptions(**drop_none(**options) | names)


def is_table(values: Any) -> bool:
    return isinstance(values, Mapping) or hasattr(values, "columns")


def list_named_columns(values: Any, default_name: str) -> list[tuple[str, Any]]:
    """Return the columns of a mapping or a frame, or else the one column under `default_name`."""
    if not is_table(values):
        return [(default_name, values)]
    keys = list(getattr(values, "columns", values))
    if not keys or len(set(map(str, keys))) < len(keys):
        raise GatesimError(f"{default_name} needs at least one column, each with a unique name.")
    return [(str(key), values[key]) for key in keys]


def require_same_index(columns: dict[str, Any]) -> None:
    """Raise if pandas objects have different indexes, since rows are paired by position."""
    indexes = {name: values.index for name, values in columns.items() if hasattr(values, "iloc")}
    for name, index in indexes.items():
        first_name = next(iter(indexes))
        if not index.equals(indexes[first_name]):
            raise GatesimError(
                f"{first_name} and {name} have different indexes. Align them "
                f"({name}.loc[{first_name}.index]), or pass .to_numpy() to pair them by position."
            )


def build_columns(named_values: Iterable[tuple[str, Any]]) -> list[Column]:
    """Convert arrays to columns, which must have equal lengths."""
    columns = [_build_column(name, values) for name, values in named_values]
    require_same_length(columns)
    return columns


def require_same_length(columns: list[Column]) -> None:
    for column in columns:
        if len(column) != len(columns[0]):
            raise GatesimError(
                f"{columns[0].name} has {len(columns[0]):,} rows and {column.name} has "
                f"{len(column):,}. Give one value for each row, on the same rows."
            )


def _build_column(name: str, values: Any) -> Column:
    def format_record_location(index: int) -> str:
        return f"{name}[{index}]"

    try:
        array = np.asarray(values)
    except ValueError:  # its rows have different lengths
        array = np.empty(())
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        array = np.asarray(values, object)  # otherwise NaN among strings becomes "nan"
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1 or not len(array):
        raise GatesimError(f"{name} needs one value for each row, but has shape {array.shape}.")
    if array.dtype.kind in "biuf":
        column = Column(name, array, None, format_record_location)
    else:
        objects = array.astype(str) if array.dtype.kind in "mM" else array.tolist()
        column = Column.from_objects(name, objects, format_record_location)
    if isinstance(values, np.ma.MaskedArray):
        column.reject_rows(np.ma.getmaskarray(values).ravel(), "masked")
    return column
