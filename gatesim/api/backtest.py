"""Replay a history of retrains under several gates."""

import os
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from gatesim.analysis.backtesting import (
    BacktestGate,
    BacktestRequest,
    backtest_history,
    get_paired_kind,
)
from gatesim.analysis.timeline import WindowRequest
from gatesim.api.gate import resolve_gate
from gatesim.api.history import (
    apply_gate_columns,
    build_history,
    merge_gate_slices,
    resolve_history_options,
)
from gatesim.api.keywords import BacktestKeywords, GateLike, MetricKeywords, select_keywords
from gatesim.api.signatures import expand_keywords
from gatesim.core.durations import parse_duration
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.core.options import drop_none
from gatesim.core.sample import Sample
from gatesim.gates.config import GateConfig
from gatesim.gates.input_options import InputOptions
from gatesim.gates.rules.parsing import RuleLike, list_labelled_rules, parse_rule
from gatesim.io.arrays import (
    Columns,
    is_table,
)
from gatesim.io.columns import normalize_name
from gatesim.io.files import PathLike
from gatesim.io.frames import read_frame
from gatesim.io.rule_files import load_user_code
from gatesim.metrics import bind_metrics
from gatesim.reporting.backtest import Backtest, render_backtest

_BASELINES = ("never", "always")


@expand_keywords
def backtest(
    models: Sample | Columns | PathLike,
    rows: int | None = None,
    *,
    rules: Sequence[RuleLike] | Mapping[str, RuleLike | None] | None = None,
    gates: GateLike | Sequence[GateLike] = (),
    label: ArrayLike | str | None = None,
    weight: ArrayLike | str | None = None,
    order: ArrayLike | str | None = None,
    **options: Unpack[BacktestKeywords],
) -> Backtest:
    """Replay a history of retrains under each rule.

    The first model is live at the start. Each later one is compared with the live model on its own
    first `rows` rows, or on those of its first `window`. The winner is then live until the next
    such window ends.

    Parameters
    ----------
    models : data frame, mapping, path or Sample
        A column for each retrain, empty until that model exists. For a long table, or any other
        option of a file, pass a sample from `read`.
    rows : int
        The window of each decision. A gate file may give it.
    rules : list or mapping, optional
        Rules or functions, as in a study. By default naive, margin, the paired test and robust.
        Never and always promoting are shown beside them.
    gates : path, GateConfig or a list of them, optional
        Each is run just as `decide` would run it.
    label : array-like or str, optional
        The true classes or values, or the name of their column.
    weight : array-like or str, optional
        The rows' weights, or the name of their column.
    order : array-like or str, optional
        The rows' times, which `window` needs, or the name of their column.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> import gatesim
    >>> history = "studies/data/elec2_retrains.csv.gz"  # from `gatesim init`
    >>> result = gatesim.backtest(history, rows=672, outcomes=True)
    >>> [(row.rule, row.promotions, row.harmful_promotions) for row in result.results[1:3]]
    [('always', 53, 16), ('naive', 34, 8)]
    """
    functions = load_user_code(options)
    is_one_gate = isinstance(gates, str | os.PathLike | GateConfig)
    gate_list: Any = [gates] if is_one_gate else gates
    configs = [resolve_gate(None, {"gate": gate, "functions": functions}) for gate in gate_list]
    first_config = merge_gate_slices(configs)
    columns = drop_none(label=label, weight=weight, order=order)
    metric_options = bind_metrics(select_keywords(options, MetricKeywords), functions)
    sample = _build_sample(models, columns, metric_options, first_config)
    sample.require_time_order()
    window = _resolve_window(WindowRequest(rows=rows, window=options.get("window")), configs)
    request_values = {key: options.get(key) for key in BacktestRequest.model_fields}
    request = BacktestRequest.parse(drop_none(**request_values))
    default_rules = [] if configs else ["naive", "margin", get_paired_kind(sample), "robust"]
    specs = rules or default_rules
    named_gates: dict[str, BacktestGate] = {}
    for name, spec, key_path in list_labelled_rules(specs, ()) if specs else ():
        if spec not in _BASELINES:
            spec = spec if isinstance(spec, str) else parse_rule(spec, key_path, name)
            config = resolve_gate(spec, {"alpha": options.get("alpha"), "functions": functions})
            gate = BacktestGate(config.resolve_rule(sample), tuple(sample.slices))
            named_gates[_choose_name(name, named_gates)] = gate
    gate_slices = set(map(normalize_name, first_config.slices or ()))
    other_slices = tuple(name for name in sample.slices if normalize_name(name) not in gate_slices)
    for config in configs:
        _require_same_reading(config, first_config)
        gate_sample = apply_gate_columns(sample, config)
        named_gates[_choose_name(Path(config.path or "gate").stem, named_gates)] = BacktestGate(
            config.resolve_rule(gate_sample),
            tuple(gate_sample.slices) if config.slices else other_slices,
            config.tries,
            gate_sample.is_default_metric,
        )
    return render_backtest(*backtest_history(sample, window, named_gates, request), sample)


def _resolve_window(request: WindowRequest, configs: Sequence[GateConfig]) -> int | str:
    """Return the row count or the duration on which the request and every gate agree."""
    gate_sizes = (size for gate in configs for size in (gate.window_row_count, gate.last_duration))
    sizes = [size for size in (request.size, *gate_sizes) if size]
    if len({str(parse_duration(size)) if isinstance(size, str) else size for size in sizes}) != 1:
        raise GatesimError(
            t"give one window for every decision with {format_option('rows', 'N')} or "
            t"{format_option('window', 'DURATION')}, the same as any gate's own."
        )
    return sizes[0]


def _choose_name(name: str, used_names: Container[str]) -> str:
    is_used = name in used_names or name in _BASELINES
    return _choose_name(f"{name}'", used_names) if is_used else name


def _require_same_reading(config: GateConfig, first_config: GateConfig) -> None:
    values, first_values = (
        resolve_history_options({}, gate).get_history_options() | {"slices": None}
        for gate in (config, first_config)
    )
    for key in values | first_values:
        if repr(values.get(key)) != repr(first_values.get(key)):
            raise GatesimError(
                f"{config.name} and {first_config.name} differ in {key!r}, so they read the "
                "history in different ways. Backtest each one alone."
            )


def _build_sample(
    models: Any, columns: dict[str, Any], metric_options: dict[str, Any], config: GateConfig
) -> Sample:
    """`columns` holds the keywords `label`, `weight` and `order`, as names or as arrays."""
    if isinstance(models, Sample):
        return build_history(models, None, metric_options, **columns)
    if isinstance(models, str | os.PathLike):
        from gatesim.io.inputs import read_files  # it loads pyarrow

        keywords = metric_options | columns
        input_options = resolve_history_options(keywords, config, uses_gate_models=False)
        return read_files([models], input_options, is_history=True)
    if not is_table(models):
        raise GatesimError(
            "models is a data frame or a mapping with a column for each retrain, or a file."
        )
    if table_keys := config.input_keys.keys() & {"where", "id", "model"}:
        raise GatesimError(f"the gate has {min(table_keys)!r}, which needs the file. Pass that.")
    arrays = {role: values for role, values in columns.items() if not isinstance(values, str)}
    gate_options = select_keywords(config.input_keys, MetricKeywords) | drop_none(
        label=config.label,
        weight=config.weight,
        order=config.order,
        cluster=config.cluster,
        slices=config.slices,
    )
    names = columns | {role: gate_options.get(role, role) for role in arrays}
    return read_frame(models, InputOptions(**gate_options | metric_options | names), **arrays)
