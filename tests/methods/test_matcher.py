"""The learnt matcher: its parts against plain definitions, the shipped weights in every kind of batch, and training."""

import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit

import reidlib
from benchmarks import left_out
from reidlib.methods.matcher import learnt
from reidlib.methods.matcher.evidence import FLOOR, GAPS, LEAST_CHANCE, context, second_opinion
from reidlib.methods.matcher.views import standardised, without_offsets
from tests.simulate import simulate
from training import caution, sources

LEARNT = reidlib.Pipeline(rerank="learnt")
IS_QUERY = np.arange(180) < 50


@pytest.fixture(scope="module")
def gathered(small):
    g = small.gallery
    return learnt.examine(g.features, g.cameras, IS_QUERY)[1:]


def dense(pairs, values, missing):
    matrix = np.full((pairs.images, pairs.images), missing, float)
    matrix[tuple(pairs.ends)] = matrix[tuple(pairs.ends[::-1])] = values
    return matrix


def from_each_end(pairs, matrix):
    return np.array([matrix[tuple(pairs.ends)], matrix[tuple(pairs.ends[::-1])]])


def test_ranks_are_places_among_an_images_own_pairs(small, gathered):
    pairs, evidence = gathered
    distances = cdist(small.gallery.features, small.gallery.features)[tuple(pairs.ends)]
    expected = from_each_end(pairs, dense(pairs, distances, np.inf).argsort().argsort())
    assert np.mean(np.expm1(evidence["plain: rank"]).round() == expected) > 0.999  # but for ties in float32


def test_a_querys_nearest_gallery_image_is_weighed_and_is_its_best(small, gathered):
    pairs, evidence = gathered
    nearest = 50 + cdist(small.gallery.features[:50], small.gallery.features[50:]).argmin(axis=1)
    is_best = IS_QUERY[pairs.ends[0]] & ~IS_QUERY[pairs.ends[1]] & (evidence["plain: past the best"][0] == 0)
    assert sorted(map(tuple, pairs.ends[:, is_best].T)) == list(enumerate(nearest))


def test_links_are_paths_through_a_third_image(gathered):
    pairs, _ = gathered
    chances = np.random.default_rng(0).random(pairs.ends.shape[1]) ** 4
    matrix = dense(pairs, chances * (chances > LEAST_CHANCE), 0)
    smaller = (1 + matrix.sum(axis=1))[pairs.ends].min(axis=0)
    expected = (matrix @ matrix)[tuple(pairs.ends)] / smaller
    np.testing.assert_allclose(np.exp(context("a", pairs, chances)["a: links"]) - FLOOR, expected, atol=1e-9)


def test_rivals_share_a_camera_and_a_side(small, gathered):
    pairs, _ = gathered
    log_odds = np.random.default_rng(0).normal(size=pairs.ends.shape[1]).astype(np.float32)
    chances, cameras = dense(pairs, expit(log_odds), 0), small.gallery.cameras
    are_rivals = (cameras[:, None] == cameras) & (IS_QUERY[:, None] == IS_QUERY) & ~np.eye(180, dtype=bool)
    found = np.exp(second_opinion(pairs, log_odds)["first: rivals' chances"]) - FLOOR
    np.testing.assert_allclose(found, from_each_end(pairs, chances @ are_rivals), atol=1e-4)


