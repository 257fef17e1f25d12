"""Deciding on hits, names and groups whose right answers can be seen by eye."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

import reidlib
from reidlib import Split
from reidlib.catalogue.decisions import Decisions
from reidlib.catalogue.pages import Answers, Groups, Page, write_answers, write_groups
from reidlib.catalogue.pictures import Images
from reidlib.checks.labels import as_ids
from tests.browser import A_LOOK, ENTER, ESCAPE, RIGHT

PAGE = Page(Path("a.html"), "A page", next_step="enrols", command="reidlib enrol known new")
GALLERY = Images(Split(np.eye(4), ["Ada", "Ada", "Bo", "Cy"], files=["a1.jpg", "a2.jpg", "b.jpg", "c.jpg"]), None)
ROWS = np.array([[0, 2, 3], [2, 3, 0], [3, 2, -1]])
CURRENT = "article[aria-current]"


def unlabelled(*files, week=0):
    """An image's features, and so its hash, follow from its name and the week."""
    features = [[int.from_bytes(file.encode()) % 99991, week] for file in files]
    return Images(Split(np.array(features, float), np.full(len(files), -1), files=files), None)


def write_names(*extra, week=0):
    queries = unlabelled(*extra, "sure.jpg", "doubtful.jpg", "Bo's stranger.jpg", week=week)
    chances = np.array([1] * len(extra) + [0.99, 0.55, 0.2])
    write_answers(PAGE, queries, GALLERY, Answers(ROWS[[0] * len(extra) + [0, 1, 2]], chances > 0.5, chances))


def write_pool(names, labels, pairs, known=None, tracks=None):
    groups = Groups(np.array(labels), np.arange(len(names)), csr_array(pairs + pairs.T), tracks)
    write_groups(PAGE, [unlabelled(*names)], groups, known or Decisions.none(len(names)))


def write_seven(**more):
    """Image c hardly belongs with a and b; the group of d and e is nearly that of f; g is far from all."""
    pairs = np.zeros((7, 7))
    pairs[0, 1], pairs[0:2, 2], pairs[3, 4], pairs[3:5, 5], pairs[2, 6] = 0.99, 0.51, 0.98, 0.4, 0.06
    write_pool("abcdefg", [0, 0, 0, 1, 1, 2, 3], pairs, **more)


def downloaded(browser, key=None):
    with browser.download("#download", Path("decisions.csv"), key).open(encoding="utf-8-sig", newline="") as text:
        return {row["image"]: row["id"] for row in csv.DictReader(text) if row["id"]}


def members(browser):
    """Of each card on the page."""
    lists = browser.each("article .wide ol", "querySelectorAll('span').values().map(s => s.textContent).toArray()")
    return ["".join(sorted(names)) for names in lists]


def verdicts(browser):
    return [re.sub("new-[-0-9a-f]+", "…", verdict) for verdict in browser.each(".verdict")]


def test_names_are_decided_by_mouse_or_touch_and_undone_after_a_reload(browser):
    write_names()
    browser.visit("a.html")
    assert browser.each("article h2") == ["doubtful.jpg", "Bo's stranger.jpg", "sure.jpg"]
    assert verdicts(browser)[:2] == [
        "Suggested: Bo, at probability 55.0%",
        "Suggested: nobody known. The nearest is Cy, at probability 20.0%",
    ]
    browser.click("article:nth-child(1) [data-act='2']")
    assert browser.text("#said") == "doubtful.jpg: decided as Cy."
    browser.click("article:nth-child(2) [data-act=accept]")
    browser.click("article:nth-child(3) [data-act=accept]")
    browser.refresh()
    decisions = downloaded(browser)
    assert decisions.pop("Bo's stranger.jpg").startswith("new-")
    assert decisions == {"sure.jpg": "Ada", "doubtful.jpg": "Cy"}
    browser.pick("show", "undecided")
    browser.double_click("#undo")
    assert (browser.text("#said"), browser.text(f"{CURRENT} h2")) == ("Undone: sure.jpg: decided as Ada.", "sure.jpg")
    assert browser.text("#status") == "1 of 3 queries; page 1 of 1; 2 decided"
    assert browser.each("main :last-child")[-1] == "reidlib enrol known new"


