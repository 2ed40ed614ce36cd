"""Messages keep the options that they mention as data, so each interface can spell them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from string.templatelib import Template, convert
from typing import Any, NamedTuple, Self


@dataclass(frozen=True)
class Notice:
    """A fact about a result or its input. `reporting.notices` has the text for each `code`."""

    code: str
    parameters: Mapping[str, Any] = field(default_factory=dict)


class OptionReference(NamedTuple):
    """An option in a message. An uppercase `value`, such as COL, is a placeholder."""

    name: str
    value: object

    def format_keyword(self) -> str:
        value = self.value
        is_placeholder = isinstance(value, str) and (value.isupper() or not value)
        return f"{self.name}={'...' if is_placeholder else repr(value)}"


class Message(str):
    """A string whose options are spelled as Python keywords, and can be spelled another way.

    Compose messages with t-strings. An f-string or `+` would discard the option references.
    """

    parts: tuple[str | OptionReference, ...]

    def __new__(cls, *contents: Text | OptionReference) -> Self:
        parts = tuple(_iterate_parts(contents))
        message = super().__new__(cls, _join_parts(parts, OptionReference.format_keyword))
        message.parts = parts
        return message

    def spell_options(self, format_reference: Callable[[OptionReference], str]) -> str:
        return _join_parts(self.parts, format_reference)


type Text = str | Template


def format_option(name: str, value: object = "") -> Message:
    """Return `min_gain=0.1`, which the command line spells as `--min-gain 0.1`."""
    return Message(OptionReference(name, value))


def join_messages(separator: str, messages: Iterable[Text]) -> Message:
    """As `str.join`, but it keeps the option references."""
    return Message(*[part for message in messages for part in (separator, message)][1:])


def suggest_name(name: object, valid_names: Iterable[str]) -> str:
    """Return a sentence that offers the closest of `valid_names`, or lists them."""
    names = {valid_name.casefold(): valid_name for valid_name in valid_names}
    if matches := get_close_matches(str(name).strip().casefold(), names, n=1):
        return f"Did you mean {names[matches[0]]!r}?"
    return f"Choose from {format_value_list(names.values(), 16)}."


def format_value_list(values: Iterable[object], max_count: int = 5) -> str:
    """Return the first `max_count` values, quoted, and the count of the others."""
    quoted = [repr(str(value)[:60]) for value in values]
    remainder = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + remainder


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _iterate_parts(contents: Iterable[Any]) -> Iterator[str | OptionReference]:
    for content in contents:
        if isinstance(content, Message):
            yield from content.parts
        elif isinstance(content, Template):
            yield from _iterate_parts(content)
        elif isinstance(content, str | OptionReference):
            yield content
        elif isinstance(content.value, Message | Template):
            yield from _iterate_parts([content.value])
        else:
            yield format(convert(content.value, content.conversion), content.format_spec)


def _join_parts(
    parts: Iterable[str | OptionReference], format_reference: Callable[[OptionReference], str]
) -> str:
    return "".join(part if isinstance(part, str) else format_reference(part) for part in parts)
