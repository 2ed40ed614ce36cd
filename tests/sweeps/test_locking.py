"""One run at a time writes an output."""

import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatesim import GatesimError
from gatesim.sweeps.checkpoint import lock_output

fcntl = pytest.importorskip("fcntl")


def patch_lock(monkeypatch, function):
    monkeypatch.setattr("portalocker.portalocker.LOCKER", function)


def test_the_lock_is_exclusive_and_its_file_is_removed(tmp_path, caplog):
    events = []

    def run_under_lock(_):
        with lock_output(tmp_path / "result.nc"):
            events.append("enter")
            time.sleep(0.2)
            events.append("exit")

    with ThreadPoolExecutor(3) as executor:
        list(executor.map(run_under_lock, range(3)))
    assert events == ["enter", "exit"] * 3
    assert "Waiting for another run" in caplog.text
    assert not list(tmp_path.iterdir())


def test_the_lock_file_is_writable_as_nfs_requires(tmp_path, monkeypatch):
    modes = []
    patch_lock(monkeypatch, lambda file, _: modes.append(fcntl.fcntl(file, fcntl.F_GETFL)))
    with lock_output(tmp_path / "result.nc"):
        assert modes[0] & (os.O_WRONLY | os.O_RDWR)


def test_a_file_system_without_locks_fails_without_waiting(tmp_path, monkeypatch, caplog):
    def raise_no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    patch_lock(monkeypatch, raise_no_locks)
    with (
        pytest.raises(GatesimError, match=r"cannot lock .*No locks available"),
        lock_output(tmp_path / "result.nc"),
    ):
        pass
    assert "Waiting" not in caplog.text
