"""Single methods, each against its definition."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import reidlib
from reidlib import Pipeline
from reidlib.core.kmeans import ClusterSearch
from reidlib.core.validation import score
from reidlib.engine.devices import HOST
from reidlib.methods import steps as averaging
from reidlib.methods.rerankers import RIDGE, _whitened
from reidlib.methods.steps import adapt, lists_of, to_unit_length
from reidlib.methods.xqda import XQDA
from tests import definitions
from tests.simulate import simulate


def matrix(pipeline, data, change=lambda x: x):
    q, g, train = data.query, data.gallery, replace(data.train, features=change(data.train.features))
    return np.vstack(list(pipeline.blocks(change(q.features), change(g.features), q.cameras, g.cameras, train)))


def test_mahalanobis_and_cosine_agree_with_scipy(small):
    q, g, inverse = (small.query.features, small.gallery.features, np.linalg.inv(np.cov(small.train.features.T)))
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
            [np.outer(x[i] - x[j], x[i] - x[j]) for i, j in pairs if (train.ids[i] == train.ids[j]) == alike], axis=0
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


@pytest.mark.parametrize("with_cameras", [True, False])
def test_adaptation_follows_its_definition(small, with_cameras):
    features, cameras = small.gallery.features.copy(), small.gallery.cameras if with_cameras else None
    expected = definitions.adapted(features, cameras, 3)
    adapt(to_unit_length(features), lists_of(features, 3, cameras, 3, HOST), 3)
    np.testing.assert_allclose(features @ features.T, expected @ expected.T, atol=1e-4)


def test_adaptation_turns_down_what_varies_within_a_person():
    data = simulate(images=800)
    assert Pipeline(adapt=4).evaluate(data).mean_ap > Pipeline(metric="cosine").evaluate(data).mean_ap + 0.1
