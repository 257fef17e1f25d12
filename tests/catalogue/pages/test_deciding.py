"""Deciding on hits, names and groups whose right answers can be seen by eye."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array
from selenium.webdriver import Keys

import reidlib
from reidlib import Split
from reidlib.catalogue.pages import write_answers, write_groups
from reidlib.catalogue.pictures import Images

GALLERY = Images(Split(np.eye(4), ["Ada", "Ada", "Bo", "Cy"], files=["a1.jpg", "a2.jpg", "b.jpg", "c.jpg"]), None)
ROWS = np.array([[0, 2, 3], [2, 3, 0], [3, 2, -1]])


def unlabelled(*files):
    return Images(Split(np.eye(len(files)), np.full(len(files), -1), files=files), None)


@pytest.fixture
def title(request):
    """Part of what tells pages apart, so that no test finds another's decisions in the browser."""
    return request.node.name


@pytest.fixture
def names(title):
    queries = unlabelled("sure.jpg", "doubtful.jpg", "Bo's stranger.jpg")
    answers = {"rows": ROWS, "probabilities": np.array([0.99, 0.55, 0.2]), "named": np.arange(3) < 2}
    write_answers(Path("a.html"), title, "", queries, GALLERY, **answers)


@pytest.fixture
def groups(title):
    """Image c hardly belongs with a and b; the group of d and e is nearly that of f; g is far from all."""
    pairs = np.zeros((7, 7))
    pairs[0, 1], pairs[0:2, 2], pairs[3, 4], pairs[3:5, 5], pairs[2, 6] = 0.99, 0.51, 0.98, 0.4, 0.06
    labels = np.array([0, 0, 0, 1, 1, 2, 3])
    write_groups(Path("a.html"), title, "", [unlabelled(*"abcdefg")], labels, csr_array(pairs + pairs.T))


def downloaded(browser):
    file = browser.download("#download", Path("decisions.csv").absolute())
    with file.open(encoding="utf-8-sig", newline="") as text:
        rows = list(csv.DictReader(text))
    file.unlink()
    return {row["image"]: row["id"] for row in rows}


def test_names_are_decided_by_mouse_or_touch_and_survive_a_reload(browser, names):
    browser.visit("a.html")
    assert browser.each("article h2") == ["doubtful.jpg", "Bo's stranger.jpg", "sure.jpg"]
    assert browser.each(".verdict")[:2] == [
        "Suggested: Bo, at probability 55.0%",
        "Suggested: nobody known. The nearest is Cy, at probability 20.0%",
    ]
    browser.click("article:nth-child(1) [data-key='2']")
    browser.click("article:nth-child(2) [data-key~='n']")
    browser.click("article:nth-child(3) [data-key~='n']")
    browser.click("#undo")
    browser.click("article:nth-child(3) [data-key='a']")
    browser.refresh()
    decisions = downloaded(browser)
    assert decisions.pop("Bo's stranger.jpg").startswith("new-")
    assert decisions == {"sure.jpg": "Ada", "doubtful.jpg": "Cy"}
    browser.click("#undo")
    assert browser.pick("show", "undecided") == 1


@pytest.mark.parametrize("address", ["", "#show=undecided"])
def test_names_are_decided_by_keyboard(desktop, names, address):
    desktop.visit("a.html", address)
    desktop.press("j", "3", "a", "t", "Di", Keys.ENTER)
    decisions = downloaded(desktop)
    assert decisions.pop("Bo's stranger.jpg").startswith("new-")
    assert decisions == {"doubtful.jpg": "Ada", "sure.jpg": "Di"}
    desktop.press("u", "u", "u", "u")
    assert desktop.text("#status").endswith("; 0 decided")
    desktop.press("j", "v", Keys.ARROW_RIGHT, "2")
    assert desktop.each("dialog[open]") == []
    assert downloaded(desktop) == {"doubtful.jpg": "Cy"}


