"""Format text for a terminal or Markdown, escaping user-supplied strings."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

Table = Sequence[Sequence[str]]  # its first row is the header


def escape_control_characters(text: Any) -> str:
    """Replace non-printable characters, which a terminal would interpret, with escape sequences."""
    return "".join(
        character if character.isprintable() else repr(character)[1:-1] for character in str(text)
    )


def wrap_paragraph(text: str, indent: str = "") -> str:
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(
        escape_control_characters(text),
        100,
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        **options,
    )


def format_terminal_table(table: Table, label_column_count: int = 1) -> str:
    """Left-align the first `label_column_count` columns, and right-align the others."""
    rows = [[escape_control_characters(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  "
        + "  ".join(
            cell.ljust(width) if index < label_column_count else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def escape_markdown(text: str) -> str:
    return re.sub(
        r"[\\`*_\[\]<>|&~#!@$]", lambda match: "\\" + match[0], escape_control_characters(text)
    )


def format_markdown_table(table: Table) -> str:
    header, *rows = (["", *map(escape_markdown, row), ""] for row in table)
    return "\n".join(
        " | ".join(row).strip() for row in (header, ["", *["---"] * len(table[0]), ""], *rows)
    )


def format_share(value: float | None, error: float | None = None) -> str:
    if value is None or value != value:
        return "-"
    return f"{value:.3f}" if error is None else f"{value:.3f} ± {error:.3f}"


def format_percent(value: float) -> str:
    """Format a share with two significant digits: 49%, 4.3%, 0.12%."""
    return (
        f"{100 * value:.2g}%"
        if 1e-4 <= value < 0.995
        else "under 0.01%"
        if 0 < value < 0.5
        else f"{value:.0%}"
    )


def format_p_value(value: float) -> str:
    return f"{value:.3f}" if value >= 0.0995 or 0.001 <= value < 0.00995 else f"{value:.3g}"
