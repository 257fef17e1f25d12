"""What a notebook declares, and what the report makes of it."""

import re
import subprocess
import sys
import warnings

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.preprocessing import FunctionTransformer

import reidlib
from reidlib.methods.metrics import METRICS
from reidlib.report import analysis, figures
from reidlib.report.findings import Findings
from reidlib.report.latex import macros
from reidlib.report.study import Study
from reidlib.report.tables import all_tables
from tests.examples import ROOT
from tests.report.reading import document, needs_tex

METHODS = {
    "plain": reidlib.Pipeline(),
    "learnt": reidlib.Pipeline(metric="xqda"),
    "poor": reidlib.Pipeline(metric=FunctionTransformer(lambda x: x[:, :2])),
}


@pytest.fixture(autouse=True)
def own_lab(tmp_path, monkeypatch):
    monkeypatch.setenv("REIDLIB_OUT", str(tmp_path / "lab"))


@pytest.fixture
def notebook(tmp_path, small):
    small.save(tmp_path / "a.npz")
    return lambda name="07_mine", **options: Study(name, str(tmp_path / "a.npz"), str(tmp_path), **options)


def findings_of(study):
    return Findings(study.out, study.record.data_hash, [])


def numbers(study):
    study.score_baseline()
    return macros(findings_of(study))


def scored(study):
    for name, pipeline in METHODS.items():
        study.score(name, name.title(), pipeline)
    return study


def test_a_notebook_declares_its_table_and_comparisons(notebook):
    study = scored(notebook(table="mine"))
    study.compare("learnt", "plain", also=[("poor", "plain")])
    findings = findings_of(study)
    assert findings.rows == {"mine": ["learnt", "plain", "poor"]}
    assert findings.tested_pairs() == [("plain", "learnt"), ("poor", "learnt"), ("poor", "plain")]
    study.compare("plain", "typo")
    assert "compares 'typo'" in findings_of(study).warnings[0]


@needs_tex
def test_the_prose_may_compare_any_two_methods_but_no_unknown_one(notebook, tmp_path):
    study = scored(notebook())
    study.can_run("absent", "it cannot")
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/numbers.tex").write_text(numbers(study))
    preamble = (ROOT / "report/macros.tex").read_text().replace(r"\newcolumntype", "%")
    for verdict, pair in [("better", "learnt}{poor"), ("worse", "poor}{learnt"), ("worse", "poor}{plain")]:
        assert document(tmp_path, rf"{preamble}\if{verdict}{{{pair}}}{{It \compared{{{pair}}}{{that}}}}{{\false}}")
    assert document(tmp_path, preamble + r"\ifbetter{absent}{plain}{\false}{no}")
    with pytest.raises(reidlib.InputError, match="no result named lernt/poor"):
        document(tmp_path, preamble + r"\ifbetter{lernt}{poor}{yes}{no}")


def test_a_number_prints_as_declared(notebook):
    study = notebook()
    study.note(my_gap=0.25, count=1234, kept_share=0.5)
    for number, style in enumerate(["percent", "points", "signed points", ".3f"]):
        study.note(style, **{f"x{number}": 0.1234})
    defined = dict(re.findall(r"^.defineresult{(.*?)}{(.*)}$", numbers(study), re.MULTILINE))
    assert {name: defined[name] for name in study.record.notes} == {
        **{"my_gap": "0.25", "count": "1,234", "kept_share": r"50.0\%"},
        **{"x0": r"12.3\%", "x1": "12.3", "x2": "+12.3", "x3": "0.123"},
    }


@pytest.mark.parametrize(
    "take",
    [
        lambda study: study.note(count=2),
        lambda study: study.note(plain=2),
        lambda study: study.show("curve", Figure()),
        lambda study: study.score("plain", "Plain", METHODS["learnt"]),
    ],
)
def test_another_notebooks_name_is_refused(notebook, tmp_path, take):
    first = scored(notebook("02_first"))
    first.note(count=1)
    first.show("curve", Figure((1, 1)))
    first.save()
    figure, second = (tmp_path / "figures/curve.png").read_bytes(), notebook()
    second.note(count=1)
    with pytest.raises(reidlib.InputError, match="07_mine and 02_first both use the name"):
        take(second)
    assert (tmp_path / "figures/curve.png").read_bytes() == figure


def test_two_methods_with_one_label_both_show(notebook):
    study = notebook()
    for name, pipeline in METHODS.items():
        study.score(name, "Mine", pipeline)
    study.compare(*METHODS)
    assert list(study.scores(*METHODS)) == ["Mine", "Mine (learnt)", "Mine (poor)"]