@pytest.mark.parametrize("address", ["", "#show=undecided&card=1&photo=0.1"], ids=["list", "large"])
def test_the_list_and_the_large_view_obey_the_same_keys(keyboard, address):
    write_names()
    keyboard.visit("a.html", address or "#card=1")
    keyboard.press("3jtDi", ENTER, "ja")
    assert verdicts(keyboard) == ["Decided: Ada", "Decided: Di", "Decided: Ada"]
    assert "the last card" in keyboard.each(".said")[-1]
    keyboard.press("uu")
    assert keyboard.text(f"{CURRENT} h2") == "Bo's stranger.jpg"
    keyboard.press("n", "k", "a")  # which keeps the choice, and does not go back to the suggestion
    assert verdicts(keyboard)[:2] == ["Decided: Ada", "Decided: somebody new, …"]
    assert len(keyboard.each("dialog[open]")) == bool(address)
    assert downloaded(keyboard, key="d").keys() == {"doubtful.jpg", "Bo's stranger.jpg"}


@pytest.mark.parametrize(
    ("address", "keys", "groups", "decided"),
    [
        ("", "aa", ["abc", "de", "f", "g"], 1),
        ("#card=2", "11", ["abcg", "de", "f"], 0),
        ("#card=2&photo=0.0", "xx", ["ab", "c", "de", "f", "g"], 0),
        ("", "a1a", ["abc", "def", "g"], 2),  # quick, but no slip
    ],
)
def test_a_key_that_bounces_counts_once(desktop, address, keys, groups, decided):
    write_seven()
    desktop.visit("a.html", address)
    # All are made beforehand, as real presses would be, however slowly the page then draws.
    desktop.execute_script(
        """const presses = [...arguments[0]].map((key) => new KeyboardEvent("keydown", { key, bubbles: true }));
        for (const press of presses) document.body.dispatchEvent(press);""",
        keys,
    )
    assert (members(desktop), len(desktop.each(".decided"))) == (groups, decided)


def test_a_key_changes_no_card_that_is_out_of_sight(keyboard):
    write_names(*(f"{number}.jpg" for number in range(40)))
    keyboard.visit("a.html", "#card=41")
    keyboard.execute_script("document.querySelector('article:nth-child(12)').scrollIntoView()")
    keyboard.press("n")
    assert keyboard.text("#status").endswith("; 0 decided")
    keyboard.press("n")
    assert keyboard.each(".decided h2") == keyboard.each("article:nth-child(12) h2")


def test_a_typed_name_is_never_dropped_or_replaced_without_asking(keyboard):
    write_names()
    keyboard.visit("a.html", "#card=1")
    keyboard.answer(False)
    keyboard.press("tDi", ESCAPE, "2jkn")
    assert ["“Di”" in question for question in keyboard.answer(False)] == [True, True]
    assert keyboard.each(f"{CURRENT} input", "value") == ["Di"]
    keyboard.click(f"{CURRENT} [data-act=accept]")
    keyboard.press("2")
    assert (verdicts(keyboard)[0], len(keyboard.answer(False))) == ("Decided: Di", 1)

    keyboard.press("jtada", ENTER)
    assert (keyboard.answer(True)[0].startswith("“Ada” exists"), len(keyboard.each(".decided"))) == (True, 1)
    keyboard.press(ENTER, "jt-1", ENTER)
    assert "“-1” is not a name" in keyboard.text("#said")
    keyboard.answer(True)
    assert downloaded(keyboard) == {"doubtful.jpg": "Di", "Bo's stranger.jpg": "Ada"}
    assert "You typed “-1”" in keyboard.answer(True)[0]


def test_the_page_and_the_library_agree_on_what_is_no_name_and_on_what_is_one_name(desktop):
    write_names()
    desktop.visit("a.html")
    words = ["-1", "−1", "-1.0", "unknown", "Unknown_id", "#N/A", "?", "n/a", "NaN", "NA", "none", "_misc", "unsorted"]
    words += ["Nan", "Na", "Nat", "Ada", "李", "0", "-2", "Unknown Pleasures", "#1", "Otherwise", "no name", "#Ada"]
    nobody = desktop.execute_script("return arguments[0].map((await import('decisions')).namesNobody)", words)
    assert dict(zip(words, nobody, strict=True)) == {word: str(as_ids([word], "ids")[0]) == "-1" for word in words}
    numbers = ["0040", "40.0", "+40", "1.000", "998230000006455", "4 0"]
    plain = desktop.execute_script("return arguments[0].map((await import('content')).plainName)", numbers)
    assert plain == [str(as_ids([number], "ids")[0]) for number in numbers]
    shares = [number / 1600 for number in range(1601)]
    percentages = desktop.execute_script("return arguments[0].map((await import('content')).percent)", shares)
    assert percentages == [f"{share:.1%}" for share in shares]


