"""The start of a sweep: kernel compilation, and the estimate of `--dry-run`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import STICKY, THREE_RULES, build_sweep_runner
from benchmarks.results import Measurement, Target
from benchmarks.timing import GATESIM_ARGUMENTS, time_call, time_process

# Each has its replicates, which make it last about a second, its rows and its rules.
ESTIMATE_CASES = {
    "three rules, a million rows": (10**6, 10**6, THREE_RULES),
    "three rules, ten million rows": (100_000, 10**7, THREE_RULES),
    "`robust`, 99,991 rows": (5 * 10**6, 99_991, ["robust"]),
    "`sequential` at 200 looks, 20,000 rows": (3 * 10**6, 20_000, [{"sequential": {"every": 100}}]),
    "`robust` at 100 looks, 10,000 rows": (100_000, 10_000, [{"robust": {"every": 100}}]),
    "`mcnemar` after each of 5,000 rows": (50_000, 5000, [{"mcnemar": {"every": 1}}]),
}


def measure_compilation(directory: Path) -> Iterator[Measurement]:
    study = {"process": STICKY, "rows": 200, "rules": [*THREE_RULES, "robust"]}
    script = f"import gatesim; gatesim.sweep({study})"
    environment = {"NUMBA_CACHE_DIR": str(directory / "kernels")}
    cold_seconds, warm_seconds = (
        time_process(["-c", script], directory, **environment).seconds for _ in range(2)
    )
    job = "a tiny first sweep, which compiles its kernels"
    yield Measurement(job, cold_seconds, "the second", warm_seconds, Target("within", 3))


def measure_estimates(directory: Path) -> Iterator[Measurement]:
    for name, (replicates, row_count, rules) in ESTIMATE_CASES.items():
        study = {"process": STICKY, "rows": row_count, "rules": rules}
        (directory / "study.yaml").write_text(json.dumps(study | {"replicates": replicates}))
        command = [*GATESIM_ARGUMENTS, "sweep", "study.yaml", "--workers", 1, "--dry-run", "--json"]
        estimated_seconds = json.loads(time_process(command, directory).output)["seconds"]
        build_sweep_runner(study)(100)  # the estimate leaves out start-up, so load the kernels
        elapsed_seconds = time_call(partial(build_sweep_runner(study), replicates))
        yield Measurement(
            name, elapsed_seconds, "its estimate", estimated_seconds, Target("within", 2)
        )
