"""`search` and `cluster`."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import reidlib
from tests.simulate import simulate


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, small, arrays):
    monkeypatch.chdir(tmp_path)
    np.save("g.npy", small.gallery.features)
    np.save("q.npy", small.query.features)
    np.savez("a.npz", **arrays)


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_bare_arrays_are_named_by_row(cli, small):
    status, out, _ = cli("search", "g.npy", "q.npy", "--top", 3)
    distances = reidlib.distances(small.query.features, small.gallery.features)
    assert (status, list(rows(out)[0])) == (0, ["query", "rank", "gallery", "distance", "row"])
    assert [int(row["row"]) for row in rows(out)] == np.arange(60).repeat(3).tolist()
    assert [int(row["gallery"]) for row in rows(out)] == distances.argsort()[:, :3].ravel().tolist()
    assert [np.float32(row["distance"]) for row in rows(out)] == np.sort(distances)[:, :3].ravel().tolist()


def test_layouts_with_and_without_identities(cli, arrays, tmp_path):
    np.savez("names.npz", gallery_features=arrays["gallery_features"], gallery_files=arrays["gallery_files"])
    np.savez("bare.npz", **{key: array for key, array in arrays.items() if "ids" not in key and "train" not in key})
    (tmp_path / "table").mkdir()
    np.save("table/features.npy", arrays["gallery_features"])
    Path("table/images.csv").write_text("\n".join(["file", *arrays["gallery_files"]]))
    np.save("one.npy", arrays["query_features"][0])
    hits = [
        rows(cli("search", gallery, "one.npy", "--top", 1)[1])
        for gallery in ("a.npz", "names.npz", "bare.npz", "table")
    ]
    assert len({(hit["query"], hit["gallery"], hit["distance"]) for (hit,) in hits}) == 1
    assert hits[0][0]["gallery"].startswith("gallery/")
    assert ["id" in hit for (hit,) in hits] == [True, False, False, False]


def test_a_threshold_answers_nobody_known(cli, small):
    nearest = reidlib.distances(small.query.features, small.gallery.features).min(axis=1)
    status, out, err = cli("search", "a.npz", "a.npz", "--threshold", np.median(nearest), "--json", "--out", "hits.csv")
    answers = json.loads(out)["queries"]
    assert (status, "nobody known for 30" in err) == (0, True)
    assert [answer.get("answer") == "nobody known" for answer in answers] == (nearest > np.median(nearest)).tolist()
    assert len(rows(Path("hits.csv").read_text("utf-8-sig"))) == sum(len(answer["hits"]) for answer in answers)


@pytest.mark.parametrize("flags", [[], ["--metric", "cosine"], ["--save-index", "g.index"]])
def test_the_picked_threshold_lets_in_about_that_share_of_strangers(cli, flags):
    people = simulate(4, images=4000, saturated=True).gallery
    known = people[people.ids < 500]
    reidlib.Dataset(known, known).save("known.npz")
    np.save("strangers.npy", people[people.ids >= 500].features)
    answers = json.loads(cli("search", "known.npz", "strangers.npy", "--false-alarm", 0.1, "--json", *flags)[1])[
        "queries"
    ]
    assert 0.05 < np.mean([bool(answer["hits"]) for answer in answers]) < 0.16


@pytest.mark.parametrize("labels", ["the same", "other"])
@pytest.mark.parametrize("flags", [[], ["--save-index", "g.index"]])
def test_a_metric_is_learnt_again_without_the_held_out_strangers(cli, refusal, flags, labels):
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(200), 4)
    features = rng.normal(size=(200, 120))[ids] + rng.normal(size=(800, 120))
    known = reidlib.Split(features[:200], ids[:200])
    reidlib.Dataset(known, known, replace(known, ids=known.ids + (1000 if labels == "other" else 0))).save("k.npz")
    np.save("strangers.npy", features[200:])
    out = cli("search", "k.npz", "strangers.npy", "--metric", "xqda", "--false-alarm", 0.1, "--json", *flags)[1]
    assert 0.02 < np.mean([bool(answer["hits"]) for answer in json.loads(out)["queries"]]) < 0.2
    if flags:
        assert "learnt from its own individuals" in refusal("search", "g.index", "strangers.npy", "--false-alarm", 0.1)


def test_distances_and_thresholds_name_their_unit(cli):
    _, out, err = cli("search", "g.npy", "q.npy", "--metric", "cosine", "--threshold", 0.2, "--json")
    assert json.loads(out)["unit"] == "2(1 − cos)"
    assert "threshold 0.2 (2(1 − cos))" in err


@pytest.mark.parametrize("arguments", [["a.npz"], ["g.index"], ["a.npz", "--names", "n.csv"]])
def test_one_query_at_another_scale_is_refused_unless_it_is_meant(cli, small, arguments):
    reidlib.GalleryIndex(small.gallery.features).save("g.index")
    np.save("one.npy", small.query.features[0] / np.linalg.norm(small.query.features[0]))
    status, _, err = cli("search", arguments[0], "one.npy", *arguments[1:])
    assert (status, "length" in err) == (1, True)
    status, _, err = cli("search", arguments[0], "one.npy", *arguments[1:], "--as-given")
    assert (status, "warning" in err, "length" in err) == (0, True, True)


def test_a_failed_search_replaces_no_index(cli, refusal):
    cli("search", "g.npy", "q.npy", "--save-index", "g.index")
    before = Path("g.index").read_bytes()
    np.save("narrow.npy", np.eye(3))
    assert "dimensions" in refusal("search", "q.npy", "narrow.npy", "--save-index", "g.index", "--force")
    assert "two identities" in refusal(
        *["search", "q.npy", "q.npy", "--save-index", "g.index", "--force", "--false-alarm", "0.1"]
    )
    assert Path("g.index").read_bytes() == before


def test_cameras_are_centred_before_a_competition_that_ignores_them(cli, refusal, small):
    flags = "--centre-cameras", "--rerank", "competition"
    features, cameras = (
        np.concatenate([vars(s)[key] for s in (small.query, small.gallery)]) for key in ("features", "cameras")
    )
    for camera in (0, 1):
        features[cameras == camera] -= features[cameras == camera].mean(axis=0)
    expected = reidlib.Pipeline(rerank="competition").distances(features[:60], features[60:]).argmin(axis=1)
    answers = json.loads(cli("search", "a.npz", "a.npz", *flags, "--json")[1])["queries"]
    assert [answer["hits"][0]["row"] for answer in answers] == expected.tolist()
    assert "only if both sides have them" in refusal("search", "a.npz", "q.npy", *flags)


def test_names_in_the_csv_the_json_and_the_page(cli, small):
    status, out, err = cli("search", "a.npz", "a.npz", "--names", "names.csv", "--json", "--html", "names.html")
    names, lines = reidlib.identify(small.query.features, small.gallery), rows(Path("names.csv").read_text("utf-8-sig"))
    assert (status, list(lines[0])) == (0, ["query", "best", "probability", "name", "others", "row"])
    assert names.summary in err
    assert "query/59.jpg" in Path("names.html").read_text("utf-8")
    for row, (line, answer) in enumerate(zip(lines, json.loads(out)["queries"], strict=True)):
        best, *others = names.candidates[row].tolist()
        assert (line["query"], line["best"], answer["others"]) == (f"query/{row}.jpg", str(best), others)
        assert line["others"] == "; ".join(map(str, others))
        assert float(line["probability"]) == answer["probability"] == pytest.approx(names.probability[row], abs=1e-4)
        assert line["name"] == (line["best"] if names.probability[row] >= 0.5 else "")


def test_a_track_is_a_camera_and_a_number(cli, small):
    np.savez("visits.npz", features=small.gallery.features[:4], cameras=[2, 2, 1, 1], tracks=[7, 7, 7, 3])
    answers = json.loads(cli("search", "a.npz", "visits.npz", "--names", "n.csv", "--tracks", "--json")[1])["queries"]
    assert [(answer["query"], answer["name"]) for answer in answers] == [("2/7", 0), ("1/7", 0), ("1/3", 0)]
    assert [answer["row"] for answer in answers] == [0, 2, 3]


def test_a_saved_index_is_a_gallery(cli, small):
    first = cli("search", "a.npz", "q.npy", "--metric", "xqda", "--k1", 9, "--save-index", "any name")[1]
    again = rows(cli("search", "any name", "q.npy")[1])
    assert [row["gallery"] for row in again] == [row["gallery"] for row in rows(first)]
    expected = reidlib.GalleryIndex(small.gallery.features, 9, metric="xqda", train=small.train).search(
        small.query.features, 10
    )[1]
    assert [row["gallery"] for row in again] == [f"gallery/{row}.jpg" for row in expected.ravel()]


def test_the_automatic_choice_keeps_matches_from_the_querys_own_camera(cli, small):
    hits = json.loads(cli("search", "a.npz", "a.npz", "--auto", "--top", 6, "--json")[1])["queries"]
    found = np.array([[int(hit["gallery"][8:-4]) for hit in answer["hits"]] for answer in hits])
    own = (small.gallery.ids[found] == small.query.ids[:, None]) & (
        small.gallery.cameras[found] == small.query.cameras[:, None]
    )
    assert own.sum() > 0.8 * 60 * 3


def test_cluster_scores_itself_with_identities_and_never_uses_them(cli, arrays, small):
    found = json.loads(cli("cluster", "a.npz", "--json", "--out", "groups.csv")[1])
    ids = np.concatenate([small.query.ids, small.gallery.ids])
    assert found["adjusted_rand_index"] == adjusted_rand_score(ids, found["labels"]) > 0.6
    together, same = (np.triu(np.equal.outer(labels, labels), 1) for labels in (found["labels"], ids))
    assert (found["precision"], found["recall"]) == (same[together].mean(), together[same].mean())
    assert [int(row["cluster"]) for row in rows(Path("groups.csv").read_text("utf-8-sig"))] == found["labels"]
    np.savez("bare.npz", **{key: array for key, array in arrays.items() if key not in ("query_ids", "gallery_ids")})
    bare = json.loads(cli("cluster", "bare.npz", "--json")[1])
    assert (bare["labels"], "precision" in bare) == (found["labels"], False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search g.npy q.npy --out q.npy --force", "is an input"),
        ("search g.npy q.npy --save-index g.npy --force", "is an input"),
        ("cluster g.npy --out g.npy --force", "is an input"),
        ("search g.npy q.npy --false-alarm 0.1", "at least two identities"),
        ("search a.npz q.npy --false-alarm 0.1 --rerank k-reciprocal", "depends on the other queries"),
        ("search g.npy q.npy --top 0", "--top must be"),
        ("search g.npy q.npy --rerank gcr --save-index x", "an index is k-reciprocal"),
        ("search g.npy q.npy --names n.csv", "at least two known individuals"),
        ("search a.npz q.npy --names q.npy --force", "is an input"),
        ("search a.npz q.npy --names n.csv --metric xqda", "learns its own method"),
        ("search a.npz q.npy --names n.csv --threshold 0", "learns its own method"),
        ("search a.npz a.npz --names n.csv --tracks", "the queries have no tracks"),
        ("search a.npz q.npy --tracks", "needs --names"),
        ("search a.npz q.npy --false-alarm 0", "between 0 and 1"),
        ("search g.npy absent.npy", "no such file"),
    ],
)
def test_refusals(refusal, line, message):
    assert message in refusal(*line.split())


@pytest.mark.parametrize("method", [["--auto"], ["--rerank", "competition"]])
def test_a_search_does_not_demote_the_querys_own_camera(small, tmp_path, cli, method):
    found = []
    for cameras in (True, False):
        for name, split in (("gallery", small.gallery), ("queries", small.query)):
            np.savez(
                tmp_path / name, features=split.features, ids=split.ids, **{"cameras": split.cameras} if cameras else {}
            )
        status, out, _ = cli("search", tmp_path / "gallery.npz", tmp_path / "queries.npz", *method, "--json")
        assert status == 0
        found.append([[hit["row"] for hit in query["hits"]] for query in json.loads(out)["queries"]])
    assert found[0] == found[1]
    assert np.mean(small.gallery.cameras[found[0]] == small.query.cameras[:, None]) > 0.3
