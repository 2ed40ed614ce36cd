"""Parse localized numbers: decimal commas, thousands separators and percentages."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from gatesim.core.arrays import Array
from gatesim.io.columns import WHITESPACE, Column

MISSING_WORDS = frozenset(("", "nan", "na", "n/a", "null", "none", "#n/a"))
_MAX_MAGNITUDE = np.float64(1e50)  # so that sums of powers stay finite
_AMBIGUOUS_SEPARATOR = (
    "one number with a decimal point and another with a decimal comma",
    "Write numbers without thousands separators and with a decimal point, in a comma-separated "
    "file.",
)
_NUMERIC_WORDS = {"true": 1.0, "false": 0.0} | {
    word: float(word) for word in ("inf", "-inf", "infinity", "-infinity")
}
_GROUPED_INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,2}(\.[0-9]{3})*)")
_TRANSLATION = str.maketrans({"\u2212": "-"} | dict.fromkeys(WHITESPACE + "\u202f'_%"))
_PATTERNS = {
    separators: re.compile(
        rf"[+-]?(?=[{separators[0]}]?[0-9])([1-9][0-9]{{0,2}}([{separators[1]}][0-9]{{3}})+|[0-9]*)"
        rf"([{separators[0]}][0-9]*)?(e[+-]?[0-9]+)?"
    )
    for separators in (".,", ",.")  # the decimal separator, then the thousands separator
}


def find_missing(column: Column) -> Array:
    """Return a mask of the rows that have no number or result."""
    if column.categories is None:
        return column.values != column.values
    return column.map_text(is_missing_text, bool)


def is_missing_text(text: str) -> bool:
    return text.strip(WHITESPACE).lower() in MISSING_WORDS


def parse_number(text: str) -> float:
    """Return the number that `text` represents with either decimal separator, or NaN."""
    number = _parse_with_separators(text, ".,")
    return number if number == number else _parse_with_separators(text, ",.")


def parse_numbers(column: Column) -> Array:
    """Return finite float64 values, or float32 if the column is stored so."""
    column.reject_rows(find_missing(column), "empty")
    numbers = column.values if column.categories is None else _parse_text(column.to_categorical())
    if numbers.dtype != np.float32:
        numbers = numbers.astype(float, copy=False)
    if not max(-numbers.min(initial=0), numbers.max(initial=0)) < _MAX_MAGNITUDE:
        column.reject_rows(abs(numbers) >= _MAX_MAGNITUDE, "not a finite score")
    return numbers


def reject_ambiguous_grouping(columns: Sequence[Column]) -> None:
    """Raise if the columns together look like integers with points between thousands.

    `1.234` beside `987` may be 1234 in a file that does not separate its fields with commas.
    """
    if not all(column.may_have_thousands_separators for column in columns):
        return
    columns = [column.to_categorical() for column in columns]
    texts = [text for column in columns for text in column.categories or ()]
    if has_only_grouped_integers(texts) and any(
        "." not in text for text in texts if not is_missing_text(text)
    ):
        for column in columns:
            column.reject_rows(
                column.map_text(lambda text: "." in text, bool), *_AMBIGUOUS_SEPARATOR
            )


def has_only_grouped_integers(texts: Iterable[str]) -> bool:
    """Return whether every value could be an integer with points between its thousands."""
    return all(
        _GROUPED_INTEGER.fullmatch(text.strip(WHITESPACE)) or is_missing_text(text)
        for text in texts
    )


def _parse_text(column: Column) -> Array:
    """A column may use a decimal point or a decimal comma, but only one."""
    has_comma = column.map_text(lambda text: "," in text, bool)
    interpretations = [column.map_text(partial(_parse_with_separators, separators=".,"), float)]
    if has_comma.any() or np.isnan(interpretations[0]).any():
        interpretations.append(
            column.map_text(partial(_parse_with_separators, separators=",."), float)
        )
    is_invalid = min(map(np.isnan, interpretations), key=np.count_nonzero)
    column.reject_rows(is_invalid, "not a number", "Use one number format, such as 0.25.")
    numbers, *alternatives = (
        candidate for candidate in interpretations if not np.isnan(candidate).any()
    )
    if alternatives and column.prefers_decimal_comma and has_comma.all():
        numbers = alternatives[0]
    elif alternatives:
        column.reject_rows(numbers != alternatives[0], *_AMBIGUOUS_SEPARATOR)
    if len(interpretations) == 1:
        reject_ambiguous_grouping([column])
    is_percentage = column.map_text(lambda text: "%" in text, bool)
    if not is_percentage.any():
        return numbers
    column.reject_rows(
        ~is_percentage,
        "not a percentage, unlike other rows",
        "Use percentages in every row or none.",
    )
    return numbers / 100


def _parse_with_separators(text: str, separators: str) -> float:
    text = text.translate(_TRANSLATION).lower()
    if _PATTERNS[separators].fullmatch(text):
        return float(text.replace(separators[1], "").replace(separators[0], "."))
    return _NUMERIC_WORDS.get(text, np.nan)
