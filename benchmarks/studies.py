"""The shipped studies as whole commands, against a row-by-row simulator and the last release."""

import subprocess
from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path

import gatesim
from benchmarks.results import Measurement, Target
from benchmarks.simulations import time_fastest_row_by_row
from benchmarks.timing import GATESIM_ARGUMENTS, ROOT, time_interleaved_processes, time_process
from gatesim.sweeps.grid import load_grid

STUDIES = ROOT / "studies"
RELEASE_NAME, RELEASE_COMMIT = "gatesim 0.3.0", "d1060c4"
RELEASE_TARGETS = {
    "sweep autocorr.yaml": 4,
    "sweep peeking.yaml": 6,
    "sweep robust_level.yaml": 4,
    "size --gain 0.002 --discordance 0.07 --rho 0.9": 3,
}


def measure_main_study(directory: Path) -> Iterator[Measurement]:
    study = STUDIES / "autocorr.yaml"
    grid, command = load_grid(study), [*GATESIM_ARGUMENTS, "sweep", study]
    row_count = prod(grid.shape[:2]) * sum(grid.settings.rows) * grid.job.replicates
    peer, window_seconds = time_fastest_row_by_row(5000, gatesim.Robust())
    runs = time_interleaved_processes(
        command, [*command, "--workers", 1], directory=directory, repeat_count=3
    )
    for suffix, run, target in zip(
        ("", ", on one worker"), runs, (Target("at least", 200), None), strict=True
    ):
        job = f"the main study, as a whole command with its report{suffix}"
        yield Measurement(
            job, run.seconds, peer, window_seconds / 5000 * row_count, target, is_in_docs=True
        )


def measure_against_release(directory: Path) -> Iterator[Measurement]:
    """The release comes from the repository's history, and runs on the same libraries."""
    release = directory / "release"
    archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT, "gatesim"], cwd=ROOT)
    release.mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=release, check=True)
    run_current = partial(time_process, directory=directory)
    run_release = partial(run_current, PYTHONPATH=str(release))
    run_release(
        [*GATESIM_ARGUMENTS, "size", "--gain", 0.02, "--discordance", 0.07]
    )  # compiles its kernels
    for job, ratio in RELEASE_TARGETS.items():
        command = [
            *GATESIM_ARGUMENTS,
            *(STUDIES / word if ".yaml" in word else word for word in job.split()),
        ]
        current, previous, repeated = (
            run(command).seconds for run in (run_current, run_release, run_current)
        )
        yield Measurement(
            f"`gatesim {job}`",
            min(current, repeated),
            RELEASE_NAME,
            previous,
            Target("at least", ratio),
        )
