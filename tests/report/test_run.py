"""The second of the tests' two whole reports, on awkward data; and what a second run redoes."""

import re
import shutil
from dataclasses import replace

import nbformat
import numpy as np
import pytest
from PIL import Image

import reidlib
from reidlib.core.tuning import Grid
from reidlib.report import latex, run
from reidlib.report.notebooks import execute
from reidlib.report.records import Record
from tests.examples import blocks
from tests.report.reading import needs_tex, prose, results, run_printed_commands


def own_study(folder, cli):
    """The steps of docs/report.md."""
    source = folder / "my-study"
    assert cli("copy", source)[0] == 0
    cells = [nbformat.v4.new_code_cell(code) for code in blocks("docs/report.md", "python")]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), source / "notebooks/10_mine.ipynb")
    with (source / "report/sections/own.tex").open("a") as section:
        section.write(*blocks("docs/report.md", "latex"))
    return source


def twenty_images(folder):
    (folder / "photos").mkdir(parents=True)
    names = [r"a_b%c&d#e", r"$\frac{x$", "<b>bold", "Zoë 李 Ж", "~^\\"]
    ids, files = np.repeat(names, 4), np.array([f"{number} $%.png" for number in range(20)])
    features = np.repeat(np.eye(5, 64), 4, axis=0) + 0.2 * np.random.default_rng(0).normal(size=(20, 64))
    for file in files[::2]:
        Image.new("RGB", (20, 50), "teal").save(folder / "photos" / file)
    columns = {"features": features, "ids": ids, "cameras": np.tile(["<i>", "<i>", "$_", "$_"], 5), "files": files}
    rows = {"query": [0, 4, 8], "gallery": [1, 2, 3, 5, 6, 7, 9, 10, 11], "train": range(12, 20)}
    path = folder / "my_50% & #1 $x$ \\{y} <b> Zoë 李.npz"
    reidlib.Dataset.from_arrays(
        **{f"{split}_{field}": columns[field][rows[split]] for split in rows for field in columns}, save_to=path
    )
    return path


@pytest.fixture
def ran(cli):
    def notebooks(*arguments):
        status, _, err = cli("report", *arguments)
        assert status == 0, err
        return re.findall(r"(\w+): \d+ s", err), err

    return notebooks


