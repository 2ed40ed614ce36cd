"""The registry of log formats. A new format is one module and one entry in `LOG_FORMATS`."""

from fnmatch import fnmatchcase
from pathlib import Path

from gatesim.core.errors import GatesimError
from gatesim.io.eval_logs.formats import inspect_ai, lm_eval, promptfoo, swe_bench
from gatesim.io.eval_logs.log_format import LogFile, Run
from gatesim.io.unpacking import InputFile, list_files, open_file

LOG_FORMATS = (lm_eval.FORMAT, inspect_ai.FORMAT, promptfoo.FORMAT, swe_bench.FORMAT)


def find_run(source: InputFile | Path, scratch_directory: Path) -> Run | None:
    """Return the logs in a file or a directory, or None if it should be read as a table."""
    if not isinstance(source, Path):
        return [
            LogFile(candidate, source) for candidate in LOG_FORMATS if candidate.is_log(source)
        ][:1] or None
    paths = list_files(source)
    if any(path.suffix.lower() in (".parquet", ".pq") for path in paths):
        return None
    paths = [path for path in paths if {".json", ".jsonl", ".eval"} & set(path.suffixes)]
    for log_format in LOG_FORMATS:
        paths = log_format.filter_paths(paths)
    run: Run = []
    for path in paths:
        logs = find_run(open_file(path, scratch_directory), scratch_directory)
        if not logs and any(
            fnmatchcase(path.name, candidate.file_pattern) for candidate in LOG_FORMATS
        ):
            raise GatesimError(f"{path} is empty or damaged. Run that task again, or remove it.")
        run += logs or []
    return run or None