def test_one_newcomer_is_one_card_from_which_a_photograph_can_be_taken(browser):
    chances = np.array([0.9, 0.1, 0.4, 0.2, 0.3])
    answers = Answers(ROWS[[0, 1, 1, 1, 2]], chances > 0.5, chances, newcomers=np.array([0, 0, 0, 0, 1]))
    write_answers(PAGE, unlabelled(*"abcde"), GALLERY, answers)
    browser.visit("a.html")
    assert browser.each("article h2") == ["b and 2 more", "e", "a"]
    assert (browser.pick("show", "nobody known"), browser.text("#status")[:26]) == (4, "4 of 5 queries, on 2 cards")
    browser.double_click("[data-act=out-1]")
    assert browser.each("article h2") == ["c and 1 more", "b", "e"]
    browser.click("#accept-page")
    assert "3 cards with 4 images" in browser.answer(True)[0]
    ids = downloaded(browser)
    assert (ids["c"] == ids["d"], len(set(ids.values())), "a" in ids) == (True, 3, False)


def test_doubt_is_measured_from_the_probability_that_a_name_needed(desktop):
    answers = Answers(ROWS, np.arange(3) == 1, np.array([0.5, 0.99, 0.8]))
    write_answers(PAGE, unlabelled("even", "named", "nearly"), GALLERY, answers)
    desktop.visit("a.html")
    assert desktop.each("article h2") == ["nearly", "named", "even"]
    desktop.type("[name=identity]", "b")
    assert desktop.each("article h2") == ["named"]


def test_hits_are_most_doubtful_first_and_a_visit_is_decided_whole(desktop):
    distances = np.array([[0.1, 0.9, 1.0], [0.3, 0.31, 1.0], [0.623456789, 0.9, np.inf]])
    answers = Answers(ROWS, np.arange(3) < 2, None, distances, "metres", 0.5, visits=np.array([0, 1, 2, 1]))
    write_answers(PAGE, unlabelled("clear", "close 1", "far", "close 2"), GALLERY, answers)
    desktop.visit("a.html")
    assert desktop.each("article h2") == ["close 1 and 1 more", "far", "clear"]
    assert desktop.pick("show", "nobody known") == 1
    assert desktop.text(".verdict").endswith("The nearest is Cy, at 0.6235 (metres), beyond the threshold")
    assert desktop.each(".tile.beyond b") == ["0.6235", "0.9"]
    desktop.press("1")
    desktop.pick("show", "all")
    desktop.click("#accept-page")
    assert downloaded(desktop) == {"clear": "Ada", "close 1": "Bo", "close 2": "Bo", "far": "Cy"}


def test_an_unlabelled_gallery_image_is_never_offered_as_an_individual(desktop):
    gallery = Images(Split(np.eye(2), ["-1", "Bo"], files=["unsorted/x.jpg", "Bo/b.jpg"]), None)
    answers = Answers(np.array([[0, 1]]), np.array([True]), distances=np.array([[0.1, 0.2]]), unit="m")
    write_answers(PAGE, unlabelled("q"), gallery, answers)
    desktop.visit("a.html")
    assert (verdicts(desktop), desktop.each(".tile [data-act]")) == (["Suggested: Bo, at 0.2 (m)"], ["Is Bo"])


