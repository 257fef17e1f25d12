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
from reidlib.selection.linkage import average_linkage
from tests import definitions
from tests.benchmarks.clustering import recipe
from tests.benchmarks.shapes import source
from tests.methods.test_reciprocal import pools
from tests.simulate import simulate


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
    tree, levels = linkage(1 - similar, "average"), (0.7, 0.3, 0.1)
    for level, labels in zip(levels, average_linkage(csr_array(squareform(similar)), levels), strict=True):
        assert adjusted_rand_score(labels, fcluster(tree, 1 - level, "distance")) == 1


@pytest.mark.parametrize("per_person", [2, 4, 10, 50])
def test_it_finds_groups_of_any_size_better_than_the_recipe(per_person):
    data = simulate(per_person, 4, bias=0.7, saturated=True, images=600)
    pool = reidlib.Split(
        *(np.concatenate([getattr(s, f) for s in (data.query, data.gallery)]) for f in ("features", "ids", "cameras"))
    )
    labels = reidlib.cluster(pool.features, pool.cameras)
    assert adjusted_rand_score(pool.ids, labels) > max(recipe(pool), 0.6)
    assert np.unique(labels).tolist() == list(range(labels.max() + 1))


def test_cameras_and_a_training_set_each_help():
    data = simulate(8, 4, bias=1.5, images=800)
    g = data.gallery
    scores = [
        adjusted_rand_score(g.ids, reidlib.cluster(g.features, *more))
        for more in [(), (g.cameras,), (g.cameras, data.train)]
    ]
    assert scores[0] < scores[1] < scores[2]


def test_real_features(shared):
    pool, train = source("cuhk03-pair1")
    assert adjusted_rand_score(pool.ids, reidlib.cluster(pool.features, pool.cameras, train)) > recipe(pool) + 0.2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("features", "labels"), [([[1.0]], [0]), ([[1.0], [2.0]], [0, 1]), (np.ones((500, 9)), [0] * 500)]
)
def test_tiny_and_identical(features, labels):
    assert reidlib.cluster(features).tolist() == labels
