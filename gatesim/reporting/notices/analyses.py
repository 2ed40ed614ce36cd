"""Notices about a size, an audit or a backtest."""

from gatesim.core.messages import format_value_list
from gatesim.reporting.notices.renderer import Renderers
from gatesim.reporting.text import format_percent

RENDERERS: Renderers = {
    "rejected_passes": lambda check, rule, row_count, share: (
        f"On windows of {row_count:,} rows, the gate's checks block {format_percent(share)} of the "
        f"passes of {rule}; {check} blocks the most. The promotion rates include this. False "
        "promotion is the rule's alone, an upper bound for the gate."
    ),
    "omitted_sensitivity_check": lambda check: (
        f"These results would trigger {check} in `decide`, which cannot be simulated. The rates "
        "are those of later results that do not trigger it."
    ),
    "incomplete_window": lambda model, window: (
        f"{model!r} has under {window if isinstance(window, str) else f'{window:,}'}"
        f"{' of' * isinstance(window, str)} rows so far, so it is not tested."
    ),
    "partial_first_time": lambda models: (
        f"The windows of {format_value_list(models)} start at their second time, since they lack "
        "results for some rows of their first."
    ),
    "unsimulated_checks": lambda checks: (
        f"The recommendation compares rules on simulated retrains, without {' or '.join(checks)}. "
        "The replayed results include every check."
    ),
}
