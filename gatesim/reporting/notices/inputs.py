"""The text of `Sample.reading` and `Sample.notices`."""

from collections.abc import Mapping, Sequence
from functools import partial

from gatesim.core.messages import (
    Message,
    Notice,
    Text,
    format_count,
    format_option,
    format_value_list,
    join_messages,
)
from gatesim.core.sample import Sample
from gatesim.reporting.notices.renderer import Renderers

_COMMON_ITEMS = "Only items with a result for every model are compared."


def describe_input(sample: Sample) -> str:
    """Return the sentences that say how the input was interpreted; empty if none was read."""
    return join_messages(" ", map(_render_notice, sample.reading))


def render_input_notices(sample: Sample) -> list[str]:
    return list(map(_render_notice, sample.notices))


def _render_notice(notice: Notice) -> Message:
    return Message(RENDERERS[notice.code](**notice.parameters))


def _render_declaration(
    *,
    is_file: bool,
    is_log: bool,
    label: str | None,
    threshold: float | None,
    positive: str | None,
    scores: str | None,
    where: Mapping[str, str],
    order: str | None,
) -> Text:
    """Complete the sentence whose subject is the layout."""
    parts = ["binary outcomes"]
    if label is not None:
        parts = [f"predictions of {repr(label) if is_file else 'the label'}"]
        if threshold is not None:
            parts.append(f"positive from {threshold:g} up")
        if positive:
            parts.append(f"with {format_value_list([positive])} positive")
    elif scores:
        parts = [f"scores ({scores} is better)"]
    parts += [f"where {name!r} is {value!r}" for name, value in where.items()]
    if order:
        parts.append(f"in order of {order!r}")
    elif is_file and not is_log:
        parts.append("in file order")
    return f"read as {', '.join(parts)}."


def _render_design(design: str, test_share: float | None) -> Text:
    if design == "folds":
        return (
            f"Each row is a cross-validation split that tests on {test_share:g} of the data, so "
            "the test is the corrected resampled t test."
        )
    return f"The rows are declared {'to be in time order' if design == 'time' else 'independent'}."


def _render_averaged_repeats(result_counts: Sequence[int], item_count: int) -> Text:
    counts = " and ".join(f"{count:,}" for count in result_counts)
    items = format_count(item_count, "item")
    return f"Repeats count as one unit: {counts} results are averaged into {items}."


def _format_alternatives(names: Sequence[str], option: Message) -> Text:
    if not names:
        return ""
    return t"; the others are {format_value_list(names, 10)}, which {option} chooses"


def _render_selected_filters(filters: Sequence[str], other_filters: Sequence[str]) -> Text:
    alternatives = _format_alternatives(other_filters, format_option("where", {"filter": "NAME"}))
    is_numbered = "#1" in (*filters, *other_filters)
    numbering = " Filters with no name are numbered in line order." if is_numbered else ""
    return t"The filter is {format_value_list(filters)}{alternatives}.{numbering}"


def _render_selected_metric(
    metrics: Sequence[str], other_metrics: Sequence[str], unshared_metrics: Sequence[str]
) -> Text:
    alternatives = _format_alternatives(other_metrics, format_option("outcome", "NAME"))
    unshared = ""
    if unshared_metrics:
        unshared = f"; not every log has {format_value_list(unshared_metrics, 10)}"
    return t"The metric is {format_value_list(metrics)}{alternatives}{unshared}."


def _render_omitted_rows(
    file: str, omitted_count: int, compared_count: int, missing_counts: Mapping[str, int]
) -> Text:
    details = "; ".join(f"{name!r} is empty on {count:,}" for name, count in missing_counts.items())
    return (
        f"{format_count(omitted_count, 'row')} of {file} omitted, and {compared_count:,} compared: "
        f"{details}. This favours a model that is empty where it failed: fill in those rows as "
        "failures."
    )


def _render_omitted_ids(
    omitted_count: int, compared_count: int, unmatched_ids: Sequence[tuple[str, int, Sequence[str]]]
) -> Text:
    details = "; ".join(
        f"only {source} has {id_count:,} of the ids, such as {format_value_list(examples)}"
        for source, id_count, examples in unmatched_ids
    )
    omitted = format_count(omitted_count, "id")
    return f"{omitted} omitted, and {compared_count:,} compared: {details}."


def _render_omitted_tasks(tasks_by_run: Mapping[str, Sequence[str]]) -> Text:
    details = "; ".join(
        f"only {run} has {format_count(len(tasks), 'task')} ({format_value_list(tasks)})"
        for run, tasks in tasks_by_run.items()
    )
    return f"The runs' tasks differ: {details}. {_COMMON_ITEMS}"


