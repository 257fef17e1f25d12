"""The verdicts, on rankings that are made to order."""

import numpy as np
import pytest

import reidlib
from reidlib.report.claims import FAILS, HOLDS, SETTINGS, UNKNOWN, check_claims
from reidlib.report.findings import Findings, comparison_phrase
from reidlib.report.records import Record, Result

PEOPLE = 200
METHOD_OF_CLAIM = {
    2: "unit-length",
    3: "standardised",
    4: "kmeans",
    5: "mahalanobis",
    6: "pca-mahalanobis",
    8: "rerank",
    10: "rerank-mahalanobis",
}
pytestmark = pytest.mark.filterwarnings("ignore::reidlib.InputWarning")  # such rankings are rightly suspect


def match_at(ranks):
    """Scores for one query per person, whose only match stands at the given rank."""
    ids = np.arange(PEOPLE)
    distances = np.tile(ids + 1.0, (PEOPLE, 1))
    distances[ids, ids] = ranks - 0.5 + (ids < ranks - 1)
    return reidlib.evaluate(distances, ids, ids)


def claims(folder, ranks, settings=None, metric="euclidean", **notes):
    """By the number of the finding. Euclidean distance and re-ranking put every match second, unless told."""
    ranks = {"euclidean": 2, "rerank": 2} | ranks
    methods = {
        name: Result(name, match_at(rank), 1, (settings or SETTINGS).get(name, {}), "results")
        for name, rank in ranks.items()
    }
    usual = {"synthetic": True, "pca_cuts": True, "variance_kept_share": 0.821, "mean_correlation": 0.3}
    Record("hash", methods, usual | notes, {"tuning": "not needed"}, metric=metric).write(folder, "02_baselines")
    for notebook in "03_mahalanobis_pca", "04_reranking", "05_tuning":
        Record("hash").write(folder, notebook)
    return {claim.number: claim for claim in check_claims(Findings(folder, "hash"))}


@pytest.mark.parametrize(
    ("rank", "worse", "no_better", "better"),
    [(1, FAILS, FAILS, HOLDS), (2, UNKNOWN, HOLDS, UNKNOWN), (3, HOLDS, HOLDS, FAILS)],
)
@pytest.mark.parametrize(("number", "method"), METHOD_OF_CLAIM.items())
def test_each_comparison_follows_its_own_ranking(tmp_path, number, method, rank, worse, no_better, better):
    others = {"standardised": 2, "pca-mahalanobis": 2} if method == "mahalanobis" else {}
    expected = {4: no_better, 6: no_better, 8: better, 10: better}.get(number, worse)
    assert claims(tmp_path, others | {method: rank})[number].verdict == expected


def test_a_method_that_did_not_run_settles_nothing(tmp_path):
    found = claims(tmp_path, {})
    assert {claim.verdict for claim in found.values()} == {UNKNOWN}
    assert [number for number, claim in found.items() if not claim.found.startswith("Not run")] == [1, 8]


@pytest.mark.parametrize(
    ("first", "rest", "notes", "verdict"),
    [
        (94, 150, {}, HOLDS),  # top-1 47%, and mAP 47.4%
        (94, 2, {}, FAILS),  # only mAP is off
        (40, 3, {}, FAILS),  # only top-1 is off
        (94, 150, {"synthetic": True}, UNKNOWN),
        (94, 150, {"query_images": 832}, UNKNOWN),
    ],
)
def test_the_baseline_holds_if_both_intervals_cover_the_quoted_scores(tmp_path, first, rest, notes, verdict):
    same_images = {"synthetic": False, "query_images": 1400, "gallery_images": 5328, "train_images": 7368}
    ranks = np.where(np.arange(PEOPLE) < first, 1, rest)
    assert claims(tmp_path, {"euclidean": ranks}, **same_images | notes)[1].verdict == verdict


