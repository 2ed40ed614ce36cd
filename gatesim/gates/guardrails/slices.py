"""The hypotheses, the floor and the results of a batch's slices."""

from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.core.results import SliceResult
from gatesim.gates.batches import RowBatch
from gatesim.gates.guardrails.harm import HarmTable, Hypotheses
from gatesim.gates.guardrails.slice_groups import list_slice_names, split_slices
from gatesim.gates.rules.slice_check import SliceCheck
from gatesim.gates.scale import Scale
from gatesim.gates.summary import summarize_windows


def count_slices(batch: RowBatch) -> int:
    if batch.sample is not None:
        return sum(len(groups.names) for groups in batch.sample.slices.values())
    return 1 + max((int(group.slice_indices.max()) for group in batch.simulated_slices), default=-1)


def list_slice_hypotheses(
    batch: RowBatch, scale: Scale, check: SliceCheck, first_column: int = 0
) -> list[Hypotheses]:
    max_drop = check.get_max_drop(scale)
    return [
        Hypotheses(
            window_indices,
            first_column + slice_indices,
            part,
            scale,
            part.resolve_amount(max_drop, scale, "max_drop"),
            check.confirm,
        )
        for window_indices, slice_indices, part in split_slices(batch)
    ]


def find_floor_violations(batch: RowBatch, scale: Scale, check: SliceCheck) -> Array:
    """Return where the challenger's value is below `min_accuracy`, [window, slice]."""
    is_below = np.zeros((batch.window_count, count_slices(batch)), bool)
    if check.min_accuracy is None:
        return is_below
    floor = format_option("min_accuracy", check.min_accuracy)
    if batch.sample is None:
        raise GatesimError(
            t"cannot simulate {floor}: a process gives only the models' differences. Omit it."
        )
    if not scale.is_share:
        raise GatesimError(
            t"{floor} requires a metric bounded in [0, 1]; got {batch.sample.metric.name}. Omit it."
        )
    for window_indices, slice_indices, part in split_slices(batch):
        if part.row_count >= check.min_rows:
            is_below[window_indices, slice_indices] = part.compute_values(1) < check.min_accuracy
    return is_below


def list_slice_results(
    batch: RowBatch, table: HarmTable, first_column: int = 0, under_floor: Array | None = None
) -> list[SliceResult]:
    """Return the results of one real window, worst first."""
    assert batch.sample is not None
    names, results = list_slice_names(batch.sample), {}
    columns: dict[str, Any] = {
        key: values[0, first_column : first_column + len(names)].tolist()
        for key, values in table._asdict().items()
    }
    columns["under_floor"] = (
        [False] * len(names) if under_floor is None else under_floor[0].tolist()
    )
    for _, slice_indices, part in split_slices(batch):
        summaries = summarize_windows(part, part.differences.mean(axis=1))
        for index, summary in zip(slice_indices.tolist(), summaries, strict=True):
            fields = {key: values[index] for key, values in columns.items()}
            results[index] = SliceResult(
                **summary, **fields, column=names[index][0], slice=names[index][1]
            )
    in_order = (results[index] for index in sorted(results))
    return sorted(in_order, key=lambda result: (result.gap, result.p_value))
