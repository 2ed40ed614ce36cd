"""Validate paired columns, from files or from arrays, into a `Sample`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gatesim.core import limits
from gatesim.core.arrays import Array
from gatesim.core.durations import DAY, parse_duration
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option
from gatesim.core.metric import Accuracy
from gatesim.core.sample import Groups, GuardedMetric, Sample
from gatesim.gates.guardrail_options import GuardrailOptions
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks import order as order_checks
from gatesim.io.columns import Column, factorize_values
from gatesim.io.paired_columns import PairedColumns, Records
from gatesim.io.results import RepeatedResults, ResultReader
from gatesim.io.times import sort_rows
from gatesim.io.values import encode_groups, find_blank


class ValidatedRows(NamedTuple):
    """A sample, with what an alternative reading of its file needs."""

    window: Sample  # the rows that the option `last` selects
    sample: Sample  # all rows
    records: Records | None = None  # of the rows of `sample`, if they come from a table
    repeated_results: tuple[RepeatedResults, ...] = ()


def build_sample(paired: PairedColumns, options: InputOptions, *, is_history: bool) -> Sample:
    return validate_rows(paired, options, is_history=is_history).window


def validate_rows(
    paired: PairedColumns, options: InputOptions, *, is_history: bool
) -> ValidatedRows:
    _require_consistent_options(paired, options)
    sort_keys, are_times = None, False
    if paired.order:
        row_indices, sort_keys, are_times = sort_rows(paired.order)
        order_checks.check_numeric_dates(options, paired.order)
        paired = paired.reorder_rows(row_indices)
    slices = _encode_slices(paired)
    reader = _build_reader(paired, options.primary_options, paired.label, is_history)
    guardrails = options.guardrails or ()
    guardrail_readers = [
        _build_reader(
            paired,
            guardrail_options,
            paired.auxiliary[guardrail.label] if guardrail.label else paired.label,
            is_history,
        )
        for guardrail, guardrail_options in zip(
            guardrails, options.list_guardrail_options(), strict=True
        )
    ]
    for model in paired.models:
        if len(reader.names) == limits.MAX_MODELS:
            raise GatesimError(
                f"the models are past the limit of {limits.MAX_MODELS:,}. Name fewer."
            )
        if len(model.guardrails) != len(guardrails):
            raise GatesimError("guardrails need a table with one row for each split or item.")
        rows = reader.add_model(model)
        for guardrail, other_reader, other in zip(
            guardrails, guardrail_readers, model.guardrails, strict=True
        ):
            guarded = model._replace(
                column=other.column,
                classes=other.classes,
                label=None if guardrail.label else model.label,
                weight=model.weight if guardrail.weight is None else None,
            )
            with _name_guardrail(guardrail):
                other_reader.add_model(guarded, rows)
    if len(reader.names) < 2:
        raise GatesimError("give at least two models.")
    sample = reader.build_sample()
    sample = replace(
        sample,
        clusters=None if paired.cluster is None else _encode_clusters(paired.cluster),
        slices=slices,
        ids=() if is_history else tuple(paired.ids),
        times=sort_keys if are_times else None,
        design=options.design,
        test_share=options.test_share,
        has_order=_has_time_order(paired, options),
        is_default_metric=paired.label is not None and options.metric is None,
        reading=_build_reading(paired, options, sample),
        input_options=options.get_explicit_values(),
        source=paired.source,
        notices=tuple(paired.notices),
        waived_checks=options.waived_checks,
    )
    if options.design == "folds" and len(sample) < 2:
        raise GatesimError(t"{format_option('design', 'folds')} needs at least 2 splits; got 1.")
    if sample.has_order or (options.design == "independent" and not paired.is_log):
        sample = replace(sample, sorted_by=order_checks.find_sort_key(options, sample))
    if guardrails:
        guarded_metrics = map(
            partial(_build_guarded_metric, sample), guardrails, guardrail_readers, strict=True
        )
        sample = replace(sample, guardrails=tuple(guarded_metrics))
    window = _take_last_rows(sample, options, sort_keys) if options.last else sample
    return ValidatedRows(window, sample, paired.records, tuple(reader.repeated_results))


def _build_reader(
    paired: PairedColumns, options: InputOptions, label: Column | None, is_history: bool
) -> ResultReader:
    weight = paired.auxiliary[options.weight] if options.weight else None
    is_result = options.scores or options.outcomes or options.outcome
    return ResultReader(None if is_result else label, weight, options, is_history=is_history)


@contextmanager
def _name_guardrail(guardrail: GuardrailOptions) -> Iterator[None]:
    try:
        yield
    except GatesimError as error:
        raise GatesimError(t"the guardrail {guardrail.title!r}: {error.message}") from None


def _build_guarded_metric(
    sample: Sample, guardrail: GuardrailOptions, reader: ResultReader
) -> GuardedMetric:
    with _name_guardrail(guardrail):
        guarded = reader.build_sample()
    sorted_by = sample.sorted_by or order_checks.find_sort_key(reader.options, guarded)
    shared_fields = "names", "clusters", "design", "test_share", "has_order", "source"
    return GuardedMetric(
        guardrail.title,
        replace(
            guarded, sorted_by=sorted_by, **{name: getattr(sample, name) for name in shared_fields}
        ),
        guardrail.max_drop,
        guardrail.require == "non_inferior",
        guardrail.confirm,
    )


def _has_time_order(paired: PairedColumns, options: InputOptions) -> bool:
    if options.run and not options.id:  # each run has one score
        return False
    if options.design:
        return options.design == "time"
    return bool(paired.order) or not paired.is_log


def _take_last_rows(sample: Sample, options: InputOptions, sort_keys: Array | None) -> Sample:
    source, last_option = sample.source or "the input", format_option("last", options.last)
    row_count = options.last_row_count or 0
    if duration := options.last_duration:
        times = sample.require_times(last_option)
        start, span = times[-1] - parse_duration(duration), times[-1] - times[0]
        # The first time may stand for a whole day or week, as the later ones do.
        if times[0] - np.diff(times).max(initial=span * 0) > start:
            notice = Notice("short_duration", {"duration": duration, "day_count": span / DAY})
            sample = replace(sample, notices=(*sample.notices, notice))
        row_count = len(times) - int(times.searchsorted(start, side="right"))
    if row_count > len(sample):
        raise GatesimError(t"{source} has {len(sample):,} rows, fewer than {last_option}.")
    order_checks.check_last_rows(options, sample, row_count, sort_keys)
    notice = Notice("last_rows", {"row_count": row_count, "duration": duration})
    return replace(sample.take_last_rows(row_count), reading=(*sample.reading, notice))


def _require_consistent_options(paired: PairedColumns, options: InputOptions) -> None:
    """These are checked here and not in `InputOptions`, since a log may complete the options."""
    metric = options.resolved_metric
    if paired.label is None and not options.scores and not isinstance(metric, Accuracy):
        raise GatesimError(
            t"{metric.name} compares predictions with the true labels: add "
            t"{format_option('label', 'COL')}. For results that are already computed for each "
            t"row, give {format_option('scores')} in place of {format_option('metric')}."
        )
    if options.score_range and not options.reads_numbers and not paired.is_log:
        raise GatesimError(
            t"{format_option('score_range')} bounds scores or numeric predictions, and these "
            t"columns are declared as outcomes or classes. Omit it."
        )


def _encode_slices(paired: PairedColumns) -> dict[str, Groups]:
    slices: dict[str, Groups] = {}
    for column in paired.slices:
        slice_count = sum(len(groups.names) for groups in slices.values())
        if slice_count + len(factorize_values(column.values)[0]) > limits.MAX_DECISION_SLICES:
            raise GatesimError(
                f"{column.name!r} puts the slices past the limit of "
                f"{limits.MAX_DECISION_SLICES:,}. Group its values more coarsely."
            )
        slices[column.name] = encode_groups(column)
    return slices


def _encode_clusters(column: Column) -> Array:
    column.reject_rows(find_blank(column), "empty")
    return (
        factorize_values(column.values)[1]
        if column.categories is None
        else encode_groups(column).codes
    )


def _build_reading(
    paired: PairedColumns, options: InputOptions, sample: Sample
) -> tuple[Notice, ...]:
    declaration = {
        "is_file": paired.source is not None,
        "is_log": paired.is_log,
        "label": paired.label.name if paired.label else None,
        "threshold": options.primary_options.threshold,
        "positive": options.positive,
        "scores": options.scores,
        "where": options.where or {},
        "order": options.order,
    }
    reading: tuple[Notice, ...] = paired.layout, Notice("declaration", declaration)
    if options.weight:
        reading += (Notice("weights", {"column": options.weight if paired.source else None}),)
    if options.design:
        reading += (Notice("design", {"design": options.design, "test_share": options.test_share}),)
    if sample.runs:
        reading += (Notice("runs", {"run_counts": tuple(map(len, sample.runs[:2]))}),)
    if not sample.repeats:
        return reading
    result_counts = tuple(int(repeats[0].sum()) for repeats in sample.repeats[:2])
    parameters = {"result_counts": result_counts, "item_count": len(sample)}
    return *reading, Notice("averaged_repeats", parameters)
