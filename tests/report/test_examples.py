"""Each notebook's tiny example, run, against what its text says."""

import contextlib
import io
from itertools import takewhile
from types import SimpleNamespace
from unittest.mock import Mock

import nbformat
import numpy as np
import pytest

from tests.examples import ROOT


def example(number):
    """The section's text; and once its cells have run after the imports, the names that they leave and their prints."""
    cells = nbformat.read(next((ROOT / "notebooks").glob(f"{number}_*")), 4).cells
    start = next(place for place, cell in enumerate(cells) if cell.source.startswith("## A tiny example"))
    section = [cells[start], *takewhile(lambda cell: "\n## " not in f"\n{cell.source}", cells[start + 1 :])]
    names = {"study": Mock()}
    exec(cells[2].source.partition("\nstudy = ")[0], names)
    names["figures"] = Mock()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec("\n".join(cell.source for cell in section if cell.cell_type == "code"), names)
    return section[0].source, names, printed.getvalue().splitlines()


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
    assert marked(lesson.nearest[0]) == "A1 A5 B2"
    assert lesson.averaged[0, 5:].sum() == pytest.approx(1 / 3)
    assert lesson.final[:5].max() < lesson.final[5:].min()
    np.testing.assert_allclose(lesson.by_reidlib[0], lesson.final[1:], atol=1e-5)


def test_scoring():
    text, names, _ = example("01")
    assert "the mean of 1/2 and 2/4" in text
    assert (names["tiny"].mean_ap, names["tiny"].match_ranks.tolist()) == (0.5, [2, 4])


@pytest.mark.parametrize(
    ("number", "says", "prints"),
    [
        ("02", "prefers the second, and at unit length the first wins", ["[[8. 1.]]", "[[0.   0.59]]"]),
        ("05", "It seems to have won several\npoints", ["settings: 60%", "worth: 50%"]),
        ("06", "Subtracting each camera's mean repairs it", ["False, top-1 5%", "True, top-1 100%"]),
        ("07", "the best accepts half", ["top-1 100%; matches accepted before any stranger: 50%"]),
    ],
)
def test_the_output_shows_what_the_text_says(number, says, prints):
    text, _, lines = example(number)
    assert says in text
    assert [line[-len(ending) :] for line, ending in zip(lines, prints, strict=True)] == prints
