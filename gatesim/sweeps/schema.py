"""The top-level keys of a study."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from gatesim.core import limits
from gatesim.core.errors import KeyPath, OptionError
from gatesim.core.messages import suggest_name
from gatesim.core.options import Integer, Name, Number, Options, RowCount, Seed
from gatesim.simulation.source import Window
from gatesim.sweeps.axes import check_axis_values

DEFAULT_REPLICATES = 100_000


class StudySettings(Options):
    """A study's top-level values. Its processes and rules are validated later."""

    title: Name | None = None
    seed: Seed = 0
    method: Literal["simulate", "exact"] = "simulate"
    replicates: Annotated[Integer, Field(ge=1, le=limits.MAX_REPLICATES)] | None = None
    precision: Annotated[Number, Field(ge=1e-5, le=0.1)] | None = None
    process: dict[str, Any] | None = None
    processes: Annotated[dict[str, dict[str, Any]], Field(min_length=1)] | None = None
    recorded: dict[str, Any] | None = None
    retrains: dict[str, Any] | None = None
    challengers: Annotated[Integer, Field(ge=1, lt=limits.MAX_MODELS)] = 1
    rows: tuple[RowCount, ...]
    windows: Any = "contiguous"
    pool: Annotated[Integer, Field(ge=1, le=limits.MAX_POOL)] | None = None
    rules: Any

    @field_validator("rows", mode="before")
    @classmethod
    def _wrap_scalar_rows(cls, rows: Any) -> Any:
        return rows if isinstance(rows, list) else [rows]

    @model_validator(mode="after")
    def _check_compatible_keys(self) -> Self:
        check_axis_values(self.rows, ("rows",))
        if sum(source is not None for source in (self.process, self.processes, self.recorded)) != 1:
            raise OptionError("give one of 'process', 'processes' and 'recorded'.", ("recorded",))
        if self.replicates and self.precision:
            raise OptionError("give 'replicates' or 'precision', not both.", ("precision",))
        if self.pool and self.pool < max(self.rows):
            raise OptionError(
                f"pool is {self.pool:,}, but should be at least the largest 'rows', "
                f"{max(self.rows):,}.",
                ("pool",),
            )
        if self.recorded is not None and self.pool:
            raise OptionError(
                "'recorded' draws random windows from the recording: remove 'pool'.", ("pool",)
            )
        if self.recorded is not None and self.method == "exact":
            raise OptionError(
                "'recorded' is replayed, and has no exact form: remove 'method'.", ("method",)
            )
        if self.recorded is not None and (self.retrains is not None or self.challengers > 1):
            message = "'retrains' and 'challengers' need a process, such as the kind 'resampled'."
            raise OptionError(message, ("recorded",))
        if self.retrains is not None and (
            self.precision or self.challengers > 1 or self.method == "exact"
        ):
            message = "'retrains' does not support 'precision', 'challengers' or 'method: exact'."
            raise OptionError(message, ("retrains",))
        return self

    @property
    def max_replicates(self) -> int:
        """The replicates per cell or, with `precision`, those that a rate of 0.5 requires."""
        if self.precision:
            return int(0.25 / self.precision**2) + 1
        return self.replicates or DEFAULT_REPLICATES


def parse_windows(value: Any, is_recorded: bool) -> list[Window]:
    specs = value if isinstance(value, list) else [value]
    windows = [
        window
        for index, spec in enumerate(specs)
        for window in _parse_window_spec(spec, ("windows", index), is_recorded)
    ]
    check_axis_values([window.label for window in windows], ("windows",))
    return windows


def _parse_window_spec(spec: Any, key_path: KeyPath, is_recorded: bool) -> list[Window]:
    window_kinds = ["contiguous", "random"] + ["sliding"] * is_recorded
    if spec in window_kinds:
        return [Window(spec)]
    if isinstance(spec, str) and re.fullmatch(r"spread_[0-9]{1,9}", spec):
        spec = {"spread": int(spec.removeprefix("spread_"))}
    if isinstance(spec, dict) and list(spec) == ["spread"]:
        steps = spec["spread"] if isinstance(spec["spread"], list) else [spec["spread"]]
        if all(
            isinstance(step, int) and step is not True and 1 <= step <= limits.MAX_ROWS
            for step in steps
        ):
            return [Window("spread", int(step)) for step in steps]
    if spec == "sliding":
        raise OptionError("sliding windows are for recordings; here use 'contiguous'.", key_path)
    raise OptionError(
        f"unknown window {spec!r}. {suggest_name(spec, [*window_kinds, '{spread: 10}'])}", key_path
    )
