"""Parse a column's text as outcomes, classes or groups."""

import re

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.sample import Groups
from gatesim.io.columns import WHITESPACE, Column, get_code_dtype
from gatesim.io.numbers import find_missing, parse_number

NO_VALUE = "(no value)"
INVALID_OUTCOME = -1
# These cannot be predicted classes, so they need no declaration.
OUTCOME_WORDS = dict.fromkeys(("pass", "passed", "correct", "c", "right"), 1) | dict.fromkeys(
    ("fail", "failed", "incorrect", "i", "wrong"), 0
)
_BOOLEAN_WORDS = dict.fromkeys(("true", "yes", "t", "y"), 1) | dict.fromkeys(
    ("false", "no", "f", "n"), 0
)
_INTEGER = re.compile(r"([+-]?[0-9]+)(?:,0{1,2}|\.0+)")  # 1,000 may be a thousand


def is_outcome_word(text: str) -> bool:
    return text.strip(WHITESPACE).lower() in OUTCOME_WORDS


def parse_outcome(text: str) -> int:
    """Return 1 for correct, 0 for incorrect, and otherwise `INVALID_OUTCOME`."""
    word = text.strip(WHITESPACE).lower()
    number = np.nan if "%" in word else parse_number(word.replace(",", "."))
    if number in (0, 1):
        return int(number)
    return OUTCOME_WORDS.get(word, _BOOLEAN_WORDS.get(word, INVALID_OUTCOME))


def parse_outcomes(column: Column) -> Array:
    """Return `parse_outcome` of each row."""
    if column.categories is not None:
        return column.map_text(parse_outcome, np.int8)
    codes = (column.values == 1).view(np.int8)
    codes[column.values != codes] = INVALID_OUTCOME
    return codes


def find_blank(column: Column) -> Array:
    """Return where a class or an id is absent. `NA` and `None` are names like any other."""
    if column.categories is None:
        return find_missing(column)
    return column.map_text(lambda text: not normalize_class(text), bool)


def normalize_class(text: str) -> str:
    """Return one spelling for a class, so that `1.0`, `1` and `true` are the same."""
    name = text.strip(WHITESPACE)
    integer = _INTEGER.fullmatch(name)
    name = {"true": "1", "false": "0", "nan": ""}.get(name.lower(), integer[1] if integer else name)
    return "0" if name == "-0" else name.removeprefix("+") if name[1:].isdigit() else name


def normalize_group(text: str) -> str:
    """Return an id or a group. `7.0` is `7`, as pandas writes integers in a column with gaps."""
    name = text.strip(WHITESPACE)
    return name[:-2] if name.endswith(".0") and name[:-2].lstrip("-").isdigit() else name


def encode_groups(column: Column) -> Groups:
    """Rows with no value form the group `NO_VALUE`."""
    column = column.to_categorical()
    names = [normalize_group(text) or NO_VALUE for text in column.categories or ()]
    codes_by_name = {name: code for code, name in enumerate(sorted(set(names)))}
    codes = np.array([codes_by_name[name] for name in names], get_code_dtype(len(codes_by_name)))
    return Groups(codes[column.values], list(codes_by_name))


class ClassEncoder:
    """Assigns class codes: first the labels', and then any others that models predict."""

    def __init__(self, label: Column) -> None:
        label = label.to_categorical()
        names = sorted({normalize_class(text) for text in label.categories or ()})
        # Case counts only where the labels themselves use it, as `a` and `A` do.
        self._is_case_sensitive = len({name.lower() for name in names}) < len(names)
        self._codes: dict[str, int] = {}
        self.names: list[str] = []
        self.label_codes = self.encode_column(label)
        self.label_names = self.names.copy()

    def encode_name(self, name: str) -> int:
        key = name if self._is_case_sensitive else name.lower()
        if self._codes.setdefault(key, len(self.names)) == len(self.names):
            self.names.append(name)
        return self._codes[key]

    def encode_column(self, column: Column) -> Array:
        column = column.to_categorical()
        names = [normalize_class(text) for text in column.categories or ()]
        if "" in names:
            column.reject_rows(find_blank(column), "empty")
        for name in sorted(names):  # so that the codes do not depend on the order of the rows
            self.encode_name(name)
        codes = np.array(list(map(self.encode_name, names)), get_code_dtype(len(self.names)))
        return codes[column.values]
