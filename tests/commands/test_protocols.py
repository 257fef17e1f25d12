"""The protocols and the main table, from files and flags."""

import json

import numpy as np
import pytest
from scipy import stats
from scipy.io import savemat

import reidlib
from reidlib import Pipeline
from reidlib.core.data import digest
from reidlib.report.latex import build_pdf
from tests.formats.test_formats import joined
from tests.report.reading import needs_tex


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, arrays):
    monkeypatch.chdir(tmp_path)
    for split in ("query", "gallery"):
        ids, cameras = arrays[f"{split}_ids"], arrays[f"{split}_cameras"]
        arrays[f"{split}_clothes"] = np.arange(len(ids)) // 2 % 2
        arrays[f"{split}_pose"] = np.where(ids % 2, "side", "front")
    np.savez("a.npz", **arrays, gallery_tracks=2 * ids + cameras + 100 * arrays["gallery_clothes"])
    np.savez("pool.npz", features=arrays["gallery_features"], ids=ids, cameras=cameras)


@pytest.fixture
def result(cli):
    def run(*arguments):
        status, out, err = cli(*arguments, "--json")
        assert (status, err) == (0, "")
        assert cli(*arguments)[0] == 0
        return json.loads(out)

    return run


def test_flags_give_what_python_does(result):
    data = reidlib.load("a.npz")
    found = result(
        "evaluate",
        "a.npz",
        "--clothes",
        "changing",
        "--tracks",
        "--multi-query",
        "--rerank",
        "gcr",
        "--open-set",
        "--intervals",
    )
    scores = Pipeline(rerank="gcr").evaluate(
        data.averaged(tracks=True, multi_query=True), clothes="changing", open_set=True
    )
    assert (found["mAP_at_R"], found["R_precision"]) == (scores.map_at_r, scores.r_precision)
    assert (found["tpr_at_fpr"], found["dir_at_far"], found["gallery"]) == (scores.tpr_at_fpr, None, 120)
    assert found["intervals"]["tpr@0.01"] == list(scores.interval("tpr@0.01"))
    found = result(
        "evaluate", "pool.npz", "--trials", 3, "--seed", 5, "--rerank", "k-reciprocal", "--by", "camera-pair"
    )
    scores = Pipeline(rerank="k-reciprocal").evaluate(reidlib.load("pool.npz"), trials=3, seed=5)
    assert (found["mAP"], found["std"]["mAP"], list(found["by"])) == (
        scores.mean_ap,
        scores.std(),
        ["0 to 1", "1 to 0"],
    )


def test_a_table_with_clothes_tracks_and_a_label_of_its_own(tmp_path, arrays, result):
    (tmp_path / "csv").mkdir()
    np.save("csv/features.npy", joined(arrays, "features")[:240])
    stored, lines = np.load("a.npz"), ["split,id,camera,clothes,track,Pose"]
    for split in ("query", "gallery"):
        columns = [stored.get(f"{split}_{f}", [""] * 60) for f in ("ids", "cameras", "clothes", "tracks", "pose")]
        lines += [",".join(map(str, (split, *row))) for row in zip(*columns, strict=True)]
    (tmp_path / "csv/images.csv").write_text("\n".join(lines))
    flags = "--clothes", "same", "--tracks", "--by", "pose"
    assert (found := result("evaluate", "csv", *flags)) == result("evaluate", "a.npz", *flags)
    assert [part["queries"] for part in found["by"].values()] == [30, 30]


def test_a_table_without_splits_is_one_pool(tmp_path, arrays):
    np.save("features.npy", arrays["gallery_features"])
    rows = zip(arrays["gallery_ids"], arrays["gallery_cameras"], strict=True)
    (tmp_path / "images.csv").write_text("Zebras\nlabel;camera\n" + "".join("{};{}\n".format(*row) for row in rows))
    data = reidlib.load("features.npy")
    data.save("again.npz")
    assert data.one_pool
    assert digest(data) == digest(reidlib.load("pool.npz")) == digest(reidlib.load("again.npz"))
    np.savez("cut.npz", **np.load("pool.npz"), num_query=60)
    assert len(reidlib.load("cut.npz").query) == 60


def test_layumis_multi_query_file(arrays, result):
    names = {"features": "f", "ids": "label", "cameras": "cam"}
    savemat("pytorch_result.mat", {f"{s}_{names[f]}": arrays[f"{s}_{f}"] for s in ("query", "gallery") for f in names})
    savemat("multi_query.mat", {f"mquery_{names[f]}": arrays[f"gallery_{f}"] for f in names})
    means = [
        arrays["gallery_features"][(arrays["gallery_ids"] == i) & (arrays["gallery_cameras"] == c)].mean(axis=0)
        for i, c in zip(arrays["query_ids"], arrays["query_cameras"], strict=True)
    ]
    np.testing.assert_allclose(reidlib.load(".", multi_query=True).query.features, means, atol=1e-5)
    assert result("evaluate", ".", "--multi-query")["mAP"] > result("evaluate", ".")["mAP"]


