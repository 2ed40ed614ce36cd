"""The results of finished tasks, stored next to the output until the output is written."""

import json
import logging
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import portalocker

from gatesim.core.arrays import Array
from gatesim.core.errors import GatesimError
from gatesim.io.files import append_line, translate_os_errors

_log = logging.getLogger("gatesim")


class Checkpoint:
    """An append-only file with one line per task.

    Each line's checksum covers the study's fingerprint. A line that is corrupt, or from another
    study, seed or engine, is ignored, and its task is recomputed.
    """

    def __init__(self, output: Path, fingerprint: str) -> None:
        self.path = output.with_name(f"{output.name}.{fingerprint}.checkpoint")
        self._fingerprint = fingerprint.encode()
        self._serialized_tallies: dict[bytes, bytes] = {}
        with translate_os_errors("write", self.path), self.path.open("a+b") as file:
            file.seek(0)
            for line in file:
                checksum, _, content = line.rstrip(b"\n").partition(b" ")
                if checksum == self._compute_checksum(content):
                    task_id, _, tallies = content.partition(b" ")
                    self._serialized_tallies[task_id] = tallies
        if self._serialized_tallies:
            _log.warning(
                f"Resuming from {len(self._serialized_tallies):,} finished tasks in {self.path}."
            )

    def _compute_checksum(self, content: bytes) -> bytes:
        return b"%08x" % zlib.crc32(self._fingerprint + content)

    def pop_tallies(self, task_id: str) -> Array | None:
        """Remove and return the stored tallies of the task, or None if it has none."""
        serialized = self._serialized_tallies.pop(task_id.encode(), None)
        return None if serialized is None else np.array(json.loads(serialized))

    def save_tallies(self, task_id: str, tallies: Array) -> None:
        content = f"{task_id} {json.dumps(tallies.tolist(), separators=(',', ':'))}"
        with translate_os_errors("write", self.path), self.path.open("a+b") as file:
            append_line(file, f"{self._compute_checksum(content.encode()).decode()} {content}")

    def remove_file(self) -> None:
        self.path.unlink(missing_ok=True)


@contextmanager
def lock_output(output: Path) -> Iterator[None]:
    """Exclude other runs from `output`. The lock file is opened for writing, as NFS requires."""
    path = output.with_name(f".{output.name}.lock")
    lock = portalocker.TemporaryFileLock(path, timeout=math.inf)
    with translate_os_errors("write", output):
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            try:
                lock.acquire()
            except portalocker.AlreadyLocked:
                _log.warning(f"Waiting for another run that is writing {output}.")
                lock.acquire(fail_when_locked=False)
        except portalocker.LockException as error:
            raise GatesimError(
                f"cannot lock {path}: {error}. Name an output on a file system that has locks."
            ) from None
    try:
        yield
    finally:
        lock.release()
