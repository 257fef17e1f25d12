"""What reruns, and what runs side by side, on notebooks that do next to nothing."""

import os
import re

import nbformat
import psutil
import pytest

import reidlib
from reidlib.report import schedule, steps
from reidlib.report.output import staged
from reidlib.report.schedule import Inputs, run_notebooks
from reidlib.report.sources import SEAL, Notebook, code_key
from tests.examples import ROOT


@pytest.fixture
def write(tmp_path):
    def notebook(name, code, *tags, sealed=False):
        cells = [
            nbformat.v4.new_code_cell(source)
            for source in ("data = out = images = None", f"from pathlib import Path\n{code}")
        ]
        cells[0].metadata.tags = ["parameters", *tags]
        metadata = {SEAL: code_key({"cells": cells})} if sealed else {}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), tmp_path / f"{name}.ipynb")

    return notebook


@pytest.fixture
def run(tmp_path, capsys):
    def ran(data="", fresh=False):
        with staged(tmp_path / "out") as stage:
            done = steps.Steps(tmp_path / "out", stage, fresh)
            run_notebooks(list(map(Notebook, sorted(tmp_path.glob("*.ipynb")))), Inputs({}, data), done)
            done.save()
        return "".join(sorted(re.findall(r"(\w+): \d+ s", capsys.readouterr().err)))

    return ran


@pytest.mark.filterwarnings("ignore:.*had been edited")
def test_a_notebook_reruns_when_anything_that_it_depends_on_has_changed(tmp_path, write, run, monkeypatch):
    (tmp_path / "helper.py").write_text("VALUE = 'one'")
    write("a", "import helper; Path(out, 'a').write_text(helper.VALUE)", "independent", "reads:helper.py")
    write("b", "pass", "independent", "reads:nothing")
    write("c", "Path(out, 'c').write_text(Path(out, 'a').read_text())", "reads:nothing")
    assert (run(), run()) == ("abc", "")
    (tmp_path / "helper.py").write_text("VALUE = 'three'")
    assert run() == "ac"
    assert (tmp_path / "out/c").read_text() == "three"
    (tmp_path / "out/c").write_text("tampered")
    assert run() == "c"
    assert (tmp_path / "out/c").read_text() == "three"
    for name in "ab":
        (tmp_path / f"{name}.ipynb").unlink()
    write("c", "pass", "reads:nothing")
    assert (run(), run("other data"), run("other data", fresh=True)) == ("c", "c", "c")
    assert not (tmp_path / "out/a").exists()
    monkeypatch.setattr(steps, "PACKAGE", tmp_path)  # as if the package's code had changed
    assert run("other data") == "c"


def test_a_notebook_is_skipped_only_if_its_inputs_are_known(tmp_path, write, monkeypatch):
    def key():
        return Notebook(tmp_path / "a.ipynb").key()

    write("a", "pass", "independent")
    assert key() is None
    write("a", "pass", "reads:extra/*.h5", "reads:folder", "reads:$SETTING")
    keys = [key()]
    for name in ("extra/a.h5", "extra/b.h5", "folder/deep/file"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
        keys.append(key())
    for value in ("", "1"):
        monkeypatch.setenv("SETTING", value)
        keys.append(key())
    assert len(set(keys)) == 6
    (tmp_path / "extra/other.txt").touch()
    assert key() == keys[-1]

    ours = (ROOT / "notebooks/02_baselines.ipynb").read_text("utf-8")
    (tmp_path / "a.ipynb").write_text(ours, "utf-8")
    assert key()
    (tmp_path / "a.ipynb").write_text(ours.replace("study.save()", "np.load('more.npy')"), "utf-8")
    assert key() is None


def test_independent_notebooks_run_side_by_side_and_a_failure_stops_them_all(tmp_path, write, run, monkeypatch):
    monkeypatch.setattr(schedule, "cores", lambda: 2)
    write("a", "import os, time; Path('pid').write_text(str(os.getpid())); time.sleep(600)", "independent")
    write(
        "b",
        "import time\nfor _ in range(600):\n    assert not Path('pid').exists()\n    time.sleep(0.1)",
        "independent",
    )
    with pytest.raises(reidlib.InputError, match=r"b\.ipynb.*AssertionError"):
        run()
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
    assert not (tmp_path / "out").exists()


def test_only_sealed_notebooks_share_a_kernel_and_none_outlives_the_run(tmp_path, write, run):
    for name in "abc":
        code = f"assert 'left' not in dir(); left = 1; import os; Path(out, '{name}').write_text(str(os.getpid()))"
        write(name, code, sealed=name != "b")
    run()
    a, b, c = (int((tmp_path / "out" / name).read_text()) for name in "abc")
    assert a == c != b
    assert not any(map(psutil.pid_exists, (a, b)))


def test_a_kernel_that_dies_is_named(write, run):
    write("a", "import os; os._exit(1)")
    with pytest.raises(reidlib.InputError, match=r"a\.ipynb: the kernel died"):
        run()
