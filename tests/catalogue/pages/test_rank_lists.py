"""Understanding a failure, on the page of `evaluate`."""

import numpy as np
import pytest

import reidlib
from reidlib.catalogue import pages
from reidlib.catalogue import pictures as images
from reidlib.commands.main import main
from tests.browser import ENTER, ESCAPE, LEFT, RIGHT


@pytest.fixture(scope="module")
def page(pedestrians, tmp_path_factory):
    data, photos = pedestrians
    folder = tmp_path_factory.mktemp("scored")
    data.save(folder / "a.npz")
    flags = "--rerank", "k-reciprocal", "--k1", 9, "--html", folder / "pages/a.html", "--images", photos
    assert main(["evaluate", *map(str, [folder / "a.npz", *flags])]) == 0
    return folder / "pages/a.html"


@pytest.fixture(scope="module")
def bare(page):
    """Short lists without photographs, which are quick to draw."""
    flags = "--rerank", "k-reciprocal", "--top", "2", "--html", str(page.with_name("bare.html"))
    assert main(["evaluate", str(page.parents[1] / "a.npz"), *flags]) == 0
    return page.with_name("bare.html")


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
    assert f"{after.scope.method}: rank {new[last]}" in match
    browser.until(lambda: all(browser.each("dialog img", "naturalWidth")))
    assert browser.each("dialog img", "ownerDocument.defaultView.getComputedStyle(e).objectFit") == ["contain"] * 2
    assert min(browser.each("dialog img", "clientHeight")) > browser.screen[1] / 2

    browser.refresh()
    assert browser.each("dialog[open] figcaption") == [query, match]
    browser.press(LEFT)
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
        f"{after.scope.method}: AP {after.per_query()[best]:.1%}",
    ]
    gain = after.per_query("rank1") - before.per_query("rank1")
    assert desktop.pick("show", "broken") == sum(gain < 0)
    assert desktop.pick("show", "rescued") == sum(gain > 0)
    assert {*desktop.each(".strip:nth-child(2) li:nth-child(2)", "className")} == {"tile right"}
    assert desktop.pick("camera", "2") == sum((gain > 0) & (data.query.cameras == 2))
    desktop.pick("show", "all queries")
    desktop.type("[name=identity]", "0110")
    assert desktop.each("article h2") == ["0110_c2_1.png, identity 110, camera 2"]
    desktop.visit(page, "#identity=11")
    assert desktop.listed() == sum("11" in str(identity) for identity in data.query.ids)


