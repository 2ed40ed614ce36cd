"""Extract some records of a file that has one on each line, without parsing the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gatesim.core.arrays import Array
from gatesim.io.unpacking import InputFile

_BLOCK_BYTES = 2**19
_MAX_EXTRACTED_FRACTION = 0.2  # of the records; more are read faster in one pass


@contextmanager
def extract_lines(
    file: InputFile, body_offset: int, record_indices: Array, record_count: int
) -> Iterator[InputFile | None]:
    """Yield a file with the header and these records, or None if the lines are not the records."""
    if len(record_indices) > _MAX_EXTRACTED_FRACTION * record_count:
        yield None
        return
    with file.path.open("rb") as stream:
        lines, line_count = [stream.read(body_offset)], 0
        while block := stream.read(_BLOCK_BYTES):
            line_ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n")) + 1
            edges = np.concatenate([[0], line_ends, [len(block)]])
            last_line = block[edges[-2] :] + stream.readline()
            end_count = line_count + len(line_ends)
            first, last = record_indices.searchsorted([line_count, end_count])
            selected = record_indices[first:last] - line_count
            lines += (block[edges[index] : edges[index + 1]] for index in selected.tolist())
            if last_line and end_count in record_indices[last : last + 1]:
                lines.append(last_line)
            line_count = end_count + bool(last_line)
    if line_count != record_count:
        yield None
        return
    with TemporaryDirectory(prefix="gatesim-") as directory:
        path = Path(directory, "records")
        path.write_bytes(b"".join(lines))
        yield InputFile(file.name, path, file.prefix)
