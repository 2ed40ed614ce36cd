"""Timers for a call, for one window of a simulator, and for a subprocess."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
GATESIM_ARGUMENTS = ("-m", "gatesim")

# The child reports its own peak: `getrusage` would include this process's memory.
_PEAK_MEMORY_WRAPPER = """
import atexit, runpy, sys
get_peak = lambda: next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line)
atexit.register(lambda: print("\\n" + get_peak(), file=sys.stderr))
mode, target = sys.argv[1:3]
del sys.argv[1:3]
runpy.run_module(target, run_name="__main__") if mode == "-m" else exec(target)
"""


def time_call(call: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the minimum seconds of `repeat_count` calls, each after clearing gatesim's caches."""
    min_seconds = np.inf
    for _ in range(repeat_count):
        clear_caches()
        start = time.perf_counter()
        call()
        min_seconds = min(min_seconds, time.perf_counter() - start)
    return min_seconds


def time_interleaved_calls(*calls: Callable[[], object], repeat_count: int = 3) -> list[float]:
    """Return each call's minimum seconds. Calls are interleaved, so system load affects all."""
    return np.min(
        [[time_call(call) for call in calls] for _ in range(repeat_count)], axis=0
    ).tolist()


def clear_caches() -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith("gatesim."):
            for value in list(vars(module).values()):
                getattr(value, "cache_clear", lambda: None)()


def time_window(run: Callable[[int], object], target_seconds: float) -> float:
    """Return the seconds per window, from a run of about `target_seconds` or 10**9 windows."""
    run(2)
    window_count = 16
    while True:
        # The minimum of two, since a longer run can reach a kernel that has yet to be compiled.
        elapsed_seconds = time_call(partial(run, window_count), 2)
        if elapsed_seconds >= target_seconds * 0.8 or window_count >= 10**9:
            return elapsed_seconds / window_count
        window_count = min(int(window_count * min(target_seconds / elapsed_seconds, 30)) + 1, 10**9)


class ProcessResult(NamedTuple):
    """The measurements of a completed subprocess."""

    seconds: float
    megabytes: float  # the peak of its main process
    output: str


def time_process(arguments: Sequence[object], directory: Path, **environment: str) -> ProcessResult:
    """Run Python in `directory`, with arguments that start with `-m` or `-c`. It needs Linux."""
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", _PEAK_MEMORY_WRAPPER, *map(str, arguments)],
        cwd=directory,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
    )
    elapsed_seconds = time.perf_counter() - start
    # `decide` exits with 1 when it keeps the champion.
    if process.returncode not in (0, 1) or "Traceback" in process.stderr:
        raise RuntimeError(f"{arguments} failed:\n{process.stderr}")
    return ProcessResult(
        elapsed_seconds, int(process.stderr.split()[-1]) * 1024 / 1e6, process.stdout
    )


def time_interleaved_processes(
    *commands: Sequence[object], directory: Path, repeat_count: int
) -> list[ProcessResult]:
    """As `time_interleaved_calls`, for subprocesses."""
    rounds = [
        [time_process(command, directory) for command in commands] for _ in range(repeat_count)
    ]
    return [min(runs) for runs in zip(*rounds, strict=True)]
