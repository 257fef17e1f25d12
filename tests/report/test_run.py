"""Whole runs on awkward data. Each takes most of a minute, so each carries several kinds of awkwardness."""

import json
import re
import shutil
import subprocess

import nbformat
import numpy as np
import pytest
from PIL import Image

import reidlib
from reidlib.report import run
from reidlib.report.execute import execute
from reidlib.report.fonts import font_with
from reidlib.report.latex import pdf
from reidlib.report.results.record import Record
from reidlib.selection.sweep import Grid
from tests.examples import ROOT, blocks
from tests.simulate import simulate

STUDY_FIGURES = [
    *("baseline", "eucranklist", "kmeanacc", "cdist", "train_subspace", "pqvals", "trainpqvals"),
    *("lambda_acc", "lambda_acc_tr", "ranklist", "comparison", "rerank"),
]


def results(out):
    return json.loads((out / "results.json").read_text("utf-8"))


def prose(out):
    if not (pdf.has_tex() and shutil.which("pdftotext")):
        pytest.skip("reading the report needs TeX and pdftotext")
    text = subprocess.check_output(["pdftotext", "-raw", out / "report.pdf", "-"], encoding="utf-8")
    assert "??" not in text
    return " ".join(text.replace("-\n", "").split())


def own_study(folder, cli):
    """The steps of docs/own-method.md."""
    source = folder / "my-study"
    assert cli("copy", source)[0] == 0
    cells = [nbformat.v4.new_code_cell(code) for code in blocks("docs/own-method.md", "python")]
    cells[0].metadata.tags = ["parameters", "reads:nothing"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), source / "notebooks/07_mine.ipynb")
    with (source / "report/sections/beyond.tex").open("a") as section:
        section.write(*blocks("docs/own-method.md", "latex"))
    return source


def test_a_metric_and_a_reranker_of_ones_own_and_a_flag_that_outlasts_the_run(tmp_path, cli, small):
    small.save(tmp_path / "a.npz")
    out, source = tmp_path / "out", own_study(tmp_path, cli)
    assert cli("report", tmp_path / "a.npz", "--out", out, "--source", source, "--ignore-cameras")[0] == 0
    found = results(out)
    assert found["methods"]["lda"]["settings"]["metric"].startswith("LinearDiscriminantAnalysis(")
    assert found["methods"]["expansion"]["settings"]["rerank"] == "query_expansion"
    assert ("expansion", "k-reciprocal") in {(test["method"], test["against"]) for test in found["comparisons"]}
    execute(out / "notebooks/01_data.ipynb", {})
    assert Record.read(out / "lab/records/01_data.json").data_hash == found["data"]["sha256"]
    text = prose(out)
    lda = next(test for test in found["comparisons"] if (test["method"], test["measure"]) == ("lda", "mAP"))
    printed = re.search(r"LDA (?:is|shows) [^.]*(?:\.\d[^.]*)?in mAP \(.([\d.]+) points", text)[1]
    assert float(printed) == pytest.approx(abs(100 * lda["size"]), abs=0.1)  # it is that of the rounded scores
    assert f"Query expansion has an mAP of {found['methods']['expansion']['mAP']:.1%}" in text

    def rerun():
        status, _, err = cli("report", tmp_path / "a.npz", "--out", out, "--source", source, "--ignore-cameras")
        assert status == 0
        return sorted(re.findall(r"\] (\w+): \d+ s", err))

    with (source / "report/sections/conclusions.tex").open("a") as section:
        section.write("One more sentence.")
    assert rerun() == []
    assert "One more sentence." in prose(out)

    notebook = source / "notebooks/04_reranking.ipynb"
    notebook.write_text(notebook.read_text("utf-8").replace(r"setting = {\"k1\": 9", r"setting = {\"k1\": 14"), "utf-8")
    assert rerun() == ["04_reranking", "07_mine", "99_summary"]
    changed = results(out)
    assert [changed["methods"][name]["settings"]["k1"] for name in ("rerank", "rerank-own")] == [9, 14]
    assert changed["claims"][7]["verdict"] == found["claims"][7]["verdict"]
    assert re.search(r"a setting of its own, k ?1 = 14", prose(out))


def test_six_cameras_junk_and_fewer_training_images_than_dimensions(tmp_path, cli, monkeypatch):
    data = simulate(12, 6, bias=0.3, saturated=True, images=360)
    data.gallery.ids[::15], data.gallery.ids[1::15] = -1, 0
    reidlib.Dataset(data.query, data.gallery, data.train[:60], synthetic=True).save(tmp_path / "six.npz")
    out = tmp_path / "out"
    status, said, _ = cli("report", tmp_path / "six.npz", "--out", out)
    assert status == 0
    assert "synthetic" in said
    assert all((out / f"figures/{name}.pdf").exists() for name in STUDY_FIGURES)
    first, figure = results(out), (out / "figures/comparison.pdf").read_bytes()
    assert list(first)[:3] == ["format_version", "data", "versions"]
    assert first["methods"]["rerank"]["settings"]["k1"] == 9
    assert first["methods"]["euclidean"]["mAP"] == reidlib.Pipeline().evaluate(data).mean_ap
    assert len(first["claims"]) == 11
    assert first["left_out"] == {}
    text = prose(out)
    for phrase in ("Synthetic data", "The matrix is singular", "Junk images are ignored", "a tie is not an optimum"):
        assert phrase in text

    monkeypatch.setattr(run, "has_tex", lambda: False)
    status, _, err = cli("report", tmp_path / "six.npz", "--out", out, "--fresh")
    assert status == 0
    assert "unchanged" not in err
    assert pdf.WITHOUT_TEX in err.splitlines()
    assert not (out / "report.pdf").exists()
    assert "Mahalanobis distance and PCA" in (out / "index.html").read_text("utf-8")
    assert results(out) | {"timings": None} == first | {"timings": None}
    assert (out / "figures/comparison.pdf").read_bytes() == figure


