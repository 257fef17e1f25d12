import json
from dataclasses import replace

import numpy as np
import pytest

from reidlib import Dataset, Pipeline
from reidlib.methods.storage import restore, store, summarise
from tests.examples import ROOT


def results(small):
    named = replace(small.gallery, ids=[f"person {n}" for n in small.gallery.ids], files=np.arange(180).astype(str))
    strangers = replace(small, gallery=small.gallery[small.gallery.ids >= 8])
    return [
        Pipeline().evaluate(Dataset(named, named), top=3, own_camera_last=True),
        Pipeline().evaluate(Dataset(named, named), "trapezoid", trials=3, open_set=True),
        Pipeline().evaluate(strangers, open_set=True),
    ]


def fields_of(scores):
    return scores and vars(scores) | {"own_camera_last": fields_of(scores.own_camera_last)}


def test_scores_come_back_from_json_whole(small):
    for scores in results(small):
        restored = restore(json.loads(json.dumps(store(scores), allow_nan=False)))
        np.testing.assert_equal(fields_of(restored), fields_of(scores))
        assert restored.top.shape == scores.top.shape
        np.testing.assert_equal(summarise(restored, True, True), summarise(scores, True, True))


def test_what_the_first_release_stored_is_read():
    scores = restore({"match_ranks": [1, 3], "matches": [2, 0], "gallery": 5, "query_ids": [7, 8], "ap": "standard"})
    assert (scores.mean_ap, scores.skipped, scores.top.shape) == (pytest.approx(5 / 6), 1, (2, 0))


def test_the_summary_can_give_every_kind_of_ap(small):
    scores = Pipeline().evaluate(small)
    assert not {"intervals", "mAP_trapezoid", "trials", "thresholds", "own_camera_last"} & summarise(scores).keys()
    summary = summarise(scores, intervals=True, every_ap=True)
    for key, kind in [("mAP", "standard"), ("mAP_trapezoid", "trapezoid"), ("mAP_eleven_point", "eleven-point")]:
        assert summary[key] == scores.with_ap(kind).mean_ap
        assert summary["intervals"][key] == scores.with_ap(kind).interval()


@pytest.mark.parametrize("name", ["open set, own camera last", "trials"])
def test_further_protocols_in_records_of_format_3(name):
    then = json.loads((ROOT / "tests/released/3f7d83a/scores.json").read_text("utf-8"))[name]
    now = json.loads(json.dumps(summarise(restore(then["stored"]))))
    for key in ("mAP", "queries", "unit", "tpr_at_fpr", "dir_at_far", "own_camera_last", "trials"):
        assert now.get(key) == pytest.approx(then["summary"].get(key)), key
    assert now["thresholds"] == then["summary"]["thresholds"]
