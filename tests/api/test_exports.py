"""The contract of the exported functions and classes."""

import doctest
import inspect
import pickle
import subprocess
import sys

import pytest
from matplotlib.figure import Figure

import gatesim
from tests.support import ELEC2, RETRAINS, STUDIES

EXPORTS = {name: getattr(gatesim, name) for name in gatesim.__all__}
EXPORTS |= {f"suites.{name}": getattr(gatesim.suites, name) for name in gatesim.suites.__all__}
FUNCTION_NAMES = [name for name, value in EXPORTS.items() if inspect.isfunction(value)]


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_has_a_docstring_whose_examples_run(working_directory, name):
    (working_directory / "studies").symlink_to(STUDIES)
    docstring = vars(EXPORTS[name]).get("__doc__") or EXPORTS[name].__doc__
    assert docstring and not docstring.startswith(f"{name}(")
    example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, 0)
    assert not doctest.DocTestRunner().run(example).failed


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_functions_have_named_typed_and_documented_parameters(name):
    function = EXPORTS[name]
    assert all(part in function.__doc__ for part in ("Parameters\n", "Returns\n", ">>>"))
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert parameter.annotation is not parameter.empty


def test_suites_are_available_without_a_separate_import():
    subprocess.run([sys.executable, "-c", "import gatesim; gatesim.suites.invariance"], check=True)


RESULT_BUILDERS = {
    "Decision": lambda: gatesim.decide([0, 1] * 50, {"<i>new": [1] * 100, "b": [0] * 100}),
    "Size": lambda: gatesim.size(gain=0.05, discordance=0.1, rule="mcnemar", rho=0.5),
    "Audit": lambda: gatesim.audit(
        gatesim.read(ELEC2, champion="seed_00", challenger="lag", outcomes=True), rows=200
    ),
    "Backtest": lambda: gatesim.backtest(RETRAINS, 672, outcomes=True),
}


@pytest.mark.parametrize("name", RESULT_BUILDERS)
def test_results_are_exported_short_and_can_be_pickled(name):
    result = pickle.loads(pickle.dumps(RESULT_BUILDERS[name]()))
    assert type(result) is EXPORTS[name]
    assert len(repr(result).splitlines()) <= 12
    assert "<table>" in result._repr_html_()
    assert "<i>" not in result._repr_html_()
    assert len(result.to_frame()) >= 2
    if name != "Decision":
        assert isinstance(result.plot(), Figure)
        assert result.plot()._repr_png_().startswith(b"\x89PNG")  # for notebooks


@pytest.mark.parametrize(
    "value",
    [
        gatesim.Sequential(test="robust", at=[0.5, 1]),
        gatesim.All(all=[gatesim.McNemar(), gatesim.Margin(margin="1%")]),
        gatesim.Sticky(discordance=0.1),
        gatesim.Scores(sd=1, rho=0.5),
    ],
    ids=lambda value: value.kind,
)
def test_rules_and_processes_can_be_pickled(value):
    assert pickle.loads(pickle.dumps(value)) == value


def test_invalid_rule_options_raise_a_gatesim_error():
    with pytest.raises(gatesim.GatesimError, match="Did you mean 'alpha'"):
        gatesim.Robust(alfa=0.1)
    with pytest.raises(gatesim.GatesimError, match="alpha is 7"):
        gatesim.Robust(alpha=7)