@pytest.mark.parametrize(
    ("ranks", "correlation", "verdict"),
    [
        ({"mahalanobis": 21}, 0.01, HOLDS),  # a clear but tiny gap refutes nothing
        ({"mahalanobis": 21}, 0.3, UNKNOWN),
        ({"mahalanobis": 100}, 0.01, FAILS),
        ({"mahalanobis": 10}, 0.01, FAILS),
        ({"mahalanobis": 20, "pca-mahalanobis": 1}, 0.01, FAILS),
    ],
)
def test_low_covariance(tmp_path, ranks, correlation, verdict):
    ranks = {"standardised": 20, "pca-mahalanobis": 20} | ranks
    assert claims(tmp_path, ranks, mean_correlation=correlation)[7].verdict == verdict


def test_too_few_queries_cannot_rule_out_a_gain(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "PEOPLE", 99)
    assert claims(tmp_path, {"kmeans": 2})[4].verdict == UNKNOWN


def test_the_finding_on_reranking_gives_the_gain_and_how_it_narrows(tmp_path):
    found = claims(tmp_path, {"rerank": 1})[8].found
    assert "+100.0 points" in found
    assert found.endswith("At top-20 the difference is +0.0 points.")


def test_a_lead_that_does_not_narrow_is_not_the_studys(tmp_path):
    assert claims(tmp_path, {"euclidean": 30, "rerank": 1})[8].verdict == UNKNOWN


@pytest.mark.parametrize(
    ("notes", "verdict"),
    [
        ({"tuning_gap": 0.02}, HOLDS),
        ({"tuning_gap": 0.021, "at_choice": match_at(2)}, FAILS),
        ({"tuning_gap": 0.021}, UNKNOWN),  # its interval allows a smaller gap
        ({"tuning_tied": True}, UNKNOWN),
        ({"saturated": True, "plain_leaders": 21}, FAILS),
        ({"saturated": True, "plain_leaders": 20}, UNKNOWN),
    ],
)
def test_tuning(tmp_path, notes, verdict):
    usual = {"tuning_gap": 0, "tuning_tied": False, "saturated": False, "grid_size": 80}
    usual |= {"ceiling": match_at(1), "at_choice": match_at(1)}
    assert claims(tmp_path, {"tuned": 2}, **usual | notes)[9].verdict == verdict


@pytest.mark.parametrize(("exponent", "verdict"), [(2.5, HOLDS), (2.4, FAILS), (None, UNKNOWN)])
def test_cost(tmp_path, exponent, verdict):
    ranks = dict.fromkeys(["mahalanobis", "pca-mahalanobis", "standardised"], 2)
    claim = claims(tmp_path, ranks, timed_mahalanobis_exponent=exponent)[11]
    assert (claim.verdict, str(exponent) in claim.timed) == (verdict, exponent is not None)


def test_a_finding_is_judged_only_on_the_studys_own_settings(tmp_path):
    assert claims(tmp_path, {"rerank": 1})[8].verdict == HOLDS
    changed = claims(tmp_path, {"rerank": 1}, SETTINGS | {"rerank": SETTINGS["rerank"] | {"k1": 14}})[8]
    assert (changed.verdict, "other settings" in changed.found) == (UNKNOWN, True)
    from_cosine = claims(tmp_path, {"rerank": 1, "unit-length": 3, "kmeans": 3}, metric="cosine")
    assert [from_cosine[number].verdict for number in (2, 4, 8)] == [HOLDS, UNKNOWN, UNKNOWN]


def test_a_close_call_has_one_verdict_however_many_methods_stand_beside_it(tmp_path):
    close_call = np.where(np.arange(PEOPLE) < 7, 3, 2)
    found = claims(tmp_path, {"unit-length": close_call, "pca-mahalanobis": 2, "rerank-mahalanobis": 2})
    assert found[2].verdict == claims(tmp_path, {"unit-length": close_call})[2].verdict == HOLDS
    assert "82.1% of the variance" in found[6].found
    assert "with shrinkage" in found[10].found


def test_a_tiny_but_clear_loss_does_not_read_as_zero():
    table = reidlib.compare({"before": match_at(100), "after": match_at(101)})
    assert comparison_phrase({m: table.difference("after", m) for m in ("rank1", "mAP")}, "before") == (
        "is worse than before in mAP (−0.01 points), with no clear difference in top-1 (+0.0 points)"
    )
    assert "-0.01, worse" in repr(table)
