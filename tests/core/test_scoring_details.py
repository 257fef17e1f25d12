"""The scorer and `Scores` in every detail, on examples that can be checked by eye."""

from dataclasses import replace
from threading import current_thread

import numpy as np
import pytest

import reidlib
from reidlib import Split
from reidlib.core import scores as scores_module
from reidlib.core import scoring
from reidlib.core.scores import Measure, counted, heading, joined, percent, shown_measures
from reidlib.core.scoring import Relevance, each_part, ranks_of, score
from reidlib.engine import threads
from reidlib.engine.blocks import Blocks


def split(ids, cameras=None, **labels):
    columns = {name: np.array(column) for name, column in {"cameras": cameras, **labels}.items() if column is not None}
    return Split(np.empty((len(ids), 0)), np.array(ids), **columns)


# Every query has the gallery in its own order. Without what is ignored, query 0 sees 8 7 7 9 7 (matches at 2, 3, 5),
# query 1 sees 7 8 7 7 9 7 (at 2), query 2 sees the same (at 5), and query 3 has no match.
GALLERY = split([7, -1, 8, 7, 7, 9, 7], [1, 2, 2, 2, 3, 2, 2])
QUERY = split([7, 8, 9, 5], [1, 1, 1, 1], files=list("abcd"))
DISTANCES = np.tile(np.arange(7.0), (4, 1))
NAN = np.nan


@pytest.fixture(params=[2**20, 14, 1], ids=["one block", "two queries a block", "one query a block"])
def scores(request, monkeypatch):
    monkeypatch.setattr(scoring, "BLOCK_ENTRIES", request.param)
    monkeypatch.setattr(scores_module, "MATCHES_AT_ONCE", request.param)
    return score(DISTANCES, QUERY, GALLERY)


@pytest.fixture
def plain():
    return score(DISTANCES, QUERY, GALLERY)


def test_what_a_result_holds(scores):
    assert scores.match_ranks.tolist() == [2, 3, 5, 2, 5]
    assert scores.match_rows.tolist() == [3, 4, 6, 2, 5]
    assert scores.match_counts.tolist() == [3, 1, 1, 0]
    assert (scores.query_ids.tolist(), scores.query_files.tolist()) == ([7, 8, 9, 5], list("abcd"))
    assert (scores.match_ranks.dtype, scores.match_rows.dtype, scores.top.shape) == (np.int32, np.int32, (4, 0))
    assert (scores.queries, scores.skipped, scores.identities, scores.gallery_size) == (3, 1, 3, 6)
    assert scores.summary == (
        "Scored 3 queries of 3 identities against 7 gallery images of 3 identities; skipped 1 without a match. "
        "Ignored: 1 junk image, 1 same-camera pair."
    )


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("first", [2, 2, 5, NAN]),
        ("rank1", [0, 0, 0, NAN]),
        ("rank2", [1, 1, 0, NAN]),
        ("rank10", [1, 1, 1, NAN]),
        ("mAP", [(1 / 2 + 2 / 3 + 3 / 5) / 3, 1 / 2, 1 / 5, NAN]),
        ("mINP", [3 / 5, 1 / 2, 1 / 5, NAN]),
        ("mAP_at_R", [(1 / 2 + 2 / 3) / 3, 0, 0, NAN]),
        ("R_precision", [2 / 3, 0, 0, NAN]),
    ],
)
def test_each_measure(scores, measure, expected):
    np.testing.assert_allclose(scores.per_query(measure), expected)


def test_the_other_kinds_of_ap(plain):
    trapezoid = [((0 + 1 / 2) + (1 / 2 + 2 / 3) + (2 / 4 + 3 / 5)) / 6, 1 / 4, 1 / 10, NAN]
    np.testing.assert_allclose(plain.with_ap("trapezoid").per_query(), trapezoid)
    np.testing.assert_allclose(plain.with_ap("eleven-point").per_query(), [(7 * 2 / 3 + 4 * 3 / 5) / 11, 0.5, 0.2, NAN])
    assert score([[0, 1, 2]], split([1]), split([1, 2, 1])).with_ap("trapezoid").mean_ap == pytest.approx(
        (1 + (1 / 2 + 2 / 3) / 2) / 2
    )
    assert score([[0, 1]], split([1]), split([1, 1])).with_ap("trapezoid").mean_ap == 1
    assert replace(plain, own_camera_last=plain).with_ap("trapezoid").own_camera_last.ap == "trapezoid"


