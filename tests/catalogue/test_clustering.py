import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

import reidlib
from benchmarks.left_out import recipe
from benchmarks.shapes import drawn, joined
from reidlib.catalogue.groups import average_linkage
from tests import definitions
from tests.core.test_reciprocal import pools
from tests.simulate import simulate
from training import sources


@given(pools, st.integers(1, 12), st.integers(1, 5), st.sampled_from([0, 0.45, 0.83, 1]))
def test_jaccard_stores_exactly_the_near_pairs(pool, k1, k2, most):
    expected, found = definitions.jaccard_within(pool, k1, k2), reidlib.jaccard(pool, k1, k2, most).tocoo()
    stored = np.zeros(expected.shape, bool)
    stored[found.row, found.col] = True
    np.testing.assert_allclose(found.data, expected[found.row, found.col], atol=1e-5)
    assert stored[expected <= max(most - 1e-5, 1e-9)].all()
    assert not stored[expected > most + 1e-5].any()
    assert stored.all() or most < 1


@pytest.mark.filterwarnings("error")
def test_jaccard_goes_straight_into_dbscan(small):
    x, dbscan = small.gallery.features, DBSCAN(0.5, min_samples=3, metric="precomputed")
    dense = definitions.jaccard_within(x, 8, 3).clip(0)
    np.testing.assert_array_equal(dbscan.fit_predict(reidlib.jaccard(x, 8, 3)), dbscan.fit_predict(dense))


