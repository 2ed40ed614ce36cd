"""The `gatesim` command. Each module is one thin command, which imports its work when it runs."""

import atexit
import gc
import logging
import os
import sys
import traceback

import click

from gatesim import __version__
from gatesim.cli.audit_command import audit
from gatesim.cli.backtest_command import backtest
from gatesim.cli.bound_command import bound
from gatesim.cli.decide_command import decide
from gatesim.cli.init_command import init
from gatesim.cli.log_command import log
from gatesim.cli.report_command import report
from gatesim.cli.score_command import score
from gatesim.cli.size_command import size
from gatesim.cli.spelling import spell_flags
from gatesim.cli.sweep_command import sweep
from gatesim.core.errors import ChoiceError, GatesimError
from gatesim.core.messages import Message
from gatesim.io.progress import enable_progress
from gatesim.reporting.text import escape_control_characters

FAILURE_STATUS = 2


@click.group(
    commands=[sweep, report, size, decide, log, audit, backtest, bound, score, init],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def commands() -> None:
    """Measure how often a promotion gate is wrong, size it, and run it in a pipeline.

    Shares are fractions: 0.01 is one point. Exit status 2 is any failure.
    """


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = spell_flags(record.msg) if isinstance(record.msg, Message) else record.getMessage()
        click.echo(f"Notice: {escape_control_characters(text)}", err=True)


def _release_semaphores() -> None:
    """`os._exit` skips these finalizers, and a worker pool's queue thread may outlive the pool."""
    from multiprocessing import util

    util._run_finalizers(0)  # type: ignore[attr-defined]


def main() -> None:
    """Whatever goes wrong, exit with 2, so that a crash is never read as a verdict."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads only slow the start
    # Imports make many objects and no garbage: collecting them is a fifth of a quick command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):  # a name that the terminal cannot show is no failure
        getattr(stream, "reconfigure", lambda **_: None)(errors="backslashreplace")
    enable_progress()
    logging.getLogger("gatesim").addHandler(_NoticeHandler())
    try:
        # Not `commands()`: click would turn Ctrl-C and a closed pipe into status 1.
        with commands.make_context("gatesim", sys.argv[1:]) as context:
            commands.invoke(context)
        return
    except click.exceptions.Exit as stop:
        sys.exit(stop.exit_code)
    except click.ClickException as error:
        message = error.format_message()
        message = (
            message
            if "\n" in message
            else f"Error: {escape_control_characters(message)} See --help."
        )
    except ChoiceError as error:
        message = "Error: " + "\n  ".join(
            escape_control_characters(spell_flags(line)) for line in error.lines
        )
    except GatesimError as error:
        message = f"Error: {escape_control_characters(spell_flags(error.message))}"
    except KeyboardInterrupt as stop:
        click.echo(str(stop) or "Interrupted.", err=True)
        _release_semaphores()
        os._exit(FAILURE_STATUS)  # without waiting for kernels that are still running
    except Exception as error:
        if os.environ.get("GATESIM_TRACEBACK"):
            traceback.print_exc()
        cause = f"{type(error).__name__}: {escape_control_characters(error)}"
        message = f"Error: {cause} (GATESIM_TRACEBACK=1 shows where.)"
    try:
        click.echo(message, err=True)
    finally:
        sys.exit(FAILURE_STATUS)
