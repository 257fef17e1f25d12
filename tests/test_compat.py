from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import reidlib
from reidlib.compat import evaluate_rank, re_ranking
from reidlib.engine import devices
from tests import definitions


def three(data, measure):
    q, g = data.query.features, data.gallery.features
    return [measure(a, b) for a, b in ((q, g), (q, q), (g, g))]


def cosines(a, b):
    return (a / np.linalg.norm(a, axis=1, keepdims=True)) @ (b / np.linalg.norm(b, axis=1, keepdims=True)).T


def test_re_ranking_squares_what_it_is_given(small, monkeypatch):
    monkeypatch.setattr(devices, "TILE", 50)
    expected = definitions.rerank(small.query.features, small.gallery.features, 20, 6, 0.3)
    np.testing.assert_allclose(re_ranking(*three(small, cdist)), expected, atol=1e-5)


def test_the_calls_of_torchreids_engine(small):
    q, g = small.query, small.gallery
    distmat = re_ranking(*three(small, reidlib.distances))
    cmc, mean_ap = evaluate_rank(distmat, q.ids, g.ids, q.cameras, g.cameras, use_metric_cuhk03=False)
    scores = reidlib.evaluate(distmat, q.ids, g.ids, q.cameras, g.cameras)
    assert (cmc.shape, cmc.dtype) == ((50,), np.float32)
    assert (cmc[0], cmc[19], mean_ap) == pytest.approx((scores.rank(1), scores.rank(20), scores.mean_ap))


def test_single_shot_is_seeded_and_converges_on_the_mean_over_all_galleries():
    row, ids, cameras = (np.array([0.0, 1, 2, 3, 4, 5, 6]), np.array([1, 2, 1, 3, 2, 1, 3]), [0, 1, 1, 1, 1, 1, 1])
    ranks = [1 + (b < a) + (c < a) for a, b, c in product([2, 5], [1, 4], [3, 6])]
    arguments = np.tile(row, (2000, 1)), [1] * 2000, ids, [0] * 2000, cameras
    cmc, mean_ap = evaluate_rank(*arguments, max_rank=3, use_metric_cuhk03=True)
    assert cmc == pytest.approx([np.mean(np.array(ranks) <= k) for k in (1, 2, 3)], abs=0.015)
    assert mean_ap == pytest.approx((1 / 2 + 2 / 5) / 2)
    assert (cmc == evaluate_rank(*arguments, 3, True)[0]).all()
    assert (cmc != evaluate_rank(*arguments, 3, True, seed=1)[0]).any()


def test_single_shot_ranks_a_gallery_of_single_shots_as_it_stands():
    distances = np.random.default_rng(0).integers(4, size=(6, 6)) - np.eye(6)  # with ties
    arguments = distances, range(6), range(6), [0] * 6, [1] * 6
    assert evaluate_rank(*arguments, use_metric_cuhk03=True)[0] == pytest.approx(evaluate_rank(*arguments)[0])


@pytest.mark.parametrize("measure", [cosines, lambda a, b: -cosines(a, b), lambda a, b: a @ b.T])
def test_similarities_are_refused_with_the_conversion(small, measure):
    with pytest.raises(reidlib.InputError, match=r"2 - 2 \* similarity"):
        re_ranking(*three(small, measure))


def test_rounding_negatives_are_accepted(small):
    matrices = three(small, lambda a, b: 2 - 2 * cosines(a, b))
    assert min(matrix.min() for matrix in matrices) < 0
    np.testing.assert_allclose(re_ranking(*matrices), re_ranking(*(matrix.clip(0) for matrix in matrices)), atol=1e-6)


def test_swapped_or_spoilt_matrices_are_refused(small):
    across, queries, gallery = three(small, cdist)
    with pytest.raises(reidlib.InputError, match="expected the shapes"):
        re_ranking(across, gallery, queries)
    gallery[4, 2] = np.nan
    with pytest.raises(reidlib.InputError, match="g_g_dist hold NaN in row 4"):
        re_ranking(across, queries, gallery)


def test_the_calls_of_reid_strong_baseline(small):
    q, g = small.query.features, small.gallery.features
    plain, pool = reidlib.rerank(q, g, 9, 3), np.vstack([q, g])
    np.testing.assert_array_equal(re_ranking(q, g, k1=9, k2=3, lambda_value=0.3, local_distmat=None), plain)
    np.testing.assert_array_equal(re_ranking(q, g, 9, 3, 0.3, None, False), plain)
    local = cdist(pool[:, 32:], pool[:, 32:], "sqeuclidean")
    np.testing.assert_allclose(re_ranking(q[:, :32], g[:, :32], 9, 3, 0.3, local), plain, atol=1e-4)
    np.testing.assert_allclose(
        re_ranking(q, g, 9, 3, 0.3, local, True), reidlib.rerank(q[:, 32:], g[:, 32:], 9, 3), atol=1e-4
    )
    np.testing.assert_allclose(re_ranking(*three(small, cdist), 9, 3, local_distmat=None), plain, atol=1e-5)


def test_infinity_ranks_last(small):
    assert evaluate_rank([[np.inf, 5, 9]], [1], [1, 2, 3], [0], [1, 1, 1])[1] == pytest.approx(1 / 3)
    across, *others = three(small, cdist)
    across[0, nearest := across[0].argmin()] = np.inf
    found = re_ranking(across, *others)
    assert np.argwhere(~np.isfinite(found)).tolist() == [[0, nearest]]
