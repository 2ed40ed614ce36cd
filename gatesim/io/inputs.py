"""From files to a `Sample`: open each as a table or as evaluation logs, pair, and validate."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, Notice, format_option, format_value_list
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.eval_logs import Run, convert_runs, find_run
from gatesim.io.files import PathLike
from gatesim.io.fold_columns import HEADER_NAMES, find_fold_columns, pair_fold_columns
from gatesim.io.migrations import migrate_declaration
from gatesim.io.models import find_default_models, list_unassigned_columns, match_models
from gatesim.io.pairing import pair_by_id, pair_wide_table
from gatesim.io.readings.check import check_history
from gatesim.io.readings.folds import check_fold_columns, check_fold_rows
from gatesim.io.results import build_declaration_error
from gatesim.io.tables import open_table
from gatesim.io.tables.table import Table
from gatesim.io.unpacking import open_file
from gatesim.io.validation import ValidatedRows, build_sample, validate_rows
from gatesim.io.values import is_outcome_word

# An evaluation tool has already scored or parsed each answer, so these misreadings cannot occur.
_CHECKS_SKIPPED_FOR_LOGS = (
    "chance_level",
    "class_codes",
    "continuous_values",
    "missing_values",
    "placeholder",
    "total_row",
)


def read_files(
    files: Sequence[PathLike],
    options: InputOptions,
    *,
    is_history: bool = False,
    is_study: bool = False,
) -> Sample:
    """Read one table, or a file or directory for each model.

    In a history, a model's column may be empty before it existed, and no model need be named.
    """
    with open_rows(files, options, is_history=is_history, is_study=is_study) as rows:
        if is_history:
            check_history(options, rows)
        return rows.window


@contextmanager
def open_rows(
    files: Sequence[PathLike],
    options: InputOptions,
    *,
    is_history: bool = False,
    is_study: bool = False,
) -> Iterator[ValidatedRows]:
    """As `read_files`, but the tables' other columns can be read until the block ends."""
    _require_distinct_files(files)
    with TemporaryDirectory(prefix="gatesim-") as scratch_directory:
        sources = [
            Path(file) if os.path.isdir(file) else open_file(file, Path(scratch_directory))
            for file in files
        ]
        runs = {
            str(file): run
            for file, source in zip(files, sources, strict=True)
            if (run := find_run(source, Path(scratch_directory))) is not None
        }
        if len(runs) == len(files):
            sample = _read_runs(runs, options)
            yield ValidatedRows(sample, sample)
            return
        header_names = [*options.column_names, *(HEADER_NAMES if options.design == "folds" else ())]
        tables = [
            open_table(source, header_names)
            for file, source in zip(files, sources, strict=True)
            if str(file) not in runs
        ]
        if runs:
            raise GatesimError(
                f"{tables[0].name} is a table, and {next(iter(runs))} an evaluation log. "
                "Give only tables or only logs."
            )
        yield _read_tables(tables, options, is_history, is_study)


def read_study_file(file: PathLike, options: InputOptions) -> Sample:
    """Read the history that a study names, and log its notices."""
    options = options.model_copy(update=migrate_declaration(options.get_explicit_values()))
    sample = read_files([file], options, is_history=True, is_study=True)
    for notice in sample.notices:
        logging.getLogger("gatesim").warning(_format_study_warning(file, notice))
    return sample


def _format_study_warning(file: PathLike, notice: Notice) -> Message:
    """A sweep has no result that carries notices, so their parameters go to the logger."""
    if notice.code == "omitted_columns":
        return Message(
            t"{file}: the columns {format_value_list(notice.parameters['columns'], 10)} are not "
            t"read as models. {format_option('models', 'PATTERN')} names the models."
        )
    details = ", ".join(f"{name}={value!r}" for name, value in notice.parameters.items())
    return Message(f"{file}: {notice.code.replace('_', ' ')} ({details}).")


def _read_tables(
    tables: Sequence[Table], options: InputOptions, is_history: bool, is_study: bool
) -> ValidatedRows:
    table, notices = tables[0], list[Notice]()
    if not options.design and len(tables) == 1:
        check_fold_columns(options, table)
    # Outcome words need no declaration. Checking the head avoids a full read before the error.
    if (
        not options.is_declared
        and table.head
        and not any(is_outcome_word(text) for record in table.head for text in record)
    ):
        raise build_declaration_error(table.name)
    is_named = len(tables) > 1 or bool(options.model_names or options.models or options.model)
    if len(tables) == 1 and (fold_names := find_fold_columns(table, options)):
        paired = pair_fold_columns(table, options, fold_names, is_history=is_history)
    elif len(tables) > 1 or options.model:
        paired = pair_by_id(tables, options, is_history=is_history)
    else:
        candidates = list_unassigned_columns(table, options) if options.models else []
        models = match_models(candidates, options, table.name)
        if is_history and not is_named:
            models, notices = find_default_models(table, options, is_study)
        paired = pair_wide_table(table, options, models, is_history=is_history)
    rows = validate_rows(paired, options, is_history=is_history)
    if not options.design:
        check_fold_rows(options, rows)
    window = replace(
        rows.window,
        notices=(*notices, *rows.window.notices),
        has_named_models=is_named,
        challenger_count=len(options.challenger) if options.challenger and options.models else None,
    )
    return rows._replace(window=window)


def _read_runs(runs: Mapping[str, Run], options: InputOptions) -> Sample:
    converted = convert_runs(runs, options)
    log_options = converted.options.model_copy(
        update={"allow": (*options.waived_checks, *_CHECKS_SKIPPED_FOR_LOGS)}
    )

    def read_tables(tables: Sequence[Table]) -> Sample:
        paired = pair_by_id(tables, log_options, is_history=False)
        return build_sample(replace(paired, is_log=True), log_options, is_history=False)

    sample = read_tables(converted.tables)
    return replace(
        sample,
        reading=(*sample.reading, *converted.reading),
        notices=(*converted.notices, *sample.notices),
        input_options=options.get_explicit_values(),
        waived_checks=options.waived_checks,
        worst_case=read_tables(converted.worst_case_tables)
        if converted.worst_case_tables
        else None,
    )


def _require_distinct_files(files: Sequence[PathLike]) -> None:
    if not files:
        raise GatesimError("give one table, or the champion's file and then the challenger's.")
    for first, second in combinations(files, 2):
        both_exist = os.path.exists(first) and os.path.exists(second)
        if str(first) == str(second) or (both_exist and os.path.samefile(first, second)):
            raise GatesimError(f"{first} is named as both models. Give two different files.")