def test_groups_are_corrected_by_mouse_or_touch_and_a_double_click_counts_once(browser):
    write_seven()
    browser.visit("a.html", "#show=undecided")
    assert members(browser) == ["abc", "de", "f", "g"]
    assert browser.each("article:first-child .wide b") == ["51.0%", "75.0%", "75.0%"]
    assert browser.each(".strip:not(.wide) p")[:2] == ["Group 3: 1 image, at 2.0%", "Group 2: 1 image, at 40.0%"]
    browser.double_click("[data-act=out-2]")
    assert members(browser) == ["ab", "c", "de", "f", "g"]
    offers = browser.each("article:nth-child(2) .strip:not(.wide) p")
    assert offers == ["Group 0: 2 images, at 51.0%", "Group 3: 1 image, at 6.0%"]
    browser.double_click("article:nth-child(4) [data-act='1']")
    browser.type("article:nth-child(3) input", "Di")
    browser.double_click("article:nth-child(3) [data-act=name]")
    assert browser.each("article h2") == [
        "Group 0: 2 images",
        "Out of group 0: 1 image",
        "Di: 3 images",
        "Group 3: 1 image",
    ]
    assert downloaded(browser) == dict.fromkeys("def", "Di")  # taking out decided nothing
    browser.press("uuu")
    assert members(browser) == ["abc", "de", "f", "g"]
    assert browser.text("#said") == "Undone: c: taken out of Group 0, onto the next card."


def test_groups_are_corrected_by_keyboard_and_one_name_is_one_group(keyboard):
    write_seven()
    keyboard.visit("a.html", "#show=undecided&card=0")
    keyboard.press("xx")
    assert members(keyboard) == ["b", "a", "c", "de", "f", "g"]
    keyboard.press("utAda", ENTER, "jj1jtAda", ENTER)
    assert members(keyboard) == ["c", "def", "abg"]
    assert keyboard.text("#said") == "Group 3: decided as Ada, and merged with its 2 others."
    keyboard.press("u")
    assert members(keyboard) == ["ab", "c", "def", "g"]


# Presses keys at random, as slowly as a person. Returns what went wrong, and how often a decision changed.
MONKEY = """
const [{ decidable, entryOf, steps }, list] = await Promise.all([import("decisions"), import("list")]);
const states = () => decidable.map((image) => `${entryOf(image)?.name} ${entryOf(image)?.how === "placed"}`);
const order = () => JSON.stringify(list.slots().map(({ card }) => card.images.map((image) => image.place)));
const top = () => list.current.article.getBoundingClientRect().top;
function press(key) {
    const event = new KeyboardEvent("keydown", { key, bubbles: true });
    Object.defineProperty(event, "timeStamp", { value: Infinity });
    document.activeElement.dispatchEvent(event);
}
const [faults, start, firstOrder] = [[], states(), order()];
let changed = 0;
press("j");
for (const key of arguments[0]) {
    const [before, slot, inView, height] = [states(), list.current, list.current.card.images, top()];
    if (key.length === 1 || key.startsWith("Arrow")) press(key);
    else {
        press("t");
        document.activeElement.value = key;
        document.activeElement.dispatchEvent(new Event("input", { bubbles: true }));
        document.activeElement.form.requestSubmit();
    }
    const after = states();
    const touched = decidable.filter((_, place) => before[place] !== after[place]);
    changed += touched.length > 0;
    if (key === "u" || !touched.length) continue;
    if (!touched.every((image) => [...inView, ...slot.card.images].includes(image))) faults.push(`${key} strayed`);
    if (key !== "a" && (list.current !== slot || Math.abs(top() - height) > 1)) faults.push(`${key} moved its card`);
    if (list.slots().flatMap(({ card }) => card.images).length !== decidable.length) faults.push(`${key} lost a card`);
}
while (steps.length) press("u");
if (String(states()) !== String(start) || order() !== firstOrder) faults.push("undoing all did not restore the page");
return [faults, changed];
"""


@pytest.mark.parametrize("kind", ["groups", "names"])
def test_no_run_of_keys_changes_a_card_that_is_not_in_view_and_all_can_be_undone(desktop, kind):
    rng = np.random.default_rng(0)
    files, labels = [str(number) for number in range(70)], np.unique(rng.integers(40, size=70), return_inverse=True)[1]
    if kind == "groups":
        write_pool(files, labels, np.triu(rng.random((70, 70)) ** 20, 1))
    else:
        chances = rng.random(70) * 0.6
        answers = Answers(ROWS[labels % 3], chances > 0.5, chances, newcomers=labels)
        write_answers(PAGE, unlabelled(*files), GALLERY, answers)
    desktop.visit("a.html", "#show=undecided")
    keys = rng.choice([*"jjjkaaxx123nuv", "Ada", "Di", "ArrowLeft", "ArrowRight"], 100).tolist()
    faults, changed = desktop.execute_script(MONKEY, keys)
    assert (faults, changed > 25) == ([], True)


