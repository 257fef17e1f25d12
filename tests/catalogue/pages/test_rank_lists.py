"""Understanding a failure, on the page of `evaluate`."""

import numpy as np
import pytest
from selenium.webdriver import Keys

import reidlib
from reidlib.catalogue import pages
from reidlib.catalogue import pictures as images
from reidlib.commands.main import main


@pytest.fixture(scope="module")
def page(pedestrians, tmp_path_factory):
    data, photos = pedestrians
    folder = tmp_path_factory.mktemp("scored")
    data.save(folder / "a.npz")
    flags = "--rerank", "k-reciprocal", "--k1", 9, "--html", folder / "pages/a.html", "--images", photos
    assert main(["evaluate", *map(str, [folder / "a.npz", *flags])]) == 0
    return folder / "pages/a.html"


@pytest.fixture(scope="module")
def scored(pedestrians):
    data, _ = pedestrians
    return data, reidlib.Pipeline().evaluate(data), reidlib.Pipeline(rerank="k-reciprocal", k1=9).evaluate(data)


def ranks_by_row(scores, query):
    mine = np.repeat(np.arange(len(scores.match_counts)), scores.match_counts) == query
    return dict(zip(scores.match_rows[mine], scores.match_ranks[mine], strict=True))


def test_the_worst_query_shows_its_lost_matches_large(browser, page, scored):
    data, before, after = scored
    worst = after.per_query().argmin()
    old, new = ranks_by_row(before, worst), ranks_by_row(after, worst)
    assert max(new.values()) > 10
    browser.visit(page)
    assert browser.text("article h2").startswith(data.query.files[worst])
    assert browser.each("article:first-child .wide b") == [f"{old[row]}→{new[row]}" for row in new]

    browser.click("article:first-child .wide .tile:last-child .photo")
    last = list(new)[-1]
    query, match = browser.each("dialog figcaption")
    assert query.startswith(data.query.files[worst])
    assert f"{data.gallery.files[last]}, identity {data.query.ids[worst]}, camera {data.gallery.cameras[last]}" in match
    distance = reidlib.distances(data.query.features[[worst]], data.gallery.features[[last]]).item()
    assert f"Euclidean: rank {old[last]}, at {distance:.4g} (squared Euclidean distance)" in match
    assert f"k-reciprocal re-ranking: rank {new[last]}" in match
    browser.until(lambda: all(browser.each("dialog img", "naturalWidth")))
    assert browser.each("dialog img", "computedStyleMap().get('object-fit').value") == ["contain"] * 2
    assert min(browser.each("dialog img", "clientHeight")) > browser.screen[1] / 2

    browser.refresh()
    assert browser.each("dialog[open] figcaption") == [query, match]
    browser.press(Keys.ARROW_LEFT)
    assert data.gallery.files[list(new)[-2]] in browser.each("dialog figcaption")[1]
    browser.back()
    assert browser.each("dialog[open]") == []


def test_sorting_and_filtering(desktop, page, scored):
    data, before, after = scored
    desktop.visit(page)
    desktop.pick("sort", "change, largest gain first")
    best = (after.per_query() - before.per_query()).argmax()
    assert desktop.each("article .strip p")[:2] == [
        f"Euclidean: AP {before.per_query()[best]:.1%}",
        f"Euclidean, k-reciprocal re-ranking: AP {after.per_query()[best]:.1%}",
    ]
    gain = after.per_query("rank1") - before.per_query("rank1")
    assert desktop.pick("show", "broken") == sum(gain < 0)
    assert desktop.pick("show", "rescued") == sum(gain > 0)
    assert {*desktop.each(".strip:nth-child(2) li:nth-child(2)", "className")} == {"tile right"}
    assert desktop.pick("camera", "2") == sum((gain > 0) & (data.query.cameras == 2))
    desktop.pick("show", "all queries")
    desktop.find_element("name", "identity").send_keys("110")
    assert desktop.each("article h2") == ["0110_c2_1.png, identity 110, camera 2"]


