"""What is printed is what was computed."""

import numpy as np
import pytest

import reidlib
from reidlib.catalogue.groups import agreement
from reidlib.core.comparison import signed_points, with_interval
from tests.core.test_compare import result


def test_an_interval_is_printed_as_it_was_found():
    scores = result(range(30))
    low, high = scores.interval("rank1")
    assert with_interval(scores, "rank1", "%") == f"75.0% [{100 * low:.1f}, {100 * high:.1f}]"


def test_two_identities_are_enough_for_an_interval():
    scores = reidlib.evaluate([[1, 2], [1, 2]], [1, 2], [1, 2])
    assert scores.interval("rank1") == (0, 1)


@pytest.mark.parametrize(("size", "printed"), [(0.0034, "+0.3"), (-0.00034, "-0.03"), (0.125, "+12.5")])
def test_a_clear_difference_gets_the_digits_that_it_needs(size, printed):
    assert signed_points(size, "better") == printed


def test_one_pool_shows_the_measures_of_metric_learning_and_trials_their_spread(small):
    distances, ids = reidlib.distances(small.gallery.features), small.gallery.ids
    assert "MAP@R" in repr(reidlib.evaluate(distances, ids))
    drawn = reidlib.evaluate(distances, ids, trials=3)
    assert "MAP@R" not in repr(drawn)
    assert f"{drawn.mean_ap:.1%} ± {100 * np.std(drawn.per_trial(), ddof=1):.1f}" in repr(drawn)


def test_the_main_table_marks_each_test_that_is_clear():
    def seeds(*right):
        return [result(range(count)) for count in right]

    methods = {"base": seeds(20, 21), "gain": seeds(39, 40), "loss": seeds(1, 0), "alike": seeds(21, 20)}
    table = reidlib.compare_runs({"Demo": methods | {"once": seeds(40)}}, measures=["rank1"])
    lines = table.to_latex().replace(r"{\scriptsize\,$\pm$\,", "{± ").splitlines()[-7:-2]
    assert lines == [
        r"base & 51.2 & {± 1.8} \\",
        r"gain & 98.8 & {± 1.8}$^{s+p+}$ \\",
        r"loss & 1.2 & {± 1.8}$^{s-p-}$ \\",
        r"alike & 51.2 & {± 1.8} \\",
        r"once & \textbf{100.0} & $^{p+}$ \\",
    ]


def test_agreement_counts_pairs():
    found = agreement(np.array([1, 1, 1, 2, 2]), np.array([0, 0, 0, 0, 1]))
    assert (found["precision"], found["recall"]) == (3 / 6, 3 / 4)
    assert agreement(np.arange(3), np.arange(3)) == {"adjusted_rand_index": 1, "precision": 1, "recall": 1}
