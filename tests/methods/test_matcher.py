"""The learnt matcher's parts against plain definitions, and its training."""

import sys
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import reidlib
from reidlib.engine.devices import HOST
from reidlib.methods.matcher import network
from reidlib.methods.matcher.evidence import LEAST_CHANCE, context, gather
from reidlib.methods.matcher.views import views_of
from tests.simulate import simulate
from training import fitting, matcher


@pytest.fixture(scope="module")
def gathered(small):
    g = small.gallery
    return gather(*views_of(g.features.copy(), g.cameras, HOST), g.cameras, np.arange(180) < 50)


def test_ranks_are_places_among_an_images_own_pairs(small, gathered):
    pairs, evidence = gathered
    listed = pairs.matrix(np.ones(pairs.ends.shape[1]), slice(None)).toarray() > 0
    distances = np.where(listed, cdist(small.gallery.features, small.gallery.features), np.inf)
    ranks = distances.argsort().argsort()
    expected = [ranks[tuple(pairs.ends)], ranks[tuple(pairs.ends[::-1])]]
    assert np.mean(np.expm1(evidence["plain: rank"]).round() == expected) > 0.999  # but for ties in float32


def test_links_are_paths_through_a_third_image(gathered):
    pairs, _ = gathered
    chances = np.random.default_rng(0).random(pairs.ends.shape[1]) ** 4
    dense = pairs.matrix(chances, chances > LEAST_CHANCE).toarray()
    smaller = (1 + dense.sum(axis=1))[pairs.ends].min(axis=0)
    expected = (dense @ dense)[tuple(pairs.ends)] / smaller
    np.testing.assert_allclose(np.exp(context("a", pairs, chances)["a: links"]) - 0.01, expected, atol=1e-9)


def test_it_holds_no_dense_matrix():
    peaks = []
    for images in (3000, 6000):
        features = simulate(images=images, width=36).train.features
        tracemalloc.start()
        reidlib.probabilities(features)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2.3 * peaks[0]


def test_the_gradients_are_those_of_the_loss():
    rng = np.random.default_rng(0)
    parameters = [rng.normal(size=shape) for shape in [(3, 4), 4, (4, 2), 2, (2, 1), 1]]
    batch, is_match, weights = rng.normal(size=(12, 3)), np.arange(6) % 2, np.array([1, 2, 1])

    def loss(first):
        hidden = np.maximum(np.maximum(batch @ first + parameters[1], 0) @ parameters[2] + parameters[3], 0)
        single, better, worse = np.split((hidden @ parameters[4] + parameters[5])[:, 0], [6, 9])
        misranked = np.mean(weights * np.logaddexp(0, worse - better))
        return np.mean(np.logaddexp(0, single) - is_match * single) + fitting.RANKING * misranked

    step = 1e-6 * rng.normal(size=(3, 4))
    expected = (loss(parameters[0] + step) - loss(parameters[0] - step)) / 2
    assert np.sum(fitting.gradients_of(parameters, batch, is_match, weights)[0] * step) == pytest.approx(expected, 1e-4)


def test_one_seeded_command_trains_weights_that_work(small, tmp_path, monkeypatch):
    small.save(tmp_path / "own.npz")
    monkeypatch.setattr(fitting, "STEPS", 300)
    monkeypatch.setattr(matcher.tasks, "SIZES", {(60, 200): 1})
    monkeypatch.setattr(matcher.sources, "LETTERS", "abcdefgh")
    for name in ("a.npz", "b.npz"):
        monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "own.npz"), "--share=0.04", f"--out={tmp_path / name}"])
        matcher.main()
    np.testing.assert_equal(network.read_networks(tmp_path / "a.npz"), network.read_networks(tmp_path / "b.npz"))
    data, learnt = simulate(noise=1.4, images=300), reidlib.Pipeline(rerank="learnt")
    shipped = learnt.evaluate(data).mean_ap
    monkeypatch.setattr(network, "WEIGHTS", tmp_path / "a.npz")
    assert shipped != learnt.evaluate(data).mean_ap > reidlib.Pipeline().evaluate(data).mean_ap