def test_the_means(plain):
    mean_ap = ((1 / 2 + 2 / 3 + 3 / 5) / 3 + 1 / 2 + 1 / 5) / 3
    expected = {"rank1": 0, "rank5": 1, "rank10": 1, "rank20": 1, "mAP": mean_ap, "mINP": 1.3 / 3}
    assert plain.to_dict() == pytest.approx(expected | {"mAP_at_R": 7 / 54, "R_precision": 2 / 9})
    found = plain.mean_ap, plain.mean_inp, plain.map_at_r, plain.r_precision, plain.rank(4)
    assert found == pytest.approx((mean_ap, 1.3 / 3, 7 / 54, 2 / 9, 2 / 3))
    assert plain.cmc(4).tolist() == pytest.approx([0, 2 / 3, 2 / 3, 2 / 3])
    assert plain.cmc().tolist()[4:] == [1] * 46
    assert plain.per_trial("mINP").tolist() == [plain.mean_inp]
    assert np.isnan(plain.std())
    assert (plain.tpr_at_fpr, plain.dir_at_far, plain.thresholds, plain.unit) == (None,) * 4


@pytest.mark.parametrize("measure", ["rank0", "rank", "rank1x", "map"])
def test_an_unknown_measure_is_refused(plain, measure):
    with pytest.raises(reidlib.InputError, match=f"mAP, mINP, mAP_at_R, R_precision, first, or rank.*'{measure}'"):
        plain.per_query(measure)


def test_groups_of_queries_and_of_matches(plain):
    groups = plain.by(["x", "y", "y", "z"])
    assert {label: group.match_ranks.tolist() for label, group in groups.items()} == {"x": [2, 3, 5], "y": [2, 5]}
    assert groups["y"].query_files.tolist() == ["b", "c"]
    assert "Ignored" not in groups["y"].summary
    pairs = plain.by(QUERY.cameras, GALLERY.cameras)
    assert {pair: group.match_ranks.tolist() for pair, group in pairs.items()} == {(1, 2): [2, 4, 2, 5], (1, 3): [2]}
    assert (pairs[1, 3].match_counts.tolist(), pairs[1, 3].match_rows.tolist()) == ([1, 0, 0, 0], [4])
    with pytest.raises(reidlib.InputError, match="gallery labels"):
        plain.by(QUERY.cameras, [1, 2])
    with_top = replace(plain, top=np.ones((4, 3), int))
    assert with_top.by(QUERY.cameras, GALLERY.cameras)[1, 2].top.shape == (4, 0)


def test_further_measures_are_weighed_joined_and_printed(plain):
    values, weights = np.array([1, 0, 0, NAN]), np.array([3, 1, 1, 0])
    further = {"tpr@0.1": Measure(values, weights, 2.0), "dir@0.5": Measure(1 - values, weights, 4.0)}
    found = replace(plain, further=further, scope=plain.scope._replace(unit="metres"), own_camera_last=plain)
    assert (found.tpr_at_fpr, found.dir_at_far) == ({"0.1": 0.6}, {"0.5": 0.4})
    assert found.thresholds == {"tpr_at_fpr": {"0.1": 2.0}, "dir_at_far": {"0.5": 4.0}}
    assert found.to_dict()["tpr@0.1"] == 0.6
    part = found.by([1, 1, 2, 2])[1]
    assert (part.tpr_at_fpr, part.own_camera_last.queries) == ({"0.1": 0.75}, 2)
    both = joined([found, replace(found, further={"tpr@0.1": Measure(1 - values, weights, 3.0)})])
    assert (both.tpr_at_fpr, both.dir_at_far, both.thresholds["tpr_at_fpr"]) == ({"0.1": 0.5}, None, {"0.1": 2.5})
    assert both.own_camera_last.queries == 6
    assert joined([found]).thresholds == found.thresholds
    printed = " ".join(repr(found).split())
    for words in ["TPR at FPR 0.1 60.0% 2", "DIR at FAR 0.5 40.0% 4", "as metres", "with their own camera last"]:
        assert words in printed


