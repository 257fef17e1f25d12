"""The lists that must stay in step."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest
from packaging.requirements import Requirement
from threadpoolctl import threadpool_limits

import reidlib
from reidlib.report.notebooks import PATTERNS

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
NEEDED = PYPROJECT["project"]["dependencies"] + PYPROJECT["project"]["optional-dependencies"]["dev"]


def test_the_conda_environment_lists_the_same_packages():
    listed = re.findall(r"^  - (\S+>=\S+)$", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    python = "python" + PYPROJECT["project"]["requires-python"]
    assert sorted(name.replace("matplotlib-base", "matplotlib") for name in listed) == sorted([python, *NEEDED])


def test_every_dependency_is_pinned_within_its_range_and_pytorch_is_not():
    pins = re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "requirements.txt").read_text(), re.MULTILINE)
    for requirement in map(Requirement, NEEDED):
        versions = [version for name, version in pins if name == requirement.name]
        assert versions, requirement
        assert all(map(requirement.specifier.contains, versions)), requirement
    assert "torch" not in dict(pins)


def test_the_wheel_ships_every_notebook_and_latex_file():
    files = [path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in ROOT.glob(pattern)]
    shipped = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert shipped == {file: f"reidlib/study/{file}" for file in files}


@pytest.mark.parametrize("path", sorted(ROOT.glob(PATTERNS[0])), ids=lambda path: path.stem)
def test_notebooks_are_stored_with_outputs_for_nbval_to_check(path):
    """nbval passes a cell that was never run, whatever it prints."""
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert "synthetic" in cells[1].outputs[0].data["text/plain"]
    assert not any("NBVAL" in cell.source for cell in cells)


@pytest.mark.parametrize("path", sorted(ROOT.glob(PATTERNS[0])), ids=lambda path: path.stem)
def test_notebooks_use_only_documented_names(path):
    code = "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    code = re.sub(r"import \(\n(.*?),\n\)", lambda found: "import " + " ".join(found[1].split()), code, flags=re.DOTALL)
    used = re.findall(r"\b(?:reidlib|figures)\.(?!report\b)(\w+)", code)
    for module, names in re.findall(r"^(?:from|import) reidlib(\S*)(?: import (.*))?", code, re.MULTILINE):
        assert (module, names) in [("", ""), (".report", "figures")] or module == ".report.study"
        used += names.split(", ") if module == ".report.study" else []
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in used if f"### {name}\n" not in reference] == []
    assert [name for name in re.findall(r"(?<![.\w])study\.(\w+)", code) if f"`.{name}" not in reference] == []


def test_the_library_knows_nothing_of_the_study():
    script = "import sys, reidlib; print([name for name in sys.modules if name.startswith('reidlib.report')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


LAYERS = ["checks", "engine", "core", "formats", "methods", "catalogue", "report", "commands"]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_before_it(layer):
    assert {path.parent.name for path in ROOT.glob("reidlib/*/__init__.py")} == {*LAYERS}
    source = "".join(path.read_text("utf-8") for path in (ROOT / "reidlib" / layer).rglob("*.py"))
    imported = set(re.findall(r"^ *(?:from|import) reidlib\.(\w+)", source, re.MULTILINE))
    assert layer in imported
    assert imported <= {*LAYERS[: LAYERS.index(layer) + 1]}


def test_a_first_script_enters_few_files(tmp_path):
    """Following `load`, `rerank` and `evaluate` must stay an hour's reading."""
    reidlib.demo().save(tmp_path / "a.npz")
    entered = set()

    def note(frame, event, _):
        if event == "call" and frame.f_globals.get("__name__", "").startswith("reidlib."):
            entered.add(frame.f_globals["__name__"])

    sys.setprofile(note)
    try:
        with threadpool_limits(1):  # so that all of it runs in this thread
            data = reidlib.load(tmp_path / "a.npz")
            q, g = data.query, data.gallery
            assert reidlib.evaluate(reidlib.rerank(q.features, g.features), q.ids, g.ids, q.cameras, g.cameras).mean_ap
    finally:
        sys.setprofile(None)
    assert "reidlib.core.reranking" in entered
    assert len(entered) <= 18, sorted(entered)
