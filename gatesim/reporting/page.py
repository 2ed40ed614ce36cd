"""Render a report as one self-contained HTML page."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from jinja2 import Template

from gatesim.reporting.drawing import COLOURS, VIOLATION_LABEL
from gatesim.reporting.text import Table


@dataclass(frozen=True)
class Section:
    """A section of a page. If scripts run, `chart` (from `Chart.to_page_data`) replaces `image`."""

    heading: str
    text: str | None = None
    image: bytes | None = None
    table: Table | None = None
    code: str | None = None
    items: Sequence[str] = ()
    chart: dict[str, Any] | None = None


def render_page(title: str, introduction: Sequence[str], sections: Sequence[Section]) -> str:
    resources = files("gatesim.reporting")
    scripts = [files("plotly") / "package_data" / "plotly.min.js", resources / "page.js"]
    return Template((resources / "page.html").read_text("utf-8"), autoescape=True).render(
        title=title,
        introduction=introduction,
        sections=sections,
        base64=lambda image: b64encode(image).decode(),
        scripts=[script.read_text("utf-8") for script in scripts]
        if any(section.chart for section in sections)
        else [],
        style={"colours": COLOURS, "violationLabel": VIOLATION_LABEL},
    )
