"""The paper's branches. The notebooks' code runs in this process and draws nothing, and LaTeX reads their records."""

import re
import shutil
from unittest.mock import Mock

import nbformat
import numpy as np
import pytest

import reidlib
from reidlib.report import figures
from reidlib.report.findings import Findings
from reidlib.report.notebooks import notebooks_in
from reidlib.report.records import records_in
from reidlib.report.study import Study
from reidlib.report.summary import write_summary
from reidlib.report.tables import all_tables
from tests.examples import ROOT
from tests.report.reading import results, typeset
from tests.simulate import simulate

DRAWN_ANYWAY = ("changed_lists", "fixed_queries", "some_queries")


@pytest.fixture
def paper(tmp_path, monkeypatch):
    def show(study, name, figure):
        if name and figure is not None:
            study.record.figures.append(name)

    monkeypatch.setenv("REIDLIB_OUT", str(tmp_path / "lab"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Study, "show", show)
    for name in set(figures.__all__).difference(DRAWN_ANYWAY):
        monkeypatch.setattr(figures, name, Mock())
    monkeypatch.setattr(figures.ranklists, "rank_lists", Mock())

    def written(data, only=range(100), **loading):
        data.save(tmp_path / "data.npz")
        for path in notebooks_in(ROOT):
            if int(path.name[:2]) in (*only, 99):
                names = {
                    "data": {"path": tmp_path / "data.npz", **loading},
                    "out": tmp_path,
                    "images": None,
                    "metric": None,
                }
                for cell in nbformat.read(path, 4).cells:
                    if cell.cell_type == "code" and not {"parameters", "exercise"} & {*cell.metadata.get("tags", ())}:
                        exec(cell.source, names)
        return results(tmp_path), *typeset(tmp_path)

    return written


def test_one_pool_with_six_cameras_junk_and_fewer_training_images_than_dimensions(paper):
    six = simulate(12, 6, bias=0.3, saturated=True, images=360)
    six.gallery.ids[::15], six.gallery.ids[1::15] = -1, 0
    data = reidlib.Dataset(six.gallery, six.gallery, six.train[:60], synthetic=True)
    found, text, labels = paper(data)
    assert found["methods"]["euclidean"]["mAP"] == reidlib.Pipeline().evaluate(data).mean_ap
    assert (
        found["methods"]["rerank"]["mAP"] == reidlib.Pipeline(rerank="k-reciprocal", k1=9, k2=3).evaluate(data).mean_ap
    )
    assert (list(found["left_out"]), found["warnings"]) == (["one-at-a-time"], [])
    for phrase in ("Synthetic data", "The matrix is singular", "Junk images are ignored", "a tie is not an optimum"):
        assert phrase in text
    assert "The test images are one pool" in text
    assert labels & {"tab:few", "tab:own_camera", "fig:camera_pairs"} == {"tab:own_camera", "fig:camera_pairs"}


def look_alikes(**cameras):
    """One gallery image a person, in groups that re-ranking cannot tell apart."""
    rng = np.random.default_rng(0)
    people = np.repeat(rng.normal(size=(20, 12)), 8, axis=0) + 0.3 * rng.normal(size=(160, 12))
    query, gallery = people + 0.2 * rng.normal(size=(2, 160, 12))
    ids = np.arange(160)
    return reidlib.Dataset.from_arrays(
        query_features=query, query_ids=ids, gallery_features=gallery, gallery_ids=ids, **cameras
    )


def test_no_training_set_no_cameras_and_a_loss(paper):
    found, text, labels = paper(look_alikes())
    assert found["claims"][7]["verdict"] == "does not hold"
    assert found["left_out"]["gcr"] == "the data has no cameras"
    for phrase in ("re-ranking loses on this data", "Left out, as the data has no training set", "records no cameras"):
        assert phrase in text
    assert "ynthetic" not in text
    assert labels & {"tab:few", "sec:mahalanobis", "fig:trainpqvals"} == {"tab:few"}


def test_two_cameras_with_one_image_each_get_nothing_that_cannot_vary(paper):
    found, text, labels = paper(look_alikes(query_cameras=np.ones(160), gallery_cameras=np.zeros(160)), only=[2, 4, 7])
    assert not labels & {"tab:own_camera", "fig:camera_pairs", "fig:by_matches"}
    assert "own camera" not in found["headline"]["sentence"]
    assert "quoted" not in text.partition("Do the original findings hold?")[0].lower()


def test_a_benchmark_with_repeats_is_scored_as_evaluate_scores_it(paper, shared):
    found, text, _ = paper(reidlib.load(shared / "viper-intel.npz"), only=[4], benchmark="viper")
    data = reidlib.load(shared / "viper-intel.npz", benchmark="viper")
    expected = reidlib.Pipeline(rerank="k-reciprocal", k1=9, k2=3).evaluate(data)
    assert (found["methods"]["rerank"]["mAP"], found["methods"]["rerank"]["trials"]) == (expected.mean_ap, 10)
    assert "cover all 10 repeats" in text


@pytest.mark.parametrize("name", ["CUHK03-np", "market"])
def test_quoted_figures_stand_beside_ours_only_on_cuhk03(tmp_path, name):
    shutil.unpack_archive(ROOT / "tests/released/3f7d83a/records.zip", tmp_path)
    findings = Findings(tmp_path, records_in(tmp_path)["01_data"].data_hash)
    findings.notes |= {"synthetic": False, "data_name": name}
    write_summary(findings, all_tables(findings), tmp_path)
    before_the_claims = typeset(tmp_path)[0].partition("Do the original findings hold?")[0]
    assert len(re.findall(r"Quoted top-1|quoted 47%|quoted 61.7%|quoted 38%", before_the_claims)) == 4 * (
        name != "market"
    )