def test_the_first_notebooks_data_and_folder_serve_the_others(notebook, tmp_path):
    notebook("00_start", first=True)
    for follower in (Study("02_baselines", out=tmp_path), Study("02_baselines")):
        assert (follower.name, follower.out) == ("a", tmp_path)
    assert Study("02_baselines", out=tmp_path / "elsewhere").name == "synthetic pedestrians"
    (tmp_path / "bad.npz").write_text("no archive")
    with pytest.raises(reidlib.InputError):
        Study("00_start", tmp_path / "bad.npz", first=True)
    assert Study("02_baselines").name == "a"
    Study("00_start", out=tmp_path, first=True)
    assert Study("02_baselines").name == "synthetic pedestrians"


def test_a_method_that_is_taken_out_again_leaves_no_trace(notebook):
    study = scored(notebook(table="mine"))
    study.compare(*METHODS)
    study.score("poor", "Poor", None)
    findings = findings_of(study)
    assert (findings.tested_pairs(), findings.warnings) == ([("learnt", "plain")], [])
    assert "poor" not in findings.methods


def test_the_name_of_the_original_setting_is_not_for_another(notebook):
    with pytest.raises(reidlib.InputError, match="is for the original study's setting"):
        notebook("04_reranking").score("rerank", "Mine", reidlib.Pipeline(rerank="k-reciprocal", k1=14))


def test_a_later_notebook_takes_over_an_earlier_ones_result(notebook, monkeypatch):
    first = notebook("04_reranking").score_original()
    monkeypatch.setattr("reidlib.report.study.measured", None)
    np.testing.assert_array_equal(notebook("05_tuning").score_original().match_ranks, first.match_ranks)


def test_everything_starts_from_the_metric(notebook, small):
    study = notebook(metric="cosine")
    cosine = reidlib.Pipeline(metric="cosine", rerank="k-reciprocal", k1=9, k2=3).evaluate(small)
    assert study.score_original().mean_ap == pytest.approx(cosine.mean_ap)
    assert np.linalg.norm(study.mapped(small.train).features, axis=1) == pytest.approx(1)
    study.score_baseline()
    assert "for cosine distance" in findings_of(study).headline()


def test_few_at_a_time_gives_a_method_ten_queries_and_the_whole_gallery(notebook, small):
    sizes = []

    def counting(query, gallery):
        sizes.append((len(query), len(gallery)))
        return reidlib.distances(query, gallery) if len(query) > 10 else reidlib.distances(query[:, :2], gallery[:, :2])

    study = notebook()
    baseline = study.score_baseline()
    study.score("mine", "Mine", reidlib.Pipeline(rerank=counting))
    assert sizes == [(60, 180)] * 2 + [(10, 180)] * 6
    findings = findings_of(study)
    assert findings.methods["mine"].few.together.mean_ap == pytest.approx(baseline.mean_ap)
    assert {name: change.verdict for name, change in findings.few_at_a_time.items()} == {"mine": "worse"}


def test_a_choice_is_made_anew_in_each_repeat_that_trains_on_other_people(tmp_path):
    people = np.random.default_rng(0).normal(size=(632, 8))
    cameras = {"query_cameras": ["a"] * 632, "gallery_cameras": ["b"] * 632}
    ids = {"query_ids": np.arange(632), "gallery_ids": np.arange(632)}
    np.savez(tmp_path / "v.npz", query_features=people, gallery_features=people + 0.4 * people[::-1], **ids, **cameras)
    trained_on = []

    def choose(train):
        trained_on.append(frozenset(train.ids))
        return METHODS["poor"]

    study = Study("10_mine", {"path": tmp_path / "v.npz", "benchmark": "viper"}, tmp_path)
    study.score("chosen", "Chosen", METHODS["plain"], choose=choose)
    study.score("poor", "Poor", METHODS["poor"])
    chosen, poor = study.record.methods.values()
    assert (len(set(trained_on)), chosen.scores.mean_ap) == (10, poor.scores.mean_ap)
    assert [analysis.CHOSEN_ANEW in result.settings for result in (chosen, poor)] == [True, False]


def test_a_function_that_serves_only_the_whole_data_keeps_its_score(notebook, small):
    made_before = reidlib.distances(small.query.features, small.gallery.features)
    study = notebook()
    assert study.score("mine", "Mine", reidlib.Pipeline(rerank=lambda *_: made_before)).queries == 60
    assert "could not be scored with 10 queries at a time" in study.record.warnings[0]


