"""Each notebook's small examples and exercises, run, against what its text says."""

import contextlib
import io
import re
from itertools import takewhile
from types import SimpleNamespace
from unittest.mock import Mock

import nbformat
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import reidlib
from tests.examples import ROOT


def cells_of(number):
    return nbformat.read(next((ROOT / "notebooks").glob(f"{number}_*")), 4).cells


def example(number, *edits):
    """Run the lesson, up to where it meets the data. Gives its text, the names that it leaves, and what it prints."""
    cells = cells_of(number)
    start = next(place for place, cell in enumerate(cells) if cell.source.startswith("## A tiny example"))
    on_data = ("## On the data", "## The data", "## Four ways", "## Each method", "## Which queries", "### On the data")
    lesson = takewhile(lambda cell: not any(heading in cell.source for heading in on_data), cells[start:])
    section = [cell for cell in lesson if not re.search(r"study\.score|baseline", cell.source)]
    code = "\n".join(cell.source for cell in section if cell.cell_type == "code")
    for old, new in edits:
        code, count = re.subn(old, new, code)
        assert count == 1
    names = {"study": Mock()}
    exec(cells[2].source.partition("\nstudy = ")[0], names)
    names["figures"] = Mock()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return "\n".join(cell.source for cell in section), names, printed.getvalue().splitlines()


def test_whitening_by_hand():
    lesson = SimpleNamespace(**example("03")[1])
    same_person = np.kron(np.eye(3), np.ones((4, 4))).astype(bool)
    assert not same_person[lesson.nearest_neighbour(lesson.x)].any()
    assert same_person[lesson.nearest_neighbour(lesson.whitened)].all()
    np.testing.assert_allclose(lesson.by_hand, lesson.by_formula)
    np.testing.assert_allclose(lesson.by_hand, lesson.by_reidlib, atol=1e-5)


def test_reranking_by_hand():
    lesson = SimpleNamespace(**example("04")[1])

    def marked(marks):
        return " ".join(np.array(lesson.names)[marks])

    assert marked(lesson.rank[0] == 1) == "B2"
    assert marked(lesson.neighbours[6]) == "B1 B2 B3 B4 B5 B6 B7"
    assert marked(lesson.reciprocal[0]) == "A1 A2 A3 A5"
    assert marked(lesson.neighbours[0] & ~lesson.reciprocal[0]) == "B2 B5 B6"
    assert marked(lesson.close[1]) == "A2 A3 A4 A5"
    assert marked(lesson.expanded[0]) == "A1 A2 A3 A4 A5"
    assert marked(lesson.close[:, 0]) == "A1"
    assert (marked(lesson.nearest[0]), marked(lesson.nearest[3])) == ("A1 A5 B2", "A3 A4 A5")
    assert lesson.codes[3, 0] == 0 < lesson.averaged[3, 0]
    assert lesson.averaged[0, 5:].sum() == pytest.approx(1 / 3)
    assert lesson.final[:5].max() < lesson.final[5:].min()
    np.testing.assert_allclose(lesson.by_reidlib, lesson.final[1:], atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_reranking_by_hand_survives_other_points(seed):
    """Whole numbers, so that distances would tie; and more or fewer of them."""
    rng = np.random.default_rng(seed)
    edits = [
        (rf"{name} = \[\[.*", f"{name} = {rng.integers(10, size=(rng.integers(4, 9), 2)).tolist()}")
        for name in ("person_a", "person_b")
    ]
    lesson = SimpleNamespace(**example("04", *edits)[1])
    assert lesson.names[len(lesson.person_a)] == "B1"
    np.testing.assert_allclose(lesson.by_hand, lesson.final[1:], atol=1e-9)
    np.testing.assert_allclose(lesson.by_hand, lesson.by_reidlib, atol=1e-4)


def test_the_cluster_search_by_hand():
    lesson = SimpleNamespace(**example("02")[1])
    assert lesson.cluster_of.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert (lesson.names[lesson.to_images.argmin()], lesson.to_centres.argmin()) == ("A4", 1)
    np.testing.assert_array_equal(lesson.order, lesson.by_reidlib)


def test_the_later_ideas_help_where_the_text_says():
    lesson = SimpleNamespace(**example("06")[1])
    right = [lesson.right(cdist(points, points)) for points in (lesson.x, lesson.centred, lesson.learnt)]
    assert right == [4, 16, 16]
    assert lesson.names[lesson.best_match(cdist(lesson.x, lesson.x))[4]][0][0] == "A"
    assert not lesson.camera[lesson.order[:3]].any()
    assert lesson.right(-lesson.belief) == 14
    for weights in lesson.mutual, lesson.unusually_near:
        assert lesson.spread(lesson.averaged(lesson.centred, weights)) < lesson.spread(lesson.centred)


ANSWERS = {
    "01": ["(1 + 2 / 4) / 2", "2 / 3", "(1 + 2 / 3 + 3 / 6) / 3"],
    "02": ["0.08", "100", "'A4'"],
    "03": ["1 + 9", "0"],
    "04": ["1 - 0.25 / 1.75", "0", "'B2'"],
    "05": ["max(grid, key=lambda setting: grid[setting][1])", "1 / 80"],
    "06": [
        "np.linalg.norm(x[:2].mean(0) - means[0] - x[2:4].mean(0) + x[[2, 3, 6, 7]].mean(0))",
        "spread(averaged(centred, rank <= 5))",
    ],
    "07": ["(queries['first match'] > 10).sum()", "queries[['AP', 'AP after']].max(axis=1).mean()"],
    "own": ["list('BBAA')", "[-2, 0, 3]"],
}


@pytest.mark.parametrize("number", ANSWERS)
def test_an_exercise_takes_the_right_answer_and_no_other(number, small, capsys):
    names, cells = example(number)[1], cells_of(number)
    if number == "07":  # whose exercises are on the data
        before, after = (reidlib.Pipeline(rerank=rerank).evaluate(small) for rerank in (None, "k-reciprocal"))
        names |= {"study": small, "before": before, "after": after}
        exec(next(cell.source for cell in cells if "queries = pd.DataFrame" in cell.source), names)
    exercises = [cell.source for cell in cells if "exercise" in cell.metadata.get("tags", ())]
    for source, answer in zip(exercises, ANSWERS[number], strict=True):
        for given in ("None", "77", answer):
            exec(source.replace("answer = None", f"answer = {given}"), names)
        assert [line[:7] for line in capsys.readouterr().out.splitlines()] == ["Not ans", "Not yet", "Right."]


def test_scoring():
    text, names, _ = example("01")
    assert "1 of 2, and then 2 of 5" in text
    assert names["tiny"].match_ranks.tolist() == names["ranks"].tolist() == [2, 5]
    assert names["tiny"].mean_ap == names["precisions"].mean() == 0.45


@pytest.mark.parametrize(
    ("number", "says", "prints"),
    [
        ("02", "prefers the second, and at unit length the first wins", ["[[8. 1.]]", "[[0.   0.59]]"]),
        ("05", "It seems to have won several\npoints", ["settings: 58%", "worth: 50%"]),
        ("own", "the second is loud noise", ["A A B B", "B B A A", "]", "A A B B"]),
        ("07", "the best accepts half", ["top-1 100%; matches accepted before any stranger: 50%"]),
    ],
)
def test_the_output_shows_what_the_text_says(number, says, prints):
    text, _, lines = example(number)
    assert says in text
    assert [line[-len(ending) :] for line, ending in zip(lines[: len(prints)], prints, strict=True)] == prints
