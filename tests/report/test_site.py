"""The first of the tests' two whole reports, on the demo: its pages in a real browser, and its parts."""

import contextlib
import re
import shutil
from pathlib import Path

import nbformat
import pytest

from reidlib.commands.main import main
from reidlib.report.findings import Findings
from reidlib.report.summary import write_summary
from reidlib.report.tables import all_tables
from tests.browser import DESKTOP, PHONE
from tests.examples import ROOT
from tests.report.reading import results, run_printed_commands, typeset

STUDY_FIGURES = [
    *("baseline", "eucranklist", "kmeanacc", "cdist", "train_subspace", "pqvals", "trainpqvals"),
    *("lambda_acc", "lambda_acc_tr", "ranklist", "comparison", "rerank"),
]
SECTIONS = {
    "01_data": "fig:cdist",
    "02_baselines": "sec:baselines",
    "03_mahalanobis_pca": "sec:mahalanobis",
    "04_reranking": "sec:reranking",
    "05_tuning": "sec:tuning",
    "06_beyond": "sec:beyond",
    "07_errors": "sec:errors",
}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("site")):
        assert main(["report", "--out", "my report"]) == 0
        return Path("my report").absolute()


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def browser(chromium, request):
    chromium.resize(request.param)
    return chromium


@pytest.fixture
def methods(out):
    return results(out)["methods"]


def test_the_first_screen_has_the_winner_its_chart_and_a_rank_list(browser, out, methods):
    winner = max((m for name, m in methods.items() if "ablation" not in name), key=lambda m: m["mAP"])
    browser.visit(out / "index.html")
    assert browser.text(".finding").startswith(
        f"{winner['label']} has the highest mAP of the 21 methods scored: {winner['mAP']:.1%}"
    )
    assert browser.each(".list", "getBoundingClientRect().bottom")[-1] < browser.screen[1]
    assert "The winner needs all the queries at once." in browser.text(".finding")
    assert browser.each(".axis text")[:5] == ["0", "25", "50", "75", "100"]


def test_methods_that_need_the_other_queries_are_marked(chromium, out, methods):
    chromium.visit(out / "index.html")
    marked = {re.sub(r"\s[†‡]", "", label): "‡" in label for label in chromium.each(".chart span")}
    assert all(marked[methods[name]["label"]] for name in ("auto", "rerank", "centred"))
    assert not any(marked[methods[name]["label"]] for name in ("euclidean", "xqda", "one-at-a-time", "kmeans"))
    assert ["‡" in said for said in chromium.each(".situations p")] == [True, False, True]


def test_every_command_on_the_site_prints_its_score(out, cli, monkeypatch):
    monkeypatch.chdir(out.parent)
    assert len(run_printed_commands(out, cli)) == 3


def test_copy_puts_a_command_on_the_clipboard(chromium, out):
    chromium.resize(DESKTOP)
    chromium.visit(out / "index.html")
    chromium.click(".situations button")
    chromium.until(lambda: chromium.text(".situations button") == "Copied")
    chromium.allow("clipboard-read")
    assert chromium.execute_script("return navigator.clipboard.readText()") == chromium.text(".situations pre")


def test_each_finding_shows_its_verdict_and_leads_to_its_notebook(browser, out):
    claims = results(out)["claims"]
    browser.visit(out / "index.html")
    browser.click("a[href='#findings']")
    assert browser.each(".findings strong") == [f"{claim['verdict'].capitalize()}:" for claim in claims]
    assert max(browser.each(".findings li", "getBoundingClientRect().right")) <= browser.screen[0]
    assert len(browser.each(".findings a")) == len(claims)
    browser.click(".findings li:nth-child(9) a")
    assert "Tuning" in browser.until(lambda: "notebooks/" in browser.current_url and browser.title)


def test_a_rows_name_stays_in_sight_on_a_phone(chromium, out):
    chromium.resize(PHONE)
    chromium.visit(out / "index.html")
    chromium.each("#tables .scrolls", "scrollLeft = 9999")
    assert chromium.each("#tables .scrolls", "scrollLeft")[0] > 0
    assert min(chromium.each("#tables td:first-child", "getBoundingClientRect().left")) >= 0


def test_every_page_leads_home_and_each_notebook_to_its_neighbours(browser, out):
    browser.visit(out / "index.html")
    explorer, *notebooks = sorted({*browser.each("a[href$='.html']", "getAttribute('href')")})
    assert len(notebooks) == 8
    addresses = [(out / page).as_uri() for page in notebooks]
    for place, page in enumerate(notebooks):
        browser.visit(out / page)
        assert browser.each("nav a", "href")[0] == (out / "index.html").as_uri()
        assert browser.each("[rel=prev]", "href") == 2 * addresses[:place][-1:]
        assert browser.each("[rel=next]", "href") == 2 * addresses[place + 1 : place + 2]
    assert set(browser.each(".output_html td", "computedStyleMap().get('text-wrap-mode').value")) == {"wrap"}
    browser.visit(out / explorer)
    assert browser.each("nav a", "href") == [(out / "index.html").as_uri()]


def test_download_saves_the_notebook(chromium, out, tmp_path):
    chromium.visit(out / "notebooks/04_reranking.html")
    saved = chromium.download("a[download]", tmp_path / "04_reranking.ipynb")
    assert nbformat.read(saved, 4) == nbformat.read(out / "notebooks" / saved.name, 4)


def test_no_page_or_notebook_holds_the_builders_paths(out):
    files = [*out.rglob("*.html"), *out.rglob("*.ipynb")]
    assert len(files) == 18
    assert [file.name for file in files if str(out.parent) in file.read_text("utf-8")] == []


def test_the_whole_study_is_there(out):
    found = results(out)
    assert all((out / f"figures/{name}.pdf").exists() for name in STUDY_FIGURES)
    assert list(found)[:3] == ["format_version", "data", "versions"]
    assert found["methods"]["rerank"]["settings"]["k1"] == found["methods"]["one-at-a-time"]["settings"]["k1"] == 9
    assert (len(found["claims"]), found["left_out"], found["not_run"], found["warnings"]) == (11, {}, {}, [])
    batched = {name for name, method in Findings(out, found["data"]["sha256"]).methods.items() if not method.alone}
    assert found["few_at_a_time"].keys() == batched > {"auto", "rerank", "centred"}


def test_the_matchers_stored_score_is_nearly_this_runs(methods):
    """nbval passes over it."""
    stored = (ROOT / "notebooks/06_beyond.ipynb").read_text("utf-8")
    top1, mean_ap = re.search(r"Automatic choice +([\d.]+) \[.*?\]\D+([\d.]+) \[", stored).groups()
    assert (float(top1), float(mean_ap)) == pytest.approx(
        (100 * methods["auto"]["rank1"], 100 * methods["auto"]["mAP"]), abs=1
    )


@pytest.mark.parametrize("kept", SECTIONS)
def test_any_one_notebook_gives_a_paper_with_just_its_section(out, tmp_path, kept):
    others = shutil.ignore_patterns(
        "tables", "notebooks", "figures", "*.html", *(f"{name}.json" for name in SECTIONS if name != kept)
    )
    paper = shutil.copytree(out, tmp_path / "paper", ignore=others)
    findings = Findings(paper, results(out)["data"]["sha256"])
    write_summary(findings, all_tables(findings), paper)
    _, labels = typeset(paper)
    assert labels & {*SECTIONS.values()} == {SECTIONS[kept]}
    assert {f"tab:{table}" for table in findings.rows} <= labels
