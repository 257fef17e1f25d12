"""Runs of a few notebooks: the user's own, and what a second run redoes."""

import re
import shutil

import nbformat
import pytest

from reidlib.report import run
from reidlib.report.execute import Kernel
from reidlib.report.latex import pdf
from reidlib.report.results.record import Record
from tests.examples import ROOT, blocks
from tests.report.reading import prose, results, run_printed_commands


def own_study(folder, cli, *flags):
    """The steps of docs/own-method.md."""
    source = folder / "my-study"
    assert cli("copy", source, *flags)[0] == 0
    cells = [nbformat.v4.new_code_cell(code) for code in blocks("docs/own-method.md", "python")]
    cells[0].metadata.tags = ["parameters", "reads:nothing"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), source / "notebooks/10_mine.ipynb")
    with (source / "report/sections/own.tex").open("a") as section:
        section.write(*blocks("docs/own-method.md", "latex"))
    return source


def test_a_metric_and_a_reranker_of_ones_own_and_a_flag_that_outlasts_the_run(tmp_path, cli, small):
    small.save(tmp_path / "a.npz")
    out, source = tmp_path / "out", own_study(tmp_path, cli, "--bare")

    def ran():
        status, _, err = cli("report", tmp_path / "a.npz", "--out", out, "--source", source, "--ignore-cameras")
        assert status == 0, err
        return sorted(re.findall(r"(\w+): \d+ s", err))

    assert ran() == ["01_data", "10_mine", "99_summary"]
    found = results(out)
    assert found["methods"]["lda"]["settings"]["metric"].startswith("LinearDiscriminantAnalysis(")
    assert found["methods"]["expansion"]["settings"]["rerank"] == "query_expansion"
    assert ("expansion", "k-reciprocal") in {(test["method"], test["against"]) for test in found["comparisons"]}
    assert ["--ignore-cameras" in command for command in run_printed_commands(out, cli)] == [True] * 3
    assert str(tmp_path) not in (out / "notebooks/01_data.ipynb").read_text("utf-8")
    kernel = Kernel(out / "notebooks")
    kernel.execute(out / "notebooks/01_data.ipynb", {})
    kernel.shutdown_kernel(now=True)
    assert Record.read(out / "lab/records/01_data.json").data_hash == found["data"]["sha256"]
    text = prose(out)
    lda = next(test for test in found["comparisons"] if (test["method"], test["measure"]) == ("lda", "mAP"))
    printed = re.search(r"LDA (?:is|shows) [^.]*(?:\.\d[^.]*)?in mAP \(.([\d.]+) points", text)[1]
    assert float(printed) == pytest.approx(abs(100 * lda["size"]), abs=0.1)  # it is that of the rounded scores
    assert f"Query expansion has an mAP of {found['methods']['expansion']['mAP']:.1%}" in text

    with (source / "report/sections/conclusions.tex").open("a") as section:
        section.write("One more sentence.")
    assert ran() == []
    assert "One more sentence." in prose(out)

    edited = (ROOT / "notebooks/04_reranking.ipynb").read_text("utf-8")
    edited = edited.replace(r"setting = {\"k1\": 9", r"setting = {\"k1\": 14")
    (source / "notebooks/04_reranking.ipynb").write_text(edited, "utf-8")
    assert ran() == ["04_reranking", "10_mine", "99_summary"]
    changed = results(out)
    assert [changed["methods"][name]["settings"]["k1"] for name in ("rerank", "rerank-own")] == [9, 14]
    assert [claim["number"] for claim in changed["claims"]] == [8, 10]
    assert re.search(r"a setting of its own, k ?1 = 14", prose(out))


def test_the_users_notebook_alone_gives_a_report_and_the_same_one_again(tmp_path, cli, small, monkeypatch):
    small.save(tmp_path / "a.npz")
    out, source = tmp_path / "out", tmp_path / "study"
    cli("copy", source, "--bare")
    shutil.rmtree(source / "report")
    for name in ("01_data", "99_summary"):
        (source / f"notebooks/{name}.ipynb").unlink()
    status, _, err = cli("report", tmp_path / "a.npz", "--out", out, "--source", source)
    assert status == 0, err
    before_running = err.partition("10_mine:")[0]
    for missing in ("no summary notebook", "no report/report.tex", "Without 01_data, 02_baselines"):
        assert missing in before_running
    first, figure = results(out), (out / "figures/mine.pdf").read_bytes()
    assert list(first["methods"]) == ["euclidean", "my-metric", "my-distance"]
    for text in prose(out), (out / "index.html").read_text("utf-8"):
        assert "City-block distance" in text
        assert "original study" not in text
        assert "automatic" not in text

    for module in run, pdf:
        monkeypatch.setattr(module, "has_tex", lambda: False)
    status, _, err = cli("report", tmp_path / "a.npz", "--out", out, "--source", source, "--fresh")
    assert status == 0
    assert "unchanged" not in err
    assert pdf.WITHOUT_TEX in err.partition("10_mine:")[0]
    assert not (out / "report.pdf").exists()
    assert "Your methods" in (out / "index.html").read_text("utf-8")
    assert results(out) | {"timings": None} == first | {"timings": None}
    assert (out / "figures/mine.pdf").read_bytes() == figure


@pytest.mark.parametrize("release", ["988f60d", "54177db"])
def test_a_released_copy_that_lacks_a_notebook_is_refused_before_anything_runs(tmp_path, refusal, release):
    source = shutil.copytree(ROOT / "tests/released" / release, tmp_path / "study")
    (source / "notebooks/05_tuning.ipynb").unlink()
    assert "lacks the notebook 05_tuning" in refusal("report", "--source", source, "--out", tmp_path / "out")


def test_so_is_a_notebook_without_parameters_and_a_folder_without_notebooks(tmp_path, cli, refusal):
    assert "has no notebooks" in refusal("report", "--source", tmp_path, "--out", tmp_path / "out")
    cli("copy", tmp_path)
    assert "exists" in refusal("copy", tmp_path, "--bare")
    nbformat.write(nbformat.v4.new_notebook(), tmp_path / "notebooks/50_late.ipynb")
    assert "50_late.ipynb: no cell is tagged" in refusal("report", "--source", tmp_path, "--out", tmp_path / "out")