def test_jaccard_holds_no_dense_matrix():
    features = simulate(images=12_000).train.features
    tracemalloc.start()
    reidlib.jaccard(features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 12_000**2 / 5


@given(st.integers(0, 10**6), st.integers(2, 40))
def test_linkage_agrees_with_scipy(seed, size):
    rng = np.random.default_rng(seed)
    similar = rng.random(size * (size - 1) // 2) * (rng.random(size * (size - 1) // 2) < 0.3)
    for level in (0.7, 0.3, 0.1):
        labels = average_linkage(csr_array(squareform(similar)), level, np.full(size, -1), listed=size)
        assert adjusted_rand_score(labels, fcluster(linkage(1 - similar, "average"), 1 - level, "distance")) == 1


def test_linkage_joins_a_group_that_is_larger_than_its_lists():
    ring = csr_array(sum(np.roll(np.eye(60), step, axis=1) for step in range(-8, 9) if step))
    assert average_linkage(ring, 0.4, np.full(60, -1), listed=60).max() > 0
    assert average_linkage(ring, 0.4, np.full(60, -1), listed=8).max() == 0


@pytest.mark.parametrize("per_person", [2, 4, 10, 50])
def test_it_finds_groups_of_any_size_better_than_the_recipe(per_person):
    pool = joined(simulate(per_person, 4, bias=0.7, saturated=True, images=600))
    labels = reidlib.cluster(pool.features, pool.cameras)
    assert adjusted_rand_score(pool.ids, labels) > max(recipe(pool), 0.6)
    assert np.unique(labels).tolist() == list(range(labels.max() + 1))


def test_cameras_and_a_training_set_each_help():
    data = simulate(8, 4, bias=1.5, noise=1.4, images=800)
    g = data.gallery
    scores = [
        adjusted_rand_score(g.ids, reidlib.cluster(g.features, *more))
        for more in [(), (g.cameras,), (g.cameras, data.train)]
    ]
    assert scores[0] < scores[1] < scores[2]


@pytest.fixture(scope="module")
def people(market):
    return sources.all_images(market)


def test_real_features(people):
    pool = drawn(people, [10] * 50, np.random.default_rng(7))
    assert adjusted_rand_score(pool.ids, reidlib.cluster(pool.features, pool.cameras)) > max(recipe(pool), 0.85)


@pytest.mark.parametrize(("count", "fewest"), [(40, 30), (300, 250)])
def test_strangers_stay_apart(people, count, fewest):
    assert reidlib.cluster(drawn(people, [1] * count, np.random.default_rng(7)).features).max() + 1 >= fewest


@pytest.mark.parametrize("width", [16, 512])
def test_noise_has_no_groups(width):
    assert reidlib.cluster(np.random.default_rng(0).normal(size=(300, width))).max() + 1 >= 270


@pytest.mark.parametrize(("copies", "change"), [(2, 0.02), (2, 0.15), (5, 0.1), (10, 0.05)])
def test_thumbnails_and_bursts_do_not_break_a_person_up(people, copies, change):
    rng = np.random.default_rng(7)
    pool = drawn(people, [6] * 25, rng)
    copied = pool[np.repeat(np.arange(len(pool)), copies)]
    features = copied.features + change * pool.features.std(axis=0) * rng.normal(size=copied.features.shape)
    once = adjusted_rand_score(pool.ids, reidlib.cluster(pool.features))
    assert adjusted_rand_score(copied.ids, reidlib.cluster(features)) > once - 0.1


@pytest.mark.filterwarnings("ignore:.*all the same", "error::RuntimeWarning")
@pytest.mark.parametrize(
    ("features", "labels"),
    [
        ([[1.0]], [0]),
        ([[1.0], [2.0]], [0, 1]),
        ([[1.0], [1.0]], [0, 0]),
        (np.eye(3), [0, 1, 2]),
        ([[0, 0], [50, 0], [0, 50]], [0, 1, 2]),
        (np.ones((500, 9)), [0] * 500),
    ],
)
def test_tiny_and_identical(features, labels):
    assert reidlib.cluster(features).tolist() == labels


def test_one_row_a_million_times_too_long_harms_no_other(small):
    g = small.gallery
    features = g.features * np.where(np.arange(180) == 0, 1e6, 1)[:, None]
    usual, found = reidlib.cluster(g.features), reidlib.cluster(features, as_given=True)
    assert adjusted_rand_score(g.ids[1:], found[1:]) > adjusted_rand_score(g.ids[1:], usual[1:]) - 0.05


def test_a_higher_threshold_only_splits_groups(small):
    looser, stricter = (reidlib.cluster(small.gallery.features, threshold=level) for level in (0.2, 0.9))
    assert len(set(zip(looser, stricter, strict=True))) == len(set(stricter)) > len(set(looser))
    assert reidlib.cluster(small.gallery.features, threshold=1).tolist() == list(range(180))


@pytest.mark.parametrize("threshold", [0, 0.5, 1])
def test_corrections_are_obeyed_however_wrong(small, threshold):
    known = np.full(180, -1)
    known[::3] = np.random.default_rng(0).integers(9, size=60)
    labels = reidlib.cluster(small.gallery.features, known=known, threshold=threshold)
    assert adjusted_rand_score(known[::3], labels[::3]) == 1


def test_corrections_part_even_identical_images():
    assert reidlib.cluster(np.ones((3, 4)), known=["Ada", "Bo", "Ada"]).tolist() == [0, 1, 0]


def test_words_that_name_nobody_are_no_corrections():
    labels = reidlib.cluster(np.eye(4), known=["unknown", "unknown", "#N/A", "#N/A"], threshold=1)
    assert labels.tolist() == [0, 1, 2, 3]


def test_the_near_copies_of_a_known_image_go_with_it():
    rng = np.random.default_rng(0)
    bursts = np.repeat(rng.normal(size=(4, 32)), 4, axis=0) + 0.01 * rng.normal(size=(16, 32))
    labels = reidlib.cluster(bursts, known=[7, 7] + [-1] * 14, threshold=1)
    assert labels.tolist() == np.repeat(range(4), 4).tolist()


def test_a_track_is_a_camera_and_a_number_and_stays_whole(small):
    g, tracks = small.gallery, np.random.default_rng(0).integers(-1, 20, size=180)
    labels = reidlib.cluster(g.features, g.cameras, tracks=tracks, threshold=1)
    expected = np.where(tracks < 0, -1 - np.arange(180), 2 * tracks + g.cameras)
    assert adjusted_rand_score(expected, labels) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": 50}, "from 0 to 1"),
        ({"known": [1, 2]}, "2 values for 3 images"),
        ({"known": [1, 2, -1], "tracks": [5, 5, 6]}, "has two known identities"),
    ],
)
def test_slips_are_named(settings, message):
    with pytest.raises(reidlib.InputError, match=message):
        reidlib.cluster(np.eye(3), **settings)