def _render_instances(statement: str, file: str, instances: Sequence[str]) -> Text:
    instance_count = format_count(len(instances), "instance")
    return f"{file}: {statement} ({instance_count}: {format_value_list(instances, 3)})."


_READING_RENDERERS: Renderers = {
    "counts": lambda: "The four counts were given.",
    "array_layout": lambda: "Arrays",
    "wide_layout": lambda champion, challengers: (
        f"Columns {champion!r} (champion) and {format_value_list(challengers)} "
        f"(challenger{'s' * (len(challengers) > 1)})"
    ),
    "joined_layout": lambda column, sources, id_columns: (
        f"{column!r} of {sources[0]} (champion) and {', '.join(sources[1:])} (challenger), joined "
        f"on {format_value_list(id_columns)},"
    ),
    "staggered_layout": lambda column, model_count, file: (
        f"{column!r} of {format_count(model_count, 'model')} in {file}"
    ),
    "declaration": _render_declaration,
    "averaged_repeats": _render_averaged_repeats,
    "last_rows": lambda row_count, duration: (
        f"Only the last {row_count:,} rows{f' ({duration})' if duration else ''} count."
    ),
    "fold_column_layout": lambda columns, models: (
        f"The rows {models[0]!r} (champion) and {format_value_list(models[1:])}, in the "
        f"{len(columns):,} columns from {columns[0]!r} to {columns[-1]!r},"
    ),
    "design": _render_design,
    "weights": lambda column: f"The rows are weighted{f' by {column!r}' if column else ''}.",
    "runs": lambda run_counts: (
        f"The models have {run_counts[0]:,} and {run_counts[1]:,} runs, whose variation counts as "
        "uncertainty."
    ),
    "log_tool": lambda tool: f"These are logs of {tool}.",
    "selected_filters": _render_selected_filters,
    "epoch_reducers": lambda reducers: (
        f"An item's epochs are one result, by the log's reducer {format_value_list(reducers)}."
    ),
    "selected_metric": _render_selected_metric,
    "metrics_by_task": lambda metrics: (
        f"Each task's headline or first metric is used ({format_value_list(metrics, 10)})."
    ),
    "pooled_marks": lambda: "The marks of all items are pooled, and each item's are one cluster.",
    "log_likelihoods": lambda metric: (
        f"The values are mean log-likelihoods, as {metric!r} is logged."
    ),
}

RENDERERS: Renderers = _READING_RENDERERS | {
    "omitted_columns": lambda columns: (
        t"These columns are not read as models: {format_value_list(columns, 10)}. "
        t"{format_option('models', 'PATTERN')} names the models."
    ),
    "short_duration": lambda duration, day_count: (
        f"The rows cover {day_count:.3g} days, less than the last {duration}, so all of them count."
    ),
    "omitted_rows": _render_omitted_rows,
    "omitted_ids": _render_omitted_ids,
    "omitted_tasks": _render_omitted_tasks,
    "omitted_samples": lambda run, sample_count, location, reason: (
        f"{format_count(sample_count, 'sample')} of {run} errored or had no result, such as "
        f"{location} ({reason}). {_COMMON_ITEMS}"
    ),
    "tasks_without_metric": lambda metric, tasks: (
        f"{metric!r} is missing from {format_count(len(tasks), 'task')} "
        f"({format_value_list(tasks)}). {_COMMON_ITEMS}"
    ),
    "incomplete_run": lambda file, reason: (
        f"{file} is a run that did not finish: {reason}. {_COMMON_ITEMS}"
    ),
    "replaced_attempt": lambda file, retry_file: (
        f"{file} did not finish, so {retry_file} replaces it."
    ),
    "ignored_shards": lambda file, directory: (
        f"{file} is a merged log, so its shards in {directory} are not read."
    ),
    "other_headline_statistic": lambda file, statistic: (
        f"{file} reports {statistic!r}, but the mean score is compared."
    ),
    "graded_errors": lambda file, sample_count: (
        f"{file}: {format_count(sample_count, 'sample')} errored but had a grade. Those grades "
        "count, as they do in Inspect's results."
    ),
    "unresolved_errors": partial(
        _render_instances, "errors and empty patches count as not resolved, as in SWE-bench's score"
    ),
    "ambiguous_failures": partial(
        _render_instances,
        "ambiguous_failure_ids count as not resolved, but may be environment failures",
    ),
    "unsubmitted_instances": partial(_render_instances, "part of the data set had no submission"),
    "unevaluated_submissions": partial(
        _render_instances, "submissions that the run did not evaluate are omitted"
    ),
}
