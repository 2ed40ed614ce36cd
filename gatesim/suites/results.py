"""The result type of every suite, and input checks that the suites share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.suites.bounds import compute_upper_bound

_MAX_COUNTEREXAMPLES = 5


@dataclass(frozen=True)
class Counterexample:
    """A case that failed, with its index among the cases."""

    index: int
    case: Any
    expected: Any
    found: Any
    perturbed: Any = None


@dataclass(frozen=True, eq=False)
class SuiteResult:
    """Truthy if no case failed. As an array, it is each case's binary outcome, for `decide`."""

    name: str
    passed: Array = field(repr=False)
    cases: int
    failures: int
    failure_rate: float
    upper_bound: float  # one-sided 95%, if the cases are independent
    counterexamples: list[Counterexample]  # the worst first

    @classmethod
    def from_failures(
        cls,
        name: str,
        failed: Array,
        severity: Array,
        build_counterexample: Callable[[int], Counterexample],
    ) -> SuiteResult:
        """The most severe failures become the counterexamples. A NaN severity is the highest."""
        failed_indices = np.flatnonzero(failed)
        worst_indices = failed_indices[
            np.argsort(-np.nan_to_num(severity[failed_indices], nan=np.inf), kind="stable")[
                :_MAX_COUNTEREXAMPLES
            ]
        ]
        failures, cases = len(failed_indices), len(failed)
        bound = compute_upper_bound(failures, cases, 0.05)
        return cls(
            name,
            ~failed,
            cases,
            failures,
            failures / cases,
            bound,
            [build_counterexample(int(index)) for index in worst_indices],
        )

    def __bool__(self) -> bool:
        return self.failures == 0

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.passed, dtype)

    def __str__(self) -> str:
        lines = [
            f"{self.name}: {self.failures:,} of {self.cases:,} cases failed "
            f"({self.failure_rate:.3g}; "
            f"at most {self.upper_bound:.3g} with 95% confidence)"
        ]
        for example in self.counterexamples:
            change = "" if example.perturbed is None else f" -> {example.perturbed!r}"
            lines.append(
                f"  [{example.index}] {example.case!r}{change}: {example.expected!r}, found "
                f"{example.found!r}"
            )
        return "\n".join(lines)

    def require(self, max_rate: float | None = None) -> None:
        """Raise AssertionError on any failure or, with `max_rate`, if `upper_bound` exceeds it."""
        __tracebackhide__ = True
        if not (bool(self) if max_rate is None else self.upper_bound <= max_rate):
            raise AssertionError(str(self))


def require_same_length(**inputs: Sequence[Any] | Array) -> None:
    lengths = {name: len(values) for name, values in inputs.items()}
    if len(set(lengths.values())) > 1 or not all(lengths.values()):
        length_summary = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise GatesimError(
            f"a suite needs at least one case, and one value for each: {length_summary}."
        )


def check_tolerance(tolerance: float) -> None:
    if not tolerance >= 0:
        raise GatesimError(f"tolerance is {tolerance!r}, but should be 0 or more.")


def get_case(cases: Any, index: int) -> Any:
    """Return the case at a position of a list, an array, or a pandas or polars object."""
    if hasattr(cases, "iloc"):
        return cases.iloc[index]
    return cases.row(index, named=True) if hasattr(cases, "row") else cases[index]
