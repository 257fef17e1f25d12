"""Benchmarks by name, against plain definitions of their scripts; and what a researcher hands in."""

import json
import random
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import reidlib
from reidlib import Dataset, InputError, Pipeline, Split
from reidlib.core.data import columns_of
from reidlib.formats import benchmarks
from reidlib.formats.benchmarks import BENCHMARKS
from tests import definitions

pytestmark = pytest.mark.filterwarnings("error::reidlib.InputWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def result(cli):
    def run(*arguments):
        status, out, err = cli(*arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return run


def people(count, cameras, shots, name, seed=0, noise=1.3):
    """One pool, in a shuffled order. Some people are missing from some of many cameras."""
    rng = np.random.default_rng(seed)
    rows = [(i, c, n) for i in range(1, count + 1) for c in cameras for n in range(shots)]
    rows = [rows[place] for place in np.random.default_rng(1).permutation(len(rows))]
    rows = [(i, c, n) for i, c, n in rows if len(cameras) < 6 or (i + c) % 7]
    ids = np.array([row[0] for row in rows])
    features = rng.normal(size=(count + 1, 24))[ids] + noise * rng.normal(size=(len(rows), 24))
    return Split(features, ids, np.array([row[1] for row in rows]), np.array([name.format(*row) for row in rows]))


SYSU = people(30, range(1, 7), 3, "cam{1}/{0:04}/{2:04}.jpg")


def sysu_by_definition(gallery_cameras):
    """The CMC to rank 20 and the mAP of each trial."""
    queries = SYSU[np.isin(SYSU.cameras, [3, 6])]
    for trial in range(10):
        random.seed(trial)
        folders = [f"cam{camera}/{person:04}/" for person in range(1, 31) for camera in gallery_cameras]
        choices = [sorted(file for file in SYSU.files if file.startswith(folder)) for folder in folders]
        gallery = SYSU[np.isin(SYSU.files, [random.choice(files) for files in choices if files])]
        curves, precisions = [], []
        for person, camera, distances in zip(
            queries.ids, queries.cameras, cdist(queries.features, gallery.features), strict=True
        ):
            listed = [gallery.ids[row] for row in distances.argsort() if (camera, gallery.cameras[row]) != (3, 2)]
            if person in listed:
                curves.append(np.arange(20) >= list(dict.fromkeys(listed)).index(person))
                precisions.append(definitions.average_precision(np.array(listed) == person, "standard"))
        yield [*np.mean(curves, axis=0), np.mean(precisions)]


@pytest.mark.parametrize(("name", "cameras"), [("sysu", [1, 2, 4, 5]), ("sysu-indoor", [1, 2])])
def test_sysu_follows_its_script_by_every_way_in(result, name, cameras):
    each = np.array(list(sysu_by_definition(cameras)))
    infrared = np.isin(SYSU.cameras, [3, 6])
    q, g = SYSU[infrared], SYSU[~infrared]
    np.savez("pool.npz", **columns_of(SYSU))
    np.savez("from0.npz", **columns_of(replace(SYSU, cameras=SYSU.cameras - 1)))
    np.savez("names.npz", **columns_of(replace(SYSU, cameras=None)))
    Dataset(q, g).save("two.npz")
    np.save("matrix.npy", matrix := cdist(q.features, g.features))
    for way in (["pool.npz"], ["from0.npz"], ["names.npz"], ["two.npz"], ["two.npz", "--distances", "matrix.npy"]):
        found = result("evaluate", *way, "--benchmark", name)
        assert [*found["cmc"][:20], found["mAP"]] == pytest.approx(each.mean(axis=0))
        assert (found["trials"], found["rank20"]) == (10, pytest.approx(found["cmc"][19]))
        assert found["std"]["mAP"] == pytest.approx(each[:, -1].std(ddof=1))
    reidlib.load("pool.npz", benchmark=name).save("again.npz")
    for scores in (
        Pipeline().evaluate(Dataset(SYSU, SYSU), benchmark=name),
        Pipeline().evaluate(reidlib.load("again.npz")),
        reidlib.evaluate(matrix, q.ids, g.ids, q.cameras, g.cameras, benchmark=name, gallery_files=g.files),
    ):
        assert scores.per_trial("rank5") == pytest.approx(each[:, 4])


def test_a_benchmark_is_made_of_settings_for_anybodys_data(result):
    np.savez("pool.npz", **columns_of(SYSU))
    flags = "--from-cameras 3,6 --to-cameras 1,2,4,5 --trials 10 --draw camera --ignore-pair 3:2 --cmc identities"
    own, named = result("evaluate", "pool.npz", *flags.split()), result("evaluate", "pool.npz", "--benchmark", "sysu")
    assert (own["cmc"], own["mAP"]) == (named["cmc"], named["mAP"])


@pytest.fixture
def few_test_people(monkeypatch):
    for name in ("viper", "regdb", "sysu"):
        monkeypatch.setitem(benchmarks.BENCHMARKS, name, replace(BENCHMARKS[name], test_people=20))


@pytest.mark.usefixtures("few_test_people")
def test_viper_fits_and_reranks_within_each_half():
    pool = people(40, "ab", 1, "cam_{1}/{0:03}_45.bmp")
    pipeline = Pipeline(metric="xqda", rerank="k-reciprocal", k1=4, k2=2)
    scores = pipeline.evaluate(Dataset(pool, pool), benchmark="viper")
    assert (scores.queries, scores.identities, scores.gallery_size) == (20, 20, 20)
    for trial, found in enumerate(scores.per_trial()):
        tested = np.isin(pool.ids, scores.query_ids[scores.trial == trial])
        half = Dataset(pool[tested & (pool.cameras == "a")], pool[tested & (pool.cameras == "b")], pool[~tested])
        assert found == pytest.approx(pipeline.evaluate(half, benchmark="viper").mean_ap)
    assert len({tuple(scores.query_ids[scores.trial == trial]) for trial in range(10)}) == 10


@pytest.mark.usefixtures("few_test_people")
def test_regdb_from_its_lists_or_from_a_file_for_each_split(result, tmp_path, refusal):
    pool = people(40, ["Visible", "Thermal"], 3, "{1}/{0}/{2}.bmp")
    np.savez("pool.npz", **columns_of(pool))
    assert "idx/" in refusal("evaluate", "pool.npz", "--benchmark", "regdb")
    (tmp_path / "idx").mkdir()
    there, back = [], []
    for split in (1, 2, 3):
        tested = pool[np.isin(pool.ids, np.random.default_rng(split).permutation(40)[:20] + 1)]
        visible, thermal = tested[tested.cameras == "Visible"], tested[tested.cameras == "Thermal"]
        for kind, images in {"visible": visible, "thermal": thermal}.items():
            (tmp_path / f"idx/test_{kind}_{split}.txt").write_text("".join(f"{file} 0\n" for file in images.files))
        Dataset(replace(visible, cameras=None), replace(thermal, cameras=None)).save(f"splits/{split}.npz")
        there.append(Pipeline().evaluate(Dataset(visible, thermal)).mean_ap)
        back.append(Pipeline().evaluate(Dataset(thermal, visible)).mean_ap)
    files = [f"splits/{split}.npz" for split in (1, 2, 3)]
    for sources in (["pool.npz"], files):
        found = result("evaluate", *sources, "--benchmark", "regdb")
        assert (found["mAP"], found["std"]["mAP"]) == pytest.approx((np.mean(there), np.std(there, ddof=1)))
        (reverse,) = found["by"].values()
        assert reverse["mAP"] == pytest.approx(np.mean(back))
    table = result("compare", "--benchmark", "regdb", "--method", "Ours", *files, "--measures", "mAP")
    assert [cell["mean"] for cell in table["cells"]] == pytest.approx([np.mean(there), np.mean(back)])


def test_prcc_asks_in_other_clothes_and_draws_single_shots_on_its_split(result):
    pool = people(20, "ABC", 4, "{1}/{0:03}/cropped_rgb{2:03}.jpg")
    np.savez("pool.npz", **columns_of(pool))
    a, c = pool[pool.cameras == "A"], pool[pool.cameras == "C"]
    assert result("evaluate", "pool.npz", "--benchmark", "prcc")["mAP"] == Pipeline().evaluate(Dataset(c, a)).mean_ap
    drawn = Pipeline().evaluate(Dataset(c, a), trials=5)
    assert (drawn.queries, drawn.gallery_size, set(drawn.match_counts)) == (80, 20, {1})
    assert result("evaluate", "pool.npz", "--benchmark", "prcc", "--trials", 5)["mAP"] == drawn.mean_ap
    assert result("evaluate", "pool.npz", "--benchmark", "prcc", "--from-cameras", "B")["queries"] == 80


def test_the_others_are_their_flags(result, arrays, refusal):
    for split in ("query", "gallery"):
        arrays[f"{split}_clothes"] = np.arange(len(arrays[f"{split}_ids"])) % 3
        arrays[f"{split}_tracks"] = arrays[f"{split}_ids"]
    np.savez("a.npz", **arrays)
    for name, flags in {"market1501": [], "veri": [], "ltcc": ["--clothes", "changing"], "mars": ["--tracks"]}.items():
        assert result("evaluate", "a.npz", "--benchmark", name)["mAP"] == result("evaluate", "a.npz", *flags)["mAP"]
    joined = {
        f: np.concatenate([arrays[f"query_{f}"], arrays[f"gallery_{f}"]])
        for f in ("features", "ids", "cameras", "files")
    }
    np.savez("pool.npz", **joined)
    assert result("evaluate", "pool.npz", "--benchmark", "cuhk03")["mAP"] == result("evaluate", "a.npz")["mAP"]
    as_flags = result("evaluate", "pool.npz", "--trials", 10, "--ignore-cameras")
    assert result("evaluate", "pool.npz", "--benchmark", "vehicleid")["mAP"] == as_flags["mAP"]
    np.savez("bare.npz", features=joined["features"], ids=joined["ids"])
    assert "fixed queries" in refusal("evaluate", "bare.npz", "--benchmark", "msmt17")
    assert "needs its cameras called" in refusal("evaluate", "bare.npz", "--benchmark", "sysu")


def test_a_name_pattern_reads_any_file_names(result, small, refusal):
    pool = small.gallery
    files = [
        f"gate-{camera}/cow {person} ({row}).jpg"
        for row, (person, camera) in enumerate(zip(pool.ids, pool.cameras, strict=True))
    ]
    np.savez("a.npz", features=pool.features, files=files)
    found = result("evaluate", "a.npz", "--name-pattern", r"gate-(?P<camera>\d)/cow (?P<id>\d+)")
    assert found["mAP"] == Pipeline().evaluate(Dataset(pool, pool)).mean_ap
    assert "does not fit" in refusal("evaluate", "a.npz", "--name-pattern", r"dog (?P<id>\d+)")
    assert "no regular expression" in refusal("evaluate", "a.npz", "--name-pattern", "(?P<id>")


@pytest.mark.parametrize("door", [reidlib.load, Dataset.from_arrays])
def test_arrays_as_a_training_script_has_them(small, door):
    q, g = small.query, small.gallery
    joined = [np.concatenate([getattr(q, field), getattr(g, field)]) for field in ("features", "ids", "cameras")]
    batches = list(zip(*(np.array_split(column, 7) for column in joined), strict=True))
    feats, pids, camids = map(list, zip(*batches, strict=True))
    short = {
        "qf": q.features,
        "q_pids": q.ids,
        "q_camids": q.cameras,
        "gf": g.features,
        "g_pids": g.ids,
        "g_camids": g.cameras,
    }
    for data in (
        door(short),
        door({"query": columns_of(q), "gallery": columns_of(g)}),
        door({"feats": feats, "pids": pids, "camids": camids, "num_query": 60}),
        door(batches, num_query=60),
        door([dict(zip(("f", "label", "cam"), batch, strict=True)) for batch in batches], num_query=60),
    ):
        assert Pipeline().evaluate(data).mean_ap == Pipeline().evaluate(small).mean_ap
    with pytest.raises(InputError, match="leaves none"):
        door(batches, num_query=240)


def test_one_file_is_compared_with_and_without_the_method(result, small):
    small.save("a.npz")
    found = result("compare", "a.npz", "--metric", "cosine", "--rerank", "k-reciprocal", "--k1", 9)["scores"]
    expected = Pipeline(metric="cosine"), Pipeline(metric="cosine", rerank="k-reciprocal", k1=9)
    assert [scores["mAP"] for scores in found.values()] == [each.evaluate(small).mean_ap for each in expected]
    assert [scores["method"] for scores in found.values()] == [
        "Cosine",
        "Cosine, k-reciprocal (k1 = 9, k2 = 6, λ = 0.3)",
    ]


def test_each_row_has_its_own_method_and_baseline(result, cli, tmp_path):
    np.savez("a.npz", **columns_of(SYSU))
    np.savez("b.npz", **columns_of(people(30, range(1, 7), 3, "cam{1}/{0:04}/{2:04}.jpg", noise=1)))
    rows = "--method A a.npz --method B b.npz --method B_RR b.npz --with rerank=k-reciprocal k1=6 --against B"
    cells = result("compare", "--benchmark", "sysu", *rows.split(), "--measures", "mAP")["cells"]
    assert [(cell["against"], cell["made_by"][:22]) for cell in cells[1:]] == [
        ("A", "Euclidean"),
        ("B", "Euclidean, k-reciproca"),
    ]
    assert cells[2]["over_people"]["size"] == pytest.approx(cells[2]["mean"] - cells[1]["mean"])

    both = "compare a.npz b.npz --benchmark sysu --rerank k-reciprocal --k1 6 --and-without --latex main.tex"
    status, out, _ = cli(*both.split(), "--plot", "cmc.png", "--max-rank", 25)
    assert status == 0
    assert f"{100 * cells[2]['mean']:.1f} ± {100 * cells[2]['std']:.1f}" in out
    assert (tmp_path / "cmc.png").read_bytes().startswith(b"\x89PNG")
    latex = (tmp_path / "main.tex").read_text("utf-8").replace("-{}", "-")
    for words in (
        r"\caption",
        "Rank-1",
        "SYSU-MM01",
        "10 trials",
        "ignore camera 2",
        "b.npz + k-reciprocal against b.npz",
    ):
        assert words in latex
    if shutil.which("pdflatex"):
        cli("compare", "a.npz", "b.npz", "--benchmark", "sysu", "--latex", "two.tex")
        cli("evaluate", "a.npz", "--benchmark", "sysu", "--latex", "one.tex")
        paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        paper += r"\input{main}\input{two}\input{one}\end{document}"
        subprocess.run(["pdflatex", "-halt-on-error", paper], check=True, capture_output=True, input=b"")


def test_every_table_states_a_method_that_all_rows_share(cli, small, tmp_path):
    small.save("a.npz")
    small.save("b.npz")
    command = "compare --method A a.npz --method B b.npz --rerank nfc --latex t.tex"
    out = cli(*command.split())[1]
    for text in (out, (tmp_path / "t.tex").read_text("utf-8")):
        assert "Method of every row: Euclidean, NFC" in text


def test_scores_as_a_plain_dictionary(small):
    scores = Pipeline().evaluate(small, open_set=True)
    logged = scores.to_dict()
    assert set(map(type, logged.values())) == {float}
    assert (logged["rank20"], logged["tpr@0.01"]) == (scores.rank(20), scores.tpr_at_fpr["0.01"])


def test_viper_on_real_features(shared):
    scores = Pipeline().evaluate(reidlib.load(shared / "viper-intel.npz", benchmark="viper"))
    assert (scores.queries, scores.gallery_size, len(scores.per_trial())) == (316, 316, 10)
    assert scores.mean_ap == pytest.approx(0.805, abs=0.015)
