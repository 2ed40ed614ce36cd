"""Write one run's results into the two pages, from their templates."""

import os
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from benchmarks.parts import PARTS
from benchmarks.results import Measurement, Result, format_number, format_table
from benchmarks.timing import ROOT
from gatesim.io.provenance import get_versions

TEMPLATES = {"results.md": "benchmarks/README.md", "page.md": "docs/performance.md"}
SLOW_RATIO = 20  # the docs list a case as slow if its speedup over the loop is below this
_LIBRARIES = ("numpy", "numba", "scipy", "pandas", "pyarrow", "statsmodels", "quantecon", "arch")

Results = Mapping[str, Sequence[Result]]


def write_pages(results: Results, root: Path = ROOT) -> None:
    measurements = _select_measurements(results, *results)
    slow_cases = [
        measurement
        for measurement in _select_measurements(results, "structured", "varied")
        if measurement.ratio < SLOW_RATIO
    ]
    context = {
        "machine": _describe_machine(),
        "parts": [
            (name, PARTS[name].title, _format_results(part_results))
            for name, part_results in results.items()
        ],
        "targets": sum(measurement.target is not None for measurement in measurements),
        "missed": sum(measurement.is_missed for measurement in measurements),
        "peers": format_table(
            ("job", "beside", "times as fast"),
            [
                (measurement.job, measurement.peer, format_number(measurement.ratio))
                for measurement in measurements
                if measurement.is_in_docs
            ],
            label_column_count=2,
        ),
        "slow": SLOW_RATIO,
        "slow_cases": format_table(
            ("case", "times as fast"),
            [(measurement.job, format_number(measurement.ratio)) for measurement in slow_cases],
            label_column_count=1,
        ),
    }
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    for template, page in TEMPLATES.items():
        (root / page).write_text(environment.get_template(template).render(context), "utf-8")


def _select_measurements(results: Results, *parts: str) -> list[Measurement]:
    return [result for part in parts for result in results[part] if isinstance(result, Measurement)]


def _format_results(results: Sequence[Result]) -> str:
    """Omit the columns that are empty for all of `results`."""
    result_class, rows = type(results[0]), [result.format_cells() for result in results]
    column_indices = [index for index, column in enumerate(zip(*rows, strict=True)) if any(column)]
    headings, *rows = (
        [row[index] for index in column_indices] for row in (result_class.HEADINGS, *rows)
    )
    return format_table(
        headings,
        rows,
        label_column_count=sum(index < result_class.LABEL_COLUMN_COUNT for index in column_indices),
    )


def _describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu_models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    versions = get_versions() | {name: version(name) for name in (*_LIBRARIES, "MLstatkit")}
    version_list = ", ".join(
        f"{name} {version_number}" for name, version_number in versions.items()
    )
    return f"{next(cpu_models, platform.machine())}, {os.cpu_count()} cores, Linux; {version_list}"