def test_doubt_is_measured_from_the_probability_that_a_name_needed(desktop, title):
    answers = {"rows": ROWS, "probabilities": np.array([0.5, 0.99, 0.8]), "named": np.arange(3) == 1}
    write_answers(Path("a.html"), title, "", unlabelled("even", "named", "nearly"), GALLERY, **answers)
    desktop.visit("a.html")
    assert desktop.each("article h2") == ["nearly", "named", "even"]


def test_corrected_groups_become_next_weeks_gallery(browser, pedestrians, cli, title):
    data, photos = pedestrians
    week = data.gallery[:18]
    np.savez(f"{title}.npz", features=week.features, files=week.files)
    assert cli("cluster", f"{title}.npz", "--html", "a.html", "--images", photos)[0] == 0
    browser.visit("a.html", "#sort=largest")
    outcast, *named = browser.each("article:first-child .wide .photo", "title.split('. ')[0]")
    browser.click("article:first-child [data-key='x']")
    browser.pick("show", "decided")
    browser.find_element("css selector", "article:first-child input").send_keys('=Zoë, "Z"', Keys.ENTER)
    browser.download("#download", Path("decisions.csv").absolute())

    flags = "--known", "decisions.csv", "--folders", "gallery", "--images", photos, "--out", "groups.csv"
    assert cli("cluster", f"{title}.npz", *flags)[0] == 0
    folder_of = {path.name: path.parent.name for path in Path("gallery").glob("*/*")}
    assert sorted(folder_of) == sorted(week.files)
    assert {folder_of[name] for name in named} == {"=Zoë, _Z_"}
    assert folder_of[outcast].startswith("new-")


def test_decided_names_sort_the_queries_into_folders(desktop, pedestrians, cli):
    data, photos = pedestrians
    queries = data.query[:12]
    reidlib.Dataset(queries, data.gallery).save("known.npz")
    np.savez("new.npz", features=queries.features, files=queries.files)
    assert cli("search", "known.npz", "new.npz", "--names", "n.csv", "--html", "a.html", "--images", photos)[0] == 0
    desktop.visit("a.html", "#sort=data")
    desktop.press("j", "2")
    desktop.download("#download", Path("decisions.csv").absolute())
    assert cli("cluster", "new.npz", "--known", "decisions.csv", "--folders", "gallery", "--images", photos)[0] == 0
    second = reidlib.identify(queries.features, data.gallery).candidates[0, 1]
    assert Path("gallery", str(second), queries.files[0]).exists()


def test_an_identity_finds_the_queries_that_were_given_it(desktop, names):
    desktop.visit("a.html", "#identity=Bo")
    assert desktop.each("article h2") == ["doubtful.jpg"]


def test_hits_are_most_doubtful_first_and_a_visit_is_decided_whole(browser, title):
    distances = np.array([[0.1, 0.9, 1.0], [0.3, 0.31, 1.0], [0.623456789, 0.9, np.inf]])
    queries = unlabelled("clear", "close 1", "far", "close 2")
    answers = {"distances": distances, "unit": "metres", "threshold": 0.5, "visits": np.array([0, 1, 2, 1])}
    write_answers(Path("a.html"), title, "", queries, GALLERY, rows=ROWS, **answers)
    browser.visit("a.html")
    assert browser.each("article h2") == ["close 1", "far", "clear"]
    assert browser.pick("show", "nobody known") == 1
    assert browser.text(".verdict").endswith("The nearest is Cy, at 0.6235 (metres), beyond the threshold")
    assert browser.each(".tile.beyond b") == ["0.6235", "0.9"]
    browser.click("[data-key='1']")
    browser.pick("show", "all")
    browser.click("#accept-page")
    assert downloaded(browser) == {"clear": "Ada", "close 1": "Bo", "close 2": "Bo", "far": "Cy"}


def members(browser):
    return [
        [name.strip() for name in names] for names in browser.each("article .wide ol", "innerText.match(/^[a-g]$/gm)")
    ]


