"""Progress on standard error: a bar on a terminal, and an occasional plain line elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

_BAR_DELAY_SECONDS = 1.0
_LINE_INTERVAL_SECONDS = 30.0
_is_enabled_by_default = False


def enable_progress() -> None:
    """Report the progress of every long job. Only the command line calls this."""
    global _is_enabled_by_default
    _is_enabled_by_default = True


@contextmanager
def report_progress(
    title: str, total: float | None = None, *, is_enabled: bool = False
) -> Iterator[Callable[[float], object]]:
    """Yield a function that adds an amount of completed work, out of `total` if that is known."""
    if not (is_enabled or _is_enabled_by_default):
        yield lambda amount: None
    elif sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"):
        from tqdm import tqdm

        class ProgressBar(tqdm):
            # tqdm's default lock holds a named semaphore, which leaks on an immediate exit.
            _lock = threading.RLock()

        fraction_format = "{percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} remaining"
        with ProgressBar(
            desc=title,
            total=total and total * (1 + 1e-9),  # a sum of floats can round above its total
            bar_format="{desc}: " + (fraction_format if total else "{n}, {elapsed} elapsed"),
            delay=_BAR_DELAY_SECONDS,
            leave=False,
        ) as bar:
            yield bar.update
    else:
        yield _ProgressLines(title, total).add_progress


def track_progress[Item](items: Collection[Item], title: str) -> Iterator[Item]:
    """Iterate over `items`, and report each as one unit of work."""
    with report_progress(title, len(items)) as advance:
        for item in items:
            yield item
            advance(1)


class _ProgressLines:
    """Writes at most one line in each `_LINE_INTERVAL_SECONDS`, with no control characters."""

    def __init__(self, title: str, total: float | None) -> None:
        self.title, self.total, self.completed = title, total, 0.0
        self.start_time = self.last_line_time = time.monotonic()

    def add_progress(self, amount: float) -> None:
        self.completed += amount
        now = time.monotonic()
        if now - self.last_line_time >= _LINE_INTERVAL_SECONDS:
            self.last_line_time = now
            status = f"{self.completed / self.total:.0%}" if self.total else f"{self.completed:.0f}"
            print(f"{self.title}: {status} after {now - self.start_time:.0f} s", file=sys.stderr)
