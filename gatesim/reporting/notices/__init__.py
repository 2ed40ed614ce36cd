"""The text of each `Notice`. A renderer takes the notice's parameters as keywords."""

from collections.abc import Iterable

from gatesim.core.messages import Message, Notice
from gatesim.reporting.notices import analyses, audits, decisions, inputs, logs

_RENDERERS = analyses.RENDERERS | decisions.RENDERERS | inputs.RENDERERS | logs.RENDERERS
_RENDERERS |= audits.RENDERERS


def render_notices(notices: Iterable[Notice]) -> list[str]:
    return [Message(_RENDERERS[notice.code](**notice.parameters)) for notice in notices]
