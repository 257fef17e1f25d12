import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import reidlib
from reidlib.core.scores import AP_KINDS
from tests import definitions

pytestmark = pytest.mark.filterwarnings("error")


@given(
    st.integers(0, 10**6),
    st.integers(1, 8),
    st.integers(1, 30),
    st.sampled_from([1, 3, 1000]),
    st.sampled_from(AP_KINDS),
)
def test_scores_follow_the_definition(seed, queries, images, levels, kind):
    rng = np.random.default_rng(seed)
    distances = rng.integers(levels, size=(queries, images)).astype(float)
    distances[rng.random(distances.shape) < 0.2 * (seed % 2)] = np.inf
    query_ids, gallery_ids = (rng.integers(-1, 4, size) for size in distances.shape)
    query_cameras, gallery_cameras = (rng.integers(3, size=size) for size in distances.shape)
    rows = zip(distances, query_ids, query_cameras, strict=True)
    orders = [definitions.kept_in_order(*row, gallery_ids, gallery_cameras) for row in rows]
    hits = [gallery_ids[order] == person for order, person in zip(orders, query_ids, strict=True)]
    assume(hits := [row for row in hits if row.any()])

    blocks = iter(np.array_split(distances, min(3, queries)))
    with warnings.catch_warnings(action="ignore", category=reidlib.InputWarning):  # the labels are random
        scores = reidlib.evaluate(blocks, query_ids, gallery_ids, query_cameras, gallery_cameras, kind, top=4)
    assert (scores.queries, scores.skipped) == (len(hits), queries - len(hits))
    assert scores.mean_ap == pytest.approx(np.mean([definitions.average_precision(row, kind) for row in hits]))
    assert scores.mean_inp == pytest.approx(np.mean([row.sum() / (np.flatnonzero(row)[-1] + 1) for row in hits]))
    top_k = [np.mean([row[:k].any() for row in hits]) for k in range(1, 11)]
    assert scores.cmc(10) == pytest.approx(top_k)
    assert scores.rank(3) == pytest.approx(top_k[2])
    assert [row[row >= 0].tolist() for row in scores.top] == [order[:4] for order in orders]


@pytest.mark.parametrize(("kind", "ap"), [("standard", 0.5), ("trapezoid", 0.25), ("eleven-point", 0.5)])
def test_one_match_at_rank_two_and_the_kind_is_named(kind, ap):
    scores = reidlib.evaluate([[1, 2]], [5], [4, 5], ap=kind)
    assert scores.mean_ap == ap
    assert f"mAP ({kind})" in repr(scores)
    assert f"mAP ({kind})" in scores._repr_html_()


@pytest.mark.parametrize("ids", [[-1, 0, 5], ["-1", "0", "5"], [-1.0, 0.0, 5.0], ["-1", "someone", "005"]])
def test_junk_is_ignored_and_a_distractor_is_wrong(ids):
    assert reidlib.evaluate([[1, 2, 3]], [5], ids).mean_ap == 0.5


def test_ties_go_to_the_earlier_gallery_image():
    assert reidlib.evaluate(np.zeros((3, 3)), [0, 1, 2], [0, 1, 2]).per_query("first").tolist() == [1, 2, 3]


def test_float64_distances_are_not_rounded_into_ties():
    assert reidlib.evaluate([[1 + 1e-12, 1]], [1], [0, 1]).rank(1) == 1


def test_an_absent_query_is_skipped_and_said_to_be():
    scores = reidlib.evaluate([[0, 1], [0, 1]], ["Zoë", "nobody"], ["Zoe\u0308 ", "other"])
    assert (scores.rank(1), scores.mean_ap) == (1, 1)
    assert "1 scored, 1 skipped" in repr(scores)


def test_the_callers_matrix_is_left_alone():
    distances = np.array([[3, 1, 2]], "f4")
    reidlib.evaluate(distances, [1], [1, -1, 1], [0], [0, 0, 1])
    assert distances.tolist() == [[3, 1, 2]]


def test_similarities_are_refused(small):
    similarities = -reidlib.distances(small.query.features, small.gallery.features)
    with pytest.raises(reidlib.InputError, match="similarities"):
        reidlib.evaluate(similarities, small.query.ids, small.gallery.ids)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1], [np.nan, 0]], [1, 2], [1, 2]), "NaN in row 1"),
        (([[0, -np.inf]], [1], [1, 2]), "an infinity in row 0"),
        (([[0, 1]], [1], [1, 2], [3], [3, 3]), "same-camera rule removed every match.*no cameras"),
        (([[0, 1]], [9], [1, 2]), "no query's identity appears"),
        (([[0], [1]], [1], [1, 2]), "2 × 1, but there are 1 query ids and 2 gallery ids"),
        (([[0, 1]], [1, 2], [1, 2]), "1 × 2, but there are 2 query ids"),
        (([[0, 1]], [1], [1, 2], [0], [1]), "gallery cameras: 1 values for 2 images"),
        (([[0, 1]], [1], [1, 2], [0]), "or for neither"),
        (([[0, 1]], [1], [1, np.nan]), "gallery ids: row 1"),
        (([[0, 1]], [1], [1, None]), "gallery ids: row 1"),
        ((iter([]), [1], [1, 2]), "used up"),
        (([[0, 1]], [], [1, 2]), "query ids are empty"),
        (([[0, 1]], [1], [1, 2], None, None, "voc"), "ap must be one of"),
    ],
)
def test_faults_are_named(arguments, message):
    with pytest.raises(reidlib.InputError, match=message):
        reidlib.evaluate(*arguments)


def test_large_identities_stored_as_float32():
    ids = [1_000_000, 1_230_000]
    assert reidlib.evaluate(1 - np.eye(2), np.array(ids, "f4"), ids).queries == 2


def test_the_top_comes_with_its_distances():
    scores = reidlib.evaluate([[4.0, 1, 2, 3]], [7], [7, -1, 8, 7], top=9)
    assert scores.top.tolist() == [[2, 3, 0, -1]]
    assert (scores.top_distances[0, :3].tolist(), scores.match_distances.tolist()) == ([2, 3, 4], [3, 4])
    assert reidlib.evaluate([[1, 2]], [7], [7, 8]).match_distances is None