def test_file_names_are_joined_only_if_every_part_has_them(plain):
    assert joined([plain, plain]).query_files.tolist() == list("abcdabcd")
    assert joined([replace(plain, query_files=None), plain]).query_files is None


@pytest.mark.filterwarnings("error")
def test_the_spread_is_the_sample_standard_deviation_of_the_trials(plain, monkeypatch):
    assert percent(plain, "rank5") == "100.0%"
    monkeypatch.setattr(reidlib.Scores, "per_trial", lambda *_: np.array([0, 1]))
    assert plain.std() == pytest.approx(0.5**0.5)
    assert percent(plain, "rank5") == "100.0% ± 70.7"


def test_how_a_result_prints(plain):
    noted = replace(plain, scope=plain.scope._replace(protocol="In ten trials.", notes=("A note.",), warnings=("odd",)))
    header, row, *rest = (" ".join(line.split()) for line in repr(noted).splitlines())
    assert header == "top-1 top-5 top-10 mAP (standard) mINP queries"
    assert row == "0.0% 100.0% 100.0% 43.0% 43.3% 3 scored, 1 skipped"
    assert " ".join(rest).endswith("1 same-camera pair. In ten trials. A note. Warning: odd.")
    assert "rank20" in shown_measures(replace(plain, scope=plain.scope._replace(benchmark="viper")))
    assert replace(plain, scope=plain.scope._replace(gallery=0)).summary == ""
    assert [heading(name, "") for name in ("mAP_at_R", "R_precision")] == ["MAP@R", "R-precision"]
    assert [counted(count, "queries") for count in (0, 1, 2, 1000)] == [
        "0 queries",
        "1 query",
        "2 queries",
        "1,000 queries",
    ]


def test_one_pool_without_cameras():
    pool = split([1, 1, 2, -1, -1])
    found = score(np.zeros((5, 5)), pool, pool)
    assert (found.match_ranks.tolist(), found.match_counts.tolist()) == ([1, 1], [1, 1, 0, 0, 0])
    assert found.summary == (
        "Scored 2 queries of 1 identity against the rest of one pool of 5 images of 2 identities; skipped 3 without a "
        "match. Ignored: 2 junk images, 3 self-comparisons. No cameras were used, so matches from a query's own camera "
        "count."
    )
    assert shown_measures(found)[-2:] == ("mAP_at_R", "R_precision")
    assert "identity. Ignored: nothing." in score([[0]], split([1]), split([1])).summary


@pytest.mark.parametrize("entries", [2**20, 4])
def test_each_pair_is_right_wrong_or_ignored(monkeypatch, entries):
    monkeypatch.setattr(scoring, "BLOCK_ENTRIES", entries)
    relevance = Relevance(QUERY, GALLERY)
    expected = ["ignored", "ignored", "wrong", "right", "right", "wrong", "right"]
    assert [relevance.relation(0, image) for image in range(7)] == expected
    assert np.concatenate(list(relevance.has_match())).tolist() == [True, True, True, False]
    assert len(list(relevance.has_match())) == (4 if entries == 4 else 1)  # the largest identity has four images
    pool = split([1, 1, 1], [1, 1, 2])
    assert [Relevance(pool, pool).relation(0, image) for image in range(3)] == ["ignored", "ignored", "right"]


def test_copies_are_known_only_where_both_sides_mark_them():
    assert score([[0, 1]], split([1], originals=[0]), split([1, 1])).match_ranks.tolist() == [1, 2]


def test_blocks_are_small_and_keep_their_distances(monkeypatch):
    monkeypatch.setattr(scoring, "BLOCK_ENTRIES", 14)
    blocks = list(Relevance(QUERY, GALLERY).masked(DISTANCES))
    assert [block.start for block in blocks] == each_part(lambda start, _: start, DISTANCES, (4, 7)) == [0, 2]
    assert blocks[1].distances.tolist() == [[0, np.inf, 2, 3, 4, 5, 6]] * 2


def test_blocks_of_our_own_are_used_in_the_threads_that_make_them(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 2)
    blocks = Blocks((4, 7), 2, lambda rows: [DISTANCES[rows]])
    assert current_thread() not in each_part(lambda *_: current_thread(), blocks, (4, 7))


