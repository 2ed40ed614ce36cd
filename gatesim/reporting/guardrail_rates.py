"""The table of the guardrails' rates, which audits, sizes and backtests share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gatesim.analysis.results.guardrails import GuardrailRates
from gatesim.reporting.text import format_terminal_table, wrap_paragraph

if TYPE_CHECKING:
    from gatesim.reporting.page import Section

_LEGEND = (
    "A harmless model equals the champion in that guardrail's metric. Drops are in the metric's "
    "unit. ± is one standard error of the simulation."
)


def format_guardrail_rates(rates: Sequence[GuardrailRates]) -> list[str]:
    """Return the table and its legend, or nothing for a gate without guardrails."""
    return [format_terminal_table(_build_table(rates)), wrap_paragraph(_LEGEND)] if rates else []


def list_guardrail_sections(rates: Sequence[GuardrailRates]) -> list[Section]:
    from gatesim.reporting.page import Section

    return [Section("The guardrails", _LEGEND, table=_build_table(rates))] if rates else []


def _build_table(rates: Sequence[GuardrailRates]) -> list[list[str]]:
    return [
        ["guardrail", "rows", "max drop", "blocks a harmless model", "drop caught 4 times in 5"],
        *(
            [
                item.name,
                f"{item.rows:,}",
                f"{item.max_drop:.3g}",
                "needs a closer pair"
                if item.blocked_falsely is None
                else f"{item.blocked_falsely:.3f} ± {item.blocked_falsely_error:.3f}",
                "-" if item.detectable_drop is None else f"{item.detectable_drop:.2g}",
            ]
            for item in rates
        ),
    ]
