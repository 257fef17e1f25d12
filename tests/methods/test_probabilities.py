from dataclasses import replace

import numpy as np
import pytest

import reidlib
from tests.simulate import simulate


@pytest.mark.filterwarnings("error")
def test_they_bound_the_matchers_distances(small):
    q, g = small.query, small.gallery
    chances = reidlib.probabilities(q.features, g.features, q.cameras, g.cameras)
    distances = reidlib.Pipeline(rerank="learnt").distances(q.features, g.features, q.cameras, g.cameras)
    assert (chances.format, chances.shape) == ("csr", (60, 180))
    listed = chances.toarray() > 0
    assert (np.exp(-distances[listed]) <= chances.toarray()[listed] * 1.00001).all()  # a ranking is more cautious
    nearest = np.arange(60), reidlib.distances(q.features, g.features).argmin(axis=1)
    np.testing.assert_allclose(chances.toarray()[nearest], np.exp(-distances[nearest]), rtol=1e-5, atol=0.005)


def test_in_one_pool_they_are_exactly_its_distances_and_the_unlikely_pairs_come_last(small):
    chances = reidlib.probabilities(small.gallery.features).toarray()
    distances = reidlib.Pipeline(rerank="learnt").distances(small.gallery.features)
    listed = chances > 0
    np.testing.assert_allclose(chances[listed], np.exp(-distances[listed]), rtol=1e-5)
    assert distances[listed].max() <= distances[~listed & ~np.eye(180, dtype=bool)].min()


def test_in_one_pool_they_are_symmetric_and_a_copy_is_certain_but_an_image_is_not_its_own_match(small):
    chances = reidlib.probabilities(small.gallery.features[[*range(100), 0]]).toarray()
    np.testing.assert_array_equal(chances, chances.T)
    np.testing.assert_array_equal(chances[0, 1:100], chances[100, 1:100])
    assert (chances[0, 100], chances.diagonal().max()) == (1, 0)
    assert reidlib.probabilities([[1.0]]).nnz == 0


def test_likelier_pairs_are_more_often_right_and_the_extremes_can_be_believed():
    g = simulate(6, 1, saturated=True, noise=1.4, images=900).gallery
    chances = reidlib.probabilities(g.features).tocoo()
    right, band = g.ids[chances.row] == g.ids[chances.col], np.digitize(chances.data, [0.1, 0.9])
    unlikely, middling, sure = np.bincount(band, right) / np.bincount(band)
    assert unlikely < 0.1 < middling < sure
    assert sure > 0.9


def test_labelled_images_lower_probabilities_that_are_confidently_wrong(small):
    features = small.gallery.features
    by_pose = replace(small.train, ids=np.random.default_rng(0).integers(10, size=240))
    assert reidlib.probabilities(features).max() > 0.9
    assert reidlib.probabilities(features, train=by_pose).max() < 0.5


def test_a_training_set_that_the_network_knows_by_heart_raises_none():
    data = simulate(saturated=True, noise=1.5, images=300)
    unchecked, checked = (reidlib.probabilities(data.gallery.features, train=each) for each in (None, data.train))
    assert (checked.data <= unchecked.data + 1e-6).all()
    assert checked.sum() > 0.85 * unchecked.sum()
