"""Every example and notebook runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from ruamel.yaml import YAML

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Exit status 1 means "not promoted", which is not a failure of an example.
SHELL_PRELUDE = 'set -e; gatesim() { command gatesim "$@" || [ $? = 1 ]; }\n'


def extract_code_blocks(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page)], ids=lambda page: page.stem
)
def test_examples_run(cli, working_directory, page):
    assert cli("init").returncode == 0
    namespace = {}
    for language, code in extract_code_blocks(page):
        if language == "yaml":
            (working_directory / re.match(r"# file: (\S+)", code)[1]).write_text(code)
        elif language == "sh":
            subprocess.run(["bash", "-c", SHELL_PRELUDE + code], check=True)
        else:
            exec(code, namespace)
            if "Mlflow" in code:  # a pipeline runs it after every retrain
                exec(code, namespace)
    for name in namespace:
        if name.startswith("test_"):
            namespace[name]()
    if (working_directory / "step.yaml").exists():
        (step,) = YAML().load(working_directory / "step.yaml")
        subprocess.run(
            ["bash", "-ec", step["run"]],
            env=os.environ | {"GITHUB_STEP_SUMMARY": "summary.md"},
            check=True,
        )
        assert (working_directory / "summary.md").read_text().startswith("### gatesim: promote")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_link_targets_exist(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor and target.name != "api.md":  # whose anchors the site's build checks
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings
            ]


@pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem
)
def test_notebooks_run_and_show_a_figure(path):
    stored = nbformat.read(path, as_version=4)
    assert "image/png" in str(stored)
    nbformat.validate(stored)
    executed = NotebookClient(stored, resources={"metadata": {"path": path.parent}}).execute()
    assert "image/png" in str(executed)


def test_init_never_replaces_an_edited_file(cli, working_directory):
    cli("init")
    (working_directory / "gate.yaml").write_text("rule: naive\n")
    assert cli("init").returncode == 2
    assert (working_directory / "gate.yaml").read_text() == "rule: naive\n"
