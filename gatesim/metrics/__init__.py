"""The built-in metrics. Each computes a model's value, and each row's contribution to the gap."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from gatesim.core.errors import OptionError
from gatesim.core.messages import format_option, suggest_name
from gatesim.core.metric import Accuracy, Metric
from gatesim.metrics.classes import F1, BalancedAccuracy, MacroF1, Matthews, Precision, Recall
from gatesim.metrics.forecasts import (
    MeanAbsoluteError,
    MeanAbsolutePercentageError,
    Pinball,
    RootMeanSquaredError,
    WeightedAbsolutePercentageError,
)
from gatesim.metrics.probabilities import Brier, LogLoss
from gatesim.metrics.ranking import AveragePrecision, RecallAtPrecision, RocAuc

METRICS: dict[str, Metric] = {
    metric_class.name: metric_class()
    for metric_class in (
        Accuracy,
        BalancedAccuracy,
        Precision,
        Recall,
        F1,
        MacroF1,
        Matthews,
        RocAuc,
        AveragePrecision,
        RecallAtPrecision,
        LogLoss,
        Brier,
        MeanAbsoluteError,
        RootMeanSquaredError,
        MeanAbsolutePercentageError,
        WeightedAbsolutePercentageError,
        Pinball,
    )
}


def find_metric(metric: object) -> Metric:
    """Return the metric that `metric` specifies: a name, a Metric subclass or an instance."""
    if isinstance(metric, type) and issubclass(metric, Metric):
        return metric()
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        raise OptionError(
            "a function has no direction of its own. Give gatesim.FunctionMetric(function, "
            "higher_is_better=True), or False for a loss."
        )
    if not isinstance(metric, str):
        raise OptionError(
            f"metric={metric!r:.60} is not a name, or a gatesim.Metric subclass or instance."
        )
    name = metric.strip().lower().replace("-", "_")
    if name not in METRICS:
        raise OptionError(
            t"unknown metric {metric!r}. {suggest_name(metric, METRICS)} A file alone never runs "
            t"code: for your own metric, give its Python file with "
            t"{format_option('metrics', 'FILE')}."
        )
    return METRICS[name]


def bind_metrics(options: Mapping[str, Any], code: Mapping[str, Any] | None) -> dict[str, Any]:
    """Replace the names of the user's metrics, in `metric` and `guardrails`, by their objects."""

    def bind_metric(spec: Any) -> Any:
        if isinstance(spec, Mapping):
            return {
                key: bind_metric(value) if key == "metric" else value for key, value in spec.items()
            }
        return _find_user_metric(spec, code) if code and isinstance(spec, str) else spec

    bound = bind_metric(options)
    if guardrails := bound.get("guardrails"):
        is_list = isinstance(guardrails, list | tuple)
        bound["guardrails"] = list(map(bind_metric, guardrails if is_list else [guardrails]))
    return bound


def _find_user_metric(name: str, code: Mapping[str, Any]) -> Any:
    """A metric is known by its variable's name and by its own. Otherwise return `name`."""
    metrics = {
        key: value
        for key, value in code.items()
        if isinstance(value, Metric) or (isinstance(value, type) and issubclass(value, Metric))
    }
    metric = metrics.get(name) or next((m for m in metrics.values() if m.name == name), None)
    if metric is None:
        return name if name in METRICS else code.get(name, name)
    if metric.name in ("<lambda>", Metric.name):
        metric = copy(find_metric(metric))
        metric.name = name
    return metric
