"""Notices about a decision."""

from gatesim.core.messages import format_value_list
from gatesim.core.results import SliceResult
from gatesim.reporting.notices.renderer import Renderers


def format_slice_name(result: SliceResult) -> str:
    return f"{result.column} = {result.slice}"


def _render_unconfirmed_drop(slices: list[SliceResult]) -> str:
    worst, others = slices[0], f" (and {len(slices) - 1:,} more)" if slices[1:] else ""
    return (
        f"LARGE DROP, NOT CONFIRMED: {format_slice_name(worst)}{others} is worse by "
        f"{-worst.gap:.3g} on {worst.rows:,} rows. It does not block; monitor it."
    )


RENDERERS: Renderers = {
    "undeclared_gate": lambda gate: (
        f"{gate} does not declare what the columns hold, so 1 is read as correct. If so, add "
        "'outcomes: true' to it; if 1 marks an error, add 'scores: lower'."
    ),
    "no_look_yet": lambda first_look: (
        f"The first look is at {first_look:,} rows, so none has been made."
    ),
    "early_look": lambda look, row_count: (
        f"The deciding look read the first {look:,} of {row_count:,} rows."
    ),
    "next_look": lambda look, last_look: f"The next look is at {look:,} of {last_look:,} rows.",
    "identical_models": lambda: (
        "The two models' results are identical on every row: check that they are two models."
    ),
    "autocorrelation": lambda rule: (
        f"These rows show runs, but {rule} makes no allowance for them, so its p-value is too "
        "small. The rule 'robust' allows for runs."
    ),
    "uncorrected_looks": lambda: (
        "Uncorrected looks promote falsely more often than one look. The rule 'sequential' "
        "corrects for them."
    ),
    "uncorrected_challengers": lambda rule, challenger_count: (
        f"{rule} has no level to share among {challenger_count:,} challengers, so one of them can "
        "easily pass by chance."
    ),
    "blocked_challengers": lambda names: (
        f"Blocked despite passing the rule: {format_value_list(names)}. Give one alone to see the "
        "cause."
    ),
    "unconfirmed_drop": _render_unconfirmed_drop,
    "unconfirmed_guardrail": lambda result: (
        f"LARGE DROP, NOT CONFIRMED: the guardrail {result.name!r} is worse by {-result.gap:.3g}. "
        "It does not block; 'require: non_inferior' would."
    ),
    "undefined_guardrail": lambda result: (
        f"The guardrail {result.name!r} is undefined on these rows, for lack of a class or of "
        "positive predictions, so no drop could be detected."
    ),
    "undefined_slices": lambda metric, slices: (
        f"{metric} is undefined on {format_value_list(map(format_slice_name, slices), 10)}, for "
        "lack of a class, so no drop there could be detected."
    ),
}
