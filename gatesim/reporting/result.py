"""How every result type shows itself in a terminal and in a notebook."""

from dataclasses import fields
from html import escape
from typing import Any

from gatesim.reporting.text import Table, format_terminal_table, wrap_paragraph


class Result:
    """A result shows one sentence and one short table."""

    def _format_headline(self) -> str:
        raise NotImplementedError

    def _build_table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        table = format_terminal_table(self._build_table())
        return f"{wrap_paragraph(self._format_headline())}\n{table}"

    def _repr_html_(self) -> str:
        rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in self._build_table())
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<p>{escape(self._format_headline())}</p><table>{body}</table>"


def get_field_values(data: Any) -> dict[str, Any]:
    """Return a dataclass's fields, to construct the subclass that renders it."""
    return {field.name: getattr(data, field.name) for field in fields(data)}


def format_metric_name(metric: str) -> str:
    return "mean score" if metric == "score" else metric
