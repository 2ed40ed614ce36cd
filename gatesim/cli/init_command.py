"""`gatesim init`."""

from pathlib import Path

import click

from gatesim.cli.command import Command, print_result
from gatesim.cli.options import json_option
from gatesim.io.files import write_new_files
from gatesim.reporting.text import escape_control_characters


@click.command(cls=Command)
@click.argument("output_directory", metavar="[DIRECTORY]", default=".")
@json_option
def init(output_directory: str, as_json: bool) -> None:
    """Copy the example studies, their data and a commented gate file into DIRECTORY."""
    package_directory = Path(__file__).parents[1]
    # A wheel carries the checkout's `studies` as `examples`.
    examples_directory = (
        package_directory / "examples"
        if (package_directory / "examples").is_dir()
        else package_directory.parent / "studies"
    )
    contents = {
        Path(output_directory, "gate.yaml"): (
            package_directory / "cli" / "example_gate.yaml"
        ).read_bytes()
    }
    for source in sorted(examples_directory.rglob("*.*")):
        if not {"__pycache__", "results"} & set(source.relative_to(examples_directory).parts):
            contents[Path(output_directory, "studies", source.relative_to(examples_directory))] = (
                source.read_bytes()
            )
    write_new_files(contents)
    text = (
        f"Wrote {len(contents)} files. Try: gatesim sweep "
        f"{Path(output_directory, 'studies', 'autocorr.yaml')}"
    )
    print_result(
        as_json, {"written": list(map(str, contents))}, lambda: escape_control_characters(text)
    )
