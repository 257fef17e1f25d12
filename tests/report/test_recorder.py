"""A student's habits in JupyterLab, with a stand-in for its kernel. None may lose a result, or leave a stale one."""

import os
import time
from contextlib import contextmanager
from types import SimpleNamespace

import nbformat
import pytest
from matplotlib.figure import Figure

import reidlib
from reidlib.report import recorder
from reidlib.report.claims import UNKNOWN, check_claims
from reidlib.report.study import Study, summarise

PCA, XQDA = reidlib.Pipeline(metric="pca-mahalanobis"), reidlib.Pipeline(metric="xqda")


class Lab:
    def __init__(self, monkeypatch):
        self.monkeypatch, self.request = monkeypatch, {}
        kernel = SimpleNamespace(get_parent=lambda: self.request)
        shell = SimpleNamespace(kernel=kernel, events=SimpleNamespace(register=self.register))
        monkeypatch.setattr(recorder, "get_ipython", lambda: shell)
        monkeypatch.setattr(recorder.Recorder, "latest", None)

    def register(self, event, callback):
        self.after_cell = callback

    def save(self, file, *ids):
        cells = [nbformat.v4.new_code_cell("Study(", id=name) for name in ("import", *ids)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), f"{file}.ipynb")
        os.utime(f"{file}.ipynb", (time.time(), time.time()))  # the file system's own clock lags

    @contextmanager
    def cell(self, name):
        self.request = {"metadata": {"cellId": name}}
        yield
        self.after_cell(None)

    def open(self, file, name="10_mine", **options):
        self.monkeypatch.setenv("JPY_SESSION_NAME", f"{file}.ipynb")
        with self.cell("import"):
            return Study(name, **options)

    def summary(self):
        self.monkeypatch.setenv("JPY_SESSION_NAME", "")
        self.request = {}
        study = Study("99_summary")
        study.census()
        study.score_baseline()
        return summarise(study)[2]

    def rows(self):
        return {
            name: result.settings["metric"] for name, result in self.summary().methods.items() if name != "euclidean"
        }


@pytest.fixture
def lab(tmp_path, monkeypatch, small):
    """With one notebook, whose cell "a" has scored a method."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REIDLIB_OUT", str(tmp_path / "lab"))
    small.save("a.npz")
    lab = Lab(monkeypatch)
    lab.save("10_mine", "a")
    study = lab.open("10_mine", data="a.npz", first=True)
    with lab.cell("a"):
        study.score("mine", "Mine", PCA)
    return lab


def test_a_new_last_cell_counts_and_running_the_import_cell_again_loses_nothing(lab):
    study = lab.open("10_mine")
    study.save()
    with lab.cell("not saved yet"):
        study.score("later", "Later", XQDA)
    lab.open("10_mine")
    assert lab.rows() == {"mine": "pca-mahalanobis", "later": "xqda"}


def test_a_cell_that_runs_again_replaces_what_it_recorded(lab, tmp_path):
    study = lab.open("10_mine")
    with lab.cell("a"):
        study.score("renamed", "Mine", XQDA)
        study.note(count=1)
        study.compare("renamed", "other")
        study.show("curve", Figure((1, 1)))
    assert (lab.rows(), study.record.methods["renamed"].label) == ({"renamed": "xqda"}, "Mine")
    lab.open("10_mine")
    with lab.cell("a"):
        pass  # as after an error, or under an `if` that no longer holds
    findings = lab.summary()
    assert (list(findings.methods), findings.warnings, "count" in findings.notes) == (["euclidean"], [], False)
    assert not list(tmp_path.glob("lab/figures/*"))


def test_a_deleted_cell_or_notebook_no_longer_counts(lab, tmp_path):
    os.rename("10_mine.ipynb", "aside")  # noqa: PTH104
    assert (lab.rows(), lab.summary().orphans) == ({}, ["10_mine"])
    lab.save("10_mine", "a")
    assert lab.rows() == {"mine": "pca-mahalanobis"}
    assert (tmp_path / "lab/tables/own.tex").exists()
    lab.save("10_mine")
    assert lab.rows() == {}
    assert not (tmp_path / "lab/tables/own.tex").exists()


def test_a_copy_stands_beside_its_original(lab):
    lab.save("10_mine-Copy1", "a")
    copy = lab.open("10_mine-Copy1")
    with lab.cell("a"):
        copy.score("mine", "Mine", XQDA)
    assert lab.rows() == {"mine": "pca-mahalanobis", "mine in 10_mine-Copy1": "xqda"}
    assert lab.summary().methods["mine in 10_mine-Copy1"].label == "Mine (10_mine-Copy1)"


@pytest.mark.parametrize("file", ["10_mine", "11_other"])
def test_a_renamed_study_or_notebook_keeps_one_record(lab, tmp_path, file):
    (tmp_path / "10_mine.ipynb").rename(f"{file}.ipynb")
    lab.open(file, "11_other")
    assert lab.rows() == {"mine": "pca-mahalanobis"}
    study = lab.open(file, "11_other")
    with lab.cell("a"):
        study.score("mine", "Mine", XQDA)
    assert (lab.rows(), lab.summary().notebooks) == ({"mine": "xqda"}, [file, "99_summary"])


@pytest.mark.parametrize("change", [{"data": "b.npz"}, {"data": "a.npz", "metric": "standardised"}])
def test_other_data_or_another_baseline_destroys_nothing(lab, small, change):
    reidlib.Dataset(small.query[:30], small.gallery).save("b.npz")
    lab.open("start", "start", first=True, **change)
    findings = lab.summary()
    assert (len(findings.methods), findings.not_run) == (1, {"10_mine": "has not run on this data"})
    assert findings.headline().startswith("This is incomplete, as it lacks 10_mine. Only ")
    lab.open("start", "start", data="a.npz", first=True)
    assert lab.rows() == {"mine": "pca-mahalanobis"}


def test_a_notebook_of_ours_that_has_not_reached_its_end_settles_no_claim(lab):
    lab.save("03_mahalanobis_pca")
    lab.open("03_mahalanobis_pca", "03_mahalanobis_pca").score("pca-mahalanobis", "PCA", PCA)
    findings = lab.summary()
    assert findings.not_run == {"03_mahalanobis_pca": "has not run to its end"}
    assert {claim.verdict for claim in check_claims(findings)} == {UNKNOWN}