def test_a_merged_card_stays_where_it_is_on_the_screen(browser):
    """Its partners stand above it on its page, and on the page before."""
    pairs = np.zeros((60, 60))
    pairs[0, 35], pairs[26, 35] = 0.3, 0.4
    write_pool([f"{number} " for number in range(60)], range(60), pairs)
    browser.visit("a.html", "#sort=number&card=35")
    before = browser.each(CURRENT, "getBoundingClientRect().top")
    browser.press("1", A_LOOK, "1")
    assert browser.each(CURRENT, "getBoundingClientRect().top") == pytest.approx(before, abs=1)
    assert members(browser)[8:11] == ["34 ", "0 26 35 ", "36 "]
    assert (len(members(browser)), browser.text("#status")[:29]) == (24, "58 of 58 groups; page 2 of 3;")


def test_a_regrouped_page_tells_decided_from_added_and_keeps_typed_names(desktop):
    write_seven(known=Decisions(["Ada", "", "", "new-0123abcd", "new-0123abcd", "Fay", "Gus"], [""] * 7, []))
    desktop.visit("a.html", "#sort=number")
    assert verdicts(desktop)[0] == "1 decided, and 2 only suggested"
    assert desktop.each("article:first-child .wide .tile", "className") == ["tile added", "tile added", "tile right"]
    desktop.answer(False)
    desktop.press("1")
    assert "“Gus”" in desktop.answer(False)[0]
    desktop.click("[data-act=out-0]")  # the only image that bears the name
    assert "“Ada”" in desktop.answer(False)[0]
    desktop.press("j1")
    assert (desktop.answer(False), desktop.text(f"{CURRENT} h2")) == ([], "Fay: 3 images")
    assert downloaded(desktop) == {"a": "Ada", "d": "Fay", "e": "Fay", "f": "Fay", "g": "Gus"}


def test_a_track_leaves_whole(desktop):
    write_seven(tracks=np.array([0, 1, 1, 2, 2, 3, 4]))
    desktop.visit("a.html", "#sort=number")
    desktop.press("x")
    assert members(desktop)[:3] == ["a", "bc", "de"]
    assert desktop.each("[data-act^=out]") == []


def test_images_that_a_long_card_hides_are_shown_before_they_can_be_accepted(desktop):
    write_pool([str(number) for number in range(101)], [0] * 101, np.zeros((101, 101)))
    desktop.visit("a.html")
    desktop.press("a")
    assert (len(desktop.each(".tile")), desktop.each(".decided")) == (101, [])


def test_every_figure_of_a_page_of_groups_is_the_librarys(desktop, cli, small):
    features = small.gallery.features[:72] + np.random.default_rng(0).normal(size=small.gallery.features[:72].shape) / 2
    np.save("a.npy", features)
    labels = np.array(json.loads(cli("cluster", "a.npy", "--json", "--html", "a.html")[1])["labels"])
    chances = reidlib.probabilities(features).toarray()
    sizes = np.bincount(labels)
    desktop.visit("a.html")
    assert desktop.pick("show", "alone") == sum(sizes == 1)
    assert desktop.pick("show", "all groups") == len(sizes)
    desktop.pick("sort", "size, largest first")
    assert [int(title.split()[2]) for title in desktop.each("article h2")] == sorted(sizes)[::-1][:25]

    desktop.press("x")
    rows = "querySelectorAll('span').values().map(s => Number(s.textContent.slice(4))).toArray()"
    groups = dict(zip(desktop.each("article h2"), desktop.each("article .wide ol", rows), strict=True))
    checked = 0
    for place, ours in enumerate(list(groups.values())[:4], 1):
        fits = [float(sign[:-1]) for sign in desktop.each(f"article:nth-child({place}) .wide b")]
        if len(ours) > 1:
            assert fits == pytest.approx(100 * chances[np.ix_(ours, ours)].sum(axis=1) / (len(ours) - 1), abs=0.06)
        for offer in desktop.each(f"article:nth-child({place}) .strip:not(.wide) p"):
            title, chance = offer.split(", at ")
            theirs = groups.get(title) or np.flatnonzero(labels == int(re.search(r"\d+", title)[0]))
            assert float(chance[:-1]) == pytest.approx(100 * chances[np.ix_(ours, theirs)].mean(), abs=0.06)
            checked += 1
    assert checked >= 4


