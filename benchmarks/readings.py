"""What the check of an undeclared design adds to a decision that promotes."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.results import Measurement, Target
from benchmarks.timing import GATESIM_ARGUMENTS, time_interleaved_processes


def measure_design_check(directory: Path) -> Iterator[Measurement]:
    for suffix, format_name in (("csv", "CSV"), ("parquet", "Parquet")):
        path = inputs.write_table(inputs.draw_features, 10**6, directory, suffix)
        arguments = [*GATESIM_ARGUMENTS, "decide", path, *inputs.PAIR_ARGUMENTS, "--outcomes"]
        undeclared_run, declared_run = time_interleaved_processes(
            arguments, [*arguments, "--design", "time"], directory=directory, repeat_count=5
        )
        yield Measurement(
            f"`gatesim decide` on a million rows of {format_name} with 50 extra columns",
            undeclared_run.seconds,
            "the same with `--design time`",
            declared_run.seconds,
            Target("at least", 0.75),
        )
