"""Whole runs on awkward data. Each takes most of a minute, so each carries several kinds of awkwardness."""

import re
import shutil
from dataclasses import replace

import numpy as np
from PIL import Image

import reidlib
from reidlib.core.tuning import Grid
from reidlib.report.fonts import font_with
from tests.report.reading import prose, results, run_printed_commands
from tests.report.test_short_studies import own_study
from tests.simulate import simulate


def test_one_pool_with_six_cameras_junk_and_fewer_training_images_than_dimensions(tmp_path, cli):
    six = simulate(12, 6, bias=0.3, saturated=True, images=360)
    six.gallery.ids[::15], six.gallery.ids[1::15] = -1, 0
    data = reidlib.Dataset(six.gallery, six.gallery, six.train[:60], synthetic=True)
    data.save(tmp_path / "six.npz")
    out = tmp_path / "out"
    status, said, _ = cli("report", tmp_path / "six.npz", "--out", out)
    assert status == 0
    assert "synthetic" in said
    found = results(out)
    assert found["methods"]["euclidean"]["mAP"] == reidlib.Pipeline().evaluate(data).mean_ap
    reranking = reidlib.Pipeline(rerank="k-reciprocal", k1=9, k2=3)
    assert found["methods"]["rerank"]["mAP"] == reranking.evaluate(data).mean_ap
    assert (list(found["left_out"]), found["warnings"]) == (["one-at-a-time"], [])
    text = prose(out)
    for phrase in ("Synthetic data", "The matrix is singular", "Junk images are ignored", "a tie is not an optimum"):
        assert phrase in text
    assert "The test images are one pool" in text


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
    assert [command[1] for command in run_printed_commands(folder / "out $HOME", cli)] == [str(path)] * 3
    text = prose(folder / "out $HOME")
    can_print = shutil.which("xelatex") and font_with("李")
    assert r"my_50% & #1 $x$ \{y} <b> Zoë " + ("李" if can_print else "[U+674E]") in text
    assert "is better than" not in text  # three people cannot settle anything


def test_tuning_on_real_features_comes_within_two_points_of_the_best(cuhk03):
    tuning = reidlib.tune(cuhk03.train)
    plain = list(tuning.grids["as it is"].values())
    assert tuning.baselines["as it is"].rank(1) == 1
    assert plain.count(max(plain)) > 1
    assert replace(tuning.pipeline, lambda_value=0.3).evaluate(cuhk03).mean_ap >= 0.688 - 0.02


def test_the_tuning_grid_follows_the_images_per_person(market, cuhk03):
    assert Grid.around(cuhk03.train.ids) == Grid()
    assert Grid.around(market.train.ids).k1[-1] > 50