def test_reload_back_and_a_link_give_the_same_view(browser, page):
    def seen():
        return browser.each("#controls select, #controls input", "value"), browser.each("#status, article h2")

    browser.visit(page)
    views = [seen()]
    for step in (
        lambda: browser.pick("sort", "AP, highest first"),
        lambda: browser.click("#next"),
        lambda: browser.click("#overview button"),
        lambda: browser.find_element("name", "file").send_keys("011"),
    ):
        step()
        assert seen() not in views
        views.append(seen())
    link = browser.current_url
    browser.refresh()
    assert seen() == views[-1]
    for earlier in reversed(views[:-1]):
        browser.back()
        assert seen() == earlier
    browser.visit(page, link[link.index("#") :])
    assert seen() == views[-1]
    browser.visit(page, "#page=-3&sort=constructor&show=x&card=9999&photo=7.7")
    assert seen() == views[0]


def test_an_arrow_key_lands_at_the_top_of_the_next_page(browser, page):
    browser.visit(page)
    browser.execute_script("scrollTo(0, document.body.scrollHeight)")
    browser.press(Keys.ARROW_RIGHT)
    assert browser.text("#status").endswith("page 2 of 3")
    toolbar, first = browser.each("#toolbar, article:first-child", "getBoundingClientRect().toJSON()")
    assert 0 <= first["top"] - toolbar["bottom"] < 30


def test_camera_pairs_give_their_scores_and_filter_the_list(desktop, cli):
    rng = np.random.default_rng(0)
    ids, cameras = np.arange(60) // 3, rng.choice(["door", "hall", "yard"], 60)
    data = reidlib.Dataset.from_arrays(
        features=rng.normal(size=(20, 8))[ids] + rng.normal(size=(60, 8)), ids=ids, cameras=cameras, save_to="a.npz"
    )
    assert cli("evaluate", "a.npz", "--html", "a.html")[0] == 0
    pairs = reidlib.Pipeline().evaluate(data).by(cameras, cameras)
    desktop.visit("a.html")
    assert desktop.each("#overview button", "firstChild.data") == [f"{100 * p.mean_ap:.1f}" for p in pairs.values()]
    desktop.click("#overview tr:nth-child(2) td:last-child button")
    assert desktop.listed() == pairs["door", "yard"].queries < sum(cameras == "door")
    desktop.click("#overview [aria-pressed=true]")
    assert desktop.listed() == 60


def test_linked_photographs_load_and_their_absence_is_explained(desktop, pedestrians, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(images, "MOST_EMBEDDED", 0)
    data, photos = pedestrians
    data.save("a.npz")
    assert cli("evaluate", "a.npz", "--html", "pages/a.html", "--images", photos)[0] == 0
    assert "base64" not in (tmp_path / "pages/a.html").read_text("utf-8")
    desktop.visit("pages/a.html")
    desktop.until(lambda: all(desktop.each("article:first-child img", "naturalWidth")))
    assert desktop.each("article:first-child img").count("") == 11 + 3
    assert desktop.each(".notice:not([hidden])") == []

    desktop.get((tmp_path / "pages/a.html").rename(tmp_path / "a.html").as_uri())
    assert "move it back" in desktop.until(lambda: desktop.each(".notice:not([hidden])"))[0]
    assert cli("evaluate", "a.npz", "--html", "bare.html")[0] == 0
    desktop.visit("bare.html")
    assert "pass --images" in desktop.text(".notice:not([hidden])")


def test_very_many_true_matches_are_cut_and_the_page_says_so(desktop, cli, monkeypatch):
    monkeypatch.setattr(pages, "MOST_MATCHES", 40 * 12)
    np.savez("a.npz", features=np.arange(40.0)[:, None] ** 1.1, ids=np.arange(40) // 20)
    assert cli("evaluate", "a.npz", "--html", "a.html")[0] == 0
    desktop.visit("a.html", "#sort=data")
    assert desktop.text(".wide p") == "The first 12 of its 19 true matches, by rank"
    assert desktop.each("article:first-child .wide b") == [str(rank) for rank in range(1, 13)]
