"""`decide` compared with the tests and scripts that it replaces."""

import timeit
from collections.abc import Iterator
from pathlib import Path

from scipy import stats

import gatesim
from benchmarks import inputs, peers
from benchmarks.inputs import PAIR_ARGUMENTS
from benchmarks.results import Measurement, Target
from benchmarks.timing import (
    GATESIM_ARGUMENTS,
    time_interleaved_calls,
    time_interleaved_processes,
    time_process,
)

_MEMORY_TARGET = Target("under", 1000)


def measure_decide(directory: Path) -> Iterator[Measurement]:
    old, new = (column.to_numpy() for column in inputs.draw_outcomes(1000)["old", "new"])
    calls = (
        lambda: gatesim.decide(old, new),
        lambda: stats.binomtest(60, 100, alternative="greater"),
    )
    gatesim_seconds, binomial_seconds = (
        min(timeit.repeat(call, number=100, repeat=5)) / 100 for call in calls
    )
    job, peer = "a warm `decide` on 1,000 rows", "ten calls of SciPy's `binomtest`"
    yield Measurement(job, gatesim_seconds, peer, 10 * binomial_seconds, is_in_docs=True)

    label, old, new = (column.to_numpy() for column in inputs.draw_probabilities(10**6))
    gatesim_seconds, delong_seconds = time_interleaved_calls(
        lambda: gatesim.decide(old, new, label=label, metric="roc_auc"),
        lambda: peers.compute_mlstatkit_p_value(label, old, new),
        repeat_count=2,
    )
    job, peer = "`decide` on the AUC of a million rows", "MLstatkit's `Delong_test`"
    yield Measurement(
        job, gatesim_seconds, peer, delong_seconds, Target("at least", 10), is_in_docs=True
    )


def measure_file_decisions(directory: Path) -> Iterator[Measurement]:
    peer = "pandas and statsmodels"
    for row_count in (10_000, 10_000_000):
        path = inputs.write_table(inputs.draw_outcomes, row_count, directory)
        gatesim_run, pandas_run, pyarrow_run = time_interleaved_processes(
            [*GATESIM_ARGUMENTS, "decide", path, *PAIR_ARGUMENTS, "--outcomes"],
            ["-c", peers.PANDAS_SCRIPT, path, "c"],
            ["-c", peers.PANDAS_SCRIPT, path, "pyarrow"],
            directory=directory,
            repeat_count=2,
        )
        job = f"`gatesim decide` on a CSV of {row_count:,} rows"
        target = Target("at least", 2)
        yield Measurement(
            job, gatesim_run.seconds, peer, pandas_run.seconds, target, is_in_docs=True
        )
    pyarrow_peer = f'{peer}, with `engine="pyarrow"`'
    yield Measurement(job, gatesim_run.seconds, pyarrow_peer, pyarrow_run.seconds, is_in_docs=True)
    yield Measurement(
        "its peak memory", gatesim_run.megabytes, peer, pandas_run.megabytes, _MEMORY_TARGET, "MB"
    )

    path = inputs.write_table(inputs.draw_probabilities, 10_000_000, directory, "parquet")
    for metric in ("f1", "roc_auc", "average_precision", "log_loss"):
        options = inputs.format_flags({"label": "y"} | inputs.get_metric_options(metric))
        gatesim_run = time_process(
            [*GATESIM_ARGUMENTS, "decide", path, *PAIR_ARGUMENTS, *options], directory
        )
        yield Measurement(
            f"`gatesim decide` on `{metric}`, 10,000,000 rows of Parquet", gatesim_run.seconds
        )
        yield Measurement(
            "its peak memory", gatesim_run.megabytes, target=_MEMORY_TARGET, unit="MB"
        )
