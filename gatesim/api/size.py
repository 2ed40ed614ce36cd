"""How many rows a gate needs, and what a given window can detect."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from gatesim.analysis.design_sizing import estimate_design_size, fit_design_process
from gatesim.analysis.equal_clusters import ClusterRequest, build_clustered_process
from gatesim.analysis.guardrail_rates import estimate_guardrail_rates
from gatesim.analysis.history import check_history_length, list_omitted_checks
from gatesim.analysis.power import PowerModel, SizeRequest
from gatesim.analysis.sizing import Estimate, add_history_span, add_repeat_advice, estimate_size
from gatesim.analysis.slice_sizing import SliceRequest, estimate_slice_size
from gatesim.analysis.timeline import Timeline, WindowRequest
from gatesim.api.gate import resolve_gate
from gatesim.api.history import build_history
from gatesim.api.keywords import (
    DesignKeywords,
    GateKeywords,
    MetricKeywords,
    SizeKeywords,
    select_keywords,
)
from gatesim.api.signatures import expand_keywords
from gatesim.core import limits
from gatesim.core.errors import GatesimError, ImpossibleProcessError
from gatesim.core.messages import Message, format_option
from gatesim.core.options import Amount, Options, drop_none
from gatesim.core.sample import Sample
from gatesim.gates.checks import Check, Checks
from gatesim.gates.config import GateConfig
from gatesim.gates.designs import select_design
from gatesim.gates.rules.parsing import RuleLike
from gatesim.gates.rules.rule import Rule
from gatesim.gates.scale import Scale
from gatesim.io.arrays import Columns
from gatesim.reporting.size import Size, render_size
from gatesim.simulation.history import History
from gatesim.simulation.parsing import parse_process, read_process
from gatesim.simulation.processes.experiments import Folds, Runs
from gatesim.simulation.processes.process import Process
from gatesim.simulation.resampling import Resampled
from gatesim.simulation.source import get_source_checks

_MIN_PAIR_ROWS = 500  # that two models of a history must share to be used as a pair


class _Gain(Options):
    gain: Amount | None = None


class _SizeJob(NamedTuple):
    values: Mapping[str, Any]  # the keywords that were given
    config: GateConfig
    rule: Rule
    request: SizeRequest
    sample: Sample | None


@expand_keywords
def size(
    *,
    history: Sample | tuple[ArrayLike, Columns] | None = None,
    rule: RuleLike | None = None,
    label: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    cluster: ArrayLike | bool | None = None,
    slices: Columns | None = None,
    **options: Unpack[SizeKeywords],
) -> Size:
    """Find the smallest window from which a gate detects a `gain`, or what a window detects.

    Describe the rows in one way: with `discordance`, `sd`, `process` or `history`. Give a window as
    `rows`, or as a duration in `window` if the history was read with times in `order`.

    Parameters
    ----------
    history : Sample or tuple, optional
        From `read`, or the arrays `(champion, challenger)`. The answer then has a range.
    rule : str, mapping, Rule or function, optional
        As for `decide`.
    label, weight, cluster, slices : array-like, optional
        As for `decide`, for a history of arrays. `cluster=True` tests the clusters of a `process`.

    Returns
    -------
    Size
        A list of them, for a list of gains.

    Examples
    --------
    >>> import gatesim
    >>> gatesim.size(gain=0.01, discordance=0.07, rule="mcnemar").rows
    4507
    >>> gatesim.size(gain=0.2, sd=1, rule="paired").rows
    156
    """
    values = select_keywords(options, SizeKeywords)
    metric_options = select_keywords(values, MetricKeywords)
    config = resolve_gate(rule, select_keywords(values, GateKeywords) | metric_options)
    arrays = drop_none(
        label=label, weight=weight, cluster=None if cluster is True else cluster, slices=slices
    )
    sample = _build_sample(history, config, metric_options, arrays)
    if config.test_share and config.design != "folds":
        raise GatesimError(
            t"{format_option('test_share')} needs {format_option('design', 'folds')}."
        )
    gate_rule = config.resolve_rule(sample)
    if cluster is True or _select_fields(values, ClusterRequest):
        gate_rule = gate_rule.model_copy(update={"cluster": True})
    elif config.cluster and sample is None:
        raise GatesimError(
            t"{config.name} tests clusters: give {format_option('cluster_rows')} and "
            t"{format_option('correlation')}, or a history."
        )
    challenger_count = max(config.tries or 1, len(config.challenger or ()))
    request = SizeRequest.parse(
        drop_none(alpha=gate_rule.level) | _select_fields(values, SizeRequest)
    )
    request = request.model_copy(update={"challengers": max(request.challengers, challenger_count)})
    is_list = isinstance(gain := values.get("gain"), Sequence | np.ndarray) and not isinstance(
        gain, str
    )
    amounts = values["gain"] if is_list else [gain]
    is_experiment = (
        not select_design(sample).supports_windows
        if sample
        else config.design == "folds" or config.run or "run_sd" in values
    )
    estimate_sizes = _estimate_design_sizes if is_experiment else _estimate_window_sizes
    try:
        estimates = estimate_sizes(_SizeJob(values, config, gate_rule, request, sample), amounts)
    except ImpossibleProcessError as error:
        raise GatesimError(t"no size exists: {error.message}.") from None
    sizes = list(map(render_size, estimates))
    return sizes if is_list else sizes[0]  # type: ignore[return-value]


def _estimate_window_sizes(job: _SizeJob, amounts: Sequence[Any]) -> list[Estimate]:
    values, config, rule, request, sample = job
    request = request.model_copy(update={"rows": _resolve_row_count(job, amounts)})
    history = None if sample is None else _build_resampling_history(sample, rule.relative_gain)
    model = PowerModel(_build_process(values, history, request.seed), request, history)
    null = model.get_stream(0.0)
    rule, gains = rule.resolve_amounts(null.scale), _resolve_gains(amounts, null.scale)
    if slice_values := _select_fields(values, SliceRequest):
        if sample:
            raise GatesimError(
                t"to size for a slice, give its {format_option('discordance')} or "
                t"{format_option('sd')}, and no history."
            )
        slice_request = SliceRequest.parse(slice_values)
        return [estimate_slice_size(model, rule, slice_request, gain or 0.0) for gain in gains]
    _require_unknown(gains, request)
    if sample is None or history is None:
        _require_simulated_checks(config, get_source_checks(null))
        return [estimate_size(model, rule, gain) for gain in gains]
    if (checks := get_source_checks(null)) and min(
        len(config.challenger or ()), len(sample.names) - 1
    ) > 1:
        raise GatesimError(
            t"cannot simulate {min(checks)} on the several challengers of {config.name}. Size for "
            t"one of them with {format_option('challenger', 'COL')}; alpha is still shared."
        )
    notices = list_omitted_checks(sample, checks)
    timeline = Timeline.from_times(sample.times)
    estimates = (add_repeat_advice(estimate_size(model, rule, gain), sample) for gain in gains)
    estimates = (add_history_span(estimate, history.row_count, timeline) for estimate in estimates)
    return [
        replace(
            estimate,
            guardrails=estimate_guardrail_rates(sample, rule, [estimate.rows], request.seed),
            notices=[*estimate.notices, *notices],
        )
        for estimate in estimates
    ]


def _resolve_row_count(job: _SizeJob, amounts: Sequence[Any]) -> int | None:
    """Return the stated window's rows. With no gain and no window, the gate's own is the window."""
    size = WindowRequest.parse(_select_fields(job.values, WindowRequest)).size
    option = format_option("window", size)
    if size is None and None in amounts and not _select_fields(job.values, SliceRequest):
        size = job.config.window_row_count or job.config.last_duration
        option = Message(f"'last: {size}' in {job.config.name}")
    if not isinstance(size, str):
        return size
    if job.sample is None or job.sample.source is None:
        raise GatesimError(
            t"{option} needs a history with times: give {format_option('history', 'FILE')}, read "
            t"with {format_option('order', 'COL')}. Otherwise give {format_option('rows', 'N')}."
        )
    if (timeline := Timeline.from_times(job.sample.require_times(option))) is None:
        raise GatesimError(t"{option} needs two distinct times, and all rows have the same one.")
    row_count = max(timeline.to_row_count(size) // job.request.spread, 1)
    if row_count > limits.MAX_ROWS:
        raise GatesimError(
            t"{option} holds about {row_count:,} rows, past the limit of {limits.MAX_ROWS:,}."
        )
    return row_count


def _estimate_design_sizes(job: _SizeJob, amounts: Sequence[Any]) -> list[Estimate]:
    values, config, rule, request, sample = job
    supported = {*GateKeywords.__optional_keys__, *MetricKeywords.__optional_keys__}
    supported |= {"gain", "rows", "power", "challengers", "retrains_per_year", "seed"}
    if unsupported := values.keys() - supported - (set() if sample else {"sd", "run_sd"}):
        raise GatesimError(t"a size in folds or runs cannot use {format_option(min(unsupported))}.")
    has_guardrails = config.guardrails or (sample and sample.guardrails)
    if config.slices or rule.slices or rule.cluster or has_guardrails or (sample and sample.slices):
        part = "clusters" if rule.cluster else Check.GUARDRAILS if has_guardrails else Check.SLICES
        raise GatesimError(
            f"cannot simulate {part} with folds or runs. Size the gate without that."
        )
    process: Folds | Runs
    pilot_freedom = None
    if sample:
        process, pilot_freedom = fit_design_process(sample)
        if sample.runs or (amounts == [None] and not request.rows):
            request = request.model_copy(update={"rows": request.rows or len(sample)})
    elif config.design == "folds" and "run_sd" not in values:
        process = Folds.parse(drop_none(sd=values.get("sd"), test_share=config.test_share))
    elif {"sd", "run_sd", "rows", "gain"} <= values.keys() and None not in amounts:
        process = Runs(sd=values["sd"], run_sd=values["run_sd"], runs=2)
    else:
        raise GatesimError(
            t"to size in runs, give {format_option('gain')}, {format_option('sd')}, "
            t"{format_option('run_sd')} and the items as {format_option('rows')}; or a pilot "
            t"experiment with {format_option('history', 'FILE')}."
        )
    scale = Scale.from_sample(sample) if sample else process.build_stream().scale
    rule, gains = rule.resolve_amounts(scale), _resolve_gains(amounts, scale)
    _require_unknown(gains, request)
    estimates = (
        estimate_design_size(process, request, rule, gain, pilot_freedom) for gain in gains
    )
    return [
        replace(estimate, metric=sample.metric.name) if sample else estimate
        for estimate in estimates
    ]


def _require_unknown(gains: Sequence[float | None], request: SizeRequest) -> None:
    if None in gains and request.rows is None:
        raise GatesimError(
            t"give {format_option('gain')} to find the rows, or {format_option('rows')} or "
            t"{format_option('window')} to find the smallest gain."
        )


def _select_fields(values: Mapping[str, Any], model: type[Options]) -> dict[str, Any]:
    return {key: values[key] for key in model.model_fields if key in values}


def _resolve_gains(amounts: Sequence[Any], scale: Scale) -> list[float | None]:
    gains = (_Gain(gain=amount).gain for amount in amounts)
    return [None if gain is None else scale.resolve_amount(gain, "gain") for gain in gains]


def _build_sample(
    history: Any, config: GateConfig, metric_options: dict[str, Any], arrays: dict[str, Any]
) -> Sample | None:
    if history is None:
        if unused := (metric_options | arrays).keys() - DesignKeywords.__optional_keys__:
            raise GatesimError(
                t"{format_option(min(unused))} reads a history, so give "
                t"{format_option('history', 'FILE')}. With no history, {format_option('sd')} "
                t"describes the rows of any metric."
            )
        return None
    models = (history, None) if isinstance(history, Sample) else history
    if not isinstance(models, tuple | list) or len(models) != 2:
        raise GatesimError(
            "history is a sample from gatesim.read, or the arrays (champion, challenger)."
        )
    return build_history(models[0], models[1], metric_options, config, **arrays)


def _build_resampling_history(sample: Sample, relative_gain: float) -> History:
    sample.require_time_order()
    history = History.from_sample(sample, _MIN_PAIR_ROWS, relative_gain)
    if error := check_history_length(history):
        raise error
    return history


def _require_simulated_checks(config: GateConfig, simulated_checks: Checks) -> None:
    """Raise if the gate has a check that needs columns which the process does not generate."""
    history_option = format_option("history", "FILE")
    if (config.slices or config.rule.slices) and Check.SLICES not in simulated_checks:
        raise GatesimError(
            t"cannot simulate {Check.SLICES} of {config.name}: these rows have no slices. Give a "
            t"history with {history_option}, or size for one slice with {format_option('drop')} "
            t"and {format_option('slice_share')}."
        )
    if config.guardrails:
        raise GatesimError(
            t"cannot simulate {Check.GUARDRAILS} of {config.name}: these rows have one metric. "
            t"Give a history with {history_option}."
        )
    if config.label and not config.metric and Check.BALANCED_ACCURACY not in simulated_checks:
        raise GatesimError(
            t"cannot simulate {Check.BALANCED_ACCURACY} of {config.name}: these rows have no "
            t"labels. Give a history with {history_option}, or state 'metric: accuracy' in the "
            t"gate."
        )


def _build_process(values: Mapping[str, Any], history: History | None, seed: int) -> Process:
    keys = [key for key in ("discordance", "sd", "process") if key in values]
    cluster_values = _select_fields(values, ClusterRequest)
    dependence_count = ("rho" in values) + bool(cluster_values)
    if len(keys) + bool(history) != 1 or dependence_count > (keys in (["discordance"], ["sd"])):
        raise GatesimError(
            t"describe the rows in one way: with {format_option('discordance')} or "
            t"{format_option('sd')} (and {format_option('rho')}, or else "
            t"{format_option('cluster_rows')} and {format_option('correlation')}), with "
            t"{format_option('history')}, or with {format_option('process')}."
        )
    if history:
        return Resampled(history=history)
    spec = values.get("process", {key: values[key] for key in (keys[0], "rho") if key in values})
    process = parse_process(spec) if isinstance(spec, Process | dict) else read_process(spec)
    if process.kind == "slices":
        raise GatesimError(
            t"to size for a slice, give {format_option('drop')} and {format_option('slice_share')}."
        )
    if not cluster_values:
        return process
    return build_clustered_process(process, ClusterRequest.parse(cluster_values), seed)
