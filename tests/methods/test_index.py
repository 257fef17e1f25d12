import copy
import errno
import zipfile
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import FunctionTransformer

import reidlib
from reidlib import GalleryIndex, Pipeline
from reidlib.core.validation import score
from reidlib.methods.index.file import checksums, write_index
from reidlib.methods.metrics import METRICS
from tests import definitions
from tests.core.test_reciprocal import ALL_ALIKE, pools


def test_index_answers_each_query_independently(small):
    index, queries = reidlib.GalleryIndex(small.gallery.features, 9, 3), small.query.features
    together = index.distances(queries)
    np.testing.assert_allclose(np.vstack([index.distances(query) for query in queries]), together, atol=1e-5)
    distances, indices = index.search(queries, 5)
    np.testing.assert_array_equal(indices, together.argsort(kind="stable")[:, :5])
    np.testing.assert_array_equal(distances, np.sort(together)[:, :5])


@ALL_ALIKE
@pytest.mark.parametrize("gallery", [[[1.0]], [[1.0], [3.0], [9.0]], [[1.0]] * 4])
@pytest.mark.parametrize("k2", [1, 6])
def test_index_of_a_tiny_gallery_uses_what_there_is(gallery, k2):
    distances, indices = reidlib.GalleryIndex(gallery, k2=k2).search([1.0], 10)
    assert indices.tolist() == [list(range(len(gallery)))]
    assert np.isfinite(distances).all()


@pytest.mark.parametrize(("k1", "k2", "lambda_value"), [(9, 3, 0.3), (20, 6, 0), (4, 1, 0.7)])
def test_index_follows_its_definition(small, k1, k2, lambda_value):
    q, g = small.query.features[:6], small.gallery.features
    faded = 1 - (1 - lambda_value) * min(len(g) / (10 * k1), 1)
    expected = [definitions.indexed(query, g, k1, k2, faded) for query in q]
    np.testing.assert_allclose(reidlib.GalleryIndex(g, k1, k2, lambda_value).distances(q), expected, atol=1e-5)


def test_index_gains_most_of_what_reranking_does():
    data = reidlib.demo()
    problem = data.query, data.gallery
    plain, batch = score(problem).mean_ap, Pipeline(rerank="k-reciprocal", k1=9, k2=3).evaluate(data).mean_ap
    alone = score(problem, reidlib.GalleryIndex(data.gallery.features, 9, 3).blocks(data.query.features)).mean_ap
    assert alone - plain > (batch - plain) / 2 > 0.01


@pytest.mark.parametrize("people", [2, 5, 12, 30])
@pytest.mark.parametrize("each", [1, 3])
def test_a_tiny_gallery_finds_its_match(people, each):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(people, 32))
    gallery = np.repeat(centres, each, axis=0) + 0.5 * rng.normal(size=(people * each, 32))
    rows = GalleryIndex(gallery).search(centres + 0.5 * rng.normal(size=centres.shape), 1)[1]
    assert (rows.ravel() // each).tolist() == list(range(people))


@pytest.mark.parametrize(("size", "k1"), [(199, 20), (200, 20), (400, 20), (399, 60), (400, 60)])
def test_one_more_image_moves_no_threshold(size, k1):
    data = reidlib.demo()
    index, queries = GalleryIndex(data.gallery.features[:size], k1), data.query.features[:60]
    before = np.median(index.search(queries, 1)[0])
    index.add(data.gallery.features[size])
    assert np.median(index.search(queries, 1)[0]) == pytest.approx(before, rel=0.05)


def test_above_400_images_nothing_fades():
    features = np.random.default_rng(0).normal(size=(402, 4))
    expected = definitions.indexed(features[0], features[1:], 50, 6, 0.3)
    np.testing.assert_allclose(GalleryIndex(features[1:], 50).distances(features[0])[0], expected, atol=1e-5)


@pytest.mark.parametrize("size", [3, 180])
def test_one_row_at_another_scale_is_refused_unless_it_is_meant(small, size, tmp_path):
    gallery, row = small.gallery.features[:size], small.query.features[0] / np.linalg.norm(small.query.features[0])
    index = GalleryIndex(gallery)
    for use in (index.distances, index.blocks, index.add, lambda query: index.search(query, 1)):
        with pytest.raises(reidlib.InputError, match="the scales are unequal"):
            use(row)
    assert GalleryIndex(gallery, metric="cosine").distances(row).shape == (1, size)
    index.save(tmp_path / "plain")
    GalleryIndex(gallery, as_given=True).save(tmp_path / "meant")
    for meant in (GalleryIndex.load(tmp_path / "meant"), GalleryIndex.load(tmp_path / "plain", as_given=True)):
        with pytest.warns(reidlib.InputWarning, match="taken as given"):
            assert meant.distances(row).shape == (1, size)


def test_its_file_holds_no_absolute_path_and_moves_with_its_network(small, tmp_path):
    made_by = [{"model": "net.onnx", "file": str(tmp_path / "here/net.onnx")}, {"model": "resnet18", "file": None}]
    GalleryIndex(small.gallery.features, made_by=made_by).save(tmp_path / "here/a.index")
    assert str(tmp_path).encode() not in (tmp_path / "here/a.index").read_bytes()
    moved = GalleryIndex.load((tmp_path / "here").rename(tmp_path / "there") / "a.index")
    assert [network["file"] for network in moved.made_by] == [str(tmp_path / "there/net.onnx"), None]


def test_threads_add_search_and_save_at_once(tmp_path):
    features = np.random.default_rng(0).normal(size=(60, 6))
    index = GalleryIndex(features[:20], files=range(20), ids=range(20), lambda_value=1)

    def enrol(row):
        index.add(features[row], files=[row], ids=[row])
        assert index.distances(features[:2]).shape[1] > 20
        assert index.ids[index.search(features[row], 1)[1].item()] == row
        index.save(tmp_path / "a")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(enrol, range(20, 60)))
    loaded = GalleryIndex.load(tmp_path / "a")
    assert loaded.files[loaded.search(features, 1)[1].ravel()].tolist() == list(map(str, range(60)))
    assert len(copy.deepcopy(index)) == 60


@ALL_ALIKE
@given(pools, st.integers(1, 12), st.integers(1, 5), st.integers(1, 9))
def test_after_adding_it_answers_as_a_fresh_index_even_among_ties(pool, k1, k2, step):
    step = max(step, len(pool) // 5)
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


def test_a_save_that_would_undo_another_is_refused(saved, small):
    link = saved.with_name("link")
    link.symlink_to(saved)
    first, second = GalleryIndex.load(saved), GalleryIndex.load(link)
    for index, row in ((first, 0), (first, 1), (second, 2)):
        index.add(small.query.features[row])
    first.save(saved)
    first.save(link)
    with pytest.raises(reidlib.InputError, match="has changed since it was loaded"):
        second.save(saved)
    second.save(saved.with_name("elsewhere"))
    assert len(GalleryIndex.load(saved)) == len(small.gallery) + 2


def test_of_two_saves_at_the_same_moment_one_is_refused(saved, small):
    """Each `write_index` stands for a process: it takes only the lock on the folder."""

    def save(row):
        index = GalleryIndex(small.gallery.features[row:])
        together.wait()
        return write_index(saved, index._saved(), before)

    before, together = checksums(saved), Barrier(2)
    with ThreadPoolExecutor(2) as threads:
        saves = [threads.submit(save, row) for row in (1, 2)]
    assert {type(save.exception()) for save in saves} == {type(None), reidlib.InputError}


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
