"""The protocol of a source, and the windows that can be taken from one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gatesim.core.arrays import Array
from gatesim.gates.batches import RowBatch
from gatesim.gates.checks import NO_CHECKS, Checks
from gatesim.gates.scale import Scale


class Source(Protocol):
    """Anything that draws windows of rows. The row engine needs no more than this.

    A source whose rows have slices or labels also has `checks`; see `get_source_checks`.
    """

    @property
    def scale(self) -> Scale:
        """The kind of metric that its rows are in."""

    @property
    def gain(self) -> float:
        """The mean of a row."""

    def draw_windows(
        self, row_count: int, window_count: int, rng: np.random.Generator, /
    ) -> RowBatch:
        """Return independent windows of consecutive rows."""


class Stream(Source, Protocol):
    """A source whose rows continue in time, so that a window can also skip some."""

    @property
    def variance(self) -> float:
        """Of one row."""

    def compute_inflation(self, row_count: int, /) -> float:
        """Return the variance of a window's sum, relative to that of independent rows."""

    def take_every(self, step: int, /) -> Stream:
        """Return the stream of every `step`-th row."""

    def shuffle_rows(self) -> Stream:
        """Return a stream of independent rows with the same distribution."""


def get_source_checks(source: Source) -> Checks:
    """Return the checks that a gate has on this source's rows."""
    return getattr(source, "checks", NO_CHECKS)


@dataclass(frozen=True)
class Window:
    """Which rows of a stream a window takes."""

    kind: str  # contiguous, sliding, spread or random
    step: int = 1  # between the rows of a spread window

    @property
    def label(self) -> str:
        return f"spread_{self.step}" if self.kind == "spread" else self.kind

    def build_source(self, stream: Stream, pool: int | None = None) -> Source:
        """A random window is drawn from a `pool` of so many rows, or from an endless stream."""
        if self.kind == "random":
            return Pool(stream, pool) if pool else stream.shuffle_rows()
        return stream.take_every(self.step) if self.step > 1 else stream


@dataclass(frozen=True)
class Pool:
    """Rows in random order, and without replacement, from a new segment of `size` rows."""

    stream: Source
    size: int

    @property
    def scale(self) -> Scale:
        return self.stream.scale

    @property
    def gain(self) -> float:
        return self.stream.gain

    @property
    def checks(self) -> Checks:
        return get_source_checks(self.stream)

    def draw_windows(self, row_count: int, window_count: int, rng: np.random.Generator) -> RowBatch:
        pools = (
            self.stream.draw_windows(self.size, 1, rng).differences[0] for _ in range(window_count)
        )
        return RowBatch(np.array([rng.choice(pool, row_count, replace=False) for pool in pools]))


def draw_challengers(
    source: Source, row_count: int, window_count: int, rng: np.random.Generator, count: int
) -> RowBatch:
    """Return the windows of each of `count` challengers of one champion in turn.

    The first has the source's gain, and no other is better than the champion. Since they share the
    champion's results, their difference sums have a correlation of a half.
    """
    batch = source.draw_windows(row_count, window_count * (count + 1), rng)
    streams: Array = batch.differences.reshape(window_count, count + 1, row_count)
    shared, gain = streams[:, :1], source.gain
    if source.scale.is_binary:
        # Mixing streams row by row would change their runs. So the challengers share the second
        # half of the window, and have independent first halves.
        differences = streams[:, :count].copy()
        differences[:, 1:, row_count // 2 :] = shared[..., row_count // 2 :]
        if gain > 0:  # the other challengers have enough wins turned into losses to be equal
            is_win = differences[:, 1:] == 1
            is_flipped = rng.random(is_win.shape, np.float32) * is_win.mean() < gain / 2
            differences[:, 1:] -= 2 * (is_win & is_flipped).view(np.int8)
    else:
        differences = (shared + streams[:, 1:] - 2 * gain) / np.sqrt(2) + min(gain, 0)
        differences[:, 0] += max(gain, 0)
    support = None if batch.support is None else np.tile(batch.support[:: count + 1], count)
    return RowBatch(differences.swapaxes(0, 1).reshape(-1, row_count), support=support)
