"""Notices about what the decision log shows of a pair and a hold-out."""

from gatesim.core.messages import Text, format_count, format_option
from gatesim.reporting.notices.renderer import Renderers


def _render_uncorrected_tries(try_count: int, alpha: float | None) -> Text:
    effect = "Each try raises the probability of a false promotion."
    if alpha:
        effect = (
            f"At {alpha:g} each, the probability that one of so many equal challengers passes is "
            f"up to {1 - (1 - alpha) ** try_count:.2g}."
        )
    return (
        t"The log shows {try_count:,} tries on this hold-out, counting this one. {effect} State "
        t"{format_option('tries', 'N')} in advance to hold the level over all of them."
    )


RENDERERS: Renderers = {
    "earlier_looks": lambda look_count: (
        f"The log shows {format_count(look_count, 'earlier look')} at this pair. This rule does "
        "not correct for them, and each raises the probability of a false promotion. For repeated "
        "looks, fix a 'sequential' rule in advance."
    ),
    "ambiguous_holdout": lambda: (
        t"The log has a model with this champion's result counts, on a hold-out of this size. "
        t"Fresh hold-outs can share those counts, so its tries are not counted here. Identify each "
        t"hold-out with {format_option('tags', {'holdout': 'NAME'})}, or its rows with "
        t"{format_option('id', 'COL')}."
    ),
    "tries_used": lambda try_count, max_try_count: (
        f"This hold-out has had {try_count:,} of its {max_try_count:,} tries."
    ),
    "uncorrected_tries": _render_uncorrected_tries,
}
