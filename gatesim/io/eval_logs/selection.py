"""Select the tasks, filters, models and metric to compare."""

from collections.abc import Collection, Mapping

from gatesim.core.errors import GatesimError
from gatesim.core.messages import (
    Message,
    Notice,
    Text,
    format_count,
    format_option,
    format_value_list,
    suggest_name,
)
from gatesim.io.columns import normalize_name
from gatesim.io.eval_logs.batches import FILTER, LIST, TASK, Batch, BatchSet, group_by_attribute
from gatesim.io.models import match_models

_PROVIDER, _PROMPT = "provider", "prompt.label"


def format_where_option(name: str, value: str) -> Message:
    return format_option("where", {name: value})


def select_attribute(batch_set: BatchSet, name: str, value: str) -> None:
    """Apply one entry of the option `where` early, so that errors in other batches are ignored."""
    if (key := normalize_name(name)) in batch_set.batches[0].first_sample.attributes:
        runs, batch_set.batches = batch_set.group_by_run(), []
        for run, batches in runs.items():
            groups = group_by_attribute(batches, key)
            batch_set.batches += groups[_match_name(value, groups, f"{run} has no {name}")]


def select_tasks(batch_set: BatchSet) -> None:
    tasks = {
        run: {batch.task for batch in group} for run, group in batch_set.group_by_run().items()
    }
    if max(map(len, tasks.values())) == 1 and {""} in tasks.values():  # a renamed file has no task
        for batch in batch_set.batches:
            batch.first_sample.attributes[TASK] = ""
        return
    shared = set.intersection(*tasks.values())
    unshared_tasks = {run: sorted(names - shared) for run, names in tasks.items() if names - shared}
    if unshared_tasks:
        problem = "; ".join(
            f"only {run} has the task{'s' * (len(names) > 1)} {format_value_list(names)}"
            for run, names in unshared_tasks.items()
        )
        notice = Notice("omitted_tasks", {"tasks_by_run": unshared_tasks})
        batch_set.require_common(problem, "Run both models on the same tasks", bool(shared), notice)
    batch_set.batches = [batch for batch in batch_set.batches if batch.task in shared]


def select_filters(batch_set: BatchSet, requested: str | None) -> None:
    """Keep each task's `requested` filter, or else a strict one, or else the first by name."""
    if requested is not None:
        available = group_by_attribute(batch_set.batches, FILTER)
        requested = _match_name(requested, available, f"{batch_set.run_names[0]} has no filter")
    selected_by_task, shared_filters = {}, set[str]()
    for task in group_by_attribute(batch_set.batches, TASK):
        runs = {
            run: group_by_attribute(group, FILTER)
            for run, group in batch_set.group_by_run(task).items()
        }
        filter_sets = list(map(set, runs.values()))
        all_filters, shared = set.union(*filter_sets), set.intersection(*filter_sets)
        if max(map(len, filter_sets)) == 1 and len(all_filters - {"#1"}) <= 1:
            continue  # there is one, whether or not each log names it
        name = min(
            all_filters & {requested} or filter_sets[0],
            key=lambda name: ("strict" not in name, name),
        )
        if name not in shared or (name[0] == "#" and all_filters != shared):
            fix: Text = "Run both models with the same filters"
            if "#1" in all_filters:
                fix = "To name them, keep each log under its name, beside its run's results file"
            elif shared:
                fix = t"Add {format_where_option(FILTER, min(shared))}"
            raise GatesimError(t"the runs' filters differ: {_format_listing(runs, task)}. {fix}.")
        selected_by_task[task], shared_filters = name, shared_filters | shared
    batch_set.batches = [
        batch
        for batch in batch_set.batches
        if selected_by_task.get(batch.task) in (None, batch.get_attribute(FILTER))
    ]
    if selected := sorted(set(selected_by_task.values())):
        parameters = {
            "filters": selected,
            "other_filters": sorted(shared_filters.difference(selected)),
        }
        batch_set.reading.append(Notice("selected_filters", parameters))


def select_models(batch_set: BatchSet) -> tuple[str | None, list[Batch]]:
    """Return the model column, if one log holds the models, and the champion's batches."""
    options, models, column = batch_set.options, batch_set.group_by_run(), batch_set.options.model
    if len(models) == 1:
        run, column = batch_set.run_names[0], column or _PROVIDER
        groups = group_by_attribute(batch_set.batches, normalize_name(column))
        names = match_models(list(groups), options, run)
        if len(groups) == 1:
            fix: Text = "Give the champion's log and then the challenger's"
            if len(prompts := group_by_attribute(batch_set.batches, _PROMPT)) > 1:
                fix = Message(
                    t"To compare its prompts ({format_value_list(prompts)}), add "
                    t"{format_option('model', _PROMPT)}"
                )
            problem = (
                f"has fewer than two values of {column!r}"
                if any(groups) or options.model
                else "is one model's log"
            )
            raise GatesimError(
                batch_set.batches[0].first_sample.rejection or t"{run} {problem}. {fix}."
            )
        names = [_match_name(name, groups, f"{run} has no {column}") for name in names]
        if len(set(names)) < 2:
            raise GatesimError(
                t"{run}: name two values of {column!r} with {format_option('champion')} and "
                t"{format_option('challenger')}. It has {format_value_list(groups, 10)}."
            )
        models = {f"{name!r} in {run}": groups[name] for name in names}
    batch_set.batches = [batch for batches in models.values() for batch in batches]
    if rejection := max(batch.first_sample.rejection for batch in batch_set.batches):
        raise GatesimError(rejection)
    # Results of another provider or prompt are another model's, and must not count as repeats.
    for key in (
        key for key in batch_set.batches[0].first_sample.attributes if key not in (TASK, FILTER)
    ):
        values = {
            model_name: group_by_attribute(batches, key) for model_name, batches in models.items()
        }
        if (
            len(values[model_name := max(values, key=lambda model_name: len(values[model_name]))])
            > 1
        ):
            noun = {_PROVIDER: "providers", _PROMPT: "prompts"}.get(key)
            fix = "Run each model with one" if noun else "Give each its own label"
            if noun and (shared := set.intersection(*map(set, values.values()))):
                fix = t"Select one, for example with {format_where_option(key, min(shared))}"
            problem = (
                f"{noun} ({format_value_list(values[model_name])})"
                if noun
                else "providers or prompts of one name"
            )
            raise GatesimError(t"{model_name} has results for several {problem}. {fix}.")
    return column, next(iter(models.values()))


