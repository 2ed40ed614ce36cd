"""Sort keys from a column of numbers or times."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import numpy as np

from gatesim.core.arrays import Array
from gatesim.io.columns import WHITESPACE, Column
from gatesim.io.numbers import find_missing, parse_number, parse_numbers

_ISO_PREFIX = re.compile(r"[0-9]{4}[-/.][0-9]|[0-9]{8}T")
_CLOCK_SEPARATOR = re.compile(r"[ .T]+(?=[0-9]{1,2}:[0-9]{2})")
_CLOCK_FORMATS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p")
# Explicit formats, since format="mixed" swaps the day and the month from one row to the next.
_DATE_FORMATS = {
    "the day first": ("%d %m %Y", "%d %m %y"),
    "the month first": ("%m %d %Y", "%m %d %y"),
    "the year first": ("%y %m %d",),
}
_UNAMBIGUOUS_DATE_FORMATS = ("%Y %m %d",) + tuple(  # noqa: RUF005
    date_format.replace("%b", month).replace("%Y", year)
    for date_format in (
        "%d %b %Y",
        "%b %d %Y",
        "%a %b %d %Y",
        "%A %b %d %Y",
        "%a %d %b %Y",
        "%b %Y",
    )
    for month in ("%b", "%B")
    for year in ("%Y", "%y")
)
_YEAR = r"(?:FY ?)?(?P<year>[12][0-9]{3})"
_PERIOD = r"(?P<unit>Q|W|WK|WEEK) ?(?P<number>[0-9]{1,2})"
_PERIOD_PATTERNS = (
    re.compile(rf"{_YEAR} ?{_PERIOD}(?: ?(?P<weekday>[1-7]))?"),
    re.compile(rf"{_PERIOD} {_YEAR}"),
    re.compile(rf"(?P<number>[1-4])(?P<unit>Q) ?{_YEAR}"),
)
_DATE_PREFIX = re.compile(
    r"[0-9]{1,4}[-/.][0-9]{1,2}([-/.][0-9]{1,4}|$)|[0-9]{8}T"
    r"|(\w+,? )?([0-9]{1,2}\w{0,2}[-/. ])?"
    r"(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*\W+[0-9]"
)


def may_be_time(text: str) -> bool:
    """Return whether `text` is worth parsing as a time, which loads pandas."""
    text = text.strip(WHITESPACE).upper()
    return bool(_DATE_PREFIX.match(text)) or any(
        pattern.fullmatch(re.sub(r"[-/._ ]+", " ", text)) for pattern in _PERIOD_PATTERNS
    )


def sort_rows(column: Column) -> tuple[Array, Array, bool]:
    """Return the row indices in stable order, the keys in that order, and whether they are times.

    Dates that could have the day or the month first give an order, but no times.
    """
    column.reject_rows(find_missing(column), "empty")
    (name, keys), *alternatives = parse_sort_keys(column).items()
    row_indices = np.argsort(keys, kind="stable")
    for other_name, other_keys in alternatives:
        if not np.array_equal(row_indices, np.argsort(other_keys, kind="stable")):
            problem = f"ambiguous: the order differs between {name} and {other_name}"
            column.reject_rows(keys != other_keys, problem, "Write dates as 2024-01-31.")
    are_times = name != "numbers" and all(np.array_equal(keys, other) for _, other in alternatives)
    return row_indices, keys[row_indices], are_times


def parse_sort_keys(column: Column) -> dict[str, Array]:
    """Return the keys for each interpretation that fits every row: "numbers", or times in UTC."""
    if column.categories is None:
        return {"numbers": column.values}
    column = column.to_categorical()
    texts = [text.strip(WHITESPACE) for text in column.categories or ()]
    if all(re.fullmatch(r"-?[0-9]{1,99}", text) for text in texts):
        # Ranks, since a clock in nanoseconds has more digits than a float.
        ranks = np.unique(np.array(list(map(int, texts)), object), return_inverse=True)[1]
        return {"numbers": ranks[column.values]}
    if not np.isnan(parse_number(column.get_text(0))):
        return {"numbers": parse_numbers(column)}
    interpretations = {
        name: times[column.values] for name, times in _iterate_interpretations(texts)
    }
    column.reject_rows(
        min(map(np.isnat, interpretations.values()), key=np.count_nonzero),
        "not a number or a time in the format of the other rows",
        "Use one format in the column, such as 0.25 or 2024-01-31 14:00.",
    )
    return {name: times for name, times in interpretations.items() if not np.isnat(times).any()}


def _iterate_interpretations(texts: list[str]) -> Iterator[tuple[str, Array]]:
    """Yield each interpretation of `texts` as times, with NaT where it does not fit."""
    texts = [text.upper().removesuffix(" UTC").replace(",", ".") for text in texts]
    iso_times = _parse_times(
        [text if _ISO_PREFIX.match(text) else "" for text in texts], ["ISO8601"]
    )
    if not np.isnat(iso_times).any():
        yield "times", iso_times
        return
    # Dates and clock times are parsed separately, since each has few distinct values.
    parts = [[*_CLOCK_SEPARATOR.split(text, 1), "0:00"] for text in texts]
    normalized = {text: _normalize_date(text) for text in {part[0] for part in parts}}
    dates = [normalized[part[0]] for part in parts]
    clock_times = _parse_times([part[1] for part in parts], _CLOCK_FORMATS) - np.datetime64(
        "1900-01-01"
    )
    for name, formats in _DATE_FORMATS.items():
        times = _parse_times(dates, (*formats, *_UNAMBIGUOUS_DATE_FORMATS)) + clock_times
        yield name, np.where(np.isnat(iso_times), times, iso_times)


def _parse_times(texts: Sequence[str], formats: Sequence[str]) -> Array:
    """Parse each text with the first of `formats` that fits it."""
    import pandas as pd  # slow to load

    codes, distinct = pd.factorize(np.array(texts, object))
    result = np.full(len(distinct), np.datetime64("NaT", "ns"))
    for time_format in formats:
        if (is_pending := np.isnat(result)).any():
            times = pd.to_datetime(
                distinct[is_pending], format=time_format, utc=True, errors="coerce"
            )
            times = times.where((times.year > 1700) & (times.year < 2250))  # the range of "ns"
            result[is_pending] = times.tz_localize(None).as_unit("ns").to_numpy()
    return result[codes]


def _normalize_date(text: str) -> str:
    """Separate the parts with spaces, and replace a week or a quarter with its first day."""
    text = re.sub(r"[-/._ ]+", " ", re.sub(r"(?<=[0-9])(ST|ND|RD|TH)", "", text)).strip()
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _PERIOD_PATTERNS)), None)
    if match is None or int(match["number"]) > 53:
        return text
    year, number = int(match["year"]), int(match["number"])
    if match["unit"] == "Q":
        return f"{year} {3 * number - 2} 1"
    start, end = date.fromisocalendar(year, 1, 1), date.fromisocalendar(year + 1, 1, 1)
    day = start + timedelta(int(match.groupdict().get("weekday") or 1) - 1, weeks=number - 1)
    # strftime's %U and %W write weeks 0 and 53 that ISO 8601 lacks. They sort between the years.
    day = end - timedelta(2) if day >= end else max(day, start - timedelta(1))
    return f"{day:%Y %m %d}"
