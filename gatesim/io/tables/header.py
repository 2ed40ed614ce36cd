"""Find the header below title rows, in CSV files and workbooks."""

from collections.abc import Sequence
from statistics import mode

from gatesim.io.columns import normalize_name


def find_header(
    records: Sequence[Sequence[str]], expected_names: Sequence[str]
) -> tuple[tuple[int, bool, int], int]:
    """Return the score and the index of the first record with the most `expected_names`.

    The score is (matching names, whether the record is as wide as the table, the table's width).
    """
    expected, width = set(map(normalize_name, expected_names)), mode(map(len, records))
    scores = []
    for record in records:
        names = list(filter(None, map(normalize_name, record)))
        is_full_width = len(record) == width and len(names) > 1
        scores.append((len(expected.intersection(names)), is_full_width, width))
    return max(scores), scores.index(max(scores))
