"""`Dataset`, `Split` and labels, as a script meets them."""

import numpy as np
import pytest

import reidlib


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda data: reidlib.rerank(data.query, data.gallery), r"pass its \.features"),
        (lambda data: reidlib.Dataset(data.query.features, data.gallery.features), "from_arrays"),
        (lambda data: reidlib.Pipeline().evaluate("features.npz"), r"reidlib\.load"),
        (lambda data: reidlib.auto(data.query.features, data.gallery.features, train=data), "must be a Split"),
    ],
)
def test_first_slips_are_explained(small, slip, message):
    with pytest.raises(reidlib.InputError, match=message):
        slip(small)


def test_a_training_set_of_lists(small):
    lists = reidlib.Split(small.train.features.tolist(), small.train.ids.tolist(), small.train.cameras.tolist())
    xqda = reidlib.Pipeline(metric="xqda")
    found = xqda.evaluate(reidlib.Dataset(small.query, small.gallery, lists))
    assert found.mean_ap == pytest.approx(xqda.evaluate(small).mean_ap, abs=5e-4)


def test_one_row_of_a_split_is_a_split(small):
    np.testing.assert_array_equal(small.query[-1].features, small.query.features[-1:])


@pytest.mark.parametrize("minus", ["-", "\N{MINUS SIGN}", "\N{EN DASH}", "\N{NON-BREAKING HYPHEN}"])
def test_junk_however_its_minus_was_typed(minus):
    assert reidlib.evaluate([[1, 2]], ["7"], [f"{minus}1", "7"]).rank(1) == 1


def test_a_split_of_lists_prints_and_selects():
    split = reidlib.Split([[1, 2], [3, 4]], ["a", "b"])
    assert repr(split) == "<2 images × 2 features>"
    assert split[1].ids.tolist() == ["b"]


@pytest.mark.parametrize(
    "call",
    [
        lambda ids: reidlib.evaluate([[0, 1]], ["a"], ids, as_given=True),
        lambda ids: reidlib.Dataset(reidlib.Split([[0]], ["a"]), reidlib.Split([[1], [2]], ids), as_given=True),
        lambda ids: reidlib.compat.evaluate_rank([[0, 1]], ["a"], ids, [0], [1, 1], as_given=True),
    ],
)
def test_a_warning_points_at_the_callers_line(call):
    with pytest.warns(reidlib.InputWarning, match="letter case") as caught:
        call(["a", "A"])
    assert [(warning.filename, warning.lineno) for warning in caught] == [(__file__, call.__code__.co_firstlineno)]


def test_features_that_are_spoilt_after_loading_are_still_refused():
    data = reidlib.demo()
    data.query.features[3, 0] = np.nan
    with pytest.raises(reidlib.InputError, match="NaN in row 3"):
        reidlib.Pipeline(rerank="k-reciprocal").evaluate(data)
