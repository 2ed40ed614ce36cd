import os
import resource
import subprocess
import sys


def test_cached_kernel_is_recompiled_when_a_sibling_module_changes(working_directory):
    header = "from gatesim.simulation.jit import compile_kernel\n"
    (working_directory / "outer.py").write_text(
        f"{header}from inner import inner\n@compile_kernel\ndef outer(): return inner()\n"
        "print(outer(), sum(outer.stats.cache_hits.values()))"
    )
    for value, expected in ((1, b"1 0"), (1, b"1 1"), (22, b"22 0")):
        (working_directory / "inner.py").write_text(
            f"{header}@compile_kernel\ndef inner(): return {value}"
        )
        assert subprocess.check_output([sys.executable, "-m", "outer"]).strip() == expected


def test_cached_kernel_is_recompiled_when_a_dependency_changes(working_directory):
    (working_directory / "kernels").mkdir()
    (working_directory / "kernels" / "outer.py").write_text(
        "import constants\nfrom gatesim.simulation.jit import compile_kernel\n"
        "def get_value(): return constants.VALUE\nprint(compile_kernel(get_value, (constants,))())"
    )
    for value in (1, 22):
        (working_directory / "constants.py").write_text(f"VALUE = {value}")
        assert int(subprocess.check_output([sys.executable, "-m", "kernels.outer"])) == value


def test_kernel_is_recompiled_after_a_corrupt_cache_or_a_full_disk(working_directory):
    (working_directory / "example.py").write_text(
        "from gatesim.simulation.jit import compile_kernel\n@compile_kernel\n"
        "def get_value(): return 7\nprint(get_value())"
    )

    def run_module(cache_directory, **options):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(working_directory / cache_directory)}
        return subprocess.check_output(
            [sys.executable, "-m", "example"], env=environment, **options
        ).strip()

    assert run_module("cache") == b"7"
    for pattern in ("*.nbc", "*.nb?"):
        cache_files = list((working_directory / "cache").rglob(pattern))
        assert cache_files
        for file in cache_files:
            file.write_bytes(b"")
        assert run_module("cache") == b"7"
    assert (
        run_module("full", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
        == b"7"
    )
