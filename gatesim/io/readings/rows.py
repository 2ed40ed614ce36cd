"""Readings that order a sample's rows by a time, or cluster them by repeated values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import factorize_values
from gatesim.io.readings.context import ContextColumn, read_context_columns
from gatesim.io.readings.dependence import measure_group_dependence, measure_serial_dependence
from gatesim.io.readings.reading import SIGNIFICANCE_LEVEL, Reading
from gatesim.io.validation import ValidatedRows

_MAX_UNSCREENED_ROWS = 50_000
_SCREEN_LEVEL = 0.001  # for each column
# A subsample cannot exclude a small variance inflation, so a close promotion is not screened.
_MIN_SCREENED_INFLATION = 5.0
# Effective group counts. Below the first, values are fixed strata; from the second, sampled units.
_MIN_AMBIGUOUS_GROUPS, _MIN_SAMPLED_GROUPS = 7.5, 18.0
_LOSS_Z = -3.0
_MIN_HISTORY_CORRELATION, _MIN_HISTORY_EXCESS_VARIANCE = 0.05, 0.2


@dataclass(frozen=True)
class RowSearch:
    """The search for one challenger, on the rows that it shares with the champion."""

    rows: ValidatedRows
    options: InputOptions
    challenger: int
    is_order_robust: bool  # whether neighbouring rows may be correlated
    # The variance inflation that the promotion would survive; None for a history, which has none.
    tolerated_inflation: float | None

    def iterate_readings(self, names: Sequence[str]) -> Iterator[Reading]:
        """Screen a large sample on random rows, and read in full only the suspect columns."""
        if len(self._differences) < 2 or self._window_size < 2:
            return
        level, indices = SIGNIFICANCE_LEVEL / max(len(names), 1), self._draw_subsample()
        columns = screened = self._read_columns(names, indices)
        if len(indices) < len(self._differences):
            suspects = [
                column.name for column in screened if self._is_suspect(column, indices, screened)
            ]
            columns = self._read_columns(suspects, np.arange(len(self._differences)))
        for column in columns:
            for keys in column.time_keys:
                if self._has_order_dependence(column, keys, level):
                    yield Reading("order", column.name, partial(self._order_window, keys))
        window_indices = np.arange(self._window_start, len(self._differences))
        for full_column in columns:
            column = full_column.take_last_rows(self._window_size)
            if self._has_group_dependence(column, window_indices, level, screened):
                build_window = partial(replace, self.rows.window, clusters=column.codes)
                yield Reading("cluster", column.name, build_window)
        for column in columns:  # last, since a unit's number is a counter too
            for keys in column.counter_keys if column.is_counter and not column.time_keys else ():
                is_panel = not self._window_start and _list_crossed_columns(column.name, screened)
                if self._has_order_dependence(column, keys, level, ignores_ties=not is_panel):
                    yield Reading("order", column.name, partial(self._order_window, keys))

    @cached_property
    def _pair(self) -> Sample:
        return self.rows.sample.select_pair(0, self.challenger)

    @cached_property
    def _differences(self) -> Array:
        return self._pair.compute_differences() if len(self._pair) else np.empty(0)

    @property
    def _first_row(self) -> int:
        return max(self.rows.sample.spans[model][0] for model in (0, self.challenger))

    @property
    def _window_start(self) -> int:
        return max(len(self.rows.sample) - len(self.rows.window) - self._first_row, 0)

    @property
    def _window_size(self) -> int:
        return len(self._differences) - self._window_start

    def _draw_subsample(self) -> Array:
        """The size keeps about 200 pairs of a column whose values each occur twice."""
        rng, subsamples = np.random.default_rng(0), []
        for start in {0, self._window_start}:
            row_count = len(self._differences) - start
            size = int(20 * row_count**0.5) if row_count > _MAX_UNSCREENED_ROWS else row_count
            subsamples.append(start + rng.choice(row_count, size, replace=False, shuffle=False))
        return factorize_values(np.concatenate(subsamples))[0]

    def _read_columns(self, names: Sequence[str], indices: Array) -> list[ContextColumn]:
        assert self.rows.records
        is_complete = len(indices) == len(self.rows.sample)
        row_indices = None if is_complete else self._first_row + indices
        return read_context_columns(self.rows.records, names, row_indices)

    def _get_residuals(self, indices: Array | slice) -> tuple[Array, Array | None]:
        """Return the centred differences, and the declared clusters."""
        differences, clusters = self._differences[indices], self._pair.clusters
        return differences - differences.mean(), None if clusters is None else clusters[indices]

    def _is_suspect(
        self, column: ContextColumn, indices: Array, screened: Sequence[ContextColumn]
    ) -> bool:
        tolerated = self.tolerated_inflation
        is_close = tolerated is not None and tolerated < _MIN_SCREENED_INFLATION
        # The excess variance grows in proportion to the rows.
        min_excess = ((tolerated or 1) - 1) * len(indices) / len(self._differences)
        # A counter with several rows for each value shows its dependence in its groups.
        may_be_counter = column.pair_count < len(indices) / 20
        for keys in column.time_keys or (column.counter_keys if may_be_counter else []):
            if self.options.order or (keys[1:] >= keys[:-1]).all():
                continue
            residuals, clusters = self._get_residuals(indices)
            p_value, excess = measure_serial_dependence(residuals, keys, clusters)
            is_dependent = p_value < _SCREEN_LEVEL and (excess > min_excess or self._window_start)
            if is_dependent or is_close or (self._window_start and _is_descending(keys)):
                return True
        indices = indices[indices >= self._window_start]
        column = column.take_last_rows(len(indices))
        if not column.pair_count or self._is_allowed_for(column):
            return False
        if is_close:
            return column.effective_group_count >= _MIN_AMBIGUOUS_GROUPS or bool(
                _list_crossed_columns(column.name, screened)
            )
        residuals, clusters = self._get_residuals(indices)
        p_value, excess = measure_group_dependence(residuals, column.codes, clusters)
        return (
            p_value < _SCREEN_LEVEL
            and excess > min_excess
            and self._has_sampled_groups(column, indices, screened)
        )

    def _has_order_dependence(
        self, column: ContextColumn, keys: Array, level: float, *, ignores_ties: bool = False
    ) -> bool:
        """With `ignores_ties`, dependence between rows with the same key does not count."""
        if self.options.order or (keys[1:] >= keys[:-1]).all():
            return False
        order = np.argsort(keys, kind="stable")
        displacements = abs(order - np.arange(len(order)))[self._window_start :]
        if np.quantile(displacements, 0.95) < 0.02 * self._window_size:  # a few late records
            return False
        if _is_descending(keys):
            if not self._window_start and (self.is_order_robust or not column.time_keys):
                return False  # the same rows have the same neighbours
            if self.tolerated_inflation is None and column.time_keys:
                return True
        residuals, clusters = self._get_residuals(slice(None))
        units = column.codes if ignores_ties and clusters is None else clusters
        if measure_serial_dependence(residuals, keys, units).p_value >= level:
            return False
        if not self.is_order_robust or (self._window_start and column.time_keys):
            return True
        # A cyclic column, such as the hour, inherits a part of the file's own autocorrelation.
        in_file, by_column = (
            measure_serial_dependence(residuals, order_keys, clusters)
            for order_keys in (np.arange(len(keys)), keys)
        )
        return in_file.p_value >= level or by_column.excess_variance > in_file.excess_variance

    def _has_group_dependence(
        self, column: ContextColumn, indices: Array, level: float, screened: Sequence[ContextColumn]
    ) -> bool:
        if not column.pair_count or self._is_allowed_for(column):
            return False
        residuals, clusters = self._get_residuals(indices)
        p_value, excess = measure_group_dependence(residuals, column.codes, clusters)
        if p_value >= level:
            return False
        if self.tolerated_inflation is None:
            correlation = excess * len(indices) / (2 * column.pair_count)
            if (
                column.effective_group_count < _MIN_SAMPLED_GROUPS
                or correlation < _MIN_HISTORY_CORRELATION
                or excess < _MIN_HISTORY_EXCESS_VARIANCE
            ):
                return False
        return self._has_sampled_groups(column, indices, screened)

    def _is_allowed_for(self, column: ContextColumn) -> bool:
        """Many contiguous groups are autocorrelation, for which a robust test allows."""
        return (
            self.is_order_robust
            and column.is_contiguous
            and column.effective_group_count >= _MIN_SAMPLED_GROUPS
        )

    def _has_sampled_groups(
        self, column: ContextColumn, indices: Array, screened: Sequence[ContextColumn]
    ) -> bool:
        """Return whether the groups could be units, and not strata or a function of the results."""
        differences, label = self._differences[indices].astype(float), self._pair.label
        crossed = _list_crossed_columns(column.name, screened)
        if crossed and any(other.time_keys for other in (column, *crossed)):  # a panel
            return True
        if not crossed and (
            column.effective_group_count < _MIN_AMBIGUOUS_GROUPS
            or (self.is_order_robust and column.is_contiguous and column.time_keys)
            or (label is not None and _is_same_partition(column.codes, label[indices]))
            or _is_measurement(column, differences - differences.mean())
        ):
            return False
        if column.effective_group_count >= _MIN_SAMPLED_GROUPS:
            return True
        # Between equal models some units lose. Strata whose gains merely differ in size do not.
        sums, squares = (np.bincount(column.codes, differences**power) for power in (1, 2))
        return bool((sums < _LOSS_Z * np.sqrt(squares)).any())

    def _order_window(self, keys: Array) -> Sample:
        order = np.argsort(keys, kind="stable")[self._window_start :]
        return replace(self.rows.sample.take_rows(order), sorted_by=None)


def _is_descending(keys: Array) -> bool:
    decrease_count = np.count_nonzero(keys[1:] < keys[:-1])
    return bool(keys[0] > keys[-1] and decrease_count > 20 * np.count_nonzero(keys[1:] > keys[:-1]))


def _list_crossed_columns(name: str, columns: Sequence[ContextColumn]) -> list[ContextColumn]:
    column = next(column for column in columns if column.name == name)
    return [other for other in columns if other is not column and column.is_crossed_with(other)]


def _is_same_partition(codes: Array, label: Array) -> bool:
    classes, class_codes = factorize_values(label.astype(float))
    cell_count = len(factorize_values(codes * len(classes) + class_codes)[0])
    return cell_count == len(classes) == codes.max() + 1


def _is_measurement(column: ContextColumn, residuals: Array) -> bool:
    """Rows with adjacent values of a measurement are alike too, or its means have a trend."""
    if column.numbers is None or column.time_keys or column.is_balanced:
        return False
    sums, counts = np.bincount(column.codes, residuals), column.row_counts
    covariance = (sums @ sums - residuals @ residuals) / (2 * column.pair_count)
    trend = np.corrcoef(column.codes, (sums / counts)[column.codes])[0, 1]
    return bool(
        sums[1:] @ sums[:-1] / (counts[1:] @ counts[:-1]) > covariance / 2 or trend**2 > 0.6
    )