def test_distances_made_elsewhere(arrays, small, result, refusal):
    labels = {key: array for key, array in arrays.items() if "features" not in key and "train" not in key}
    np.savez("labels.npz", **labels)
    np.save("plain.npy", plain := reidlib.distances(small.query.features, small.gallery.features))
    np.save(
        "better.npy", Pipeline(metric="xqda").distances(small.query.features, small.gallery.features, train=small.train)
    )
    np.savez("both.npz", **labels, distances=plain)
    ways = [["a.npz"], ["both.npz"], ["labels.npz", "--distances", "plain.npy"], ["a.npz", "--distances", "both.npz"]]
    assert len({result("evaluate", *way)["mAP"] for way in ways}) == 1
    reidlib.load("both.npz").save("again.npz")
    np.testing.assert_array_equal(reidlib.load("again.npz").distances, plain)
    table = result("compare", "labels.npz", "--distances", "plain.npy", "better.npy", "--by", "camera")
    assert table["differences"]["better.npy"]["mAP"]["verdict"] == "better"
    assert list(table["by"]) == ["camera 0", "camera 1"]
    for flags in (["--rerank", "gcr"], ["--auto"], ["--metric", "euclidean"]):
        assert "no features" in refusal("evaluate", "both.npz", *flags)
    assert "no features" in refusal("report", "both.npz")
    assert "60 × 180, but there are 180 query ids" in refusal("evaluate", "pool.npz", "--distances", "plain.npy")
    assert "is an input" in refusal(
        "evaluate", "a.npz", "--distances", "plain.npy", "--matches", "plain.npy", "--force"
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate pool.npz --clothes same", "or a clothes column"),
        ("evaluate pool.npz --tracks", "or a track column"),
        ("evaluate pool.npz --multi-query", "the data is one pool"),
        ("evaluate a.npz --draw half", "number of trials"),
        ("evaluate a.npz --seed 3", "--seed needs --trials"),
        ("evaluate a.npz --by hat", "no label 'hat'"),
        ("evaluate a.npz --by camera-pair --ignore-cameras", "needs the queries' cameras"),
        ("compare a.npz", "two or more DATA"),
        ("compare --method A", "then --method NAME DATA"),
        ("compare --method A a.npz --method B pool.npz", "do not pair"),
        ("compare --method A a.npz --method A pool.npz", "'A' is given twice"),
        ("compare --data-set M --method A a.npz --data-set M --method B pool.npz", "'M' is given twice"),
        ("compare --method A a.npz --data-set Results --method B pool.npz", "'Results' is given twice"),
        ("compare --data-set M --data-set N --method A a.npz", "then --method NAME DATA"),
        ("compare --method A a.npz --data-set M", "no --method follows"),
    ],
)
def test_refusals(refusal, line, message):
    assert message in refusal(*line.split())


@pytest.fixture
def main_table(arrays):
    """The flags for two data sets, with three seeds of two methods, of which the second is the less noisy."""
    rng, flags = np.random.default_rng(0), []
    for data_set in ("A & B", "C"):
        flags += ["--data-set", data_set]
        for method, noise in {"Base": 0.8, "Ours_1": 0.2}.items():
            flags += ["--method", method]
            for _ in range(3):
                flags.append(f"run{len(flags)}.npz")
                noisy = {k: a + noise * rng.normal(size=a.shape) for k, a in arrays.items() if "features" in k}
                np.savez(flags[-1], **arrays | noisy)
    return flags


def test_the_main_table(main_table, result, cli):
    cells = result("compare", *main_table, "--measures", "mAP")["cells"]
    assert [(cell["data_set"], cell["method"], cell["best"]) for cell in cells] == [
        (data_set, method, method != "Base") for data_set in ("A & B", "C") for method in ("Base", "Ours_1")
    ]
    seeds = [Pipeline().evaluate(reidlib.load(file)).mean_ap for file in main_table[4:7]]
    assert (cells[0]["seeds"], cells[0]["std"]) == (seeds, pytest.approx(np.std(seeds, ddof=1)))
    raw = min(stats.ttest_ind(cells[n]["seeds"], cells[n + 1]["seeds"], equal_var=False).pvalue for n in (0, 2))
    assert min(cells[n]["over_seeds"]["p_value"] for n in (1, 3)) == pytest.approx(2 * raw)
    assert cells[1]["over_people"]["verdict"] == "better"
    text = cli("compare", *main_table)[1]
    assert f"{100 * cells[1]['mean']:.1f} ± {100 * cells[1]['std']:.1f} *" in text
    assert "needs two seeds each" in cli("compare", *main_table[2:5], *main_table[7:12])[1]


@needs_tex
def test_the_main_table_compiles(main_table, cli, tmp_path):
    assert cli("compare", *main_table, "--latex", "t.tex")[0] == 0
    assert (tmp_path / "t.tex").read_text().count(r"\textbf") == 4
    (tmp_path / "report.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{t}\end{document}"
    )
    build_pdf(tmp_path)
