"""From a file name to a regular, uncompressed file: pipes, compression and text encodings."""

import bz2
import codecs
import gzip
import lzma
import sys
import uuid
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from gatesim.core import limits
from gatesim.core.errors import GatesimError
from gatesim.io.files import PathLike, decode_text, translate_os_errors

PARQUET_SIGNATURE = b"PAR1"
ARCHIVE_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # ZIP, and the container of .xls
_COMPRESSION_MODULES: dict[bytes, Any] = {
    b"\x1f\x8b": gzip,
    b"BZh": bz2,
    b"\xfd7zXZ\0": lzma,
    b"\x28\xb5\x2f\xfd": zstd,
    b"\x50\x2a\x4d\x18": zstd,  # a skippable frame, with which pzstd starts
}
_BLOCK_BYTES = 2**18


@dataclass(frozen=True)
class InputFile:
    """A regular, uncompressed file. If it is text, it is in UTF-8."""

    name: str  # as the user specified it
    path: Path
    prefix: bytes  # the first bytes, without a byte order mark or leading whitespace


def open_file(source: PathLike, scratch_directory: Path) -> InputFile:
    """`-` is standard input. A file that needs conversion is copied to `scratch_directory`."""
    name, path = str(source), Path(source)
    with translate_os_errors("read", name):
        if name == "-":
            name = "standard input"
            path = _copy_stream(sys.stdin.buffer, name, scratch_directory)
        elif not path.is_file():  # a pipe can be read only once
            path = _copy_stream(path.open("rb"), name, scratch_directory)
        for signature, module in _COMPRESSION_MODULES.items():
            if read_prefix(path).startswith(signature):
                try:
                    path = _copy_stream(module.open(path), name, scratch_directory)
                except EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zstd.ZstdError:
                    message = f"{name} is a damaged or truncated compressed file. Write it again."
                    raise GatesimError(message) from None
        is_binary = read_prefix(path).startswith((PARQUET_SIGNATURE, *ARCHIVE_SIGNATURES))
        if not is_binary and not _is_utf8(path):
            text = decode_text(path.read_bytes(), name)
            path = scratch_directory / uuid.uuid4().hex
            path.write_bytes(text.encode())
        return InputFile(name, path, read_prefix(path).removeprefix(codecs.BOM_UTF8).lstrip())


def list_files(directory: Path) -> list[Path]:
    """List recursively, without hidden files and writers' metadata such as `_SUCCESS`."""
    with translate_os_errors("read", directory):
        return [
            path
            for path in sorted(directory.rglob("*"))
            if path.is_file() and not any(map(_is_hidden, path.relative_to(directory).parts))
        ]


def read_prefix(path: Path, byte_count: int = _BLOCK_BYTES) -> bytes:
    with path.open("rb") as stream:
        return stream.read(byte_count)


def iterate_lines(file: InputFile) -> Iterator[str]:
    """Yield each line with its line end, which may be LF, CRLF or CR."""
    with file.path.open(encoding="utf-8-sig", newline="") as stream:
        while line := stream.readline(limits.MAX_LINE_BYTES):
            if len(line) == limits.MAX_LINE_BYTES:
                limit = f"the limit of {limits.MAX_LINE_BYTES:,} bytes"
                raise GatesimError(f"{file.name} has a line past {limit}.")
            yield line


def _is_hidden(name: str) -> bool:
    return name[0] == "." or (name[0] == "_" and "=" not in name)  # `_day=1` is a partition


def _copy_stream(stream: IO[bytes], name: str, scratch_directory: Path) -> Path:
    path = scratch_directory / uuid.uuid4().hex
    with stream, path.open("wb") as copy:
        while block := stream.read(_BLOCK_BYTES):
            if copy.tell() + copy.write(block) > limits.MAX_UNPACKED_BYTES:
                limit = f"the limit of {limits.MAX_UNPACKED_BYTES:,} bytes"
                raise GatesimError(f"{name} unpacks past {limit}.")
    return path


def _is_utf8(path: Path) -> bool:
    """A NUL byte is valid UTF-8, but in a table it indicates UTF-16 or binary data."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    with path.open("rb") as stream, suppress(UnicodeDecodeError):
        while (block := stream.read(_BLOCK_BYTES)) and b"\0" not in block:
            if not block.isascii() or decoder.getstate()[0]:
                decoder.decode(block)
        return not block and not decoder.getstate()[0]
    return False
