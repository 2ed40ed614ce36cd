"""Check for rows that are sorted by their results, and for dates that do not sort."""

import numpy as np

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, format_option
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks.check import define_input_check
from gatesim.io.columns import Column
from gatesim.io.numbers import parse_number


@define_input_check("numeric_dates")
def check_numeric_dates(options: InputOptions, column: Column) -> None:
    """`07.2023`, `31.01` and `01312024` sort by month or day, and `2024.10` before `2024.2`."""
    subsample = column.take_rows(slice(None, None, len(column) // 1000 + 1)).to_categorical()
    numbers = np.array([parse_number(text) for text in subsample.categories or ()])
    if len(numbers) <= 5 or not np.isfinite(numbers).all():
        return
    integers, fraction = np.divmod(numbers, 1)
    hundredths = (100 * fraction).round(6)
    is_date = [
        (integers <= 12) & (abs(fraction - 0.204) < 0.006),
        (abs(integers - 16) <= 15) & np.isin(hundredths, range(1, 13)),
        (integers > 10**4) & (integers < 32 * 10**6) & (abs(integers % 10**4 - 2040) < 60),
    ]
    # Months or weeks without a leading zero: 1 to 9 read as 10 to 90 hundredths.
    is_unpadded = (abs(integers - 2040) < 60) & np.isin(
        hundredths, [*range(10, 54), 60, 70, 80, 90]
    )
    has_leading_field = len(set(integers // 100 if integers[0] > 31 else integers)) > 1
    if (has_leading_field and any(map(np.all, is_date))) or (
        is_unpadded.all() and hundredths.max() >= 60 and (hundredths % 10).any()
    ):
        column.reject_row(
            0, "like a date that does not sort as a number", "Write dates as 2024-01-31."
        )


def find_sort_key(options: InputOptions, sample: Sample) -> str | None:
    """Return what the rows are sorted by, if that is their results or their labels."""
    if "sorted_rows" in options.waived_checks:
        return None
    noun = "outcome" if sample.is_binary else "results"
    for model, results in enumerate(sample.results):
        if _is_sorted(results):
            role = (
                "the champion"
                if model == 0
                else "the challenger"
                if len(sample.names) == 2
                else sample.names[model]
            )
            return f"{role}'s {noun}"
    if sample.label is not None and _is_sorted(sample.label):
        return "the label"
    for model in range(1, len(sample.names) if sample.metric.is_mean else 0):
        pair = sample.select_pair(0, model)
        if not _is_nonmonotonic(pair.take_rows(slice(2000)).compute_differences()) and _is_sorted(
            pair.compute_differences()
        ):
            return "which model wins"
    return None


def _is_nonmonotonic(values: Array) -> bool:
    return bool((values[1:] > values[:-1]).any() and (values[1:] < values[:-1]).any())


def _is_sorted(values: Array) -> bool:
    # The first rows decide nearly every case. Two outliers at an end can be a coincidence.
    if values.dtype.names:  # the probabilities of several classes have no order
        return False
    if len(values) < 6 or _is_nonmonotonic(values[:2000]) or _is_nonmonotonic(values):
        return False
    return all(np.count_nonzero(values != values[end]) >= 3 for end in (0, -1))


@define_input_check("sorted_rows")
def check_last_rows(
    options: InputOptions, sample: Sample, last_count: int, sort_keys: Array | None
) -> None:
    """The last rows must not have been selected by their results."""
    if last_count == len(sample):
        return
    cause, fix = sample.sorted_by, sample.order_fix
    if sort_keys is not None and sort_keys[-last_count] == sort_keys[-last_count - 1]:
        tied_rows = np.flatnonzero(sort_keys == sort_keys[-last_count])
        for model in range(1, len(sample.names)):
            if key := find_sort_key(
                options, sample.select_pair(0, model, slice(tied_rows[0], tied_rows[-1] + 1))
            ):
                cause = f"{key} among those with the same time"
                fix = Message(
                    t"include all tied rows, as "
                    t"{format_option('last', len(sample) - int(tied_rows[0]))} does"
                )
    if cause:
        raise GatesimError(
            t"{sample.source or 'the input'}: the rows are sorted by {cause}, so the last "
            t"{last_count:,} are not the most recent. Omit {format_option('last')}, or {fix}."
        )
