"""Durations as users write them, such as `28d`, `12h` or `4w`."""

import re
from datetime import timedelta
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, TypeAdapter, ValidationError

from gatesim.core import limits
from gatesim.core.options import RowCount

DAY = np.timedelta64(1, "D")
_UNIT_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_UNIT_NAMES = {"seconds": "s", "minutes": "min", "hours": "h", "days": "d", "weeks": "w"}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([a-z]+)")
_MAX_SECONDS = 100 * 366 * 86_400  # nanosecond times span only a few centuries
_SYNTAX = "a duration in s, min, h, d or w, such as 28d"


def parse_duration(duration: str) -> np.timedelta64:
    """`duration` has been validated as a `Duration`."""
    count, unit = re.split(r"(?=[a-z])", duration, maxsplit=1)
    return np.timedelta64(round(float(count) * _UNIT_SECONDS[unit] * 1e6), "us")


def _normalize_duration(value: Any) -> str:
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():f}s"
    match = _DURATION.fullmatch(value.strip().lower()) if isinstance(value, str) else None
    unit = match and _UNIT_NAMES.get(match[2].removesuffix("s") + "s", match[2])
    if not match or unit not in _UNIT_SECONDS:
        raise ValueError(f"should be {_SYNTAX}")
    if not 0 < float(match[1]) * _UNIT_SECONDS[unit] <= _MAX_SECONDS:
        raise ValueError("should be a duration above 0 and at most 100 years")
    return f"{float(match[1]):f}".rstrip("0").rstrip(".") + unit


def _parse_row_count_or_duration(value: Any) -> int | str:
    if isinstance(value, timedelta) or (isinstance(value, str) and value.strip()[-1:].isalpha()):
        return _normalize_duration(value)
    try:
        return TypeAdapter(RowCount).validate_python(value)
    except ValidationError:
        raise ValueError(f"should be from 1 to {limits.MAX_ROWS:,} rows, or {_SYNTAX}") from None


Duration = Annotated[str, BeforeValidator(_normalize_duration)]
RowCountOrDuration = Annotated[int | str, BeforeValidator(_parse_row_count_or_duration)]
