"""From arrays, a `Sample` or files to the history on which a gate is analysed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gatesim.api.keywords import MetricKeywords, select_keywords
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option, format_value_list
from gatesim.core.options import drop_none
from gatesim.core.sample import Sample
from gatesim.gates.checks import Check
from gatesim.gates.config import GateConfig
from gatesim.gates.designs import select_design
from gatesim.gates.input_options import SELECTION_KEYS, InputOptions
from gatesim.io.arrays import build_array_options, list_models, read_arrays
from gatesim.io.columns import normalize_name
from gatesim.io.gate_file import migrate_input_options


def build_history(
    champion: Any,
    challenger: Any,
    keywords: Mapping[str, Any],
    config: GateConfig | None = None,
    **arrays: Any,
) -> Sample:
    """`champion` is an array, or a `Sample` that needs no other input.

    `arrays` are `label`, `weight`, `cluster` and `slices`. `config` already includes `keywords`.
    """
    metric_options = select_keywords(keywords, MetricKeywords)
    if isinstance(champion, Sample):
        if unused := drop_none(challenger=challenger, **arrays, **metric_options):
            raise GatesimError(
                t"the sample is read already: give {format_option(min(unused))} to gatesim.read."
            )
        sample = champion
    elif challenger is None:
        raise GatesimError(
            "give the champion's results and the challenger's, or a sample from gatesim.read."
        )
    else:
        if config:
            metric_options = select_keywords(config.input_keys, MetricKeywords)
        input_options = build_array_options(
            arrays.get("label"), arrays.get("weight"), **metric_options
        )
        models = list_models(champion, challenger)
        sample = read_arrays(models, input_options, is_history=True, **arrays)
    return apply_gate_columns(sample, config) if config else sample


def apply_gate_columns(sample: Sample, config: GateConfig) -> Sample:
    """Return the sample with the slices and checks of this gate. Raise if it lacks any."""
    metric = sample.metric
    if config.metric or config.scores:
        expected = InputOptions.model_construct(**config.input_keys).resolved_metric
        if (expected.name, expected.higher_is_better) != (metric.name, metric.higher_is_better):
            raise GatesimError(
                f"{config.name} reads its rows in another way than this history was read: its "
                f"metric is {expected.name}. Use its options."
            )
    elif config.label and sample.label is None:
        raise GatesimError(
            t"cannot run {Check.BALANCED_ACCURACY} of {config.name}: the history has no labels. "
            t"Read it with {format_option('label', 'COL')}."
        )
    if config.cluster and sample.clusters is None:
        raise GatesimError(
            t"{config.name} reads its rows in another way than this history was read: it tests "
            t"clusters. Give {format_option('cluster', 'COL')}."
        )
    if config.weight and sample.weights is None:
        raise GatesimError(
            t"{config.name} weights its rows: read the history with "
            t"{format_option('weight', config.weight)}."
        )
    expected_specs, supplied_specs = (
        [guardrail.to_dict() for guardrail in guardrails or ()]
        for guardrails in (config.guardrails, sample.input_options.get("guardrails"))
    )
    if expected_specs and expected_specs != supplied_specs:
        raise GatesimError(
            t"cannot run {Check.GUARDRAILS} of {config.name}: read the history with the same "
            t"{format_option('guardrails')}."
        )
    for key in ("threshold", "quantile", "min_precision", "positive", "where", "order"):
        if (value := getattr(config, key)) not in (None, sample.input_options.get(key)):
            raise GatesimError(
                t"{config.name} reads its rows in another way than this history was read: read it "
                t"with {format_option(key, value)}."
            )
    design = select_design(sample).name
    if (config.design or design, config.test_share or sample.test_share) != (
        design,
        sample.test_share,
    ):
        raise GatesimError(
            t"{config.name} has another design than this history was read with: give "
            t"{format_option('design', config.design)} and any {format_option('test_share')}."
        )
    if config.run and not sample.runs:
        raise GatesimError(
            t"{config.name} compares runs: read the history with "
            t"{format_option('run', config.run)}."
        )
    slices = sample.slices
    if config.slices and (len(config.slices), list(slices)) != (1, ["slice"]):  # an unnamed array
        columns = {normalize_name(name): name for name in slices}
        if missing := [name for name in config.slices if normalize_name(name) not in columns]:
            raise GatesimError(
                t"cannot run {Check.SLICES} of {config.name} on {format_value_list(missing)}: read "
                t"the history with {format_option('slices', missing[0])}."
            )
        names = (columns[normalize_name(name)] for name in config.slices)
        slices = {name: slices[name] for name in names}
    is_default_metric = sample.is_default_metric and not config.metric
    return replace(sample, slices=slices, is_default_metric=is_default_metric)


def resolve_history_options(
    keywords: Mapping[str, Any], gate: GateConfig, *, uses_gate_models: bool = True
) -> InputOptions:
    """Return the options that read a history's files: `keywords`, completed by the gate's.

    A history may have other models than the gate names, and the gate's `last` is only its window.
    """
    selection = {key: value for key, value in keywords.items() if key in SELECTION_KEYS}
    config = gate.with_keywords({key: keywords[key] for key in keywords if key not in selection})
    inherited = ("champion", "challenger") if uses_gate_models else ()
    values = {
        key: value
        for key, value in config.input_keys.items()
        if key not in SELECTION_KEYS or key in inherited
    }
    return migrate_input_options(config, values | selection)


def merge_gate_slices(gates: Sequence[GateConfig], slices: Sequence[str] = ()) -> GateConfig:
    """Return the first gate, with the slices of every gate and `slices`, to read their history."""
    names = dict.fromkeys([*(name for gate in gates for name in gate.slices or ()), *slices])
    first = gates[0] if gates else GateConfig()
    return first.model_copy(update={"slices": tuple(names) or None})
