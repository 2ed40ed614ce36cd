"""Refuse a promotion that an alternative reading reverses, or a history that one contradicts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from gatesim.core.errors import GatesimError
from gatesim.gates.config import GateConfig
from gatesim.gates.decision import GateDecision, decide_window
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks.check import define_input_check
from gatesim.io.readings.context import list_context_names
from gatesim.io.readings.reading import Reading
from gatesim.io.readings.repeats import iterate_run_readings
from gatesim.io.readings.rows import RowSearch
from gatesim.io.validation import ValidatedRows

_MAX_HISTORY_PAIRS = 4


@define_input_check("design")
def check_promotion(
    options: InputOptions, rows: ValidatedRows, config: GateConfig, decision: GateDecision
) -> None:
    if options.design or not rows.records or decision.verdict != "promote":
        return
    challenger = rows.window.names.index(decision.pair.names[1], 1)
    search = RowSearch(
        rows,
        options,
        challenger,
        decision.rule.is_autocorrelation_robust,
        _estimate_tolerated_inflation(decision),
    )
    for reading in _iterate_readings(rows, options, [search]):
        if not _is_promoted(reading, config, challenger):
            raise reading.build_error(
                rows.records.table.name, "and the promotion does not hold under that reading"
            )


@define_input_check("design")
def check_history(options: InputOptions, rows: ValidatedRows) -> None:
    if options.design or not rows.records:
        return
    searches = (
        RowSearch(rows, options, challenger, is_order_robust=True, tolerated_inflation=None)
        for challenger in range(1, len(rows.sample.names))[:_MAX_HISTORY_PAIRS]
    )
    if reading := next(_iterate_readings(rows, options, searches), None):
        raise reading.build_error(rows.records.table.name, "and an analysis would ignore that")


def _iterate_readings(
    rows: ValidatedRows, options: InputOptions, searches: Iterable[RowSearch]
) -> Iterator[Reading]:
    assert rows.records
    column_models = [] if options.model else [*options.model_names, *rows.sample.names]
    yield from iterate_run_readings(rows, options, column_models)
    if names := list_context_names(rows.records.table, options, column_models):
        for search in searches:
            yield from search.iterate_readings(names)


def _is_promoted(reading: Reading, config: GateConfig, challenger: int) -> bool:
    try:
        # A reading questions the evidence of a gain, and does not regroup the guardrails' rows.
        decision = decide_window(replace(reading.build_window(), guardrails=()), config)
    except GatesimError:  # the gate cannot run on this reading, as a sequential rule cannot on runs
        return False
    return decision.verdict == "promote" and decision.challengers[challenger - 1].passes


def _estimate_tolerated_inflation(decision: GateDecision) -> float:
    """Halve the factor that would use the whole margin, since groups cost degrees of freedom."""
    test = decision.test
    if not test.lower_bound < test.gap:
        return 1.0
    min_gain = max(getattr(part, "min_gain", 0.0) for part in decision.tested_rule.parts)
    return ((test.gap - min_gain) / (test.gap - test.lower_bound)) ** 2 / 2
