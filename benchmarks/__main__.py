"""Time gatesim, and write benchmarks/README.md and docs/performance.md.

With the names of some parts, time only those, and only print their results.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.pages import write_pages
from benchmarks.parts import PARTS
from benchmarks.results import Result, format_table_row


def run_part(name: str, directory: Path) -> list[Result]:
    """Return the results of one part, and print each when it is measured."""
    print(f"\n{name}: {PARTS[name].title}", flush=True)
    start, results = time.perf_counter(), []
    for result in PARTS[name].measure(directory):
        print(format_table_row(result.format_cells()), flush=True)
        results.append(result)
    print(f"({time.perf_counter() - start:.0f} s)")
    return results


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    part_names = parser.parse_args().parts
    if unknown_names := [name for name in part_names if name not in PARTS]:
        parser.error(f"unknown part {unknown_names[0]!r}. The parts are {', '.join(PARTS)}.")
    with TemporaryDirectory() as directory:
        results = {name: run_part(name, Path(directory)) for name in part_names or PARTS}
    if not part_names:
        write_pages(results)


if __name__ == "__main__":
    main()
