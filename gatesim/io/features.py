"""Tell the first model of a history of retrains from the feature columns beside it.

Both are complete, and later retrains are not. Names play no part.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.input_options import InputOptions
from gatesim.io.columns import Column
from gatesim.io.numbers import find_missing, parse_number
from gatesim.io.values import normalize_class, parse_outcomes

type ColumnReader = Callable[[Sequence[str]], Iterator[Column]]

_MIN_ROWS, _MAX_ROWS = 100, 5000  # on which columns are compared with a retrain
_MIN_AGREEMENT = 0.3  # three standard errors above chance on _MIN_ROWS rows
_MIN_AGREEMENT_RATIO = 2


def find_features(names: Sequence[str], read: ColumnReader, options: InputOptions) -> list[str]:
    """Return the complete columns other than the first model, or none if that is ambiguous.

    Position and values must point to the same column: the first model directly precedes the
    retrains, and agrees with the next one far more than any other complete column does.
    """
    is_complete = [not find_missing(column).any() for column in read(names)]
    if sum(is_complete) < 2 or all(is_complete) or not is_complete[0]:
        return []
    index = is_complete.index(False)
    (retrain,) = read([names[index]])
    row_indices = np.flatnonzero(~find_missing(retrain))[:_MAX_ROWS]
    if len(row_indices) < _MIN_ROWS:
        return []
    reference = _parse_values(retrain.take_rows(row_indices), options)
    candidates = [name for name, complete in zip(names, is_complete, strict=True) if complete]
    agreements = {
        name: _compute_agreement(_parse_values(column.take_rows(row_indices), options), reference)
        for name, column in zip(candidates, read(candidates), strict=True)
    }
    first_agreement = agreements.pop(names[index - 1])
    is_evident = first_agreement >= _MIN_AGREEMENT and all(
        first_agreement >= _MIN_AGREEMENT_RATIO * agreement for agreement in agreements.values()
    )
    return list(agreements) if is_evident else []


def _parse_values(column: Column, options: InputOptions) -> Array:
    """Return floats for scores, and otherwise values that can only be equal or not."""
    if options.reads_numbers:
        numbers = column.map_text(parse_number, float)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    if options.label:
        return column.map_text(lambda text: normalize_class(text).lower(), object)
    return parse_outcomes(column)


def _compute_agreement(values: Array, reference: Array) -> float:
    """Return Cohen's kappa, which for scores is weighted by their absolute difference."""
    shuffled = np.random.default_rng(0).permutation(reference)
    observed, expected = (
        np.nansum(abs(values - other))
        if values.dtype == float
        else np.count_nonzero(values != other)
        for other in (reference, shuffled)
    )
    return float(1 - observed / expected) if expected else 0.0
