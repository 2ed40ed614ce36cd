"""The runs' logs in memory, as a few numbers for each sample."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from sys import intern
from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import normalize_name
from gatesim.io.eval_logs.log_format import LogFile, LogSample, Run, hash_text
from gatesim.io.json_streams import get_field, iterate_fields

TASK, FILTER = "task", "filter"
NUMBER, LIST, MISSING, TEXT, NESTED = "number", "list", "missing", "text", "nested"  # result types
_FIELD_SEARCH_RECORDS = 20  # of each file, in which a named field is looked for


@dataclass(eq=False)
class Batch:
    """The samples of one file that have the same attributes and types of result."""

    run: str
    log: LogFile
    first_sample: LogSample  # without its record
    types: dict[str, str]  # of each metric
    ids: list[Any] = field(default_factory=list)
    positions: array[int] = field(default_factory=lambda: array("q"))
    items: array[int] = field(default_factory=lambda: array("q"))  # the questions' hashes
    results: array[float] = field(default_factory=lambda: array("d"))  # [sample, metric]
    fields: dict[str, list[Any]] = field(default_factory=dict)  # those that the options name
    metric: str = ""  # the one that is compared; empty if the options name a prediction field

    def get_attribute(self, key: str) -> str:
        return self.first_sample.attributes.get(key, "")

    @property
    def task(self) -> str:
        return self.get_attribute(TASK)

    @property
    def result_type(self) -> str:
        if not self.metric:
            return MISSING if self.first_sample.error and not self.types else TEXT
        return self.types.get(self.metric, MISSING)

    @property
    def values(self) -> Array:
        """Each sample's number, or the code of its list in `BatchSet.lists`."""
        if self.metric not in self.types:
            return np.full(len(self.ids), np.nan)
        return np.frombuffer(self.results)[list(self.types).index(self.metric) :: len(self.types)]

    def format_sample_location(self, index: int = 0) -> str:
        values = {"id": self.ids[index], "position": self.positions[index]}
        return f"{self.log.name}, {self.log.format.location_template.format_map(values)}"


def group_by_attribute(batches: Iterable[Batch], key: str) -> dict[str, list[Batch]]:
    """Return the batches for each value of an attribute, in sorted order."""
    groups = defaultdict(list)
    for batch in batches:
        groups[batch.get_attribute(key)].append(batch)
    return dict(sorted(groups.items()))