@pytest.mark.parametrize(
    ("clothes", "reason", "matches"), [("changing", "same-clothes pairs", [4]), ("same", "other-clothes pairs", [2, 3])]
)
def test_a_pair_is_ignored_for_the_first_reason_that_holds(clothes, reason, matches):
    query = split([1], [1], clothes=["red"], originals=[0])
    gallery = split([1] * 5, [1, 2, 2, 2, 2], clothes=["red"] * 4 + ["blue"], originals=[0, 0, 1, 2, 3])
    (block,) = Relevance(query, gallery, clothes).masked(np.zeros((1, 5)))
    assert block.ignored == {"same-camera pairs": 1, "identical pairs": 1, reason: 3 - len(matches)}
    assert block.column.tolist() == np.flatnonzero(np.isfinite(block.distances)).tolist() == matches


@pytest.mark.parametrize("as_function", [False, True])
def test_a_mask_counts_only_pairs_that_were_not_ignored_already(as_function):
    mask = np.zeros((4, 7), bool)
    mask[0, :4] = True
    relevance = Relevance(QUERY, GALLERY, ignore=(lambda rows: mask[rows]) if as_function else mask)
    (block,) = relevance.masked(DISTANCES)
    assert (block.ignored["masked pairs"], block.column[block.row == 0].tolist()) == (2, [4, 6])
    assert np.isfinite(block.distances[0]).tolist() == [False] * 4 + [True] * 3


@pytest.mark.parametrize("mask", [np.zeros((4, 7)), np.zeros((4, 6), bool), np.zeros((3, 7), bool)])
def test_a_mask_of_another_kind_or_shape_is_refused(mask):
    with pytest.raises(reidlib.InputError, match=r"booleans of shape \(4, 7\)"):
        Relevance(QUERY, GALLERY, ignore=mask)


def test_an_infinite_distance_ranks_last_but_before_what_is_ignored():
    assert score([[0, np.inf, np.inf, -5]], split([1]), split([-1, 2, 1, 3])).match_ranks.tolist() == [3]


def test_a_fault_is_named_by_its_row_in_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(scoring, "BLOCK_ENTRIES", 7)
    spoilt = np.where(np.arange(4)[:, None] == 3, np.nan, DISTANCES)
    with pytest.raises(reidlib.InputError, match="NaN in row 3"):
        score(iter([spoilt[:2], spoilt[2:]]), QUERY, GALLERY)


def test_ranks_among_ties_are_those_of_a_stable_sort():
    rng = np.random.default_rng(0)
    for levels in (1, 2, 5, 1000):
        distances = rng.integers(levels, size=(30, 9)).astype(float)
        row, column = np.nonzero(rng.random(distances.shape) < 0.3)
        places = distances.argsort(kind="stable").argsort()
        assert ranks_of(distances, row, column).tolist() == (places[row, column] + 1).tolist()


def test_ranks_past_255_and_blocks_of_the_wrong_shape():
    assert score([np.arange(300)], split([1]), split([2] * 299 + [1])).match_ranks.tolist() == [300]
    with pytest.raises(reidlib.InputError, match="3 × 7, but there are 4 query ids"):
        each_part(lambda *_: None, Blocks((3, 7), 2, lambda rows: [DISTANCES[rows]]), (4, 7))


POOL = split([1, 2])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((split([1]), split([-1, -1])), "every gallery identity is -1"),
        ((POOL, POOL), "no identity has two images"),
        ((split([1, 5]), split([2, 3])), "query ids start with 1, gallery ids with 2"),
        ((split([-1]), split([-1, 3])), "no query's identity appears"),
        ((split([1], [1]), split([1], [1])), "the same-camera rule removed every match"),
        ((split([1], [1], clothes=[1]), split([1], [1], clothes=[2]), "changing"), "the same-camera rule"),
        ((split([1], clothes=[1]), split([1], clothes=[1]), "changing"), "all are same-clothes pairs"),
        ((split([1], clothes=[1]), split([1]), "same"), "no clothes labels"),
    ],
)
def test_labels_that_leave_nothing_to_score(arguments, cause):
    with pytest.raises(reidlib.InputError, match=cause):
        Relevance(*arguments).scorable()
