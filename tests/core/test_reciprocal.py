import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import reidlib
from reidlib.core import reranking
from reidlib.engine import devices, neighbours, space
from tests import definitions

ALL_ALIKE = pytest.mark.filterwarnings("ignore:.*features are all the same")

# Small whole numbers give exact distances, and ties and duplicates by the dozen.
pools = arrays(np.float32, st.tuples(st.integers(2, 24), st.integers(1, 3)), elements=st.integers(-3, 3))


def mean_ap(data, change=lambda features: features):
    q, g = data.query, data.gallery
    blocks = reidlib.rerank_blocks(change(q.features), change(g.features), 9, 3)
    return reidlib.evaluate(blocks, q.ids, g.ids, q.cameras, g.cameras).mean_ap


@ALL_ALIKE
@given(pools, st.integers(1, 30), st.integers(1, 8), st.floats(0, 1), st.sampled_from([1, 2, 5, 1024]), st.booleans())
def test_rerank_follows_the_definition(pool, k1, k2, lambda_value, tile, keep):
    tile = max(tile, len(pool) // 6)  # the number of tiles grows with the square
    query, gallery = np.split(pool, [max(len(pool) // 3, 1)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "TILE", tile)
        patch.setattr(neighbours, "KEPT_BYTES", 10**6 * keep)
        found = reidlib.rerank(query, gallery, k1, k2, lambda_value)
    np.testing.assert_allclose(found, definitions.rerank(query, gallery, k1, k2, lambda_value), atol=1e-5)


@ALL_ALIKE
@given(pools, st.integers(1, 12), st.integers(1, 4), st.integers(1, 3), st.sampled_from([2, 5, 1024]))
def test_ca_jaccard_follows_the_definition(pool, k1, k2, camera_count, tile):
    tile = max(tile, len(pool) // 6)
    cameras = np.random.default_rng(len(pool)).integers(camera_count, size=len(pool))
    query, gallery = np.split(pool, [1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "TILE", tile)
        blocks = reidlib.Pipeline(rerank="ca-jaccard", k1=k1, k2=k2).blocks(query, gallery, cameras[:1], cameras[1:])
    expected = definitions.ca_jaccard(query, gallery, cameras, k1, k2, 0.3)
    np.testing.assert_allclose(np.vstack(list(blocks)), expected, atol=1e-5)


@pytest.mark.parametrize(("k1", "k2"), [(20, 6), (7, 3), (50, 15)])
def test_rerank_follows_the_definition_on_clustered_features(small, k1, k2):
    q, g = small.query.features, small.gallery.features
    np.testing.assert_allclose(reidlib.rerank(q, g, k1, k2), definitions.rerank(q, g, k1, k2, 0.3), atol=1e-5)


def test_block_sizes_do_not_matter(small, monkeypatch):
    q, g = small.query.features, small.gallery.features
    whole = reidlib.rerank(q, g)
    for module, name, value in [(devices, "TILE", 37), (neighbours, "KEPT_BYTES", 0), (space, "STRIP_BYTES", 9000)]:
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(reranking, "BLOCK_TERMS", 5000)
    blocks = list(reidlib.rerank_blocks(q, g))
    assert len(blocks) > 5
    np.testing.assert_allclose(np.vstack(blocks), whole, atol=1e-5)


def test_scale_and_shift_do_not_matter(cuhk03):
    changed = [mean_ap(cuhk03, change) for change in (lambda x: x * 1000, lambda x: x / 1000, lambda x: x + 1000)]
    assert changed == pytest.approx([mean_ap(cuhk03)] * 3, abs=5e-4)


@pytest.mark.parametrize("method", [reidlib.rerank, lambda *parts: np.vstack(list(reidlib.rerank_blocks(*parts)))])
def test_the_defaults_are_the_authors(small, method):
    q, g = small.query.features, small.gallery.features
    np.testing.assert_array_equal(method(q, g), reidlib.rerank(q, g, k1=20, k2=6, lambda_value=0.3))


def test_no_distance_is_below_zero(small):
    assert reidlib.rerank(small.gallery.features, lambda_value=0).min() >= 0


@pytest.mark.parametrize(("entries", "terms", "rows"), [(100, 100, 25), (21, 100, 7), (100, 11, 2), (2, 2, 1)])
def test_a_block_is_bounded_in_its_entries_and_in_its_terms(monkeypatch, entries, terms, rows):
    monkeypatch.setattr(reranking, "BLOCK_ENTRIES", entries)
    monkeypatch.setattr(reranking, "BLOCK_TERMS", terms)
    query_codes, inverted = csr_array([[1, 0], [1, 1]]), csr_array([[1, 0, 0], [1, 1, 0]])
    assert reranking.most_terms(query_codes, inverted) == 3
    assert reranking.rows_per_block(query_codes, inverted) == rows


@pytest.mark.parametrize("method", [reidlib.distances, reidlib.rerank])
def test_float16_of_norm_200_gives_the_float32_result(small, method):
    q, g = (
        (200 * x / np.linalg.norm(x, axis=1, keepdims=True)).astype("f2")
        for x in (small.query.features, small.gallery.features)
    )
    np.testing.assert_array_equal(method(q, g), method(q.astype("f4"), g.astype("f4")))


@pytest.mark.parametrize("offset", [0, 1000, 10**9])
def test_distances_are_squared_euclidean_far_from_the_origin(offset):
    query, gallery = np.random.default_rng(0).normal(size=(2, 30, 8)) + offset
    np.testing.assert_allclose(
        reidlib.distances(query.tolist(), gallery), cdist(query, gallery, "sqeuclidean"), rtol=1e-4
    )


def test_duplicates_tie_exactly():
    query, gallery = np.split(np.random.default_rng(0).normal(size=(70, 301)).astype("f4"), [3])
    gallery[[17, 40, 66]] = gallery[2]
    found = reidlib.distances(query, gallery)
    assert (found[:, [17, 40, 66]] == found[:, [2]]).all()


def peak_megabytes(pool):
    tracemalloc.start()
    for _ in reidlib.rerank_blocks(pool[: len(pool) // 4], pool[len(pool) // 4 :]):
        pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def test_identical_vectors_take_no_dense_encoding():
    pool = np.random.default_rng(0).normal(size=(5000, 16)).astype("f4")
    pool[::2] = pool[0]
    assert peak_megabytes(pool) < 4 * 5000**2 / 1e6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k1": 0}, "k1 must be a whole number"),
        ({"k1": 2.5}, "k1 must be a whole number"),
        ({"k2": -1}, "k2 must be a whole number"),
        ({"k2": "6"}, "k2 must be a whole number"),
        ({"k1": 10**9}, "k1 is past the limit"),
        ({"lambda_value": 1.5}, "from 0 to 1"),
        ({"lambda_value": float("nan")}, "from 0 to 1"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    pool = np.random.default_rng(0).normal(size=(400, 2))
    for call in (reidlib.rerank, reidlib.rerank_blocks, lambda _, gallery, **kw: reidlib.GalleryIndex(gallery, **kw)):
        with pytest.raises(reidlib.InputError, match=message):
            call(pool[:5], pool, **settings)


@pytest.mark.parametrize("method", [reidlib.distances, reidlib.rerank])
@pytest.mark.parametrize(
    ("query", "gallery", "message"),
    [
        ([[0, 1]], [[0, 1], [np.nan, 1]], "gallery features hold NaN in row 1"),
        ([[np.inf, 1]], [[0, 1]], "query features hold an infinity in row 0"),
        ([[0, 1]], [[0, 1, 2]], "query has 2, gallery has 3"),
        ([], [[0, 1]], "query features are empty"),
        ([0, 1], [[0, 1]], "a row per image"),
        ([[0, 1], [0]], [[0, 1]], "differ in length"),
        ([["a", "b"]], [[0, 1]], "real numbers"),
        ([[1e30, 1]], [[0, 1]], "scale them down"),
    ],
)
def test_bad_features_are_refused(method, query, gallery, message):
    with pytest.raises(reidlib.InputError, match=message):
        method(query, gallery)


@pytest.mark.parametrize(
    ("method", "advice"), [(reidlib.distances, "distance_blocks"), (reidlib.rerank, "rerank_blocks")]
)
def test_a_matrix_too_large_for_memory_is_refused_with_the_alternative(method, advice):
    with pytest.raises(reidlib.InputError, match=f"4,000.0 GB.*{advice}"):
        method(np.arange(10**6, dtype="f4")[:, None])
