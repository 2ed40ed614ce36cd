"""Spell the options that a message mentions as command-line flags."""

import shlex
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from gatesim.core.messages import Message, OptionReference, Text

_FLAG_NAMES = {
    "slices": "slice",
    "history": "from",
    "tags": "tag",
    "guardrails": "guardrail",
    "functions": "rules",
}
_TEXT_FIELDS = ("explanation", "notices", "reading", "recommendation", "text")


def get_flag(option_name: str) -> str:
    return "--" + _FLAG_NAMES.get(option_name, option_name).replace("_", "-")


def spell_flags(message: Text) -> str:
    return Message(message).spell_options(_format_flag)


def _format_flag(reference: OptionReference) -> str:
    flag, value = get_flag(reference.name), reference.value
    if isinstance(value, Mapping):
        return " ".join(f"{flag} {shlex.quote(f'{key}={value[key]}')}" for key in value)
    return flag if value is True or value == "" else f"{flag} {value}"


def spell_result_flags[Value](value: Value) -> Value:
    """Return a result whose messages, in any field or list, mention flags."""
    spelled: Any = value
    if isinstance(value, Message):
        spelled = spell_flags(value)
    elif isinstance(value, list):
        spelled = [spell_result_flags(item) for item in value]
    elif is_dataclass(value) and not isinstance(value, type):
        changes = {
            field.name: spell_result_flags(getattr(value, field.name))
            for field in fields(value)
            if field.name in _TEXT_FIELDS
        }
        spelled = replace(value, **changes)
    return spelled
