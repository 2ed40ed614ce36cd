"""Features with no peer, in Python and as commands, at a base size and at ten times that size."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gatesim
from benchmarks import inputs
from benchmarks.inputs import STICKY, THREE_RULES
from benchmarks.results import Scaling
from benchmarks.timing import GATESIM_ARGUMENTS, time_call, time_process

_PAIR_OPTIONS = {"champion": "old", "challenger": "new"}


class Job(NamedTuple):
    """One workload, as a call and as the arguments of a command."""

    call: Callable[[], object]
    arguments: list[Any]


def build_jobs(directory: Path, scale: int) -> dict[str, Job]:
    """Return the jobs, with `scale` times the base replicates or rows."""

    def build_sweep_job(name: str, **study: Any) -> Job:
        path = directory / f"{name}_{scale}.yaml"
        path.write_text(json.dumps({"rows": 2000, "rules": THREE_RULES} | study))
        return Job(partial(gatesim.sweep, path, workers=1), ["sweep", path, "--workers", 1])

    def build_decide_job(*files: Path, **options: Any) -> Job:
        call = partial(gatesim.decide_files, *files, **_PAIR_OPTIONS, outcomes=True, **options)
        return Job(
            call, ["decide", *files, "--outcomes", *inputs.format_flags(_PAIR_OPTIONS | options)]
        )

    def build_size_job(**options: Any) -> Job:
        return Job(partial(gatesim.size, **options), ["size", *inputs.format_flags(options)])

    csv, parquet, json_lines = (
        inputs.write_table(inputs.draw_outcomes, 100_000 * scale, directory, suffix)
        for suffix in ("csv", "parquet", "ndjson")
    )
    return {
        "`sweep`: 200,000 windows of scores": build_sweep_job(
            "scores",
            process={"kind": "scores", "sd": 1, "rho": 0.5},
            rules=["paired", "robust"],
            replicates=200_000 * scale,
        ),
        "`sweep`: exact rates at 10 looks, 2,000 rows": build_sweep_job(
            "exact",
            process=STICKY,
            rows=2000 * scale,
            rules=[{"sequential": {"looks": 10}}],
            method="exact",
        ),
        "`sweep`: a replay of 100,000 rows": build_sweep_job(
            "replay",
            recorded={"file": str(csv), "pairs": [["old", "new"]]},
            rows=[200, 1000],
            windows=["contiguous", "sliding", "spread_5", "random"],
            rules=["mcnemar", "robust"],
        ),
        "`size`: `robust`, rho 0.5, gain 0.004": build_size_job(
            gain=0.004 / scale**0.5, discordance=0.07, rho=0.5
        ),
        "`decide`: 100,000 rows of JSON Lines": build_decide_job(json_lines),
        "`decide`: 100,000 rows in 30 slices": build_decide_job(csv, slices="region"),
        "`decide`: 100,000 rows, ordered and clustered": build_decide_job(
            csv, order="id", cluster="region"
        ),
        "`decide`: 100,000 rows in two files": build_decide_job(csv, parquet, id="id"),
        "`audit`: 100,000 rows": Job(
            lambda: gatesim.audit(gatesim.read(csv, **_PAIR_OPTIONS, outcomes=True)),
            ["audit", csv, "--outcomes", *inputs.PAIR_ARGUMENTS],
        ),
    }


def measure_features(directory: Path) -> Iterator[Scaling]:
    base_jobs, scaled_jobs = build_jobs(directory, 1), build_jobs(directory, 10)
    for name, job in base_jobs.items():
        job_pair = job, scaled_jobs[name]
        processes = [
            time_process([*GATESIM_ARGUMENTS, *variant.arguments], directory)
            for variant in job_pair
        ]
        python_seconds = [time_call(job.call, 2), time_call(scaled_jobs[name].call)]
        command_seconds, megabytes, _ = zip(*processes, strict=True)
        yield Scaling(name, python_seconds, command_seconds, megabytes)
