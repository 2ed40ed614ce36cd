"""Errors that the user can correct. The command line prints these without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from gatesim.core.messages import Message, Text, join_messages

KeyPath = tuple[str | int, ...]


class GatesimError(ValueError):
    """Input that gatesim cannot use. The message names the cause and the fix."""

    def __init__(self, message: Text) -> None:
        self.message = Message(message)
        super().__init__(self.message)


class OptionError(GatesimError):
    """An invalid option, with its key path so that a file can report the line."""

    def __init__(self, message: Text, key_path: KeyPath = ()) -> None:
        super().__init__(message)
        self.key_path = key_path


class ChoiceError(GatesimError):
    """An error whose alternative fixes are listed on separate lines."""

    def __init__(self, *lines: Text) -> None:
        self.lines = [Message(line) for line in lines]
        super().__init__(join_messages("\n  ", self.lines))


class ImpossibleProcessError(GatesimError):
    """Parameters that are each valid, but that no process can have together."""


@contextmanager
def prefix_error_path(prefix: KeyPath) -> Iterator[None]:
    """Prepend `prefix` to the key path of any OptionError raised in the block."""
    try:
        yield
    except OptionError as error:
        raise OptionError(error.message, (*prefix, *error.key_path)) from None
