"""Interruption, resumption and clusters, tested with real processes."""

import os
import pty
import re
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import gatesim
from gatesim import GatesimError
from gatesim.io.documents import to_yaml
from gatesim.sweeps.grid import load_grid
from gatesim.sweeps.runner import allocate_sums
from gatesim.sweeps.tasks import plan_next_round
from tests.support import COMMAND, ELEC2

STUDY = {
    "title": "s",
    "replicates": 5e6,
    "process": {"discordance": 0.1, "rho": [0, 0.3, 0.6, 0.9]},
    "rows": 500,
    "rules": ["robust"],
}
MANY_CELL_STUDY = {
    "title": "s",
    "replicates": 100,
    "process": {
        "discordance": [index / 100 for index in range(1, 76)],
        "rho": [index / 100 for index in range(70)],
    },
    "rows": 40,
    "rules": ["naive"],
}


@pytest.fixture(scope="module")
def uninterrupted_result():
    return gatesim.sweep(STUDY)


def start_sweep(directory, study=STUDY, *arguments, **options):
    (directory / "s.yaml").write_text(to_yaml(study, ""))
    command = [*COMMAND, "sweep", "s.yaml", "--output", "s.nc", *arguments]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def wait_for_tasks(directory, process, task_count=3):
    while (
        sum(path.read_bytes().count(b"\n") for path in directory.glob("*.checkpoint")) < task_count
    ):
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.01)


def assert_finishes_with(process, expected):
    stderr = process.communicate()[1]
    assert process.returncode == 0, stderr
    xr.testing.assert_identical(xr.load_dataset("s.nc"), expected)
    return stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_from_its_checkpoint(
    working_directory, uninterrupted_result, signal_number
):
    # A shell starts background jobs with Ctrl-C ignored.
    process = start_sweep(
        working_directory,
        STUDY,
        "--workers",
        "1",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for_tasks(working_directory, process)
    process.send_signal(signal_number)
    stderr = process.communicate()[1]
    if signal_number == signal.SIGINT:
        assert process.returncode == 2
        assert "run the same command again" in stderr.splitlines()[-1]
    assert not (working_directory / "s.nc").exists()
    assert "Resuming from" in assert_finishes_with(
        start_sweep(working_directory, STUDY, "--workers", "2"), uninterrupted_result
    )
    assert not list(working_directory.glob("*.checkpoint"))


@pytest.mark.parametrize(
    "study", [STUDY | {"replicates": 1e9}, MANY_CELL_STUDY], ids=["threads", "processes"]
)
def test_an_interrupt_on_a_terminal_ends_with_its_message(working_directory, study):
    (working_directory / "s.yaml").write_text(to_yaml(study, ""))
    controller, terminal = pty.openpty()
    process = subprocess.Popen(
        [*COMMAND, "sweep", "s.yaml", "--output", "s.nc", "--workers", "2"],
        stderr=terminal,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    wait_for_tasks(working_directory, process, 1)
    os.killpg(process.pid, signal.SIGINT)
    output = b""
    with suppress(OSError):  # which Linux raises once every child has closed the terminal
        while chunk := os.read(controller, 4096):
            output += chunk
    os.close(controller)
    assert process.wait() == 2
    assert output.rstrip().endswith(b"resume from the finished tasks.")


def test_corrupt_and_foreign_checkpoint_lines_are_recomputed(
    working_directory, uninterrupted_result
):
    process = start_sweep(working_directory, STUDY | {"seed": 9})
    wait_for_tasks(working_directory, process)
    process.kill()
    process.communicate()
    (foreign_checkpoint,) = working_directory.glob("*.checkpoint")
    foreign_lines = foreign_checkpoint.read_bytes()
    foreign_checkpoint.unlink()
    process = start_sweep(working_directory)
    wait_for_tasks(working_directory, process)
    process.kill()
    process.communicate()
    (checkpoint,) = working_directory.glob("*.checkpoint")
    checkpoint.write_bytes(
        checkpoint.read_bytes().replace(b"[[[", b"[[[1", 1)[:-5] + b"\xff\n" + foreign_lines
    )
    assert_finishes_with(start_sweep(working_directory), uninterrupted_result)


@pytest.mark.parametrize("max_file_bytes", [300, 5000])  # truncates the checkpoint; the result
def test_a_full_disk_keeps_the_previous_output_and_the_checkpoint(
    working_directory, uninterrupted_result, max_file_bytes
):
    gatesim.sweep(STUDY | {"replicates": 10}, output="s.nc")
    earlier = (working_directory / "s.nc").read_bytes()
    process = start_sweep(
        working_directory,
        preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes)
        ),
    )
    assert "cannot write" in process.communicate()[1]
    assert process.returncode == 2
    assert (working_directory / "s.nc").read_bytes() == earlier
    assert "Resuming from" in assert_finishes_with(
        start_sweep(working_directory), uninterrupted_result
    )


