"""The Markdown file of `decide`, which ends with the verdict or with the reason for a failure."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from gatesim.cli.spelling import spell_flags
from gatesim.core.errors import GatesimError
from gatesim.io.files import PathLike, translate_os_errors
from gatesim.reporting.text import escape_markdown


@contextmanager
def open_summary(path: PathLike) -> Iterator[Callable[[str], None]]:
    """Yield a function that appends text. If the block fails, the error replaces that text."""
    with translate_os_errors("write", path):
        file = open(path, "ab", buffering=0)  # noqa: SIM115
    start, written_count = 0, 0

    def append_text(text: str) -> None:
        nonlocal start, written_count
        with translate_os_errors("write", path):
            start, written_count = os.fstat(file.fileno()).st_size, 0
            content = ("\n" * (start > 0) + text + "\n").encode(errors="backslashreplace")
            while written_count < len(content):
                written_count += file.write(content[written_count:])

    with file:
        try:
            yield append_text
        except BaseException as error:
            # The first error is the one to report. A pipe cannot be truncated, and neither is a
            # file that another process has appended to.
            with suppress(OSError):
                if written_count and os.fstat(file.fileno()).st_size == start + written_count:
                    file.truncate(start)
            reason = (
                spell_flags(error.message)
                if isinstance(error, GatesimError)
                else type(error).__name__
            )
            with suppress(GatesimError):
                append_text(f"### gatesim: failed\n\n{escape_markdown(reason)}\n")
            raise
