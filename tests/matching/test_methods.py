"""The metrics, k-means search, averaging and the gallery index."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import reidlib
from reidlib import Pipeline
from reidlib.matching import averaging
from reidlib.matching.gcr import RIDGE, _whitened
from reidlib.matching.kmeans import ClusterSearch
from reidlib.matching.metrics import LEARNT, METRICS
from reidlib.matching.practice import score
from reidlib.matching.xqda import XQDA
from tests.simulate import simulate


def matrix(pipeline, data, change=lambda x: x):
    q, g, train = data.query, data.gallery, replace(data.train, features=change(data.train.features))
    return np.vstack(list(pipeline.blocks(change(q.features), change(g.features), q.cameras, g.cameras, train)))


@pytest.mark.parametrize("metric", METRICS)
def test_a_metric_treats_each_image_alone(small, metric):
    fewer = replace(small, query=small.query[:7], gallery=small.gallery[:50])
    np.testing.assert_allclose(
        matrix(Pipeline(metric=metric), fewer), matrix(Pipeline(metric=metric), small)[:7, :50], rtol=1e-4
    )


@pytest.mark.parametrize("metric", LEARNT)
@pytest.mark.parametrize("training_images", [16, 240])
def test_a_learnt_metric_survives_dead_features_few_images_and_a_shift(small, metric, training_images):
    data, pipeline = replace(small, train=small.train[:training_images]), Pipeline(metric=metric)
    plain = matrix(pipeline, data, lambda x: np.pad(x.astype("f8"), [(0, 0), (0, 3)]))
    np.testing.assert_allclose(
        matrix(pipeline, data, lambda x: np.pad(x.astype("f8"), [(0, 0), (0, 3)]) + 100), plain, rtol=1e-3
    )
    assert np.isfinite(plain).all()


@pytest.mark.parametrize("metric", LEARNT)
def test_a_learnt_metric_needs_a_training_set(small, metric):
    with pytest.raises(reidlib.InputError, match="no training set"):
        Pipeline(metric=metric).evaluate(replace(small, train=None))


@pytest.mark.parametrize("rerank", ["k-reciprocal", "ca-jaccard", "gcr"])
def test_every_step_composes_and_copes_with_five_images(small, rerank):
    pipeline = Pipeline(metric="xqda", centre_cameras=True, average=4, rerank=rerank)
    before = small.gallery.features.copy()
    assert pipeline.evaluate(small).mean_ap > Pipeline().evaluate(small).mean_ap
    assert np.isfinite(matrix(pipeline, replace(small, query=small.query[:2], gallery=small.gallery[:3]))).all()
    np.testing.assert_array_equal(small.gallery.features, before)


def test_mahalanobis_and_cosine_agree_with_scipy(small):
    q, g, inverse = (
        small.query.features,
        small.gallery.features,
        np.linalg.inv(np.cov(small.train.features.T)),
    )
    np.testing.assert_allclose(
        matrix(Pipeline(metric="mahalanobis"), small), cdist(q, g, "mahalanobis", VI=inverse) ** 2, rtol=1e-4
    )
    np.testing.assert_allclose(matrix(Pipeline(metric="cosine"), small), 2 * cdist(q, g, "cosine"), atol=1e-5)


def test_xqda_follows_its_definition_by_pairs(small):
    train = small.train[:64]
    x = train.features[:, :5].astype(float)
    pairs = [(i, j) for i, j in combinations(range(len(x)), 2) if train.cameras[i] != train.cameras[j]]
    same, different = (
        np.mean(
            [np.outer(x[i] - x[j], x[i] - x[j]) for i, j in pairs if (train.ids[i] == train.ids[j]) == alike],
            axis=0,
        )
        for alike in (True, False)
    )
    floor = np.trace(same) / 5 * np.eye(5)
    ratios, axes = np.linalg.eig(np.linalg.solve(same + floor, different + floor))
    axes = axes[:, ratios > 1]
    inner = [np.linalg.inv(axes.T @ (covariance + floor) @ axes) for covariance in (same, different)]
    learnt = XQDA().fit(x, train.ids, train.cameras).map_
    np.testing.assert_allclose(learnt @ learnt.T, axes @ (inner[0] - inner[1]) @ axes.T, atol=1e-9)


def test_camera_centring_removes_any_camera_offset():
    results = [matrix(Pipeline(centre_cameras=True), simulate(images=240, bias=bias)) for bias in (0, 3)]
    np.testing.assert_allclose(*results, rtol=1e-3)


def test_averaging_follows_its_dense_definition(small):
    pool, cameras = small.gallery.features.copy(), small.gallery.cameras
    expected = pool.astype(float)
    for _ in range(averaging.ROUNDS):
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
        similarity = expected @ expected.T
        elsewhere = np.where((cameras[:, None] != cameras) | np.eye(len(pool), dtype=bool), similarity, -2)
        mixing = 0
        for share, candidates, count in ((0.7, similarity, 6), (0.3, elsewhere, 3)):
            links = np.exp(similarity / 0.2) * ((-candidates).argsort().argsort() < count)
            mixing = mixing + share * links / np.sqrt(np.outer(links.sum(axis=1), links.sum(axis=0)))
        expected = mixing @ expected
    averaging.average_neighbours(pool, cameras, 6, 3)
    np.testing.assert_allclose(pool, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("images", [10, 100])
def test_gcr_whitens_alike_with_more_or_fewer_images_than_dimensions(small, images):
    x = small.gallery.features[:images].astype(float)
    expected = (x - x.mean(axis=0)) @ np.linalg.inv(np.eye(64) + x.T @ x / (images * RIDGE))
    np.testing.assert_allclose(_whitened(x), expected, atol=1e-9)


@pytest.mark.parametrize("clusters", [1, 180])
def test_one_cluster_or_one_per_image_is_the_plain_search(small, clusters):
    problem, search = (small.query, small.gallery), ClusterSearch(small.gallery.features, clusters)
    assert score(problem, search.blocks(small.query.features)).mean_ap == pytest.approx(score(problem).mean_ap)
    assert search.comparisons(small.query.features) == 181


def test_cluster_search_misses_a_nearer_image_in_another_cluster():
    gallery, query = np.array([[0.0], [0.1], [0.2], [4], [10], [11], [12]]), np.array([[6.5]])
    assert reidlib.distances(query, gallery).argmin() == 3
    assert next(ClusterSearch(gallery, 2).blocks(query))[0].argsort().tolist() == [4, 5, 6, 3, 2, 1, 0]


def test_index_answers_each_query_independently(small):
    index, queries = reidlib.GalleryIndex(small.gallery.features, 9, 3), small.query.features
    together = index.distances(queries)
    np.testing.assert_allclose(np.vstack([index.distances(query) for query in queries]), together, atol=1e-5)
    distances, indices = index.search(queries, 5)
    np.testing.assert_array_equal(indices, together.argsort(kind="stable")[:, :5])
    np.testing.assert_array_equal(distances, np.sort(together)[:, :5])


@pytest.mark.parametrize("gallery", [[[1.0]], [[1.0], [3.0], [9.0]], [[1.0]] * 4])
@pytest.mark.parametrize("k2", [1, 6])
def test_index_of_a_tiny_gallery_uses_what_there_is(gallery, k2):
    distances, indices = reidlib.GalleryIndex(gallery, k2=k2).search([1.0], 10)
    assert indices.tolist() == [list(range(len(gallery)))]
    assert np.isfinite(distances).all()
