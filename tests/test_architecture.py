"""Rules on the source: the import order, and constructs that it must not use."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name

import pytest

from tests.support import ROOT

# Each package may import only from those before it.
LAYERS = [
    "core",
    "metrics",
    "inference",
    "gates",
    "io",
    "simulation",
    "analysis",
    "sweeps",
    "suites",
    "reporting",
    "api",
    "cli",
]


@pytest.fixture(scope="module")
def syntax_trees():
    paths = sorted(ROOT.glob("gatesim/**/*.py"))
    return {path.relative_to(ROOT): ast.parse(path.read_bytes()) for path in paths}


def find_imported_layers(tree, package):
    """Return the layers that a module of `package` imports, at any depth of `tree`."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {
        layer for layer in LAYERS for name in names if f"{name}.".startswith(f"gatesim.{layer}.")
    }


def find_call_lines(tree, function_name):
    return [
        node.lineno
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == function_name
    ]


@pytest.mark.parametrize(
    "source",
    [
        "import gatesim.io",
        "import os, gatesim.io.files as files",
        "from gatesim.io.files import to_json",
        "from gatesim import __version__, io",
        "from ...io import files",
        "from ... import io",
        "def load():\n    import gatesim.io",
    ],
)
def test_every_form_of_import_is_detected(source):
    assert find_imported_layers(ast.parse(source), "gatesim.gates.rules") == {"io"}


def test_every_package_is_a_layer():
    assert {path.parent.name for path in ROOT.glob("gatesim/*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_package_imports_only_from_lower_layers(syntax_trees, layer):
    allowed_layers = set(LAYERS[: LAYERS.index(layer) + 1])
    for path, tree in syntax_trees.items():
        if path.parts[1] == layer:
            assert find_imported_layers(tree, ".".join(path.parent.parts)) <= allowed_layers, path


def test_the_docs_list_the_layers_in_order():
    page = (ROOT / "docs" / "architecture.md").read_text().partition("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", page, re.M) == LAYERS


def test_no_f_string_calls_format_option(syntax_trees):
    """An f-string discards the option reference, so the CLI would show a keyword, not a flag."""
    locations = [
        f"{path}:{line}"
        for path, tree in syntax_trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.JoinedStr)
        for line in find_call_lines(node, "format_option")
    ]
    assert locations == []


def test_no_module_calls_locals(syntax_trees):
    assert [path for path, tree in syntax_trees.items() if find_call_lines(tree, "locals")] == []


def test_importing_the_decision_module_does_not_load_numba():
    script = "import sys, gatesim.gates.decision; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "gatesim.gates.decision" in modules
    assert "numba" not in modules
