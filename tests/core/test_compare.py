import numpy as np
import pytest

import reidlib
from reidlib.core.uncertainty import holm, interval, paired_p_value


def correlated_queries(rng, people):
    """One to six queries a person, who succeed with that person's own chance. The true mean is 0.6."""
    ids = np.repeat(np.arange(people), rng.integers(1, 7, people))
    return (rng.random(len(ids)) < rng.beta(0.6, 0.4, people)[ids]).astype(float), ids


@pytest.mark.parametrize("people", [15, 100])
def test_intervals_cover_the_truth_95_times_in_100(people):
    rng = np.random.default_rng(0)
    bounds = np.array([interval(*correlated_queries(rng, people)) for _ in range(500)])
    assert 0.925 <= np.mean((bounds[:, 0] <= 0.6) & (bounds[:, 1] >= 0.6)) <= 0.98


def test_treating_queries_as_independent_would_not():
    rng = np.random.default_rng(0)
    draws = (correlated_queries(rng, 50)[0] for _ in range(200))
    bounds = np.array([interval(values, np.arange(len(values))) for values in draws])
    assert np.mean((bounds[:, 0] <= 0.6) & (bounds[:, 1] >= 0.6)) < 0.88


@pytest.mark.parametrize(("true_gap", "low", "high"), [(0, 0.025, 0.07), (0.3, 0.8, 1)])
def test_the_paired_test_keeps_its_level_and_has_power(true_gap, low, high):
    rng = np.random.default_rng(1)
    rejected = []
    for _ in range(400):
        first, ids = correlated_queries(rng, 60)
        second = rng.random(len(ids)) < rng.beta(0.6, 0.4, 60)[ids]
        rejected.append(paired_p_value(first - second + true_gap, ids) <= 0.05)
    assert low <= np.mean(rejected) <= high


def test_five_people_can_never_settle_it():
    assert paired_p_value(np.ones(50), np.arange(50) % 5) == pytest.approx(2 / 2**5, abs=0.01)


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def result(right, order=slice(None), names="{}.jpg"):
    """Forty people, of whom those in `right` are found first and the rest second."""
    people = np.arange(40)
    distances = np.column_stack([2 - np.diag(np.where(np.isin(people, right), 2, 0.5)), np.ones(40)])
    files = None if names is None else np.array([names.format(person) for person in people])[order]
    return reidlib.evaluate(distances[order], people[order], [*people, 99], query_files=files)


def test_verdicts_and_exports():
    named = {"base": result(range(20)), "a_b & <c>": result(range(38)), "low": result([]), "near": result(range(22))}
    table = reidlib.compare(named)
    assert [table.difference(name).verdict for name in list(named)[1:]] == ["better", "worse", "unclear"]
    with pytest.raises(reidlib.InputError, match="'typo' is not one of the names"):
        table.difference("typo")
    assert table.difference("low", "rank1").size == -0.5
    assert r"a\_b \& \textless{}c\textgreater{} & 95.0" in table.to_latex()
    assert "a_b &amp; &lt;c&gt;" in table._repr_html_()
    assert "no clear difference" in repr(table)
    assert "variance of training" in repr(table)
    assert table.to_frame().query("name == 'low'").score.tolist() == [0, 0.5]
    assert reidlib.compare(named, "low").difference("base").verdict == "better"


def test_holm_covers_the_whole_table():
    pair = {"base": result([]), "some": result(range(7))}
    crowd = pair | {f"same {number}": result([]) for number in range(4)}
    assert reidlib.compare(pair).difference("some").verdict == "better"
    assert reidlib.compare(crowd).difference("some").verdict == "unclear"


def test_queries_pair_by_file_name():
    shuffled = result(range(9), np.random.default_rng(0).permutation(40), r"D:\query\{}.jpg")
    assert reidlib.compare({"a": result(range(9)), "b": shuffled}).difference("b") == ("unclear", 0, 1)
    assert reidlib.compare({"a": result(range(2)), "b": shuffled}).difference("b").verdict == "better"


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (result([], slice(30)), "one has 40 queries and the other 30"),
        (result([], names="{}.png"), "'0.jpg' is in only one"),
        (result([], slice(None, None, -1), None), "identities differ"),
        (result([]).with_ap("trapezoid"), "mix kinds of AP"),
        (reidlib.evaluate(np.ones((40, 80)), range(40), [*range(40)] * 2), "galleries or cameras differ"),
        (reidlib.evaluate(1 - np.eye(40, 90), range(40), range(90)), "41 images and the other 90"),
        (0.5, "each with the Scores"),
    ],
)
def test_what_does_not_pair_is_refused(other, message):
    with pytest.raises(reidlib.InputError, match=message):
        reidlib.compare({"a": result([]), "b": other})


@pytest.mark.parametrize("gained", [20, 60])  # decided by flips, and beyond any flip
def test_a_table_of_600_tests_still_sees_a_clear_gain(gained):
    def found_first(right):
        return reidlib.evaluate(np.column_stack([2 - np.diag(1.5 - (np.arange(60) >= right)), np.ones(60)]), *labels)

    labels = np.arange(60), np.arange(61)
    base, measures = found_first(0), [f"rank{k}" for k in range(1, 601)]
    table = reidlib.compare({"base": base, "new": found_first(gained)}, measures=measures)
    assert table.difference("new", "rank1").verdict == "better"
    assert table.difference("new", "rank1").p_value == pytest.approx(600 / 60_001)
    main = reidlib.compare_runs({"Demo": {"base": [base], "new": [found_first(gained)]}}, measures=measures)
    assert main.to_dict()["cells"][1]["over_people"] == table.difference("new", "rank1")._asdict()
