"""Run a gate on arrays, on files, or on the four counts."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from gatesim.api.gate import resolve_gate
from gatesim.api.keywords import DecideCountsKeywords, DecideFilesKeywords, DecideKeywords
from gatesim.api.signatures import expand_keywords
from gatesim.core import limits
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice, format_option, format_value_list
from gatesim.core.options import Integer, Options, drop_none
from gatesim.core.sample import Sample
from gatesim.gates.config import GateConfig, require_stated_test
from gatesim.gates.decision import GateDecision, decide_window
from gatesim.gates.input_options import InputOptions
from gatesim.gates.rules.parsing import RuleLike
from gatesim.io.arrays import Columns, list_models, list_named_columns, read_arrays
from gatesim.io.columns import normalize_name
from gatesim.io.decision_log import record_decision
from gatesim.io.files import PathLike, reject_output_collision
from gatesim.io.gate_file import migrate_input_options
from gatesim.reporting.decision import Decision, render_decision


@expand_keywords
def decide(
    champion: ArrayLike,
    challenger: Columns,
    rule: RuleLike | None = None,
    *,
    label: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    slices: Columns | None = None,
    **options: Unpack[DecideKeywords],
) -> Decision:
    """Decide whether a challenger should replace the champion.

    Parameters
    ----------
    champion, challenger : array-like
        Each model's results on the same rows, in time order: binary outcomes by default,
        predictions if there is a `label`, or numbers if `scores` is given. `challenger` may be a
        mapping or a data frame of several, of which at most one is chosen. Class
        probabilities are an array [row, class], with the classes in sorted order.
    rule : str, mapping, Rule or function, optional
        The default is "robust".
    label : array-like, optional
        The true class or value of each row.
    weight : array-like, optional
        Each row's weight in the metric, 0 or more.
    cluster : array-like, optional
        Each row's group. The groups are then the independent units.
    slices : array-like, mapping or data frame, optional
        Each row's slice, or several such columns. A slice that drops can block.

    Returns
    -------
    Decision
        True only if it promotes.

    Raises
    ------
    GatesimError
        For any input that is not understood.

    Examples
    --------
    >>> import gatesim
    >>> decision = gatesim.decide([1, 0, 1, 0, 1] * 40, [1, 1, 1, 0, 1] * 40)
    >>> decision.verdict, decision.gap
    ('promote', 0.2)
    """
    config = _resolve_decision_gate(rule, options)
    arrays: dict[str, Any] = {
        "label": label,
        "weight": weight,
        "cluster": cluster,
        "slices": slices,
    }
    _require_gate_arrays(config, arrays)
    # An array has no column name.
    names = {role: role for role in drop_none(label=label, weight=weight)}
    input_options = InputOptions.parse(names | config.input_keys)
    window = read_arrays(list_models(champion, challenger), input_options, **arrays)
    return _render_and_log(decide_window(window, config), config, options)


@expand_keywords
def decide_files(
    *files: PathLike, rule: RuleLike | None = None, **options: Unpack[DecideFilesKeywords]
) -> Decision:
    """`gatesim decide` as a call: `decide` on files, whose columns the options name.

    A table needs `outcomes`, `outcome`, `scores` or `label`, here or in the gate file.

    Parameters
    ----------
    *files : path
        One table, or the champion's file or directory and then each challenger's.
    rule : str, mapping, Rule or function, optional
        The default is "robust", or "paired" for evaluation logs, whose items have no time order.

    Returns
    -------
    Decision

    Examples
    --------
    >>> import gatesim
    >>> file = "studies/data/elec2_outcomes.csv.gz"  # from `gatesim init`
    >>> gatesim.decide_files(file, champion="seed_00", challenger="lag", outcomes=True).chosen
    'lag'
    """
    from gatesim.io.inputs import open_rows  # it loads pyarrow
    from gatesim.io.readings.check import check_promotion

    config = _resolve_decision_gate(rule, options)
    reject_output_collision(options.get("log"), config.path, *files)
    input_options = migrate_input_options(config, config.input_keys)
    with open_rows(files, input_options) as rows:
        window = rows.window
        if window.has_order and input_options.is_declared and not config.input_options.is_declared:
            notice = Notice("undeclared_gate", {"gate": config.name})
            window = replace(window, notices=(notice, *window.notices))
        decision = decide_window(window, config)
        check_promotion(input_options, rows, config, decision)  # a refusal is not logged as a try
    return _render_and_log(decision, config, options)


class _Counts(Options):
    both_right: Annotated[Integer, Field(ge=0)]
    challenger_only: Annotated[Integer, Field(ge=0)]
    champion_only: Annotated[Integer, Field(ge=0)]
    both_wrong: Annotated[Integer, Field(ge=0)]


@expand_keywords
def decide_counts(
    both_right: int,
    challenger_only: int,
    champion_only: int,
    both_wrong: int,
    *,
    rule: RuleLike | None = None,
    **options: Unpack[DecideCountsKeywords],
) -> Decision:
    """Decide on the four counts alone, under a rule that needs no order.

    Parameters
    ----------
    both_right, challenger_only, champion_only, both_wrong : int
        The number of rows on which each is true.
    rule : str, mapping or Rule, optional
        Such as "mcnemar".

    Returns
    -------
    Decision

    Examples
    --------
    >>> import gatesim
    >>> gatesim.decide_counts(149, 9, 8, 34, rule="mcnemar").p_value
    0.5
    """
    config = _resolve_decision_gate(rule, options)
    if config.rule.is_autocorrelation_robust or config.rule.needs_order:
        raise GatesimError(
            t"{config.rule.format_description()} needs the rows in order, which counts do not "
            t"give. Pass the rows or, if they are independent, use "
            t"{format_option('rule', 'mcnemar')}."
        )
    row_keys = "slices", "cluster", "last", "scores", "where", "order", "id", "threshold", "run"
    unsupported = [key for key in row_keys if key in config.input_keys]
    unsupported += sorted(config.input_keys.keys() & {"weight", "guardrails"})
    if unsupported or config.input_options.resolved_metric.name != "accuracy":
        raise GatesimError(
            f"{config.name} has {format_value_list(unsupported or ['metric'])}, which counts "
            "cannot serve. Pass the rows."
        )
    values = both_right, challenger_only, champion_only, both_wrong
    counts = [
        count for _, count in _Counts.parse(dict(zip(_Counts.model_fields, values, strict=True)))
    ]
    if not 0 < sum(counts) <= limits.MAX_ROWS or sum(counts) != (config.rows or sum(counts)):
        expected = config.rows or f"between 1 and {limits.MAX_ROWS:,}"
        raise GatesimError(f"the counts must add up to {expected} rows.")
    results = tuple(np.repeat(np.array([[1, 0, 1, 0], [1, 1, 0, 0]], bool), counts, axis=1))
    window = Sample(
        ("champion", "challenger"), results, has_order=False, reading=(Notice("counts"),)
    )
    return _render_and_log(decide_window(window, config), config, options)


def _resolve_decision_gate(rule: Any, options: Mapping[str, Any]) -> GateConfig:
    config = resolve_gate(
        rule, {key: options[key] for key in options if key not in ("log", "tags")}
    )
    require_stated_test(config.rule)
    return config


def _require_gate_arrays(config: GateConfig, arrays: Mapping[str, Any]) -> None:
    """A gate may name columns, but the arrays must then supply each of them."""
    for key in ("where", "order", "id", "model", "run"):
        if getattr(config, key):
            raise GatesimError(
                f"{config.name} has {key!r}, which needs the table itself. Call decide_files."
            )
    for key, values in arrays.items():
        if getattr(config, key) and values is None:
            raise GatesimError(f"{config.name} uses {key}: pass {key}= too, or call decide_files.")
    expected = config.slices or ()
    supplied = [normalize_name(name) for name, _ in list_named_columns(arrays["slices"], "")]
    missing = [name for name in expected if normalize_name(name) not in supplied]
    if missing and (supplied != [""] or len(expected) > 1):
        raise GatesimError(
            f"{config.name} also checks the slices {format_value_list(missing)}: pass them in "
            "slices=."
        )


def _render_and_log(
    decision: GateDecision, config: GateConfig, options: Mapping[str, Any]
) -> Decision:
    if not (log := options.get("log")):
        return render_decision(decision)
    return record_decision(
        log,
        partial(render_decision, decision),
        decision.window,
        rule=decision.rule,
        planned_row_count=config.rows,
        tries=config.tries,
        tags=options.get("tags") or {},
    )
