"""`Sample`: the models' validated, ordered results on the same rows. Every input becomes one."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.choices import DesignName
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, Notice, format_option, format_value_list
from gatesim.core.metric import Accuracy, Metric

_RELATIVE_ROUNDING_ERROR = 1e-12


@dataclass(frozen=True, eq=False)
class Groups:
    """Each row's group, as an index into `names`."""

    codes: Array
    names: list[str]

    def take_rows(self, rows: slice | Array) -> Groups:
        return Groups(self.codes[rows], self.names)


class IdColumn(NamedTuple):
    """Each row's id as the reader stored it: a number, or an index into `categories`."""

    values: Array
    categories: Sequence[str] | None


class GuardedMetric(NamedTuple):
    """Another metric of the same models on the same rows, and the drop that it may have."""

    name: str
    sample: Sample
    max_drop: float | str | None = None
    requires_non_inferiority: bool = False
    confirms_drop: bool = True
    checks_slices: bool = False

    def take_rows(self, rows: Any) -> GuardedMetric:
        return self._replace(sample=self.sample.take_rows(rows))


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """Two or more models on the same rows. `gatesim.read` returns one.

    The first model is the champion. For a metric that is a mean, `results` holds each row's value,
    which for accuracy is True where the model is correct. Otherwise it holds the predictions.
    """

    names: tuple[str, ...]
    results: tuple[Array, ...]
    metric: Metric = field(default_factory=Accuracy)
    label: Array | None = None
    starts: tuple[int, ...] | None = None  # each model's first row, if some begin late or end early
    clusters: Array | None = None
    weights: Array | None = None  # `metric` is then a weighted form, which is not a mean
    ids: tuple[IdColumn, ...] = ()  # for the decision log; resampling discards them
    slices: dict[str, Groups] = field(default_factory=dict)
    guardrails: tuple[GuardedMetric, ...] = ()
    repeats: tuple[Array, ...] | None = None  # [(count, variance), row], where rows are items
    # For each model, [run, row]. `results` is then their mean or, of predictions, the first run.
    runs: tuple[Array, ...] | None = None
    times: Array | None = None  # increasing datetime64, if the rows were ordered by times
    design: DesignName | None = None  # if the user declared it
    test_share: float | None = None  # of the data in each cross-validation split
    challenger_count: int | None = None  # if later models only supply more pairs for a history
    has_named_models: bool = True  # false if every column of a table was taken as a model
    has_order: bool = True  # false for a benchmark's items and for a contingency table
    is_default_metric: bool = False  # true for predictions if no metric was specified
    sorted_by: str | None = None  # the sort key, if the rows are sorted by results or labels
    reading: tuple[Notice, ...] = ()  # how the input was interpreted, in the order of its text
    input_options: Mapping[str, Any] = field(default_factory=dict)  # with which it was read
    source: str | None = None  # the files and columns
    notices: tuple[Notice, ...] = ()
    waived_checks: tuple[str, ...] = ()  # the names of the input checks that the user waived
    # The same models with each challenger's errored items counted as incorrect, if there are any.
    worst_case: Sample | None = None

    def __len__(self) -> int:
        return max(end for _, end in self.spans)

    def __repr__(self) -> str:
        return f"<Sample of {len(self.names)} models on {len(self):,} rows: {self.metric.name}>"

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each model's first row, and the row after its last."""
        starts = self.starts or (0,) * len(self.results)
        return [
            (start, start + len(values)) for start, values in zip(starts, self.results, strict=True)
        ]

    @property
    def order_fix(self) -> Message:
        """The instruction for supplying the time order, which differs for files and arrays."""
        if self.source is None:
            return Message("pass them in their true order")
        return Message(t"give their true order with {format_option('order', 'COL')}")

    @property
    def is_binary(self) -> bool:
        return self.metric.is_mean and self.results[0].dtype == bool

    @cached_property
    def bound_metric(self) -> Any:
        """`metric`, for these rows' weights and clusters."""
        return self.metric.bind_rows(self.weights, self.clusters)

    def select_pair(self, champion: int, challenger: int, rows: slice = slice(None)) -> Sample:
        """Return the models at two indices, on those of `rows` that both have."""
        is_entire_sample = len(self.names) == 2 and self.starts is None and rows == slice(None)
        if is_entire_sample and (champion, challenger) == (0, 1):
            return self
        model_indices, all_spans = (champion, challenger), self.spans
        spans = [all_spans[model] for model in model_indices]
        start = max(rows.start or 0, *(model_start for model_start, _ in spans))
        end = max(
            min(
                len(self) if rows.stop is None else rows.stop,
                *(model_end for _, model_end in spans),
            ),
            start,
        )
        results = tuple(
            self.results[model][start - model_start : end - model_start]
            for model, (model_start, _) in zip(model_indices, spans, strict=True)
        )
        names = tuple(self.names[model] for model in model_indices)
        repeats = self.repeats and tuple(self.repeats[model] for model in model_indices)
        runs = self.runs and tuple(self.runs[model] for model in model_indices)
        pair = replace(self, names=names, repeats=repeats, runs=runs, guardrails=())
        pair = pair._replace_rows(results, slice(start, end))
        if self.guardrails:
            guardrails = (
                guardrail._replace(
                    sample=guardrail.sample.select_pair(*model_indices, slice(start, end))
                )
                for guardrail in self.guardrails
            )
            pair = replace(pair, guardrails=tuple(guardrails))
        if self.worst_case is None or rows != slice(None):
            return pair
        return replace(pair, worst_case=self.worst_case.select_pair(champion, challenger))

    def take_rows(self, rows: Any) -> Sample:
        """Index every model's rows, which must be aligned. An array [window, row] gives a batch."""
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        return self._replace_rows(tuple(results[rows] for results in self.results), rows)

    def take_last_rows(self, row_count: int) -> Sample:
        """Return the last `row_count` rows, with the models that have any of them."""
        first_row = len(self) - row_count
        if self.starts is None:
            return self.take_rows(slice(first_row, None))
        retained_models = [
            (model, start) for model, (start, end) in enumerate(self.spans) if end > first_row
        ]
        results = tuple(
            self.results[model][max(first_row - start, 0) :] for model, start in retained_models
        )
        return replace(
            replace(self, guardrails=())._replace_rows(results, slice(first_row, None)),
            guardrails=tuple(
                guardrail._replace(sample=guardrail.sample.take_last_rows(row_count))
                for guardrail in self.guardrails
            ),
            names=tuple(self.names[model] for model, _ in retained_models),
            starts=tuple(max(start - first_row, 0) for _, start in retained_models),
        )

    def _replace_rows(self, results: tuple[Array, ...], rows: slice | Array) -> Sample:
        ids = self.ids if isinstance(rows, slice) else ()
        run_index = np.s_[:, *rows] if isinstance(rows, tuple) else np.s_[:, rows]
        return replace(
            self,
            runs=self.runs and tuple(runs[run_index] for runs in self.runs),
            times=self.times[rows] if self.times is not None and isinstance(rows, slice) else None,
            ids=tuple(IdColumn(values[rows], categories) for values, categories in ids),
            results=results,
            starts=None,
            worst_case=None,  # its rows do not correspond to these
            label=None if self.label is None else self.label[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            weights=None if self.weights is None else self.weights[rows],
            guardrails=tuple(guardrail.take_rows(rows) for guardrail in self.guardrails),
            slices={name: groups.take_rows(rows) for name, groups in self.slices.items()},
            repeats=self.repeats and tuple(moments[:, rows] for moments in self.repeats),
        )

    def require_time_order(self) -> None:
        """Raise if the rows are sorted by results or labels, and so cannot be a history."""
        if self.sorted_by and self.has_order:
            raise GatesimError(
                t"the rows are sorted by {self.sorted_by}, so they have no time order to learn "
                t"from: {self.order_fix}. The models are {format_value_list(self.names)}; name "
                t"others with {format_option('models', 'PATTERN')}. If the order is correct, add "
                t"{format_option('allow', 'sorted_rows')}."
            )

    def require_times(self, option: Message) -> Array:
        """Return `times`, which `option` needs."""
        if self.times is None:
            raise GatesimError(
                t"{option} needs the rows' times: give {format_option('order', 'COL')} a column of "
                t"dates, written as 2024-01-31 or 2024-01-31 14:00."
            )
        return self.times

    def compute_value(self, model: int) -> float:
        """Return the metric of the model at index `model`."""
        values = self.results[model]
        if self.is_binary:
            return np.count_nonzero(values) / values.size
        if self.metric.is_mean:
            return float(values.mean())
        if model not in self._cached_values:
            self._cached_values[model] = float(self.compute_window_values(model))
        return self._cached_values[model]

    def compute_window_values(self, model: int) -> Array:
        """Return the same for each window of a batch. With runs, it is their mean."""
        if self.metric.is_mean:
            return self.results[model].mean(axis=-1)
        runs = self.runs[model] if self.runs else [self.results[model]]
        return np.mean(
            [self.bound_metric.value(self.label, predictions) for predictions in runs], axis=0
        )

    def compute_run_advantages(self, model: int) -> Array:
        """Return each run's contributions [run, ..., row] to its gap over a common reference."""
        assert self.runs
        if self.metric.is_mean:
            return self.runs[model] * (1.0 if self.metric.higher_is_better else -1.0)
        if model not in self._cached_advantages:
            self._cached_advantages[model] = np.array(
                [
                    self.bound_metric.contributions(self.label, self.results[0], predictions)
                    for predictions in self.runs[model]
                ]
            )
        return self._cached_advantages[model]

    @cached_property
    def _cached_advantages(self) -> dict[int, Array]:
        return {}

    @cached_property
    def _cached_values(self) -> dict[int, float]:
        return {}

    def compute_differences(self) -> Array:
        """Return each row's contribution to a pair's gap: for binary outcomes, +1, 0 or -1."""
        champion, challenger = self.results
        if self.is_binary:
            return challenger.view(np.int8) - champion.view(np.int8)
        if self.runs and not self.metric.is_mean:
            champion, challenger = (self.compute_run_advantages(model) for model in (0, 1))
            return challenger.mean(axis=0) - champion.mean(axis=0)
        if not self.metric.is_mean:
            return self.bound_metric.contributions(self.label, champion, challenger)
        differences = (
            challenger - champion if self.metric.higher_is_better else champion - challenger
        )
        differences[abs(differences) <= _RELATIVE_ROUNDING_ERROR * abs(champion)] = 0
        return differences

    def compute_support(self) -> Array | None:
        """Return `Metric.support` for a pair, or None for a mean, which uses every row."""
        if self.metric.is_mean:
            return None
        return self.bound_metric.support(self.label, *self.results)

    def compute_digest(self, models: slice = slice(None)) -> str:
        """Return the SHA-256 of the results, which does not depend on the file format."""
        digest = hashlib.sha256(str(len(self)).encode())
        # A loss is hashed negated, as in the logs of format version 1.
        is_negated = self.metric.is_mean and not self.metric.higher_is_better
        for values in (self.runs or self.results)[models]:
            hashed_values = (
                np.packbits(values) if values.dtype == bool else -values if is_negated else values
            )
            digest.update(np.ascontiguousarray(hashed_values).data)
        if not self.metric.is_mean and self.label is not None:
            digest.update(np.ascontiguousarray(self.label).data)
        if self.weights is not None:
            digest.update(np.ascontiguousarray(self.weights).data)
        return digest.hexdigest()
