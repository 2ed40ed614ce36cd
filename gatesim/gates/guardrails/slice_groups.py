"""Split windows into slices. Slices of equal length are grouped, to be tested together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gatesim.core.sample import Sample
from gatesim.gates.batches import RowBatch, SliceGroup
from gatesim.gates.designs import select_design


def split_slices(batch: RowBatch) -> Sequence[SliceGroup]:
    """Return the slices that have rows. Their indices are those of `list_slice_names`."""
    if batch.sample is None:
        return batch.simulated_slices
    if "slices" not in batch.cache:
        batch.cache["slices"] = list(_iterate_groups(batch.sample))
    return batch.cache["slices"]


def list_slice_names(sample: Sample) -> list[tuple[str, str]]:
    """Return the column and the value of each slice."""
    return [(column, name) for column, groups in sample.slices.items() for name in groups.names]


def _iterate_groups(pair: Sample) -> Iterator[SliceGroup]:
    unsliced, first_index = replace(pair, slices={}, repeats=None, guardrails=()), 0
    for groups in pair.slices.values():
        codes, name_count = np.atleast_2d(groups.codes), len(groups.names)
        order = np.argsort(codes, axis=1, kind="stable").ravel()
        # A segment is one slice of one window.
        lengths = np.bincount((codes + name_count * np.arange(len(codes))[:, None]).ravel())
        starts, by_length = lengths.cumsum() - lengths, np.argsort(lengths, kind="stable")
        for segments in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1):
            if length := lengths[segments[0]]:
                window_indices, slice_indices = np.divmod(segments, name_count)
                row_indices = order[starts[segments, None] + np.arange(length)]
                is_one_window = groups.codes.ndim == 1
                index = row_indices if is_one_window else (window_indices[:, None], row_indices)
                batch = select_design(pair).build_batch(unsliced.take_rows(index))
                yield SliceGroup(window_indices, first_index + slice_indices, batch)
        first_index += name_count