def test_groups_are_corrected_by_mouse_or_touch(browser, groups):
    browser.visit("a.html")
    assert browser.each("article h2") == [
        "Group 0: 3 images",
        "Group 1: 2 images",
        "Group 2: 1 image",
        "Group 3: 1 image",
    ]
    assert browser.each("article:first-child .wide b") == ["51.0%", "75.0%", "75.0%"]
    assert browser.each(".strip:not(.wide) p")[:2] == ["Group 3: 1 image, at 2.0%", "Group 2: 1 image, at 40.0%"]
    browser.click("article:first-child [data-key='x']")
    assert members(browser) == [["a", "b"], ["c"], ["d", "e"], ["f"], ["g"]]
    assert browser.each("article:nth-child(2) .strip:not(.wide) p")[0].startswith("Group 0: 2 images")
    browser.click("article:nth-child(3) [data-key='1']")
    browser.find_element("css selector", "article:nth-child(3) input").send_keys("Di")
    browser.click("article:nth-child(3) form button")
    browser.refresh()
    assert browser.each("article h2")[2] == "Di: 3 images"
    ids = downloaded(browser)
    assert ids["a"] == ids["b"] != ids["c"]
    assert [ids.get(image) for image in "defg"] == ["Di", "Di", "Di", None]
    for _ in range(3):
        browser.click("#undo")
    assert members(browser) == [["c", "a", "b"], ["d", "e"], ["f"], ["g"]]


def test_groups_are_corrected_by_keyboard_and_one_name_is_one_group(desktop, groups):
    desktop.visit("a.html")
    desktop.press("j", "x", "t", "Ada", Keys.ENTER, "j", "j", "1", "j", "t", "Ada", Keys.ENTER)
    assert [sorted(group) for group in members(desktop)] == [["a", "b", "g"], ["c"], ["d", "e", "f"]]


def test_names_that_were_known_stay_in_the_download(desktop, title):
    pool, known = [unlabelled(*"abc")], np.array(["Ada", "", ""])
    write_groups(Path("a.html"), title, "", pool, np.array([0, 0, 1]), csr_array((3, 3)), known)
    desktop.visit("a.html", "#sort=number")
    assert desktop.each("article h2") == ["Ada: 2 images", "Group 1: 1 image"]
    desktop.press("j", "j", "t", "Bo", Keys.ENTER)
    assert downloaded(desktop) == {"a": "Ada", "c": "Bo"}


def test_decisions_belong_to_the_results_and_not_to_the_file(desktop, title):
    def write(seed):
        """Another week: the same file names and the same outcome, but other photographs."""
        week = Images(Split(np.random.default_rng(seed).random((1, 2)), [-1], files=["IMG_0001.jpg"]), None)
        write_groups(Path("a.html"), title, "", [week], np.array([0]), csr_array((1, 1)))
        desktop.visit("a.html")
        return desktop.text("#status")[-9:]

    write(1)
    desktop.press("j", "a")
    first = downloaded(desktop)
    shutil.copy("a.html", "copy.html")
    assert write(2) == "0 decided"
    desktop.press("j", "a")
    assert downloaded(desktop) != first  # or two strangers would share a folder of the gallery
    assert write(1) == "1 decided"
    desktop.visit("copy.html")
    assert downloaded(desktop) == first


def test_two_tabs_do_not_overwrite_each_other(desktop, names):
    desktop.visit("a.html")
    first = desktop.current_window_handle
    desktop.switch_to.new_window()
    desktop.visit("a.html")
    desktop.click("article:nth-child(1) [data-key='a']")
    desktop.close()
    desktop.switch_to.window(first)
    desktop.until(lambda: desktop.each(".decided"))
    desktop.click("article:nth-child(3) [data-key='a']")
    assert downloaded(desktop) == {"doubtful.jpg": "Bo", "sure.jpg": "Ada"}


def test_a_browser_that_cannot_store_says_so_and_still_downloads(desktop, names):
    desktop.visit("a.html")
    desktop.execute_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    desktop.press("j", "a")
    assert desktop.each("#unsaved", "hidden") == [False]
    assert downloaded(desktop) == {"doubtful.jpg": "Bo"}
    desktop.press("u")
