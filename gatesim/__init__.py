"""Measure how often a promotion gate is wrong, size it, and run it on real rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

# Names load on first use, so that `decide` does not wait for Numba, Dask or xarray.
_NAMES_BY_MODULE = {
    "api.audit": "audit calibrate fit",
    "api.backtest": "backtest",
    "api.decide": "decide decide_counts decide_files",
    "api.read": "read",
    "api.size": "size",
    "core.errors": "GatesimError",
    "core.metric": "Metric",
    "core.results": "ChallengerResult GuardrailResult SliceResult",
    "core.sample": "Sample",
    "gates.config": "GateConfig",
    "gates.rules.functions": "FunctionRule",
    "gates.rules.kinds": "Anytime Calibrated Margin McNemar Naive Paired Robust Sequential",
    "gates.rules.parsing": "All",
    "gates.rules.rule": "Rule",
    "gates.rules.slice_check": "SliceCheck",
    "io.decision_log": "read_log",
    "metrics.functions": "FunctionMetric",
    "reporting.audit": "Audit",
    "reporting.backtest": "Backtest",
    "reporting.decision": "Decision",
    "reporting.size": "Size",
    "reporting.sweeps": "write_report",
    "simulation.processes.binary": "Bursts Clustered ErrorRuns MarkovChain Regimes Sliced Sticky",
    "simulation.processes.experiments": "Folds Runs",
    "simulation.processes.guarded": "Guarded",
    "simulation.processes.process": "Process",
    "simulation.processes.scores": "Scores",
    "simulation.resampling": "Resampled",
    "suites.bounds": "Bound bound",
    "suites.readiness": "Readiness score",
    "sweeps.runner": "sweep",
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
__all__ = [*sorted(_MODULES), "suites"]

if TYPE_CHECKING:
    from gatesim import suites as suites
    from gatesim.api.audit import audit as audit
    from gatesim.api.audit import calibrate as calibrate
    from gatesim.api.audit import fit as fit
    from gatesim.api.backtest import backtest as backtest
    from gatesim.api.decide import decide as decide
    from gatesim.api.decide import decide_counts as decide_counts
    from gatesim.api.decide import decide_files as decide_files
    from gatesim.api.read import read as read
    from gatesim.api.size import size as size
    from gatesim.core.errors import GatesimError as GatesimError
    from gatesim.core.metric import Metric as Metric
    from gatesim.core.results import ChallengerResult as ChallengerResult
    from gatesim.core.results import GuardrailResult as GuardrailResult
    from gatesim.core.results import SliceResult as SliceResult
    from gatesim.core.sample import Sample as Sample
    from gatesim.gates.config import GateConfig as GateConfig
    from gatesim.gates.rules.functions import FunctionRule as FunctionRule
    from gatesim.gates.rules.kinds import Anytime as Anytime
    from gatesim.gates.rules.kinds import Calibrated as Calibrated
    from gatesim.gates.rules.kinds import Margin as Margin
    from gatesim.gates.rules.kinds import McNemar as McNemar
    from gatesim.gates.rules.kinds import Naive as Naive
    from gatesim.gates.rules.kinds import Paired as Paired
    from gatesim.gates.rules.kinds import Robust as Robust
    from gatesim.gates.rules.kinds import Sequential as Sequential
    from gatesim.gates.rules.parsing import All as All
    from gatesim.gates.rules.rule import Rule as Rule
    from gatesim.gates.rules.slice_check import SliceCheck as SliceCheck
    from gatesim.io.decision_log import read_log as read_log
    from gatesim.metrics.functions import FunctionMetric as FunctionMetric
    from gatesim.reporting.audit import Audit as Audit
    from gatesim.reporting.backtest import Backtest as Backtest
    from gatesim.reporting.decision import Decision as Decision
    from gatesim.reporting.size import Size as Size
    from gatesim.reporting.sweeps import write_report as write_report
    from gatesim.simulation.processes.binary import Bursts as Bursts
    from gatesim.simulation.processes.binary import Clustered as Clustered
    from gatesim.simulation.processes.binary import ErrorRuns as ErrorRuns
    from gatesim.simulation.processes.binary import MarkovChain as MarkovChain
    from gatesim.simulation.processes.binary import Regimes as Regimes
    from gatesim.simulation.processes.binary import Sliced as Sliced
    from gatesim.simulation.processes.binary import Sticky as Sticky
    from gatesim.simulation.processes.experiments import Folds as Folds
    from gatesim.simulation.processes.experiments import Runs as Runs
    from gatesim.simulation.processes.guarded import Guarded as Guarded
    from gatesim.simulation.processes.process import Process as Process
    from gatesim.simulation.processes.scores import Scores as Scores
    from gatesim.simulation.resampling import Resampled as Resampled
    from gatesim.suites.bounds import Bound as Bound
    from gatesim.suites.bounds import bound as bound
    from gatesim.suites.readiness import Readiness as Readiness
    from gatesim.suites.readiness import score as score
    from gatesim.sweeps.runner import sweep as sweep


def __getattr__(name: str) -> Any:
    if name == "suites":
        return import_module("gatesim.suites")
    if name not in _MODULES:
        raise AttributeError(f"module 'gatesim' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"gatesim.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
