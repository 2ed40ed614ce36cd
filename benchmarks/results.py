"""Benchmark results, and their formatting as Markdown tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal


def format_number(value: float) -> str:
    """Format to three significant digits, or as an integer from 100 up."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def format_amount(value: float, unit: str = "s") -> str:
    """Format `value` with its unit. Times below a second use ms, µs or ns."""
    if unit == "s":
        for name, unit_seconds in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
            if value >= unit_seconds or name == "ns":
                return f"{format_number(value / unit_seconds)} {name}"
    return f"{format_number(value)} {unit}"


@dataclass(frozen=True)
class Target:
    """A bound on a measurement's ratio, or for "under" on gatesim's own cost."""

    kind: Literal["at least", "within", "under"]
    bound: float


@dataclass(frozen=True)
class Measurement:
    """gatesim's cost for one job, and that of a peer if it has one."""

    job: str
    cost: float
    peer: str = ""
    peer_cost: float | None = None
    target: Target | None = None
    unit: Literal["s", "MB"] = "s"
    is_in_docs: bool = False  # whether docs/performance.md shows it too

    HEADINGS: ClassVar = ("job", "beside", "gatesim", "the other", "ratio", "target", "result")
    LABEL_COLUMN_COUNT: ClassVar = 2

    @property
    def ratio(self) -> float:
        """The peer's cost over gatesim's."""
        assert self.peer_cost is not None
        return self.peer_cost / self.cost

    @property
    def is_missed(self) -> bool:
        match self.target:
            case Target("at least", bound):
                return self.ratio < bound
            case Target("within", bound):
                return not 1 / bound <= self.ratio <= bound
            case Target("under", bound):
                return self.cost >= bound
        return False

    def format_cells(self) -> list[str]:
        peer_cells, target_cells = ["", ""], ["", ""]
        if self.peer_cost is not None:
            peer_cells = [format_amount(self.peer_cost, self.unit), format_number(self.ratio)]
        if self.target:
            unit = {"under": f" {self.unit}", "within": " times"}.get(self.target.kind, "")
            target_text = f"{self.target.kind} {self.target.bound:,g}{unit}"
            target_cells = [target_text, "**missed**" if self.is_missed else "met"]
        return [
            self.job,
            self.peer,
            format_amount(self.cost, self.unit),
            *peer_cells,
            *target_cells,
        ]


@dataclass(frozen=True)
class Scaling:
    """One feature's costs at a base size, and at ten times that size."""

    job: str
    python_seconds: Sequence[float]
    command_seconds: Sequence[float]
    megabytes: Sequence[float]

    HEADINGS: ClassVar = ("feature", "Python", "x10", "command", "x10", "peak memory", "x10")
    LABEL_COLUMN_COUNT: ClassVar = 1

    def format_cells(self) -> list[str]:
        times = map(format_amount, (*self.python_seconds, *self.command_seconds))
        return [self.job, *times, *(format_amount(peak, "MB") for peak in self.megabytes)]


Result = Measurement | Scaling


def format_table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def format_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], label_column_count: int
) -> str:
    """Return Markdown. The first `label_column_count` columns are left-aligned."""
    separator = "|---" * label_column_count + "|--:" * (len(headings) - label_column_count) + "|"
    return "\n".join([format_table_row(headings), separator, *map(format_table_row, rows)])
