"""`gatesim bound`."""

from typing import Any

import click

from gatesim.cli.command import Command, print_result
from gatesim.cli.options import json_option


@click.command(cls=Command)
@click.option("--cases", type=int, help="How many cases were run.")
@click.option(
    "--failures", type=int, default=0, show_default=True, help="How many failed, or may fail."
)
@click.option(
    "--rate", type=float, help="A failure rate: alone, to rule out; with --cases, the true one."
)
@click.option("--alpha", type=float, default=0.05, show_default=True)
@json_option
def bound(as_json: bool, **options: Any) -> None:
    """Say what a test suite shows about a failure rate, or how many cases a claim needs."""
    from gatesim.suites import bounds

    result = bounds.bound(**options)
    text = (
        f"{result.failures:,} failures in {result.cases:,} independent cases bound the failure "
        "rate "
        f"at {result.upper_bound:.3g}, with {1 - result.alpha:.4g} confidence."
    )
    if options["cases"] is None:
        text = f"A bound of {result.rate:g} needs {result.cases:,} cases.\n{text}"
    elif result.rate:
        text += (
            f"\nAt a true rate of {result.rate:g}, the suite passes {result.pass_chance:.3g} of "
            "the "
            f"time, and finds the fault {result.find_chance:.3g} of the time."
        )
    print_result(as_json, result, lambda: text)
