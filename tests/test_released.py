"""What users made with a released version still runs and opens."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import reidlib
from reidlib.report.latex.tables import all_tables
from reidlib.report.results.findings import Findings
from reidlib.report.study.summary import write_summary
from tests.examples import ROOT

RELEASED = ROOT / "tests/released"
FIRST, SECOND = RELEASED / "988f60d", RELEASED / "54177db"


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


def test_records_give_the_summary_that_they_gave(tmp_path):
    shutil.copytree(SECOND / "records", tmp_path / "records")
    then = json.loads((SECOND / "results.json").read_text("utf-8"))
    findings = Findings(tmp_path, then["data"]["sha256"])
    write_summary(findings, all_tables(findings), tmp_path)
    now = json.loads((tmp_path / "results.json").read_text("utf-8"))
    for part in ("methods", "notes", "left_out", "timings"):
        expected, found = dict(leaves(then[part])), dict(leaves(now[part]))
        assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert [test["verdict"] for test in now["comparisons"]] == [test["verdict"] for test in then["comparisons"]]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=lambda folder: folder.name)
def test_its_notebooks_and_prose_give_the_same_results(tmp_path, cli, release):
    assert cli("report", RELEASED / "features.npz", "--source", release, "--out", tmp_path)[0] == 0
    then, now = (json.loads((folder / "results.json").read_text("utf-8")) for folder in (release, tmp_path))
    assert then.keys() <= now.keys()
    assert now["data"] == then["data"]
    for part in ("methods", "notes"):
        expected, found = dict(leaves(then[part])), dict(leaves(now[part]))
        # The automatic choice may change, and so may the index on so small a gallery.
        expected = {
            key: value
            for key, value in expected.items()
            if not key[0].startswith(("auto", "ablation", "dearest", "one-at"))
        }
        assert len(expected) > 30
        assert {key: found[key] for key in expected} == pytest.approx(expected, abs=2e-3)
    assert [claim["verdict"] for claim in now["claims"]] == [claim["verdict"] for claim in then["claims"]]
    if (tmp_path / "report.pdf").exists():
        text = " ".join(subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], encoding="utf-8").split())
        assert re.search(rf"(is|costs) {100 * then['notes']['tuning_gap']:.1f} points", text)
        assert "could not be compared" not in text


def test_the_released_script_still_starts():
    script = "from reidlib.cli import main; main(['--version'])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith("reidlib ")
