"""Read the logs of evaluation tools, and convert them to tables that pair as any others do."""

from gatesim.io.eval_logs.conversion import ConvertedRuns, convert_runs
from gatesim.io.eval_logs.formats import find_run
from gatesim.io.eval_logs.log_format import Run

__all__ = ["ConvertedRuns", "Run", "convert_runs", "find_run"]