@pytest.mark.parametrize(
    ("each", "standing_out"), [(1, []), (2, ["first gap"]), (4, ["early gaps"]), (8, ["later gaps"])]
)
def test_the_gap_that_stands_out_tells_the_size_of_the_groups(each, standing_out):
    rng = np.random.default_rng(0)
    features = np.repeat(rng.normal(size=(400 // each, 32)), each, axis=0) + 0.4 * rng.normal(size=(400, 32))
    *_, evidence = learnt.examine(features, np.zeros(400, int), np.ones(400, bool))
    assert [name for name in GAPS if evidence[f"plain: pool's {name}"] > np.log(1.5)] == standing_out


def test_an_offset_is_removed_and_the_mean_of_a_few_images_is_not():
    features = np.random.default_rng(0).normal(size=(403, 64)).astype(np.float32)
    groups = np.repeat([0, 1, 2], [200, 200, 3])
    np.testing.assert_allclose(without_offsets(features, groups), features - features.mean(axis=0), atol=1e-6)
    features[:200] += 2
    assert np.abs(without_offsets(features, groups)[:200].mean(axis=0)).max() < 0.03


def test_a_vector_that_lies_absurdly_far_out_does_not_shrink_the_others(small):
    features = small.gallery.features.copy()
    features[0] *= 1e6
    assert standardised(features)[1:].std() > 0.7 * standardised(small.gallery.features)[1:].std()


def test_it_holds_no_dense_matrix():
    peaks = []
    for images in (1500, 4500):
        features = simulate(images=images, width=36).train.features
        tracemalloc.start()
        reidlib.probabilities(features)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 3.3 * peaks[0]


def distances(data, pipeline=LEARNT):
    return pipeline.distances(data.query.features, data.gallery.features, data.query.cameras, data.gallery.cameras)


def assert_alike_but_for_ties(found, expected):
    """Rounding may swap two ranks that nearly tie. That moves a few distances a little, and no more than that."""
    changes = np.abs(found - expected) / expected.max()
    assert np.quantile(changes, 0.98) < 2e-5
    assert changes.max() < 2e-3


def test_the_order_of_the_images_does_not_matter(small):
    backwards = replace(small, query=small.query[::-1], gallery=small.gallery[::-1])
    assert_alike_but_for_ties(distances(backwards)[::-1, ::-1], distances(small))


def test_nor_does_the_device(small):
    pytest.importorskip("torch")
    assert_alike_but_for_ties(distances(small, replace(LEARNT, device="cpu")), distances(small))


def test_the_shipped_weights_keep_their_score():
    assert LEARNT.evaluate(simulate(6, 3, 0.7, saturated=True, noise=1.6, images=600)).mean_ap == pytest.approx(
        0.9001, abs=0.002
    )


def gain(query, gallery, batch):
    """Over Euclidean distance, in points of mAP."""
    batches = [query[start : start + batch] for start in range(0, len(query), batch)]
    gains = [left_out.precisions(each, gallery, "learnt") - left_out.precisions(each, gallery) for each in batches]
    return np.concatenate(gains).mean()


@pytest.fixture(scope="module")
def one_image_each():
    data = simulate(2, 2, 0.5, saturated=True, noise=1.3, images=240)
    return [replace(split, cameras=np.full(120, camera)) for camera, split in enumerate([data.query, data.gallery])]


@pytest.mark.parametrize("cameras", [True, False])
@pytest.mark.parametrize("batch", [1, 4, 30, 120])
def test_any_batch_is_within_a_point_of_euclidean_distance(one_image_each, batch, cameras):
    query, gallery = (split if cameras else replace(split, cameras=None) for split in one_image_each)
    assert gain(query[: 40 * batch], gallery, batch) > -1


def test_so_is_a_batch_of_mostly_strangers(one_image_each):
    query, gallery = one_image_each
    assert np.mean([gain(query, gallery[part::4], 120) for part in range(4)]) > -1


@pytest.mark.parametrize("batch", [12, 120])
def test_queries_of_another_kind_do_not_fall_below_it(one_image_each, batch):
    query, gallery = (replace(split, cameras=None) for split in one_image_each)
    offset = np.random.default_rng(0).normal(size=64) * gallery.features.std()
    assert gain(replace(query, features=query.features + offset), gallery, batch) > 0


@pytest.mark.parametrize(("name", "least"), [("market-intel", 0.951), ("sysu-osnet", 0.829), ("viper-intel", 0.78)])
def test_published_networks(shared, name, least):
    assert LEARNT.evaluate(reidlib.load(shared / f"{name}.npz")).mean_ap >= least


@pytest.mark.parametrize("batch", [4, 32])
def test_few_queries_of_real_people(shared, batch):
    data = reidlib.load(shared / "viper-intel.npz")
    assert gain(data.query[:300], data.gallery[:300], batch) > -1


def test_caution_is_learnt_where_the_networks_lose(monkeypatch):
    def trials(*_):
        for queries in 1, 4, 16, 64, 256:
            gains = np.exp(-np.exp(caution.LOG_CAUTIONS)) * (5 if queries > 30 else -5)
            yield caution.Trial((0, queries), np.array([1, np.log(queries), 0, 0]), gains[:, None])

    monkeypatch.setattr(caution, "_trials", trials)
    weights = caution.fit_caution([], [], seed=0)
    few, many = np.exp(weights[0] + weights[1] * np.log([16, 256]))
    assert few > 3 > 0.3 > many


def test_training_reads_no_test_image(small, tmp_path):
    small.save(tmp_path / "own.npz")
    np.testing.assert_array_equal(sources.read(tmp_path / "own.npz").features, small.train.features)


def test_one_seeded_command_trains_weights_that_work(small, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    from training import fitting, matcher, tasks

    small.save(own := str(tmp_path / "own.npz"))
    monkeypatch.setattr(fitting, "STEPS", 150)
    monkeypatch.setattr(tasks, "SIZES", {(60, 200): 1})
    monkeypatch.setattr(tasks, "SEARCHED", (6, 60))
    monkeypatch.setattr(sources, "LETTERS", "abcdefgh")
    for name in ("a.npz", "b.npz"):
        monkeypatch.setattr(sys, "argv", ["", own, f"--left-out={own}", "--share=0.005", f"--out={tmp_path / name}"])
        matcher.main()
    np.testing.assert_equal(learnt.read_model(tmp_path / "a.npz"), learnt.read_model(tmp_path / "b.npz"))
    data = simulate(noise=1.4, images=300)
    shipped = LEARNT.evaluate(data).mean_ap
    monkeypatch.setattr(learnt, "WEIGHTS", tmp_path / "a.npz")
    assert shipped != LEARNT.evaluate(data).mean_ap > reidlib.Pipeline().evaluate(data).mean_ap