def require_same_reducers(batch_set: BatchSet) -> None:
    """Raise if the runs combine their epochs differently, and otherwise record the reducers."""
    logs = {batch.task: batch.log for batch in reversed(batch_set.batches)}
    for batch in batch_set.batches:
        if (first := logs[batch.task]).reducer != batch.log.reducer:
            raise GatesimError(
                f"{first.name} reduces its epochs by {first.reducer or 'mean'}, and "
                f"{batch.log.name} by {batch.log.reducer or 'mean'}. Run both with one reducer."
            )
    if reducers := sorted({log.reducer for log in logs.values()} - {""}):
        batch_set.reading.append(Notice("epoch_reducers", {"reducers": reducers}))


def select_metric(batch_set: BatchSet) -> None:
    """Set each batch's metric: the requested one, the log's headline, or the first shared one."""
    types = {
        name: result_type
        for batch in batch_set.batches
        for name, result_type in batch.types.items()
    }
    metrics_by_task, listings = {}, {}
    for task in group_by_attribute(batch_set.batches, TASK):
        runs = {
            run: [name for batch in group for name in batch.types]
            for run, group in batch_set.group_by_run(task).items()
        }
        if scored_runs := list(
            filter(None, runs.values())
        ):  # a run with no scores is reported later
            metrics_by_task[task] = [
                name for name in scored_runs[0] if all(name in names for names in scored_runs)
            ]
            listings[task] = _format_listing(runs, task)
    shared = [name for name in types if all(name in names for names in metrics_by_task.values())]
    requested = _find_requested_metric(batch_set, types)
    headlines = {batch.task: batch.log.headline for batch in reversed(batch_set.batches)}
    selected_by_task = {}
    for task, names in metrics_by_task.items():
        candidates = [requested] if requested else [headlines[task], *shared, *names]
        selected_by_task[task] = next((name for name in candidates if name in names), "")
    selected_metrics = list(dict.fromkeys(filter(None, selected_by_task.values())))
    if tasks_without_metric := [task for task, name in selected_by_task.items() if not name]:
        if not (requested and selected_metrics):
            problem = f"the runs share no metric{f' {requested!r}' * bool(requested)}"
            raise GatesimError(
                f"{problem}: {listings[tasks_without_metric[0]]}. Use one scorer for both."
            )
        task_count = format_count(len(tasks_without_metric), "task")
        task_names = format_value_list(tasks_without_metric)
        problem = f"{requested!r} is missing from {task_count} ({task_names})"
        notice = Notice(
            "tasks_without_metric", {"metric": requested, "tasks": tasks_without_metric}
        )
        batch_set.require_common(problem, "Choose another metric", True, notice)
        batch_set.batches = [
            batch for batch in batch_set.batches if batch.task not in tasks_without_metric
        ]
    for batch in batch_set.batches:
        batch.metric = selected_by_task.get(batch.task, "score")
    other_metrics = [name for name in shared if name not in selected_metrics]
    unshared_metrics = [name for name in types if name not in (*selected_metrics, *shared)]
    if len(selected_metrics) > 1:
        batch_set.reading.append(Notice("metrics_by_task", {"metrics": selected_metrics}))
    elif other_metrics or unshared_metrics:
        parameters = {
            "metrics": selected_metrics,
            "other_metrics": other_metrics,
            "unshared_metrics": unshared_metrics,
        }
        batch_set.reading.append(Notice("selected_metric", parameters))


def _find_requested_metric(batch_set: BatchSet, types: Mapping[str, str]) -> str | None:
    """Return the log's metric that `outcome` names, or from which `metric` is computed."""
    name = batch_set.options.outcome or (
        batch_set.options.metric.name if batch_set.options.metric else ""
    )
    if not batch_set.options.outcome and name not in map(normalize_name, types):
        if name in ("", "accuracy"):
            return None
        name = next((key for key, result_type in types.items() if result_type == LIST), name)
    return _match_name(name, types, f"{batch_set.run_names[0]} has no metric")


def _match_name(name: str, available: Collection[str], problem: str) -> str:
    matches = [other for other in available if normalize_name(other) == normalize_name(name)]
    if not matches:
        hint = suggest_name(name, available) if any(available) else "Omit that option."
        raise GatesimError(f"{problem} {name!r}. {hint}")
    return name if name in matches else matches[0]


def _format_listing(runs: Mapping[str, Collection[str]], task: str) -> str:
    parts = (
        f"{run} has {format_value_list(dict.fromkeys(names), 10) or 'none'}"
        for run, names in runs.items()
    )
    return f"for the task {task!r}, " * bool(task) + " and ".join(parts)