def test_the_users_methods_come_first_and_are_in_every_table(notebook):
    ours = notebook("06_beyond", table="beyond")
    ours.census()
    ours.score_baseline()
    ours.score("xqda", "XQDA", METHODS["learnt"])
    ours.save()
    mine = notebook()
    mine.score("poor", "Poor", reidlib.Pipeline(metric=METHODS["poor"].metric, rerank="nfc"))
    findings = findings_of(mine)
    assert findings.headline().startswith("Poor has an mAP of")
    assert list(findings.rows.items()) == [("own", ["euclidean", "poor"]), ("beyond", ["euclidean", "xqda"])]
    tables = all_tables(findings)
    assert [tables[name].rows[0][0] for name in ("own_camera", "few", "ap_kinds", "complexity")] == ["Poor"] * 4


def test_a_query_is_picked_by_row_or_by_file(small):
    query = reidlib.Split(small.query.features, small.query.ids, files=[f"q/{row}.jpg" for row in range(60)])
    scores = reidlib.Pipeline().evaluate(small)
    assert [analysis.query_row(query, scores, picked) for picked in (7, np.int64(7), "7.jpg", "q/7.jpg")] == [7] * 4
    for picked in (60, -1, "absent.jpg"):
        with pytest.raises(reidlib.InputError, match="from 0 to 59"):
            analysis.query_row(query, scores, picked)


@pytest.mark.parametrize("rank", [1, 7, 20, 500])
def test_curves_go_to_any_rank_and_leave_matplotlibs_settings_alone(small, tmp_path, rank):
    mpl.rcdefaults()
    scores = reidlib.Pipeline().evaluate(small)
    figure = figures.top_k_curves({"_mine": scores, "$x": scores}, rank)
    figure.savefig(tmp_path / "cmc.pdf")
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), 100 * scores.cmc(rank))
    assert len(figure.axes[0].get_legend().texts) == 2
    assert b"/Type3" not in (tmp_path / "cmc.pdf").read_bytes()
    assert mpl.rcParams["pdf.fonttype"] == 3


def test_figures_need_no_notebook():
    script = "import sys, reidlib.report.figures; print({'IPython', 'reidlib.report.study'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_census_counts_one_pool_once(small, tmp_path):
    reidlib.Dataset(small.gallery, small.gallery).save(tmp_path / "pool.npz")
    assert Study("01", tmp_path / "pool.npz", tmp_path).census().images.to_dict() == {"pool": 180}


def test_a_methods_warning_and_its_trials_are_kept(notebook, small):
    def dividing(query, gallery):
        warnings.warn("divide by zero", RuntimeWarning, stacklevel=1)
        return reidlib.distances(query, gallery)

    study = notebook()
    study.score("mine", "Mine", reidlib.Pipeline(rerank=dividing))
    trials = reidlib.Pipeline().evaluate(reidlib.Dataset(small.gallery, small.gallery), trials=10)
    study.note(trials=trials)
    findings = findings_of(study)
    assert findings.warnings == ["divide by zero"]
    assert (findings.notes["trials"].queries, findings.notes["trials"].std()) == (trials.queries, trials.std())


def test_a_wrong_path_gets_one_line_that_shows_where_it_looked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(reidlib.InputError) as caught:
        Study("01_data", "mine.npz", tmp_path)
    (line,) = caught.value._render_traceback_()
    assert f"{tmp_path / 'mine.npz'}: no such file or folder; a relative path starts from" in line


def test_printed_differences_add_up(small):
    scores = {name: reidlib.Pipeline(metric=name).evaluate(small) for name in METRICS}
    table = reidlib.compare(scores)
    for name in list(scores)[1:]:
        printed = [float(f"{100 * scores[n].mean_ap:.1f}") for n in (name, "euclidean")]
        assert 100 * table.printed(name).size == pytest.approx(printed[0] - printed[1])


def test_the_numbers_behind_the_errors(small):
    q, g = small.query, small.gallery
    distances, scores = reidlib.distances(q.features, g.features), reidlib.Pipeline().evaluate(small, top=10)
    same = q.ids[:, None] == g.ids
    wrong = scores.top[g.ids[scores.top] != q.ids[:, None]]
    np.testing.assert_array_equal(analysis.wrong_appearances(scores, 180), np.bincount(wrong, minlength=180))
    pairs = analysis.pair_distances(small, [distances])
    np.testing.assert_array_equal(pairs.false, np.sort(distances[~same]))
    np.testing.assert_array_equal(pairs.nearest_false, np.where(same, np.inf, distances).min(axis=1))
    assert pairs.accepted(np.array([0.01])) == pytest.approx(
        reidlib.Pipeline().evaluate(small, open_set=True).tpr_at_fpr["0.01"]
    )
