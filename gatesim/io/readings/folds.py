"""Ask for the design of cross-validation scores. This is the one rule that reads column names."""

import re

from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.gates.input_options import InputOptions
from gatesim.io.checks.check import define_input_check
from gatesim.io.columns import factorize_values, match_name
from gatesim.io.fold_columns import find_fold_columns
from gatesim.io.readings.context import read_context_columns
from gatesim.io.tables.table import Table
from gatesim.io.validation import ValidatedRows

_FOLD = re.compile(
    r"^((cv|k|test|outer|val|validation) ?)?(fold|split)( ?(id|idx|index|no|num\w*))?$"
)
_REPEAT = re.compile(r"\b(repeat|rep|repetition|replicate|run|seed|iteration|iter|trial|round)\b")
_MAX_SPLITS = 10_000


@define_input_check("design")
def check_fold_columns(options: InputOptions, table: Table) -> None:
    """The table has a row for each model, as scikit-learn's `cv_results_` has."""
    fold_options = options.model_copy(update={"design": "folds", "outcome": "split*_test_*"})
    if len(names := find_fold_columns(table, fold_options)) > 1:
        raise _build_error(f"{table.name} has a column for each split, such as {names[0]!r}")


@define_input_check("design")
def check_fold_rows(options: InputOptions, rows: ValidatedRows) -> None:
    """Out-of-fold results have many rows for each fold, and so are not refused."""
    if not (rows.records and options.scores and 1 < len(rows.sample) <= _MAX_SPLITS):
        return
    table = rows.records.table
    fold_names, repeat_names = (
        [name for name in table.column_names if match_name(name, pattern)]
        for pattern in (_FOLD, _REPEAT)
    )
    for fold in read_context_columns(rows.records, fold_names):
        codes, names = fold.codes, [fold.name]
        for repeat in read_context_columns(rows.records, repeat_names) if fold.pair_count else ():
            if repeat.pair_count:
                codes = factorize_values(codes * len(repeat.row_counts) + repeat.codes)[1].astype(
                    int
                )
                names.append(repeat.name)
        if codes.max() + 1 == len(codes):
            raise _build_error(
                f"{table.name} has one row for each {' and '.join(map(repr, names))}"
            )


def _build_error(finding: str) -> GatesimError:
    return GatesimError(
        t"{finding}. Cross-validation splits share training data, so their scores are not "
        t"independent: add {format_option('design', 'folds')} and "
        t"{format_option('test_share', 'S')}, which is 0.1 for ten folds. Otherwise state "
        t"{format_option('design', 'time')} or {format_option('design', 'independent')}."
    )