def test_two_runs_with_one_output_are_serialized(working_directory, uninterrupted_result):
    first = start_sweep(working_directory, STUDY | {"seed": 9}, "--workers", "1")
    wait_for_tasks(working_directory, first, 1)
    assert_finishes_with(start_sweep(working_directory), uninterrupted_result)
    first.communicate()
    assert first.returncode == 0


@pytest.mark.parametrize("output", ["s.yaml/under_a_file.nc", ".", "s.yaml"])
def test_an_unwritable_output_fails_before_simulating(cli, working_directory, output):
    (working_directory / "s.yaml").write_text(to_yaml(STUDY | {"replicates": 1e10}, ""))
    completed = cli("sweep", "s.yaml", "--output", output, timeout=120)
    assert completed.returncode == 2
    assert re.search("cannot write|also an input", completed.stderr)


def test_a_killed_local_worker_does_not_change_the_result(working_directory):
    process = start_sweep(working_directory, MANY_CELL_STUDY, "--workers", "2")
    wait_for_tasks(working_directory, process, 1)
    next(
        child
        for child in psutil.Process(process.pid).children()
        if "popen_loky" in " ".join(child.cmdline())
    ).kill()
    assert_finishes_with(process, gatesim.sweep(MANY_CELL_STUDY, workers=1))


@pytest.mark.parametrize("study", [STUDY | {"replicates": 1e8}, MANY_CELL_STUDY])
def test_tasks_have_similar_costs_and_cover_the_work(study):
    grid = load_grid(study)
    tasks = list(plan_next_round(grid, allocate_sums(grid)).iterate_tasks())
    seconds = [task.seconds for task in tasks[:-1]]
    assert len(tasks) >= 16
    assert max(seconds) < 2.5 * min(seconds)
    assert (
        sum(
            (replicate_range.stop - replicate_range.start) * len(replicate_range.cell_indices)
            for task in tasks
            for replicate_range in task.ranges
        )
        == grid.shape[0] * study["replicates"]
    )


def test_a_cluster_gives_the_same_numbers_even_if_a_worker_is_killed(
    working_directory, uninterrupted_result, tmp_path_factory
):
    recorded = {
        "recorded": {"file": ELEC2, "pairs": [["seed_00", "lag"]]},
        "rows": 200,
        "rules": ["robust"],
    }
    local_result = gatesim.sweep(recorded)
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path_factory.mktemp("dask"),
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        xr.testing.assert_identical(gatesim.sweep(recorded), local_result)
        assert all(client.run(lambda: "gatesim.io.provenance" in sys.modules).values())

        function_study = {"process": {"discordance": 0.1}, "rows": 70, "replicates": 2000}
        function_study["rules"] = {"mine": lambda differences: differences[:35].sum() > 0}
        cluster_result = gatesim.sweep(function_study)
        with pytest.raises(GatesimError, match="the rule 'broken' raised ZeroDivisionError"):
            gatesim.sweep(
                function_study | {"rules": [gatesim.FunctionRule(lambda _: 1 / 0, name="broken")]}
            )

        worker_pid = next(iter(client.run(os.getpid).values()))
        process = start_sweep(working_directory, STUDY, "--scheduler", cluster.scheduler_address)
        wait_for_tasks(working_directory, process)
        os.kill(worker_pid, signal.SIGKILL)
        assert_finishes_with(process, uninterrupted_result)

        def patch_engine_identity():
            from gatesim.io import provenance

            provenance.get_engine_identity = lambda: "gatesim 0.0.1"

        with pytest.MonkeyPatch.context() as patch:  # the scheduler runs in this process
            patch.setattr("gatesim.io.provenance.get_engine_identity", lambda: None)
            with pytest.raises(GatesimError, match="the scheduler has no working gatesim"):
                gatesim.sweep(STUDY)

        client.run(patch_engine_identity)
        with pytest.raises(GatesimError, match=r"has gatesim 0\.0\.1, but this run needs"):
            gatesim.sweep(STUDY)
        client.run(lambda: sys.modules.update(gatesim=None))
        with pytest.raises(GatesimError, match="has no working gatesim"):
            gatesim.sweep(STUDY)
    xr.testing.assert_identical(gatesim.sweep(function_study), cluster_result)