def test_no_training_set_no_cameras_a_loss_and_a_method_of_ones_own(tmp_path, cli):
    """One gallery image per person, in groups of look-alikes that re-ranking cannot tell apart."""
    rng = np.random.default_rng(0)
    people = np.repeat(rng.normal(size=(40, 12)), 8, axis=0) + 0.3 * rng.normal(size=(320, 12))
    query, gallery = people + 0.2 * rng.normal(size=(2, 320, 12))
    ids = np.arange(320)
    reidlib.Dataset.from_arrays(
        query_features=query, query_ids=ids, gallery_features=gallery, gallery_ids=ids, save_to=tmp_path / "bare.npz"
    )
    out = tmp_path / "out"
    assert cli("report", tmp_path / "bare.npz", "--out", out, "--source", own_study(tmp_path, cli))[0] == 0
    found = results(out)
    assert found["methods"]["expansion"]["mAP"] > 0.2
    assert found["left_out"]["lda"] == "the data has no training set"
    assert found["claims"][7]["verdict"] == "does not hold"
    assert found["left_out"]["gcr"] == "the data has no cameras"
    assert "**Re-ranked** is worse than *Euclidean*" in (out / "notebooks/04_reranking.ipynb").read_text("utf-8")
    text = prose(out)
    for phrase in ("re-ranking loses on this data", "is left out: the data has no training set", "records no cameras"):
        assert phrase in text
    assert "LDA is left out" in text
    assert "ynthetic" not in text


def test_twenty_images_with_hostile_names(tmp_path, cli):
    folder = tmp_path / "a {b} c"
    (folder / "photos").mkdir(parents=True)
    names = [r"a_b%c&d#e", r"$\frac{x$", "<b>bold", "Zoë 李 Ж", "~^\\"]
    ids, files = np.repeat(names, 4), np.array([f"{number} $%.png" for number in range(20)])
    features = np.repeat(np.eye(5, 64), 4, axis=0) + 0.2 * np.random.default_rng(0).normal(size=(20, 64))
    for file in files[::2]:
        Image.new("RGB", (20, 50), "teal").save(folder / "photos" / file)
    columns = {"features": features, "ids": ids, "cameras": np.tile(["<i>", "<i>", "$_", "$_"], 5), "files": files}
    rows = {"query": [0, 4, 8], "gallery": [1, 2, 3, 5, 6, 7, 9, 10, 11], "train": range(12, 20)}
    path = folder / "my_50% & #1 $x$ \\{y} <b> Zoë 李.npz"
    arrays = {f"{split}_{field}": column[rows[split]] for split in rows for field, column in columns.items()}
    reidlib.Dataset.from_arrays(**arrays, save_to=path)

    status, _, err = cli("report", path, "--out", folder / "out $HOME", "--images", folder / "photos")
    assert status == 0
    assert "missing photographs are drawn as tiles" in err
    page = (folder / "out $HOME/index.html").read_text("utf-8")
    assert "&lt;b&gt; Zoë 李" in page
    assert not re.search("<b>bold|<b> Zoë", page)
    text = prose(folder / "out $HOME")
    can_print = shutil.which("xelatex") and font_with("李")
    assert r"my_50% & #1 $x$ \{y} <b> Zoë " + ("李" if can_print else "[U+674E]") in text
    assert "is better than" not in text  # three people cannot settle anything


def test_tuning_on_real_features_comes_within_two_points_of_the_best(shared, tmp_path):
    execute(ROOT / "notebooks/05_tuning.ipynb", {"data": str(shared / "cuhk03-pair1.npz"), "out": str(tmp_path)})
    notes = Record.read(tmp_path / "records/05_tuning.json").notes
    assert notes["train_euclidean"].rank(1) == 1
    assert notes["plain_tie"]
    assert notes["at_choice"].mean_ap >= 0.688 - 0.02


def test_one_pool(tmp_path, cli, small):
    data = reidlib.Dataset(small.gallery, small.gallery, small.train)
    data.save(tmp_path / "pool.npz")
    assert cli("report", tmp_path / "pool.npz", "--out", tmp_path / "out")[0] == 0
    found = results(tmp_path / "out")
    assert (
        found["methods"]["rerank"]["mAP"] == reidlib.Pipeline(rerank="k-reciprocal", k1=9, k2=3).evaluate(data).mean_ap
    )
    assert (list(found["left_out"]), found["warnings"]) == (["one-at-a-time"], [])
    assert "The test images are one pool" in prose(tmp_path / "out")


def test_the_tuning_grid_follows_the_images_per_person(market, cuhk03):
    assert Grid.around(cuhk03.train.ids) == Grid()
    assert Grid.around(market.train.ids).k1[-1] > 50
