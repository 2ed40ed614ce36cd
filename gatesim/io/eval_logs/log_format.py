"""The interface between a tool's log format and the code that is common to all formats."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import Any

from gatesim.core.messages import Notice
from gatesim.io.json_streams import iterate_json_items
from gatesim.io.unpacking import InputFile


@dataclass(slots=True)
class LogSample:
    """One attempt at one item."""

    id: Any  # the tool's id for the item, which may be only its index in this run
    position: int  # a line number or an epoch, for messages
    question: str  # identifies the item in every run
    results: dict[str, Any]  # by metric; empty if the sample failed
    record: dict[str, Any]  # as the tool wrote it, for the fields that the options name
    # Dimensions of a log: `task`, `filter`, `provider`, `prompt.label` and the like.
    attributes: dict[str, str] = field(default_factory=dict)
    error: str = ""  # why a result is missing
    rejection: str = ""  # why its model cannot be compared at all, with the fix


@dataclass(frozen=True)
class LogFormat:
    """One tool's logs."""

    tool: str
    is_log: Callable[[InputFile], bool]
    read_samples: Callable[[LogFile], Iterator[LogSample]]
    item_template: str = "{id}"  # names an item in a message
    location_template: str = "{id}"  # names a sample, by `id` and `position`
    repeats_share_id: bool = True  # if so, one question under two ids is two items
    file_pattern: str = ""  # in a directory, a file that matches this glob must be a log
    filter_paths: Callable[[list[Path]], list[Path]] = list  # omits a directory's redundant logs


@dataclass(eq=False)
class LogFile:
    """A log. `read_samples` sets the fields that have defaults."""

    format: LogFormat
    source: InputFile
    incomplete_reason: str = ""
    attempt: tuple[str, str] | None = None  # the id that its retries share, and its start time
    reducer: str = ""  # how an item's repeats were combined, if not by their mean
    headline: str = ""  # the metric that the log declares as its main one
    # By metric: whether the log states that higher is better, and whether the tool defines it so.
    stated_directions: dict[str, bool] = field(default_factory=dict)
    default_directions: dict[str, bool] = field(default_factory=dict)
    # By metric: `log_likelihood`, `pooled` for lists of marks, or for (label, prediction) pairs
    # the name of a metric, or `pairs` if that is unknown. Numbers are otherwise averaged.
    aggregations: dict[str, str] = field(default_factory=dict)
    # By metric and filter: the tool's own aggregate, where it may not be the mean.
    reported_values: dict[tuple[str, str], float] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.source.name

    def add_notice(self, code: str, **parameters: Any) -> None:
        """Add a notice about this file, once even if its samples are read twice."""
        if (notice := Notice(code, {"file": self.name, **parameters})) not in self.notices:
            self.notices.append(notice)

    def iterate_json(self, prefix: str) -> Iterator[Any]:
        with self.source.path.open("rb") as stream:
            yield from iterate_json_items(self.name, stream, prefix)


type Run = list[LogFile]


def hash_text(text: str) -> int:
    """Return 64 bits, with which two of a million texts collide once in 37 million times."""
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "big", signed=True)
