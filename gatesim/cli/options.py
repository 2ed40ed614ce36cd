"""Flags, generated from the keyword groups of `api.keywords`."""

from collections.abc import Callable
from typing import Any, get_args

import click

from gatesim.api.keywords import Help, ReadKeywords, select_keywords
from gatesim.cli.spelling import get_flag

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)
force_option = click.option(
    "--force", is_flag=True, help="Replace a gate or another output that exists."
)
rule_option = click.option(
    "--rule",
    metavar="KIND",
    help="naive, margin, paired, mcnemar, robust, sequential, anytime, or a function of --rules. "
    "The default is robust.",
)


def add_keyword_options(*groups: type) -> Decorator:
    """Return a decorator that adds a flag for each keyword. Its value is None if it is omitted."""
    annotations = {name: hint for group in groups for name, hint in group.__annotations__.items()}

    def decorate_command(command: Callable[..., Any]) -> Callable[..., Any]:
        for name, annotation in reversed(annotations.items()):
            command = _build_option(name, *get_args(annotation))(command)
        return command

    return decorate_command


def pop_read_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the options that read files from a command's, and return those that have a value."""
    keywords = {name: options.pop(name) for name in ReadKeywords.__optional_keys__}
    return select_keywords(keywords, ReadKeywords)


def _build_option(name: str, value_type: Any, help_: Help) -> Decorator:
    flag, types = get_flag(name), get_args(value_type)
    settings: dict[str, Any] = {"help": help_.text, "metavar": help_.metavar, "default": None}
    if types[0] is bool:
        flag += f"/--no-{flag[2:]}" if help_.syntax == "toggle" else ""
        settings["is_flag"] = True
    elif types[0] in (int, float):  # any other value is text, which the API parses
        settings["type"] = types[0]
    if help_.syntax == "commas":
        settings["callback"] = split_commas
    elif help_.syntax in ("repeated", "pairs"):
        callback = parse_pairs if help_.syntax == "pairs" else convert_empty_to_none
        settings |= {"multiple": True, "callback": callback, "help": f"{help_.text} Repeatable."}
    return click.option(flag, name, **settings)


def convert_empty_to_none(_context: Any, _option: Any, values: tuple[Any, ...]) -> Any:
    return values or None


def parse_pairs(_context: Any, option: Any, arguments: tuple[str, ...]) -> dict[str, str] | None:
    pairs: dict[str, str] = {}
    for argument in arguments:
        name, separator, value = argument.partition("=")
        if not separator:
            raise click.BadParameter(f"{argument!r} should be NAME=VALUE.", param=option)
        if name in pairs:
            message = f"{name!r} is given twice. Give each name one value."
            raise click.BadParameter(message, param=option)
        pairs[name] = value
    return pairs or None


def split_commas(_context: Any, _option: Any, argument: str | None) -> list[str] | None:
    return None if argument is None else [value.strip() for value in argument.split(",")]
