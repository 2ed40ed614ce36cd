"""YAML files (studies, gates, processes, checklists) whose errors name their line."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

from gatesim.core import limits
from gatesim.core.errors import GatesimError, KeyPath, OptionError, prefix_error_path
from gatesim.core.options import Options
from gatesim.io.files import PathLike, decode_text, translate_os_errors

_THOUSANDS_PATTERN = re.compile(r"(?<![\d.])\d{1,3},(\d{3})(?![\d.])")


@dataclass
class Document:
    """A document's values, and the line number of each key path."""

    path: Path | None = None
    values: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    @property
    def directory(self) -> Path:
        return self.path.parent if self.path else Path()

    @contextmanager
    def add_error_locations(self) -> Iterator[None]:
        """Prefix each OptionError with its file and line or, for a mapping, its key path."""
        try:
            yield
        except OptionError as error:
            raise GatesimError(t"{self._format_location(error.key_path)}{error.message}") from None

    def _format_location(self, key_path: KeyPath) -> str:
        if self.path is None:
            return ".".join(map(str, key_path)) + ": " if key_path else ""
        while key_path and key_path not in self.lines:
            key_path = key_path[:-1]
        return f"{self.path}, line {self.lines.get(key_path, 1)}: "


def open_document(source: PathLike | Mapping[str, Any]) -> Document:
    """Read a YAML file, or an equivalent mapping."""
    if isinstance(source, Mapping):
        document, tree, text = Document(), source, ""
    else:
        document = Document(Path(source))
        with translate_os_errors("read", source), open(source, "rb") as file:
            content = file.read(limits.MAX_DOCUMENT_BYTES + 1)
        if len(content) > limits.MAX_DOCUMENT_BYTES:
            raise GatesimError(
                f"{source} is past the limit of {limits.MAX_DOCUMENT_BYTES:,} bytes."
            )
        text = re.sub(r"\r\n?", "\n", decode_text(content, str(source)))
        tree = _load_yaml(text, str(source))
    with document.add_error_locations():
        document.values = _copy_values(tree, document.lines, text.split("\n"))
        if not isinstance(document.values, dict):
            raise OptionError("expected 'key: value' lines. `gatesim init` writes examples.")
    return document


def pop_format_version(values: dict[str, Any], max_version: int) -> None:
    """Remove `version`, which defaults to 1, and raise if it exceeds `max_version`."""
    version = values.pop("version", 1)
    if version not in range(1, max_version + 1):
        raise OptionError(
            f"format version {version!r} is not one that this gatesim reads (up to {max_version}). "
            "Upgrade gatesim.",
            ("version",),
        )


def to_yaml(values: Mapping[str, Any], comment: str) -> str:
    from ruamel.yaml import YAML

    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output = False
    writer.width = 200
    writer.dump(dict(values), text)
    return "".join(f"# {line}\n" for line in comment.splitlines()) + text.getvalue()


class _NumberWithText:
    """A number with its source text, since YAML reads the name `3.10` as 3.1 and `07` as 7."""

    text: str

    def __str__(self) -> str:
        return self.text


class _IntWithText(_NumberWithText, int):
    pass


class _FloatWithText(_NumberWithText, float):
    pass


@cache
def _build_constructor() -> Any:
    from ruamel.yaml.constructor import RoundTripConstructor, SafeConstructor

    class Constructor(RoundTripConstructor):
        """A subclass, so that other users of ruamel.yaml are not affected."""

    def build_number(number_type: type, construct: Any, constructor: Any, node: Any) -> Any:
        value = number_type(construct(constructor, node))
        value.text = node.value
        return value

    for tag, build in {
        "int": partial(build_number, _IntWithText, SafeConstructor.construct_yaml_int),
        "float": partial(build_number, _FloatWithText, SafeConstructor.construct_yaml_float),
        "timestamp": lambda _, node: node.value,
    }.items():
        Constructor.add_constructor(f"tag:yaml.org,2002:{tag}", build)
    return Constructor


def _load_yaml(text: str, name: str) -> Any:
    from ruamel.yaml import YAML, YAMLError

    reader = YAML()
    reader.Constructor = _build_constructor()
    try:
        if re.search(r"([\[{]\s*){100}", text):  # the parser is slow to reach its own limit
            raise RecursionError
        return reader.load(text)
    except RecursionError:
        raise GatesimError(f"{name} is nested past the limit of {limits.MAX_NESTING}.") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{name}, line {mark.line + 1}" if mark else name
        problem = str(getattr(error, "problem", None) or error).split(" with value")[0]
        fix = "Keep one of them" if "duplicate" in problem else "Check the brackets and the spaces"
        raise GatesimError(f"{location}: {problem}. {fix}.") from None


def _copy_values(tree: Any, lines: dict[KeyPath, int], text: list[str]) -> Any:
    """Copy `tree` as dicts, lists and scalars, and record each value's line in `lines`."""
    value_counter = count()

    def copy_node(node: Any, key_path: KeyPath) -> Any:
        if len(key_path) > limits.MAX_NESTING or next(value_counter) > limits.MAX_DOCUMENT_VALUES:
            raise OptionError(
                f"this is past the limit of {limits.MAX_DOCUMENT_VALUES:,} values, "
                f"nested {limits.MAX_NESTING} deep.",
                key_path[:1],
            )
        for key, position in (getattr(getattr(node, "lc", None), "data", None) or {}).items():
            lines[(*key_path, str(key) if isinstance(node, Mapping) else key)] = position[0] + 1
        if isinstance(node, Options):
            with prefix_error_path(key_path):
                node = node.require_builtin_class().get_explicit_values()
        elif (
            isinstance(node, _NumberWithText)
            or callable(node)
            or hasattr(node, "__dataclass_fields__")
        ):
            return node  # or, from Python, a rule's function, a metric or a sample
        elif hasattr(node, "tolist"):
            node = node.tolist()
        if isinstance(node, Mapping):
            return {
                str(key): copy_node(value, (*key_path, str(key))) for key, value in node.items()
            }
        if isinstance(node, list | tuple | range):
            if (*key_path, 0) in lines and all(isinstance(value, int) for value in node):
                _reject_thousands_separators(text[lines[(*key_path, 0)] - 1], key_path)
            return [copy_node(value, (*key_path, index)) for index, value in enumerate(node)]
        if isinstance(node, os.PathLike):
            return os.fspath(node)
        scalar_type = next(
            (candidate for candidate in (bool, int, float) if isinstance(node, candidate)), str
        )
        return None if node is None else scalar_type(node)

    return copy_node(tree, ())


def _reject_thousands_separators(line: str, key_path: KeyPath) -> None:
    """YAML reads `[1,000, 2,500]` as four numbers."""
    for flow_sequence in re.findall(r"\[([^]]*)\]", line.split("#")[0]):
        for number in _THOUSANDS_PATTERN.finditer(flow_sequence):
            if number[1].startswith("0") or ", " in flow_sequence:
                raise OptionError(
                    f"{number[0]} reads as two numbers. Write {number[0].replace(',', '')}, "
                    "or put a space after the comma.",
                    key_path,
                )
