"""How the selected metric's values are aggregated, and which direction is better."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, Text, format_option, format_value_list
from gatesim.io.eval_logs.batches import FILTER, LIST, NESTED, NUMBER, TASK, TEXT, Batch, BatchSet
from gatesim.io.eval_logs.selection import format_where_option
from gatesim.io.eval_logs.table import ITEM, LABEL
from gatesim.metrics import METRICS

# What a task may compute from labels and predictions. Micro F1 equals accuracy.
_PAIR_METRICS = ("f1", "macro_f1", "accuracy", "mcc", "balanced_accuracy")


def resolve_options(batch_set: BatchSet) -> dict[str, Any]:
    """Return the options that read the results as the logs, or else the user, declare them."""
    first, options = batch_set.batches[0], batch_set.options
    is_mixed = any(batch.metric != first.metric for batch in batch_set.batches)
    for batch in batch_set.batches:
        _require_comparable(batch, first, is_mixed)
    name, aggregation = "result" if is_mixed else first.metric, _choose_aggregation(batch_set)
    updates = {"outcome": None, "outcomes": None, "metric": None, "scores": None}
    if aggregation not in ("mean", "pooled"):
        if not options.metric and not _is_higher_better(batch_set, default=True):
            _reject_metric(first, f"is {aggregation}, for which lower cannot be better", True)
        metric = options.metric or METRICS[aggregation]
        return updates | {"prediction": name, "label": LABEL, "metric": metric}
    is_higher = _is_higher_better(batch_set)
    if options.label or (
        options.metric and options.metric.name not in (name.lower(), "accuracy" * is_higher)
    ):
        raise GatesimError(
            t"{first.log.name}: {name!r} is a result that the tool computed, and no prediction. "
            t"Omit {format_option('label' if options.label else 'metric')}, or name the records' "
            t"fields with {format_option('prediction', 'FIELD')} and "
            t"{format_option('label', 'FIELD')}."
        )
    is_binary = is_higher and np.isin(batch_set.get_numbers(), (0, 1)).all() and not options.scores
    scores = None if is_binary else "higher" if is_higher else "lower"
    cluster = options.cluster or (ITEM if aggregation == "pooled" else None)
    return updates | {"outcome": name, "scores": scores, "cluster": cluster}


def is_log_likelihood(batch: Batch) -> bool:
    return batch.log.aggregations.get(batch.metric) == "log_likelihood"


def _require_comparable(batch: Batch, first: Batch, is_mixed: bool) -> None:
    if batch.result_type == TEXT:
        _reject_metric(
            batch,
            f"holds {format_value_list([batch.first_sample.results[batch.metric]])}, which is not "
            "a number",
        )
    if batch.result_type == NESTED:
        _reject_metric(batch, "is computed over the whole run, and has no value for each item")
    if is_mixed and not (batch.result_type == NUMBER and np.isin(batch.values, (0, 1)).all()):
        raise GatesimError(
            t"the tasks have different metrics, and {batch.metric!r} of {batch.task!r} is not "
            t"binary, so they cannot be pooled. Compare one task with "
            t"{format_where_option(TASK, 'NAME')}, or one metric with "
            t"{format_option('outcome', 'NAME')}."
        )
    if len({(other.result_type, is_log_likelihood(other)) for other in (batch, first)}) > 1:
        _reject_metric(
            batch, f"holds another kind of value than at {first.format_sample_location()}"
        )


def _reject_metric(batch: Batch, problem: str, has_label_pairs: bool = False) -> NoReturn:
    other_metrics = [
        name for name, result_type in batch.types.items() if result_type in (NUMBER, LIST)
    ]
    fix: Text = "Run it again with a metric that is a mean over items"
    if has_label_pairs:
        fix = Message(
            t"For labels and predictions, give {format_option('metric', 'NAME')}: "
            t"{format_value_list(_PAIR_METRICS)}"
        )
    elif other_metrics := [name for name in other_metrics if name != batch.metric]:
        fix = Message(
            t"Choose from {format_value_list(other_metrics, 10)} with "
            t"{format_option('outcome', 'NAME')}"
        )
    raise GatesimError(t"{batch.format_sample_location()}: {batch.metric!r} {problem}. {fix}.")


def _choose_aggregation(batch_set: BatchSet) -> str:
    """Return `mean`, `pooled`, or the metric to compute from (label, prediction) pairs."""
    first, candidates, has_label_pairs = batch_set.batches[0], ["mean"], False
    declared_aggregation = first.log.aggregations.get(first.metric)
    if first.result_type == LIST:
        lengths = {len(row) for row in batch_set.get_distinct_lists()}
        has_label_pairs = declared_aggregation != "pooled" and lengths == {2}
        if has_label_pairs and batch_set.options.metric:
            return str(batch_set.options.metric.name)
        candidates = ["pooled"] * (declared_aggregation in (None, "pooled")) + [
            *_PAIR_METRICS
        ] * has_label_pairs
    is_verified = False
    for log in dict.fromkeys(batch.log for batch in batch_set.batches):
        batches = [batch for batch in batch_set.batches if batch.log is log]
        reported_value = log.reported_values.get(
            (batches[0].metric, batches[0].get_attribute(FILTER))
        )
        if isinstance(reported_value, int | float):
            values = np.concatenate([batch.values for batch in batches])
            rows = (
                [batch_set.lists[int(code)] for code in values]
                if first.result_type == LIST
                else [values]
            )
            candidates = [name for name in candidates if _is_aggregate(reported_value, name, rows)]
            is_verified = True
            if not candidates:
                problem = (
                    f"is {reported_value:.6g} in the results file, by an unsupported aggregation"
                )
                _reject_metric(batches[0], problem, has_label_pairs)
    if declared_aggregation in candidates:
        return declared_aggregation
    if len(candidates) != 1 and not is_verified:
        _reject_metric(first, "has an aggregation that no results file states", has_label_pairs)
    return candidates[0]


def _is_aggregate(reported_value: float, name: str, rows: Sequence[Any]) -> bool:
    if name in ("mean", "pooled"):
        value = np.concatenate(rows).mean()
    else:
        codes: dict[Any, int] = {0: 0, 1: 1}
        pairs = np.array([[codes.setdefault(cell, len(codes)) for cell in row] for row in rows])
        value = np.nan if name == "f1" and pairs[:, 0].max() > 1 else METRICS[name].value(*pairs.T)
    return bool(
        np.isclose(value, (reported_value, reported_value / 100), 0, 1e-6).any()
    )  # or a percentage


def _is_higher_better(batch_set: BatchSet, default: bool | None = None) -> bool:
    """Return the direction that the logs state, or else the user's, or else the tool's default."""
    first, scores = batch_set.batches[0], batch_set.options.scores
    sources = {batch.log.stated_directions.get(batch.metric): batch for batch in batch_set.batches}
    sources.pop(None, None)
    if scores and (conflict := sources.get(scores != "higher")):
        raise GatesimError(
            t"{format_option('scores', scores)} contradicts the direction that the run of "
            t"{conflict.log.name} states for {conflict.metric!r}. Omit {format_option('scores')}."
        )
    if is_log_likelihood(first):
        return True  # for each item, where the perplexity of the whole run is lower
    if scores:
        return scores == "higher"
    stated_tasks = {
        batch.task for batch in batch_set.batches if batch.metric in batch.log.stated_directions
    }
    for batch in (batch for batch in batch_set.batches if batch.task not in stated_tasks):
        defaults = (
            other.log.default_directions for other in batch_set.batches if other.task == batch.task
        )
        if (
            direction := next(
                (directions[batch.metric] for directions in defaults if batch.metric in directions),
                default,
            )
        ) is None:
            raise GatesimError(
                t"{batch.log.name} does not state the direction of {batch.metric!r}. Add "
                t"{format_option('scores', 'lower')} or {format_option('scores', 'higher')}."
            )
        sources.setdefault(direction, batch)
    if len(sources) > 1:
        raise GatesimError(
            t"higher is better for {sources[True].metric!r} in {sources[True].log.name}, and lower "
            t"for {sources[False].metric!r} in {sources[False].log.name}. Run both models with one "
            t"configuration, or compare one task with {format_where_option(TASK, 'NAME')}."
        )
    return True in sources
