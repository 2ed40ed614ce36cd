"""Convert runs to tables, with the options that pair them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_count, format_value_list
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import normalize_name
from gatesim.io.eval_logs import selection
from gatesim.io.eval_logs.aggregation import is_log_likelihood, resolve_options
from gatesim.io.eval_logs.batches import FILTER, LIST, MISSING, TASK, Batch, BatchSet
from gatesim.io.eval_logs.log_format import Run
from gatesim.io.eval_logs.table import (
    ITEM,
    MARK,
    LogTable,
    make_item_hashes_unique,
    require_same_questions,
)
from gatesim.io.tables.table import Table

_INDEX_FIELDS = ("doc_id", "id")  # as ids, these would pair different questions


class ConvertedRuns(NamedTuple):
    """A table for each run."""

    tables: list[Table]
    options: InputOptions  # with which the tables are paired
    reading: list[Notice]  # what was selected
    notices: list[Notice]
    worst_case_tables: list[Table] | None  # with the challengers' failed samples as incorrect


def convert_runs(runs: Mapping[str, Run], options: InputOptions) -> ConvertedRuns:
    """`runs` has the champion first, or is one log that holds several models."""
    tools = sorted({log.format.tool for run in runs.values() for log in run})
    if len(tools) > 1:
        raise GatesimError(
            f"these logs come from different tools ({format_value_list(tools)}). Use one."
        )
    batch_set = BatchSet(runs, options)
    where = dict(options.where or {})
    filters = [where.pop(key) for key in list(where) if normalize_name(key) == FILTER]
    for name, value in where.items():
        selection.select_attribute(batch_set, name, value)
    selection.select_tasks(batch_set)
    batch_set.reading.append(Notice("log_tool", {"tool": tools[0]}))
    selection.select_filters(batch_set, filters[0] if filters else None)
    model, champion_batches = selection.select_models(batch_set)
    selection.require_same_reducers(batch_set)
    if not options.prediction:
        selection.select_metric(batch_set)
    make_item_hashes_unique(batch_set)
    failed_batches = [batch for batch in _drop_failures(batch_set) if batch not in champion_batches]

    updates: dict[str, Any] = {} if options.prediction else resolve_options(batch_set)
    first, tasks = batch_set.batches[0], {batch.task for batch in batch_set.batches}
    ids = [ITEM if normalize_name(name) in _INDEX_FIELDS else name for name in options.id or [ITEM]]
    if first.result_type == LIST and updates["outcome"]:
        ids.append(MARK)
        batch_set.reading.append(Notice("pooled_marks"))
    elif is_log_likelihood(first):
        batch_set.reading.append(Notice("log_likelihoods", {"metric": first.metric}))
    if len(tasks) > 1:
        updates["slices"] = tuple(dict.fromkeys((TASK, *(options.slices or ()))))
    updates["id"] = tuple(dict.fromkeys([TASK] * any(tasks) + ids))
    resolved_options = options.model_copy(update=updates | {"where": where or None, "model": model})

    def build_tables(extra_batches: list[Batch]) -> list[Any]:
        return [
            LogTable(
                batch_set,
                batches + [batch for batch in extra_batches if batch.run == run],
                resolved_options,
            )
            for run, batches in batch_set.group_by_run().items()
        ]

    tables = build_tables([])
    for table in tables[1:] if ITEM in ids else ():
        require_same_questions(tables[0], table, options)
    worst_case_tables = build_tables(failed_batches) if failed_batches else None
    return ConvertedRuns(
        tables, resolved_options, batch_set.reading, batch_set.notices, worst_case_tables
    )


def _drop_failures(batch_set: BatchSet) -> list[Batch]:
    """Remove and return the batches with no result. Raise unless the option `common` is set."""
    omitted = []
    for run, batches in batch_set.group_by_run().items():
        if failed_batches := [batch for batch in batches if batch.result_type == MISSING]:
            sample_count = sum(len(batch.ids) for batch in failed_batches)
            reason = failed_batches[0].first_sample.error[:100] or f"no {failed_batches[0].metric}"
            location = failed_batches[0].format_sample_location()
            problem = (
                f"{format_count(sample_count, 'sample')} of {run} errored or had no result, such "
                f"as {location} ({reason})"
            )
            parameters = {
                "run": run,
                "sample_count": sample_count,
                "location": location,
                "reason": reason,
            }
            batch_set.require_common(
                problem,
                "Run or score it again",
                len(failed_batches) < len(batches),
                Notice("omitted_samples", parameters),
            )
            omitted += failed_batches
    batch_set.batches = [batch for batch in batch_set.batches if batch.result_type != MISSING]
    return omitted
