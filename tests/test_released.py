"""What users made with a released version still opens."""

import json
import shutil

import numpy as np
import pytest

import reidlib
from reidlib.report.claims import UNKNOWN
from reidlib.report.findings import Findings
from reidlib.report.study import Study
from reidlib.report.summary import write_summary
from reidlib.report.tables import all_tables
from tests.examples import ROOT

RELEASED = ROOT / "tests/released"
SECOND = RELEASED / "54177db"


def test_a_native_file_opens_whole():
    data, stored = reidlib.load(RELEASED / "features.npz"), dict(np.load(RELEASED / "features.npz"))
    assert data.synthetic == stored.pop("synthetic")
    assert len(stored) == 12
    for key, array in stored.items():
        split, field = key.split("_")
        np.testing.assert_array_equal(getattr(getattr(data, split), field), array)


def test_an_index_answers_as_it_did():
    index, then = reidlib.GalleryIndex.load(SECOND / "gallery.index"), np.load(SECOND / "answers.npz")
    distances, rows = index.search(then["queries"], 5)
    np.testing.assert_array_equal(rows, then["rows"])
    np.testing.assert_allclose(distances, then["distances"], atol=1e-5)
    assert (len(index), index.files[7], index.ids[7]) == (420, "7.jpg", 1)


@pytest.mark.parametrize("release", ["988f60d", "54177db", "3f7d83a"])
def test_records_give_the_results_that_they_gave(tmp_path, release):
    shutil.unpack_archive(RELEASED / release / "records.zip", tmp_path)
    then = json.loads((RELEASED / release / "results.json").read_text("utf-8"))
    findings = Findings(tmp_path, then["data"]["sha256"])
    write_summary(findings, all_tables(findings), tmp_path)
    now = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert (then.keys() <= now.keys(), now["format_version"], now["data"]) == (
        True,
        then["format_version"],
        then["data"],
    )
    for part in ("methods", "notes", "left_out"):
        expected, found = dict(leaves(then[part])), dict(leaves(now[part]))
        assert {key: found[key] for key in expected} == pytest.approx(expected)
    # A test is no longer corrected for the rest of its table, so what was clear stays so.
    for old, new in zip(then["claims"], now["claims"], strict=True):
        assert old["verdict"] in (new["verdict"], UNKNOWN)
    for test in then["comparisons"]:
        if test["verdict"] in ("better", "worse"):
            assert findings.compared(test["method"], test["against"])[test["measure"]].verdict == test["verdict"]


def test_a_notebook_goes_on_from_its_released_record(tmp_path):
    shutil.unpack_archive(RELEASED / "3f7d83a/records.zip", tmp_path)
    study = Study("04_reranking", RELEASED / "features.npz", tmp_path)
    then = study.record.methods["rerank"].scores
    assert (study.out, study.score_original().mean_ap) == (tmp_path, pytest.approx(then.mean_ap, abs=2e-3))


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value
