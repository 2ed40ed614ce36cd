"""Defaults for version 1 gate files and for studies, which need not declare their columns."""

import re
from collections.abc import Mapping
from typing import Any

from gatesim.io.columns import match_name

_ITEM = re.compile(
    r"^((item|question|prompt|example|sample|case|doc|instance|problem|query|task|input|image|file)"
    r"( no| number| ?name| ?path| text)?|text|path|url|(.* )?(id|idx|index|uuid|key|qid|hash))$"
)
_TIME = re.compile(
    r"\b(time|timestamp|date|datetime|day|ts|dt|epoch|week|month|hour|at|created|updated)\b"
)
_LABEL = re.compile(
    r"\b(labels?|target|truth|gold|actual|true)\b|^(y|targets|actuals|class|expected|observed|gt"
    r"|ytrue|ytest|unnamed|(y|ground) ?(true|truth|test|val|valid|obs)"
    r"|(true|gold|actual) ?(label|class))$"
)
_FLAG = re.compile(
    r"^(is|has|was|did) |churn|fraud|default|click|conver|spam|surviv|purchas|outcome|toxic"
    r"|^(row|step|user|customer|store|region|group|fold|weight|year)$"
)
_RESULT = re.compile(r"correct|right|\bok\b|pass|\bacc|match|\bhit|success|solved|loss|err")


def migrate_declaration(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return input options that declare outcomes, if `options` declare nothing."""
    is_declared = any(options.get(key) for key in ("outcomes", "outcome", "scores", "label"))
    return dict(options) if is_declared else {**options, "outcomes": True}


def is_context_column(name: str) -> bool:
    """Return whether a study that names no models omits this column from its history."""
    is_numbered = any(character.isdigit() for character in name)  # as in `week_7`, a model
    is_flag = match_name(name, _FLAG) and not match_name(name, _RESULT)
    return match_name(name, _LABEL, _ITEM) or (
        not is_numbered and (is_flag or match_name(name, _TIME))
    )
