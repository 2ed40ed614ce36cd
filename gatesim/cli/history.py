"""Read the history of `size`, `audit` or `backtest`."""

from collections.abc import Sequence
from typing import Any

from gatesim.api.gate import load_gate
from gatesim.api.history import merge_gate_slices, resolve_history_options
from gatesim.cli.options import pop_read_keywords
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.inputs import read_files
from gatesim.io.rule_files import load_user_code
from gatesim.metrics import bind_metrics


def read_history(
    files: Sequence[str],
    options: dict[str, Any],
    gates: Sequence[str | None],
    *,
    uses_gate_models: bool = True,
) -> tuple[Sample, InputOptions]:
    """The options that read the files are removed from `options`, and its functions are loaded."""
    options.update(functions=load_user_code(options), metrics=None)  # so that each file runs once
    keywords = bind_metrics(pop_read_keywords(options), options["functions"])
    configs = [load_gate(gate, options["functions"]) for gate in gates if gate]
    # Several gates may each have their own slices. One gate's cannot be changed.
    config = merge_gate_slices(configs, keywords.pop("slices", ()) if len(configs) > 1 else ())
    input_options = resolve_history_options(keywords, config, uses_gate_models=uses_gate_models)
    return read_files(files, input_options, is_history=True), input_options