class BatchSet:
    """The batches of all runs. Each step of the conversion filters `batches`."""

    def __init__(self, runs: Mapping[str, Run], options: InputOptions) -> None:
        self.run_names, self.options = list(runs), options
        self.batches: list[Batch] = []
        self.notices: list[Notice] = []
        self.reading: list[Notice] = []  # what each step selected
        self.field_names: dict[str, None] = {}
        self._list_codes: dict[tuple[Any, ...], int] = {}
        for name, run in runs.items():
            self._add_run(name, run)
        self.lists = list(self._list_codes)

    def group_by_run(self, task: str | None = None) -> dict[str, list[Batch]]:
        batches = [batch for batch in self.batches if task in (None, batch.task)]
        return {name: [batch for batch in batches if batch.run == name] for name in self.run_names}

    def get_distinct_lists(self) -> list[tuple[Any, ...]]:
        return [self.lists[int(code)] for batch in self.batches for code in np.unique(batch.values)]

    def get_numbers(self) -> Array:
        """Return the scores, or the marks that occur in lists."""
        if self.batches[0].result_type == LIST:
            return np.concatenate(self.get_distinct_lists())
        return np.concatenate([batch.values for batch in self.batches])

    def require_common(
        self, problem: str, fix: str, has_remaining_items: bool, notice: Notice
    ) -> None:
        """Raise, unless the option `common` permits a comparison without the affected samples."""
        if not (has_remaining_items and self.options.common):
            hint = t", or add {format_option('common', True)} to compare the remaining items"
            raise GatesimError(t"{problem}. {fix}{hint if has_remaining_items else ''}.")
        self.notices.append(notice)

    def _add_run(self, name: str, run: Run) -> None:
        batches = {log: self._read_log(name, log, len(run) > 1) for log in run}
        # A retry's log also holds the samples that the failed attempt had finished.
        attempts = sorted(run, key=lambda log: (log.attempt or (), not log.incomplete_reason))
        latest_attempts = {log.attempt[0]: log for log in attempts if log.attempt}
        logs_by_task: dict[str, LogFile] = {}
        for log in run:
            if (
                log.incomplete_reason
                and log.attempt
                and (retry := latest_attempts[log.attempt[0]]) != log
            ):
                log_names = {"file": log.name, "retry_file": retry.name}
                self.notices.append(Notice("replaced_attempt", log_names))
                continue
            for task in group_by_attribute(batches[log], TASK):
                if (other := logs_by_task.setdefault(task, log)) != log:
                    raise GatesimError(
                        f"{other.name} and {log.name} are both the task {task!r}. Keep one run's "
                        "logs in a directory, and merge any shards of a task into one log."
                    )
            if log.incomplete_reason:
                problem = f"{log.name} is a run that did not finish: {log.incomplete_reason}"
                notice = Notice(
                    "incomplete_run", {"file": log.name, "reason": log.incomplete_reason}
                )
                self.require_common(problem, "Run it again", any(batches.values()), notice)
            self.notices += log.notices
            self.batches += batches[log]
        if not logs_by_task:
            raise GatesimError(f"{name} holds no samples. Run it again with samples logged.")

    def _read_log(self, run_name: str, log: LogFile, has_other_logs: bool) -> list[Batch]:
        try:
            return self._read_batches(run_name, log, log.source.path.stem * has_other_logs)
        except (AttributeError, LookupError, TypeError, OverflowError, RecursionError) as error:
            raise GatesimError(
                f"{log.name} does not have the structure of a log of {log.format.tool} ({error}). "
                "Give the file as the tool wrote it."
            ) from None

    def _read_batches(self, run_name: str, log: LogFile, default_task: str) -> list[Batch]:
        names = set(map(normalize_name, set(self.options.column_names) - {self.options.outcome}))
        guardrail_names = (
            item.outcome or item.prediction for item in self.options.guardrails or ()
        )
        names |= {normalize_name(name) for name in guardrail_names if name}
        model_key = normalize_name(self.options.model or "")
        batches: dict[Any, Batch] = {}
        paths: dict[str, Any] = {}
        for index, sample in enumerate(log.format.read_samples(log)):
            record, sample.record, attributes = sample.record, {}, sample.attributes
            if index < _FIELD_SEARCH_RECORDS and len(paths) < len(names):
                for name, path in iterate_fields(record):
                    self.field_names[name] = None
                    paths |= {normalize_name(name): path} if normalize_name(name) in names else {}
            attributes[TASK] = attributes.get(TASK) or default_task
            if model_key in paths:
                attributes.setdefault(model_key, str(get_field(record, paths[model_key])))
            types, numbers = {}, []
            for name, value in sample.results.items():
                types[name], number = self._encode_value(value, name in log.aggregations)
                numbers.append(number)
            key = bool(sample.error), *attributes.values(), *types.items()
            batch = batches.get(key) or batches.setdefault(key, Batch(run_name, log, sample, types))
            for name, path in paths.items():
                if name not in batch.fields:
                    batch.fields[name] = [None] * len(batch.ids)
                value = get_field(record, path)
                batch.fields[name].append(intern(value) if type(value) is str else value)
            batch.ids.append(sample.id)
            batch.positions.append(sample.position)
            batch.items.append(hash_text(sample.question))
            batch.results.extend(numbers)
        return list(batches.values())

    def _encode_value(self, value: Any, may_hold_classes: bool) -> tuple[str, float]:
        """Return a result's type, and a number to store. Reference texts would fill memory."""
        if isinstance(value, list | dict):
            scalar = (int, float, str) if may_hold_classes else (int, float)
            if isinstance(value, dict) or not all(isinstance(element, scalar) for element in value):
                return NESTED, 0
            return LIST, self._list_codes.setdefault(tuple(value), len(self._list_codes))
        try:
            number = float("nan" if value is None else value)
        except ValueError, OverflowError:
            return TEXT, 0
        return NUMBER if number == number else MISSING, number