def test_twenty_images_with_hostile_names_and_methods_of_ones_own(tmp_path, cli, ran, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "a {b} c"
    path, source, out = twenty_images(folder), own_study(tmp_path, cli), folder / "out $HOME"
    flags = path, "--out", out, "--images", folder / "photos", "--source", source, "--metric", "cosine"
    notebooks, err = ran(*flags, "--title", r"100% \mine <u>", "--author", "Ann & Bo", "--author", "Zoë")
    assert len(notebooks) == 9

    found, page = results(out), (out / "index.html").read_text("utf-8")
    assert found["headline"]["baseline"] == "unit-length"
    assert {found["methods"][name]["settings"]["metric"] for name in ("rerank", "gcr", "kmeans", "expansion")} == {
        "cosine"
    }
    assert found["methods"]["lda"]["settings"]["metric"].startswith("LinearDiscriminantAnalysis(")
    assert ("expansion", "k-reciprocal") in {(test["method"], test["against"]) for test in found["comparisons"]}
    assert "&lt;b&gt; Zoë 李" in page
    assert not re.search("<b>bold|<b> Zoë|<u>", page)
    assert [command[1] for command in run_printed_commands(out, cli)] == [f"a {{b}} c/{path.name}"] * 3
    for file in *out.rglob("*.html"), *out.rglob("*.ipynb"), *out.rglob("*.json"):
        assert str(tmp_path) not in file.read_text("utf-8")
    text = prose(out)
    for shown in err, text, page, (out / "explorer.html").read_text("utf-8"), str(found["warnings"]):
        assert "missing photographs are drawn as tiles" in shown
    assert text.startswith(r"100% \mine <u> Ann & Bo, Zoë")
    assert r"my_50% & #1 $x$ \{y} <b> Zoë [U+674E]" in text
    assert "is better than" not in text  # three people cannot settle anything
    assert f"Query expansion has an mAP of {found['methods']['expansion']['mAP']:.1%}" in text
    assert text.index("LDA shows no clear difference") < text.index("How far does plain distance get?")

    with (source / "report/sections/conclusions.tex").open("a") as section:
        section.write("One more sentence.")
    figure = (out / "figures/headline.pdf").read_bytes()
    assert ran(*flags)[0] == ["10_mine", "99_summary"]
    assert "One more sentence." in prose(out)
    assert results(out) | {"timings": None} == found | {"timings": None}
    assert (out / "figures/headline.pdf").read_bytes() == figure


@needs_tex
def test_one_notebook_on_odd_data_and_what_becomes_of_it_when_latex_fails(tmp_path, cli, ran, small, monkeypatch):
    arrays = {
        f"{name}_{field}": getattr(getattr(small, name), field)
        for name in ("query", "gallery")
        for field in ("features", "ids", "cameras")
    }
    arrays["query_features"] = arrays["query_features"] / np.linalg.norm(
        arrays["query_features"], axis=1, keepdims=True
    )
    np.savez(tmp_path / "a.npz", **arrays)
    out, source = tmp_path / "out", tmp_path / "study"
    cli("copy", source, "--bare")
    for name in ("10_mine", "99_summary"):
        (source / f"notebooks/{name}.ipynb").unlink()
    flags = tmp_path / "a.npz", "--out", out, "--source", source, "--ignore-cameras"
    assert cli("report", *flags)[0] == 1
    flags += ("--as-given",)

    main = source / "report/report.tex"
    main.write_text(main.read_text().replace("lmodern", "absentee"))
    notebooks, err = ran(*flags)
    assert notebooks == ["01_data", "99_summary"]
    for said in ("no summary notebook", "Without 02_baselines", "TeX lacks absentee.sty"):
        assert said in err
    assert not (out / "report.pdf").exists()
    assert "report.pdf" not in (out / "index.html").read_text("utf-8")
    assert all({"--ignore-cameras", "--as-given"} <= {*command} for command in run_printed_commands(out, cli))

    shutil.rmtree(source / "report")
    notebooks, err = ran(*flags)
    assert (notebooks, "reidlib's prose is used" in err) == ([], True)
    text = prose(out)
    assert "Only Euclidean distance has been scored" in text
    assert "The run gave warnings" in text
    assert not re.search("original study|automatic", text + (out / "index.html").read_text("utf-8"))

    (source / "report").mkdir()
    main.write_text(r"\documentclass{article}\nonsense")
    status, _, err = cli("report", *flags)
    assert (status, "nonsense" in err, prose(out)) == (1, True, text)

    monkeypatch.setattr(run, "has_tex", lambda: False)
    assert latex.WITHOUT_TEX in ran(*flags)[1]
    assert not (out / "report.pdf").exists()

    execute(out / "notebooks/01_data.ipynb", out / "notebooks", {}, REIDLIB_OUT=str(tmp_path / "lab"))
    assert Record.read(out / "lab/records/01_data.json").data_hash == results(out)["data"]["sha256"]


def test_photographs_are_shown_only_if_images_asks(tmp_path, cli, monkeypatch):
    requests = []
    monkeypatch.setattr(run, "run_report", requests.append)
    twenty_images(tmp_path)
    shutil.copytree(tmp_path / "photos", tmp_path / "images_cuhk03")
    for flags in [tmp_path], [tmp_path / "photos"], [tmp_path / "photos", "--images", tmp_path / "photos"]:
        cli("report", *flags)
    assert [request.images for request in requests] == [None, None, tmp_path / "photos"]


def test_tuning_on_real_features_comes_within_two_points_of_the_best(cuhk03):
    tuning = reidlib.tune(cuhk03.train)
    plain = list(tuning.grids["as it is"].values())
    assert tuning.baselines["as it is"].rank(1) == 1
    assert plain.count(max(plain)) > 1
    assert replace(tuning.pipeline, lambda_value=0.3).evaluate(cuhk03).mean_ap >= 0.688 - 0.02


def test_the_tuning_grid_follows_the_images_per_person(market, cuhk03):
    assert Grid.around(cuhk03.train.ids) == Grid()
    assert Grid.around(market.train.ids).k1[-1] > 50