def test_every_count_of_a_page_of_names_is_the_commands(desktop, cli, small):
    reidlib.Dataset(small.query, small.gallery[small.gallery.ids % 2 == 0]).save("a.npz")
    _, out, said = cli("search", "a.npz", "a.npz", "--names", "n.csv", "--json", "--html", "a.html")
    answers = json.loads(out)["queries"]
    named = [answer for answer in answers if answer["name"] is not None]
    desktop.visit("a.html", "#sort=likeliest")
    assert desktop.pick("show", "named") == len(named)
    likeliest = sorted(named, key=lambda answer: -answer["probability"])[:25]
    shown = [float(verdict.split()[-1][:-1]) for verdict in desktop.each(".verdict")]
    assert shown == pytest.approx([100 * answer["probability"] for answer in likeliest], abs=0.06)
    assert desktop.pick("show", "nobody known") == len(answers) - len(named)
    newcomers = int(re.search(r"offers as (\d+) newcomers", said)[1])
    assert f"on {newcomers} cards" in desktop.text("#status")
    cards = desktop.each(
        "article .strip:first-child", "querySelectorAll('.query span').values().map(s => s.textContent).toArray()"
    )
    shared = [{label.split()[0] for label in card} for card in cards if len(card) > 1]  # a tile bears the true identity
    assert len(shared) >= 3
    assert np.mean([len(ids) == 1 for ids in shared]) >= 0.75


def test_decisions_survive_a_new_page_can_be_loaded_and_are_refused_for_other_photographs(keyboard):
    write_names()
    keyboard.visit("a.html", "#card=1")
    keyboard.press('t=Zoë, "Z"', ENTER, "jn")
    first = downloaded(keyboard, key="d")
    write_names("added.jpg")
    keyboard.visit("a.html")
    expected = ['Decided: =Zoë, "Z"', "Decided: somebody new, …"]
    assert verdicts(keyboard)[:2] == expected

    keyboard.forget()
    keyboard.visit("a.html", "#card=2")
    keyboard.press("2")
    keyboard.answer(False)
    keyboard.upload("#file-to-load", "decisions.csv")
    assert ("“Cy” here" in keyboard.answer(True)[0], verdicts(keyboard)[0]) == (True, "Decided: Cy")
    keyboard.upload("#file-to-load", "decisions.csv")
    assert verdicts(keyboard)[:2] == expected

    write_names(week=1)
    keyboard.visit("a.html", "#card=2")
    keyboard.upload("#file-to-load", "decisions.csv")
    assert "for other photographs" in keyboard.text("#said")
    assert keyboard.each(".decided") == []
    keyboard.press("n")
    assert set(downloaded(keyboard, key="d").values()).isdisjoint(first.values())  # or two strangers would be one


def test_a_released_decisions_file_loads_even_from_a_spreadsheet(desktop):
    write_seven()
    released = (Path(__file__).parents[2] / "released/3f7d83a/decisions.csv").read_text("utf-8-sig")
    with Path("saved.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([*csv.reader(released.splitlines()), ["g", "#N/A"]])
    desktop.visit("a.html")
    desktop.upload("#file-to-load", "saved.csv")
    assert downloaded(desktop) == {row["image"]: row["id"] for row in csv.DictReader(released.splitlines())}


def test_two_tabs_do_not_overwrite_each_other(keyboard):
    write_names()
    keyboard.visit("a.html", "#card=0")
    first, screen = keyboard.tab, keyboard.screen
    keyboard.new_tab()
    keyboard.visit("a.html", "#card=1")
    keyboard.press("1")
    keyboard.switch_to(first)
    keyboard.screen = screen
    keyboard.until(lambda: keyboard.each(".decided"))
    keyboard.press("1")
    assert downloaded(keyboard) == {"doubtful.jpg": "Bo", "sure.jpg": "Ada"}


def test_a_browser_that_cannot_store_says_so_and_still_downloads(desktop):
    write_names()
    desktop.visit("a.html")
    desktop.execute_script("Storage.prototype.setItem = () => { throw new Error('full') }")
    desktop.press("v", RIGHT, "2", ESCAPE)
    assert desktop.each("#unsaved", "hidden") == [False]
    assert downloaded(desktop) == {"doubtful.jpg": "Cy"}
