"""Reading text in any encoding, and writing files atomically."""

import json
import math
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import IO, Any

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Text

type PathLike = str | os.PathLike[str]


def decode_text(content: bytes, name: str) -> str:
    if b"\0" not in content:  # UTF-16 can be valid UTF-8
        with suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig")
    from charset_normalizer import from_bytes  # slow to load

    match = from_bytes(
        content, cp_isolation=["utf_16", "utf_16_le", "utf_16_be", "cp1252"], threshold=100
    ).best()
    if match is None or "\0" in str(match):
        raise GatesimError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252, or holds a NUL character. "
            "Save it as UTF-8 without NUL characters."
        )
    return str(match)


@contextmanager
def translate_os_errors(action: str, path: PathLike) -> Iterator[None]:
    """Convert an OSError to a GatesimError that names `action` and `path`."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise GatesimError(f"cannot {action} {path}: {reason}.") from None


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Write a temporary file and rename it, so that a failure leaves `path` unchanged."""
    target = Path(path).resolve()
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.tmp")
    with translate_os_errors("write", path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)


def write_new_files(contents: Mapping[Any, bytes]) -> None:
    """Write every file, or none if one already exists with different content."""
    for path, content in contents.items():
        with translate_os_errors("read", path):
            if Path(path).exists() and Path(path).read_bytes() != content:
                raise GatesimError(f"{path} exists already. Move it, or choose another path.")
    for path, content in contents.items():
        write_atomically(path, content)


def append_line(file: IO[bytes], line: str) -> None:
    """Append in one write, on a new line even if an earlier writer was killed mid-line."""
    with translate_os_errors("write", file.name):
        is_truncated = False
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            is_truncated = file.read(1) != b"\n"
        file.write(b"\n" * is_truncated + line.encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def reject_foreign_file(
    path: PathLike | None, signatures: Sequence[bytes], fix: Text, start: bytes = b""
) -> None:
    """Raise unless `path` is absent, empty, or begins with `start` and has one of `signatures`."""
    if path is None or not os.path.exists(path):
        return
    if not os.path.isfile(path):
        raise GatesimError(f"cannot write {path}: it is a directory or a device. Name a file.")
    with translate_os_errors("read", path), open(path, "rb") as file:
        content = file.read(2**24)
    if content and not (
        content.startswith(start) and any(signature in content for signature in signatures)
    ):
        cause = "exists already" + " and is not this kind of gatesim output" * bool(signatures)
        raise GatesimError(t"cannot overwrite {path}: the file {cause}. {fix}")


def reject_output_collision(output: PathLike | None, *inputs: PathLike | None) -> None:
    """Raise if `output` is the same path as one of `inputs`."""
    for source in inputs:
        if output and source and Path(output).resolve() == Path(source).resolve():
            raise GatesimError(f"{output} is also an input or another output. Choose another name.")


def get_public_fields(result: Any) -> dict[str, Any]:
    """Return a dataclass's fields, except the internal ones, which have `compare=False`."""
    return {field.name: getattr(result, field.name) for field in fields(result) if field.compare}


def to_json(value: Any) -> str:
    """Return strict JSON on one line, with null for NaN and infinity."""

    def convert_node(node: Any) -> Any:
        if is_dataclass(node):
            node = get_public_fields(node)
        elif hasattr(node, "to_dict"):
            node = node.to_dict()
        if isinstance(node, dict):
            return {key: convert_node(child) for key, child in node.items()}
        if isinstance(node, list | tuple):
            return [convert_node(child) for child in node]
        return None if isinstance(node, float) and not math.isfinite(node) else node

    return json.dumps(convert_node(value), default=lambda scalar: scalar.item())