def test_reload_back_and_a_link_give_the_same_view(browser, bare):
    def seen():
        return browser.each("#controls select, #controls input", "value"), browser.each("#status, article h2")

    browser.visit(bare)
    views = [seen()]
    for step in (
        lambda: browser.pick("sort", "AP, highest first"),
        lambda: browser.click("#next"),
        lambda: browser.click("#overview button"),
        lambda: browser.type("[name=file]", "011"),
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
    browser.visit(bare, link[link.index("#") :])
    assert seen() == views[-1]
    browser.visit(bare, "#page=-3&sort=constructor&show=x&card=9999&photo=7.7")
    assert seen() == views[0]


def test_keys_cross_pages_without_skipping_a_card(keyboard, bare):
    keyboard.visit(bare)
    keyboard.execute_script("scrollTo(0, document.body.scrollHeight)")
    keyboard.press(RIGHT)
    assert keyboard.text("#status").endswith("page 2 of 3")
    toolbar, first = keyboard.each("#toolbar, article:first-child", "getBoundingClientRect().toJSON()")
    assert 0 <= first["top"] - toolbar["bottom"] + 1 < 30
    keyboard.press("k")
    assert keyboard.text("#status").endswith("page 1 of 3")
    assert keyboard.each("article:last-child", "ariaCurrent") == ["true"]
    keyboard.type("[name=sort]", ESCAPE, "j")
    assert keyboard.text("#status").endswith("page 2 of 3")


def test_a_link_leads_to_its_card_and_a_closed_photograph_stays_closed(keyboard, bare):
    keyboard.visit(bare, "#sort=data&card=40&photo=0.2")
    keyboard.press(ESCAPE)
    (card,) = keyboard.each("[aria-current]", "getBoundingClientRect().toJSON()")
    assert 0 < card["top"] < card["bottom"] <= keyboard.screen[1] + 1
    assert keyboard.each("[aria-current] h2 a", "hash") == ["#sort=data&card=40"]
    keyboard.pick("sort", "AP, highest first")
    keyboard.press("jv", RIGHT, ESCAPE, "v", ESCAPE)
    for _ in range(2):
        keyboard.back()
        assert keyboard.each("dialog[open]") == []
    assert keyboard.each("[name=sort]", "value") == ["data"]


def test_a_camera_pair_lists_what_its_scores_mean(keyboard, cli):
    rng = np.random.default_rng(0)
    ids, cameras = np.arange(160) // 8, rng.choice(["door", "gate", "hall", "shed", "yard"], 160)
    features = rng.normal(size=(20, 8))[ids] + 0.7 * rng.normal(size=(160, 8))
    data = reidlib.Dataset.from_arrays(features=features, ids=ids, cameras=cameras, save_to="a.npz")
    assert cli("evaluate", "a.npz", "--rerank", "k-reciprocal", "--ap", "trapezoid", "--html", "a.html")[0] == 0
    methods = reidlib.Pipeline(), reidlib.Pipeline(rerank="k-reciprocal")
    before, after = (method.evaluate(data, "trapezoid").by(cameras, cameras) for method in methods)
    keyboard.visit("a.html")
    cells = [f"{100 * before[pair].mean_ap:.1f} → {100 * after[pair].mean_ap:.1f}" for pair in after]
    assert keyboard.each("#overview button", "firstChild.data") == cells
    worst = min(after, key=lambda pair: after[pair].mean_ap)
    assert keyboard.each(".worst", "title") == ["From camera {} to camera {}".format(*worst)]

    old, new = before["shed", "yard"], after["shed", "yard"]
    button = "[data-from=shed][data-to=yard]"
    keyboard.type(button)
    scrolled = keyboard.each(".scrolls", "scrollLeft")
    keyboard.press(ENTER)
    assert keyboard.each(".scrolls", "scrollLeft") == scrolled
    assert keyboard.execute_script("return document.activeElement.title") == "From camera shed to camera yard"
    assert keyboard.text("#status").startswith(f"{new.queries} of 160 queries, from camera shed to yard;")
    aps = np.sort(new.per_query())[: min(new.queries, 25)]
    assert keyboard.each(".strip:nth-child(2) p", "textContent.split(' ').at(-1)") == [f"{ap:.1%}" for ap in aps]
    ranks = keyboard.each("article:first-child .wide b", "textContent.split('→')[1]")
    assert ranks == [str(rank) for rank in ranks_by_row(new, np.nanargmin(new.per_query())).values()]
    assert keyboard.pick("show", "wrong at rank 1") == sum(new.per_query("rank1") == 0)
    assert set(keyboard.each(".strip:nth-child(2) li:nth-child(2)", "className")) == {"tile wrong"}
    assert keyboard.pick("show", "rescued") == sum(new.per_query("rank1") > old.per_query("rank1"))
    keyboard.pick("show", "all queries")
    keyboard.click(button)
    assert keyboard.listed() == 160


def test_a_long_rank_is_not_cut(browser, page):
    browser.visit(page)
    browser.execute_script("document.querySelector('.wide b').textContent = '11346→11346'")
    sign, tile = (browser.each(part, "getBoundingClientRect().width")[0] for part in (".wide b", ".wide .tile"))
    assert browser.each(".wide b", "scrollWidth")[0] - 1 <= sign <= tile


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
