"""Every setting of the scorer, against plain definitions and against values on real features."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

import reidlib
from reidlib import Dataset, Pipeline, Split
from reidlib.core import scoring as relevance
from reidlib.core.scores import mean_of
from reidlib.methods.metrics import METRICS
from reidlib.methods.rerankers import RERANKERS
from reidlib.methods.storage import summarise
from tests import definitions


def assert_scores(scores, expected, **tolerance):
    assert {measure: mean_of(scores, measure) for measure in expected} == pytest.approx(expected, **tolerance)


@pytest.mark.filterwarnings("ignore::reidlib.InputWarning")
@given(
    st.integers(0, 10**6),
    st.booleans(),
    st.booleans(),
    st.sampled_from([None, "changing", "same"]),
    st.sampled_from([None, "mask", "function"]),
    st.sampled_from([3, 1000]),
)
def test_every_mix_of_settings_follows_the_definition(seed, one_pool, with_cameras, clothes, masking, levels):
    rng = np.random.default_rng(seed)
    g_ids, g_cameras, g_clothes = gallery = rng.integers([[-1], [0], [0]], [[7], [3], [2]], (3, 40))
    q_ids, q_cameras, q_clothes = gallery if one_pool else rng.integers([[-1], [0], [0]], [[10], [3], [2]], (3, 30))
    distances = rng.integers(levels, size=(len(q_ids), 40)).astype(float)
    same, mask = q_ids[:, None] == g_ids, (rng.random(distances.shape) < 0.2) & bool(masking)
    ignored = mask | (g_ids == -1) | (same & (q_cameras[:, None] == g_cameras) & with_cameras)
    ignored |= (np.eye(40, dtype=bool) | (q_ids[:, None] == -1)) if one_pool else False
    ignored |= same & ((q_clothes[:, None] == g_clothes) == (clothes == "changing")) if clothes else False
    assume((same & ~ignored).any())

    labels = {"query_cameras": q_cameras if with_cameras else None, "query_clothes": q_clothes}
    if not one_pool:
        labels |= {
            "gallery_ids": g_ids,
            "gallery_cameras": g_cameras if with_cameras else None,
            "gallery_clothes": g_clothes,
        }
    ignore = {"mask": mask, "function": lambda rows: mask[rows]}.get(masking)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(relevance, "BLOCK_ENTRIES", 130)
        blocks = iter(np.array_split(distances, 3))
        scores = reidlib.evaluate(blocks, q_ids, **labels, clothes=clothes, ignore=ignore, open_set=True)
    expected = definitions.protocol_scores(distances, same, ignored)
    assert_scores(scores, expected)
    assert scores.further.keys() == {measure for measure in expected if "@" in measure}


@pytest.fixture
def pool(small):
    return Dataset(small.gallery, small.gallery, small.train)


def test_trials_follow_the_definition(pool):
    images = replace(pool.gallery, ids=np.where(np.arange(180) % 17, pool.gallery.ids, -1))
    distances = reidlib.distances(images.features)
    settings = {"query_cameras": images.cameras, "trials": 4, "open_set": True}
    scores = reidlib.evaluate(iter(np.array_split(distances, 7)), images.ids, **settings)
    each = []
    for trial in range(4):
        asking = scores.row[scores.trial == trial]
        drawn = np.setdiff1d(np.flatnonzero(images.ids != -1), asking)
        assert sorted(images.ids[drawn]) == sorted(set(images.ids) - {-1})
        same = images.ids[asking, None] == images.ids[drawn]
        ignored = same & (images.cameras[asking, None] == images.cameras[drawn])
        each.append(definitions.protocol_scores(distances[np.ix_(asking, drawn)], same, ignored))
    assert_scores(scores, {measure: np.mean([found[measure] for found in each]) for measure in each[0]})
    assert scores.cmc(1) == pytest.approx(scores.rank(1))
    assert scores.std("mAP") == pytest.approx(np.std([found["mAP"] for found in each], ddof=1))
    assert scores.interval()[0] < scores.mean_ap < scores.interval()[1]
    assert reidlib.evaluate(distances, images.ids, **settings).mean_ap == scores.mean_ap
    with pytest.raises(reidlib.InputError, match="random galleries differ"):
        reidlib.compare({"a": scores, "b": reidlib.evaluate(distances, images.ids, **settings, seed=1)})


def test_one_pool_is_reranked_with_each_image_once(small):
    x = np.vstack([small.query.features, small.gallery.features])
    whole = reidlib.rerank(x, k1=9, k2=3)
    np.testing.assert_allclose(whole[:60, 60:], definitions.rerank(x[:60], x[60:], 9, 3, 0.3), atol=1e-5)


TELL_QUERIES_APART = ("nfc", "competition", "index", "learnt")


@pytest.mark.parametrize(
    "pipeline",
    [
        *(Pipeline(metric=m) for m in METRICS),
        *(Pipeline(rerank=r, average=3) for r in RERANKERS if r not in TELL_QUERIES_APART),
    ],
    ids=lambda p: p.flags,
)
def test_every_method_sees_one_pool_as_it_sees_the_same_images_split(small, pipeline):
    g = small.gallery
    split = pipeline.distances(g.features[:40], g.features[40:], g.cameras[:40], g.cameras[40:], small.train)
    whole = pipeline.distances(g.features, query_cameras=g.cameras, train=small.train)
    np.testing.assert_allclose(whole[:40, 40:], split, rtol=1e-3, atol=1e-4)


def test_the_automatic_choice_on_one_pool_and_on_the_same_images_twice(pool, tmp_path, cli):
    pool.save(tmp_path / "once.npz")
    Dataset(pool.gallery, pool.gallery[:], pool.train).save(tmp_path / "twice.npz")
    once, twice = (
        json.loads(cli("evaluate", tmp_path / f"{name}.npz", "--auto", "--json")[1]) for name in ("once", "twice")
    )
    assert (once["one_pool"], twice["one_pool"]) == (True, False)
    assert once["mAP"] == twice["mAP"] > Pipeline().evaluate(pool).mean_ap


def test_breakdowns_are_the_scores_of_their_parts(small):
    q, g = small.query, small.gallery
    cameras = np.arange(180) % 3
    distances = reidlib.distances(q.features, g.features)
    scores = reidlib.evaluate(distances, q.ids, g.ids, open_set=True)
    same = q.ids[:, None] == g.ids
    parts = scores.by(q.cameras, cameras)
    assert len(parts) == 6
    for (own, other), part in parts.items():
        rows = q.cameras == own
        expected = definitions.protocol_scores(distances[rows], same[rows], same[rows] & (cameras != other))
        assert_scores(part, {measure: value for measure, value in expected.items() if "@" not in measure})
    halves = scores.by(np.where(q.cameras, "b", "a"))
    assert np.mean([part.tpr_at_fpr["0.01"] for part in halves.values()]) == pytest.approx(scores.tpr_at_fpr["0.01"])


def test_tracks_and_multi_query_are_means():
    query = Split([[0], [2], [8], [5]], ids=[1, 1, 1, 2], cameras=[1, 1, 2, 1])
    gallery = Split([[1], [7], [3]], ids=[1, 2, 1], cameras=[3, 3, 3], tracks=["b", "a", "b"])
    data = Dataset(query, gallery)
    tracked = data.averaged(tracks=True)
    assert (tracked.gallery.features.tolist(), tracked.gallery.ids.tolist(), len(tracked.query)) == (
        [[2], [7]],
        [1, 2],
        4,
    )
    assert data.averaged(multi_query=True).query.features.ravel().tolist() == [1, 1, 8, 5]
    more = replace(data, multi_query=Split([[10], [20], [9]], ids=[1, 1, 3], cameras=[1, 1, 1]))
    assert more.averaged(multi_query=True).query.features.ravel().tolist() == [15, 15, 8, 5]
    assert Dataset(gallery, gallery).averaged(tracks=True).one_pool
    with pytest.raises(reidlib.InputError, match="gallery track 'b' has two identities"):
        Dataset(query, replace(gallery, ids=[1, 2, 3])).averaged(tracks=True)


def test_open_set_scores_have_intervals_and_verdicts_and_say_what_they_lack(small):
    plain, learnt = (Pipeline(metric=name).evaluate(small, open_set=True) for name in ("euclidean", "xqda"))
    assert plain.dir_at_far is None
    assert "every query has a match" in plain.summary
    low, high = plain.interval("tpr@0.01")
    assert low < plain.tpr_at_fpr["0.01"] < high
    difference = reidlib.compare({"plain": plain, "learnt": learnt}, measures=["tpr@0.01"]).difference(
        "learnt", "tpr@0.01"
    )
    assert difference[:2] == ("better", pytest.approx(learnt.tpr_at_fpr["0.01"] - plain.tpr_at_fpr["0.01"]))
    fewer = Pipeline().evaluate(replace(small, gallery=small.gallery[small.gallery.ids >= 8]), open_set=True)
    assert "Too few impostors to measure dir_at_far at 0.01: with 16 " in fewer.summary


def test_tpr_agrees_with_scikit_learn(small):
    q, g = small.query, small.gallery
    distances = reidlib.distances(q.features, g.features)
    false, true, _ = roc_curve((q.ids[:, None] == g.ids).ravel(), -distances.ravel(), drop_intermediate=False)
    found = reidlib.evaluate(distances, q.ids, g.ids, open_set=True).tpr_at_fpr
    assert found == pytest.approx({rate: true[false <= float(rate)].max() for rate in found})


def test_the_open_set_streams():
    rng, ids = np.random.default_rng(0), np.arange(10_000) % 2500
    blocks = (rng.random((50, 10_000), "f4") - (ids[start : start + 50, None] == ids) for start in range(0, 5000, 50))
    tracemalloc.start()
    scores = reidlib.evaluate(blocks, ids[:5000], ids, open_set=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 10_000 * 4 / 6
    assert scores.thresholds["tpr_at_fpr"]["0.01"] == pytest.approx(0.01, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clothes": "changing"}, "add query_clothes and gallery_clothes"),
        ({"clothes": "changing", "query_clothes": [1], "gallery_clothes": [1, 1]}, "removed every match"),
        ({"draw": "half"}, "needs a number of trials"),
        ({"trials": 3, "draw": "camera"}, "needs cameras"),
        ({"draw": "listed"}, "lists no splits"),
        ({"ignore": [[1, 0]]}, "booleans of shape"),
        ({"ignore": lambda rows: np.zeros(2, bool)}, r"shape \(1, 2\)"),
        ({"ignore": [[True, False]]}, "leaves no query a true match"),
    ],
)
def test_what_the_data_cannot_support_is_refused(settings, message):
    with pytest.raises(reidlib.InputError, match=message):
        reidlib.evaluate([[1, 2]], [1], [1, 2], **settings)


def test_real_features(cuhk03, shared):
    expected = json.loads((shared / "expected-protocols.json").read_text())
    q, g = (replace(s, clothes=2 * s.ids + np.arange(len(s)) % 2) for s in (cuhk03.query, cuhk03.gallery))
    bare, tracks = replace(g, cameras=None), replace(g, tracks=10 * g.ids + g.cameras)
    cases = {
        "query_and_gallery": (Dataset(q, g), None),
        "gallery_as_one_pool_without_cameras": (Dataset(bare, bare), None),
        "gallery_as_one_pool_with_cameras": (Dataset(g, g), None),
        "clothes_changing": (Dataset(q, g), "changing"),
        "clothes_same": (Dataset(q, g), "same"),
        "one_gallery_track_per_identity_and_camera": (Dataset(q, tracks).averaged(tracks=True), None),
    }
    for name, (data, clothes) in cases.items():
        assert_scores(Pipeline().evaluate(data, clothes=clothes), expected[name], abs=5e-4)
    assert Pipeline().evaluate(cuhk03, open_set=True).tpr_at_fpr == pytest.approx(expected["tpr_at_fpr"], abs=5e-4)
    found = Pipeline().evaluate(Dataset(q, g[g.ids % 5 != 0]), open_set=True).dir_at_far
    assert found == pytest.approx(expected["dir_at_far_without_gallery_identities_divisible_by_5"], abs=5e-4)


def test_own_camera_last_is_the_score_of_distances_that_put_it_there(small):
    q, g = small.query, small.gallery
    distances, labels = reidlib.distances(q.features, g.features), (q.ids, g.ids, q.cameras, g.cameras)
    both = reidlib.evaluate(distances, *labels, own_camera_last=True)
    pushed = reidlib.evaluate(distances + 1e3 * (q.cameras[:, None] == g.cameras), *labels)
    np.testing.assert_array_equal(both.own_camera_last.match_ranks, pushed.match_ranks)
    assert reidlib.evaluate(distances, *labels).mean_ap == both.mean_ap < pushed.mean_ap
    assert both.by(q.cameras)[0].own_camera_last.mean_ap == pushed.by(q.cameras)[0].mean_ap
    with pytest.raises(reidlib.InputError, match="no cameras"):
        reidlib.evaluate(distances, q.ids, g.ids, own_camera_last=True)


def test_a_few_large_identities_take_a_few_bytes_a_match(monkeypatch):
    monkeypatch.setattr(relevance, "BLOCK_ENTRIES", 2**14)
    monkeypatch.setattr("reidlib.core.scores.MATCHES_AT_ONCE", 2**14)
    ids = np.arange(2000) % 4
    distances = np.random.default_rng(0).random((2000, 2000), "f4") - (ids[:, None] == ids) / np.float32(2)
    tracemalloc.start()
    scores = reidlib.evaluate(iter(np.array_split(distances, 50)), ids)
    repr(scores.with_ap("eleven-point"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 14 * len(scores.match_ranks)
    in_pieces = scores.per_query("mAP")
    monkeypatch.undo()
    np.testing.assert_array_equal(scores.per_query("mAP"), in_pieces)


def test_true_matches_that_cannot_fit_are_refused_before_any_distance(monkeypatch):
    monkeypatch.setattr("reidlib.checks.limits.free_memory", lambda: 10**8)
    with pytest.raises(reidlib.InputError, match=r"ranking 25,000,000 true matches needs 0\.4 GB"):
        reidlib.evaluate(iter([]), np.arange(10_000) % 4)


@pytest.mark.parametrize(
    ("settings", "unit"),
    [
        ({}, "squared Euclidean distance"),
        ({"metric": "cosine"}, "2(1 − cos)"),
        ({"metric": "cosine", "centre_cameras": True}, "squared Euclidean distance, after Cosine"),
        ({"average": 3}, "2(1 − cos) of the moved features"),
        ({"metric": "cosine", "rerank": "k-reciprocal"}, "k-reciprocal distance"),
    ],
)
def test_a_threshold_names_its_unit(small, settings, unit):
    scores = Pipeline(**settings).evaluate(small, open_set=True)
    assert scores.unit == summarise(scores)["unit"] == unit
    assert f"as {unit}\n" in repr(scores)
