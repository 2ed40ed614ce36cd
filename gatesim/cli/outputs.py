"""The files that `audit` and `backtest` write."""

from collections.abc import Sequence
from pathlib import Path

from gatesim.io.files import reject_foreign_file, reject_output_collision
from gatesim.reporting.outputs import reject_foreign_report


def get_default_report_path(input_file: str, command: str) -> str:
    stem = Path(input_file).name.split(".")[0].strip("-") or "history"
    return f"results/{stem}_{command}.html"


def check_outputs(
    inputs: Sequence[str | None], report: str, other_outputs: Sequence[str | None], force: bool
) -> None:
    """Call it before any work. A gate may have been edited, so only `force` replaces one."""
    outputs = [report, *other_outputs]
    for index, output in enumerate(outputs):
        reject_output_collision(output, *inputs, *outputs[:index])
    if not force:
        reject_foreign_report(report)
        for output in other_outputs:
            reject_foreign_file(
                output,
                [b"A gatesim process"],
                "Add --force to replace it, or choose another name.",
                start=b"# A gatesim process",
            )
