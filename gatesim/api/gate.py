"""From a call's keywords, and any gate file among them, to one `GateConfig`."""

from collections.abc import Mapping
from typing import Any

from gatesim.api.keywords import GateLike
from gatesim.gates.config import GateConfig
from gatesim.gates.rules.parsing import parse_rule
from gatesim.io.gate_file import read_gate_file
from gatesim.io.rule_files import load_user_code
from gatesim.metrics import Metric, bind_metrics

_EMPTY_GATE = GateConfig.model_construct()


def load_gate(gate: GateLike | None, functions: Mapping[str, Any] | None) -> GateConfig:
    if gate is None:
        return _EMPTY_GATE
    return gate if isinstance(gate, GateConfig) else read_gate_file(gate, functions)


def resolve_gate(rule: Any, keywords: Mapping[str, Any]) -> GateConfig:
    """`keywords` are the gate's options, and any `gate`, `functions` and `metrics`."""
    options = dict(keywords)
    functions = load_user_code({key: options.pop(key, None) for key in ("functions", "metrics")})
    gate, options = options.pop("gate", None), bind_metrics(options, functions)
    if isinstance(metric := options.get("metric"), Metric):  # the code of the gate file's metric
        functions = {metric.name: metric, **(functions or {})}
    if gate is not None and (callable(rule) or getattr(rule, "kind", None) == "function"):
        title = parse_rule(rule).title  # it is the code of the function that the gate names
        functions, rule = {**(functions or {}), title: rule}, title
    return load_gate(gate, functions).with_keywords({"rule": rule, **options}, functions)
