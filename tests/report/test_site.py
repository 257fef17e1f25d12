"""The pages, in a real browser."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import reidlib
from reidlib.data.synthetic import drawn_pedestrians
from reidlib.explorer import images

HOSTILE = "</script><img src=x onerror=alert(1)> 李"


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in ["--headless", "--no-first-run", *as_root, *(f"--disable-{name}" for name in quiet)]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        phone = {"width": 375, "height": 667, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        yield driver


def visit(browser, path):
    """Every page fits a phone, repeats no id, describes its pictures, and needs nothing from a network."""
    browser.get(path.as_uri())
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 375
    ids = each(browser, "[id]", "id")
    assert len(ids) == len(set(ids))
    assert all(" " in alt for alt in each(browser, "img", "alt"))
    assert not [source for source in each(browser, "[src], link", "src || e.href") if source.startswith("http")]
    assert browser.get_log("browser") == []


def each(browser, selector, what="textContent"):
    return browser.execute_script(f"return [...document.querySelectorAll(arguments[0])].map(e => e.{what})", selector)


def pick(browser, control, text):
    Select(browser.find_element("id", control)).select_by_visible_text(text)
    return int(each(browser, "#status")[0].split()[0])


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, drawings = drawn_pedestrians()
    (tmp_path / "my photos #1").mkdir()
    for name in [*data.query.files, *data.gallery.files]:
        Image.fromarray(drawings[name]).save(tmp_path / "my photos #1" / name)
    data.save("a.npz")
    return data


@pytest.mark.parametrize("most_embedded", [5000, 0])
def test_browsing_rank_lists(browser, demo, tmp_path, cli, monkeypatch, most_embedded):
    monkeypatch.setattr(images, "MOST_EMBEDDED", most_embedded)
    assert (
        cli("evaluate", "a.npz", "--rerank", "k-reciprocal", "--html", "pages/a.html", "--images", "my photos #1")[0]
        == 0
    )
    before, after = (reidlib.Pipeline(rerank=name).evaluate(demo) for name in (None, "k-reciprocal"))
    visit(browser, tmp_path / "pages/a.html")
    assert len(widths := each(browser, "img", "naturalWidth")) == 25 * 22
    assert all(widths)
    assert each(browser, "article h2")[0].startswith(demo.query.files[after.per_query().argmin()])
    ActionChains(browser).send_keys(Keys.ARROW_RIGHT).perform()
    assert each(browser, "#status")[0].endswith("page 2 of 8")

    pick(browser, "sort", "change, largest gain first")
    best = (after.per_query() - before.per_query()).argmax()
    assert each(browser, "article p")[0] == f"Euclidean: AP {before.per_query()[best]:.1%}"
    gain = after.per_query("rank1") - before.per_query("rank1")
    assert (pick(browser, "show", "broken"), pick(browser, "show", "rescued")) == (sum(gain < 0), sum(gain > 0))
    assert {*each(browser, ".sides div:last-child li:nth-child(2)", "className")} == {"tile right"}
    assert pick(browser, "camera", "2") == sum((gain > 0) & (demo.query.cameras == 2))
    pick(browser, "show", "all queries")
    browser.find_element("id", "identity").send_keys("150")
    assert each(browser, "article h2") == ["0150_c2_1.png, identity 150, camera 2"]


def test_users_text_stays_text_and_photographs_are_optional(browser, tmp_path, cli):
    pool = {
        "features": [[0], [1], [5], [6]],
        "ids": [HOSTILE, HOSTILE, "b", "b"],
        "files": [HOSTILE, "{{7*7}}", "c", "d"],
    }
    np.savez(tmp_path / "<i>.npz", **pool)
    for command in (["evaluate"], ["cluster"], ["search", tmp_path / "<i>.npz"]):
        assert cli(*command, tmp_path / "<i>.npz", "--html", tmp_path / "a.html", "--force")[0] == 0
        visit(browser, tmp_path / "a.html")
        assert each(browser, "img, i") == []
        assert f"{HOSTILE}, identity {HOSTILE}" in each(browser, ".tile", "title")


def test_search_and_cluster_show_their_results(browser, demo, tmp_path, cli):
    flags = "--json", "--images", "my photos #1", "--html"
    answers = json.loads(cli("search", "a.npz", "a.npz", "--false-alarm", 0.1, *flags, "hits.html")[1])["queries"]
    visit(browser, tmp_path / "hits.html")
    assert pick(browser, "show", "nobody known") == sum(not answer["hits"] for answer in answers) > 0
    labels = json.loads(cli("cluster", "a.npz", *flags, "groups.html")[1])["labels"]
    visit(browser, tmp_path / "groups.html")
    assert len(each(browser, "article:first-child img")) == np.bincount(labels).max()


def test_the_reports_site(browser, tmp_path, cli):
    assert cli("report", "--out", tmp_path)[0] == 0
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    winner = max((m for name, m in results["methods"].items() if "ablation" not in name), key=lambda m: m["mAP"])
    visit(browser, tmp_path / "index.html")
    assert each(browser, ".finding")[0].startswith(f"{winner['label']} has the highest mAP: {winner['mAP']:.1%}")
    assert each(browser, ".list", "getBoundingClientRect().bottom")[-1] < 667
    assert "optimistic" in each(browser, "figcaption")[0]
    pages = each(browser, "a[href$='.html']", "getAttribute('href')")
    assert len(pages) == 9
    for page in pages:
        visit(browser, tmp_path / page)
        assert each(browser, "nav a", "href")[0] == (tmp_path / "index.html").as_uri()