def test_a_cluster_that_loses_every_worker_logs_a_warning(working_directory, tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(
        n_workers=1, local_directory=tmp_path_factory.mktemp("dask"), **options
    ) as cluster:
        process = start_sweep(
            working_directory, STUDY | {"replicates": 1e9}, "--scheduler", cluster.scheduler_address
        )
        wait_for_tasks(working_directory, process, 1)
        cluster.scale(0)
        assert any("lost every worker" in line for line in process.stderr)
        process.kill()
        process.communicate()


def test_a_lost_scheduler_is_an_error_that_keeps_the_checkpoint(
    working_directory, tmp_path_factory
):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(
        n_workers=1, local_directory=tmp_path_factory.mktemp("dask"), **options
    ) as cluster:
        process = start_sweep(
            working_directory, STUDY | {"replicates": 1e9}, "--scheduler", cluster.scheduler_address
        )
        wait_for_tasks(working_directory, process, 1)
    assert "the connection to the cluster was lost" in process.communicate(timeout=120)[1]
    assert process.returncode == 2
    assert list(working_directory.glob("*.checkpoint"))


RULE_FILE_TEMPLATE = """
import limits
def mine(differences):
    return differences.sum() > limits.THRESHOLD + {}
"""


def test_a_changed_function_never_resumes_an_old_checkpoint(working_directory):
    study = STUDY | {"replicates": 1e8, "rules": {"mine": {"kind": "function", "name": "mine"}}}

    def is_resumed(local_constant, imported_constant):
        (working_directory / "mine.py").write_text(RULE_FILE_TEMPLATE.format(local_constant))
        (working_directory / "limits.py").write_text(f"THRESHOLD = {imported_constant}")
        initial_task_count = sum(
            path.read_bytes().count(b"\n") for path in working_directory.glob("*.checkpoint")
        )
        process = start_sweep(working_directory, study, "--rules", "mine.py", "--workers", "1")
        wait_for_tasks(working_directory, process, initial_task_count + 1)
        process.kill()
        return "Resuming from" in process.communicate()[1]

    assert [is_resumed(*constants) for constants in ((0, 0), (0, 0), (1, 0), (0, 10))] == [
        False,
        True,
        False,
        False,
    ]


def test_an_unreachable_scheduler_is_a_clear_error(working_directory):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        process = start_sweep(
            working_directory, STUDY, "--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        )
        assert "cannot reach a Dask scheduler" in process.communicate(timeout=120)[1]
    assert process.returncode == 2


def test_an_interrupt_releases_semaphores_that_are_still_referenced():
    script = (
        "import gatesim.cli, loky.backend, signal\n"
        "semaphore = loky.backend.get_context().Semaphore()\n"
        "gatesim.cli.commands.make_context = lambda *_: signal.default_int_handler(2, None)\n"
        "gatesim.cli.main()"
    )
    process = subprocess.run([COMMAND[0], "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (2, "Interrupted.\n")
