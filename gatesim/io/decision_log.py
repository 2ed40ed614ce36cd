"""The decision log: one JSON line for each decision. It is read as a stream."""

import json
import logging
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Notice
from gatesim.core.sample import Sample
from gatesim.gates.rules.rule import Rule
from gatesim.io.files import PathLike, append_line, get_public_fields, to_json, translate_os_errors
from gatesim.io.log_counters import LookCounter, TryCounter
from gatesim.io.provenance import get_versions

LOG_VERSION = 1
_REQUIRED_KEYS = {
    "log_version",
    "time",
    "rule",
    "rows",
    "verdict",
    "gap",
    "p_value",
    "inputs",
    "tags",
}


class LogTransaction(ExitStack):
    """A log's path. An entry recorded within its `with` block is removed if the block fails.

    The log stays locked from the entry until the block ends, so no other run sees that entry.
    """

    def __init__(self, path: PathLike) -> None:
        super().__init__()
        self.path = os.fspath(path)

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path


def record_decision[Decision](
    path: PathLike,
    build_decision: Callable[[list[Notice]], Decision],
    window: Sample,
    *,
    rule: Rule,
    planned_row_count: int | None,
    tries: int | None,
    tags: Mapping[str, str],
) -> Decision:
    """Append and return the dataclass that `build_decision` makes from the log's notices."""
    tags = {str(key): str(value) for key, value in tags.items()}
    with ExitStack() as stack, translate_os_errors("write", path):
        transaction = path if isinstance(path, LogTransaction) else stack
        descriptor = transaction.enter_context(_lock_log(path))
        look_counter = LookCounter(rule, planned_row_count, window, tags)
        # A second file object, so that its buffer is gone before a failed write is truncated.
        with (
            open(path, "a+b", opener=lambda *_: os.dup(descriptor)) as file,
            TryCounter(tries, rule.level, window, tags) as try_counter,
        ):
            file.seek(0)
            for entry in _iterate_entries(file, path):
                look_counter.add_entry(entry)
                try_counter.add_entry(entry)
            decision = build_decision([*look_counter.get_notices(), *try_counter.check_tries(path)])
            fields = get_public_fields(decision)
            entry = {
                "log_version": LOG_VERSION,
                "time": datetime.now(UTC).isoformat(timespec="seconds"),
                **fields,
                "slices": [item for item in fields["slices"] if item.blocks or item.dropped],
                "holdout": try_counter.holdout,
                "tries": tries,
                "tags": tags,
                "versions": get_versions("numpy", "scipy"),
            }
            append_line(file, to_json(entry))
    return decision


@contextmanager
def _lock_log(path: PathLike) -> Iterator[int]:
    """Yield the locked log's file descriptor. On an exception, restore the log's length."""
    import portalocker

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a+b", buffering=0) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            raise GatesimError(f"cannot write {path}: a decision log must be a regular file.")
        # The lock is on the log itself, so whoever may write it can take the lock.
        portalocker.lock(file, portalocker.LOCK_EX)
        length = file.seek(0, os.SEEK_END)
        try:
            yield file.fileno()
        except BaseException:
            with translate_os_errors("remove this failed run's entry from", path):
                if file.seek(0, os.SEEK_END) != length:
                    file.truncate(length)
                    os.fsync(file.fileno())
            raise


def read_log(path: PathLike) -> list[dict[str, Any]]:
    """Read a decision log.

    Parameters
    ----------
    path : path
        The file that `decide` was given as `log`.

    Returns
    -------
    list of dict
        Every complete entry, oldest first. A line truncated by a killed process is skipped,
        with a warning to the logger "gatesim".

    Examples
    --------
    >>> import gatesim
    >>> _ = gatesim.decide([0, 1] * 20, [1, 1] * 20, log="decisions.jsonl")
    >>> [entry["verdict"] for entry in gatesim.read_log("decisions.jsonl")]
    ['promote']
    """
    with translate_os_errors("read", path), open(path, "rb") as file:
        return list(_iterate_entries(file, path))


def _iterate_entries(lines: Iterable[bytes], path: PathLike) -> Iterator[dict[str, Any]]:
    malformed_count, first_malformed_line, has_entries, has_other_content = 0, 0, False, False
    for line_number, line in enumerate(lines, start=1):
        try:
            entry = json.loads(line)
        except ValueError, RecursionError:
            entry = None
        if isinstance(entry, dict) and entry.keys() >= _REQUIRED_KEYS:
            if entry["log_version"] not in range(1, LOG_VERSION + 1):
                raise GatesimError(
                    f"{path}, line {line_number}: a newer log format. Upgrade gatesim."
                )
            has_entries = True
            yield entry
        elif line.strip():
            malformed_count += 1
            first_malformed_line = first_malformed_line or line_number
            entry_prefix = b'{"log_version"'
            has_other_content |= entry is not None or not entry_prefix.startswith(
                line.rstrip()[: len(entry_prefix)]
            )
    if has_other_content and not has_entries:
        raise GatesimError(
            f"{path} is not a decision log (see line {first_malformed_line}). Name another file."
        )
    if malformed_count:
        logging.getLogger("gatesim").warning(
            f"{path}: skipped {malformed_count:,} damaged line(s), the first at line "
            f"{first_malformed_line}."
        )
