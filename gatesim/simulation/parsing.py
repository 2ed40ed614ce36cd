"""Parse a process from a study, a process file or a Python argument."""

from pathlib import Path
from typing import Any, Literal

from gatesim.core.errors import GatesimError, KeyPath, OptionError, prefix_error_path
from gatesim.core.options import Gain, Name, parse_kind
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.documents import open_document, pop_format_version
from gatesim.io.files import PathLike
from gatesim.simulation.history import History
from gatesim.simulation.processes import binary
from gatesim.simulation.processes.experiments import Folds, Runs
from gatesim.simulation.processes.guarded import Guarded
from gatesim.simulation.processes.process import Process
from gatesim.simulation.processes.scores import Scores
from gatesim.simulation.resampling import Resampled


class _FileReference(Process):
    kind: Literal["fitted"] = "fitted"
    file: Name
    gain: Gain | None = None


_KINDS: dict[str, type[Process]] = {
    kind.model_fields["kind"].default: kind
    for kind in (
        binary.Sticky,
        binary.ErrorRuns,
        binary.Bursts,
        binary.Regimes,
        binary.Clustered,
        binary.MarkovChain,
        binary.Sliced,
        Scores,
        Guarded,
        Folds,
        Runs,
        Resampled,
        _FileReference,
    )
}


def parse_process(values: Any, key_path: KeyPath = ()) -> Process:
    """Validate a process. Without a `kind`, it is `scores` if it has an `sd`, and else `sticky`."""
    if isinstance(values, Process):
        return values.require_builtin_class()
    if isinstance(values, dict):
        values = load_process_files(values, Path(), key_path)
        values = {"kind": "scores" if "sd" in values else "sticky"} | values
    return parse_kind(_KINDS, values, key_path, "process")


def load_process_files(
    values: dict[str, Any], directory: Path, key_path: KeyPath
) -> dict[str, Any]:
    """Replace a file path with the file's content, so that workers need no shared file system."""
    if isinstance(values.get("history"), Sample):
        return values | {"history": History.from_sample(values["history"])}
    if values.get("kind") == "fitted":
        reference = _FileReference.parse(values | {"gain": None}, key_path)
        gain = {"gain": values["gain"]} if "gain" in values else {}
        return (
            _read_referenced_file(
                key_path, lambda: read_process(directory / reference.file).to_dict()
            )
            | gain
        )
    if values.get("kind") != "resampled" or "file" not in values:
        return values
    from gatesim.io.inputs import read_study_file

    process_values = {key: value for key, value in values.items() if key in Resampled.model_fields}
    input_options = InputOptions.parse(
        {
            key: value
            for key, value in values.items()
            if key not in process_values and key != "file"
        },
        key_path,
    )
    file = directory / str(values["file"])
    return process_values | {
        "history": _read_referenced_file(
            key_path, lambda: History.from_sample(read_study_file(file, input_options))
        )
    }


def _read_referenced_file(key_path: KeyPath, read: Any) -> Any:
    with prefix_error_path((*key_path, "file")):
        try:
            return read()
        except GatesimError as error:
            raise OptionError(error.message) from None


def read_process(path: PathLike) -> Process:
    document = open_document(path)
    with document.add_error_locations():
        pop_format_version(document.values, binary.FILE_VERSION)
        if document.values.get("kind") == "fitted":
            message = (
                "a process file cannot have kind='fitted'. Reference the fitted file directly."
            )
            raise OptionError(message, ("kind",))
        return parse_process(load_process_files(document.values, document.directory, ()))
