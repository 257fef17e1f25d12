import errno
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import FunctionTransformer

import reidlib
from reidlib import GalleryIndex, Pipeline
from reidlib.methods.index import encoded
from reidlib.methods.metrics import METRICS
from reidlib.selection.validation import score
from tests import definitions
from tests.methods.test_reciprocal import pools


@pytest.mark.parametrize("exact_up_to", [0, 400])
def test_index_answers_each_query_independently(small, exact_up_to, monkeypatch):
    monkeypatch.setattr(encoded, "EXACT_UP_TO", exact_up_to)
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


@pytest.mark.parametrize(("k1", "k2", "lambda_value"), [(9, 3, 0.3), (20, 6, 0), (4, 1, 0.7)])
def test_index_follows_its_definition(small, k1, k2, lambda_value, monkeypatch):
    monkeypatch.setattr(encoded, "EXACT_UP_TO", 0)
    q, g = small.query.features[:12], small.gallery.features
    expected = [definitions.indexed(query, g, k1, k2, lambda_value) for query in q]
    np.testing.assert_allclose(reidlib.GalleryIndex(g, k1, k2, lambda_value).distances(q), expected, atol=1e-5)


def test_index_gains_most_of_what_reranking_does():
    data = reidlib.demo()
    problem = data.query, data.gallery
    plain, batch = score(problem).mean_ap, Pipeline(rerank="k-reciprocal", k1=9, k2=3).evaluate(data).mean_ap
    alone = score(problem, reidlib.GalleryIndex(data.gallery.features, 9, 3).blocks(data.query.features)).mean_ap
    assert alone - plain > (batch - plain) / 2 > 0.01


@pytest.mark.parametrize("size", [3, 30, 180])
def test_a_tiny_gallery_answers_as_reranking_each_query_alone(small, size):
    q, g = small.query.features[:4], small.gallery.features[:size]
    expected = np.vstack([definitions.rerank(query[None], g, 20, 6, 0.3) for query in q])
    np.testing.assert_allclose(GalleryIndex(g).distances(q), expected, atol=1e-5)


@given(pools, st.integers(1, 12), st.integers(1, 5), st.integers(1, 9))
def test_after_adding_it_answers_as_a_fresh_index_even_among_ties(pool, k1, k2, step):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encoded, "EXACT_UP_TO", 0)
        grown = GalleryIndex(pool[:1], k1, k2)
        for start in range(1, len(pool), step):
            grown.add(pool[start : start + step])
        np.testing.assert_allclose(grown.distances(pool + 1), GalleryIndex(pool, k1, k2).distances(pool + 1), atol=1e-5)


@pytest.mark.parametrize("metric", [*METRICS, PCA(20)], ids=str)
def test_any_metric_survives_saving_and_growing(tmp_path, metric):
    data = reidlib.demo()
    g, queries, settings = data.gallery, data.query.features[:20], {"metric": metric, "train": data.train}
    GalleryIndex(g.features[:500], **settings, files=g.files[:500], ids=g.ids[:500]).save(tmp_path / "a")
    index = GalleryIndex.load(tmp_path / "a")
    index.add(g.features[500:], files=g.files[500:])
    index.save(tmp_path / "a")
    index = GalleryIndex.load(tmp_path / "a")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]
    assert (index.files.tolist(), index.ids.tolist()) == (g.files.tolist(), [*g.ids[:500], *[-1] * 100])
    np.testing.assert_allclose(
        index.distances(queries), GalleryIndex(g.features, **settings).distances(queries), atol=1e-4
    )
    plain = Pipeline(metric=metric).distances(queries, g.features, train=data.train)
    alone = GalleryIndex(g.features, lambda_value=1, **settings).distances(queries)
    np.testing.assert_allclose(alone, plain / plain.max(axis=1, keepdims=True), atol=1e-4)


def test_a_metric_that_would_need_a_pickle_is_refused(tmp_path, small):
    with pytest.raises(reidlib.InputError, match="not a linear map"):
        GalleryIndex(small.gallery.features, metric=FunctionTransformer(np.tanh)).save(tmp_path / "a")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def saved(tmp_path, small):
    GalleryIndex(small.gallery.features).save(tmp_path / "gallery.index")
    return tmp_path / "gallery.index"


def test_a_full_disk_leaves_the_old_file(saved, monkeypatch):
    def fill(file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(np, "savez", fill)
    with pytest.raises(OSError, match="No space"):
        GalleryIndex([[1.0]]).save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    "spoil", [lambda b: b[: len(b) // 2], lambda b: b[:9000] + bytes([b[9000] ^ 1]) + b[9001:], lambda b: b""]
)
def test_a_damaged_file_gets_one_line(saved, spoil, refusal):
    saved.write_bytes(spoil(saved.read_bytes()))
    assert "gallery.index: cannot be read; is it truncated or damaged?" in refusal("search", saved, saved)


def test_a_newer_file_and_a_foreign_one(saved, small):
    with zipfile.ZipFile(saved, "w") as archive, archive.open("index_format_version.npy", "w") as file:
        np.save(file, 2)
    with pytest.raises(reidlib.InputError, match="format version 2, from a newer reidlib"):
        GalleryIndex.load(saved)
    small.save(saved)
    with pytest.raises(reidlib.InputError, match="not a saved GalleryIndex"):
        GalleryIndex.load(f"{saved}.npz")
