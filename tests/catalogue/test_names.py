import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

import reidlib
from reidlib import Split, identify
from reidlib.catalogue import names as held_out
from reidlib.catalogue.names import candidates


def herd(people=60, days=8, each=2, nuisance=3.0, signal=1.0, width=24):
    """Each individual on each day. A few directions vary widely from visit to visit, and can be learnt."""
    rng = np.random.default_rng(0)
    ids, day, _ = np.indices((people, days, each)).reshape(3, -1)
    visit = rng.normal(size=(people, days, width)) * np.where(np.arange(width) < 4, nuisance, 0.7)
    features = (
        signal * rng.normal(size=(people, width))[ids] + visit[ids, day] + 0.05 * rng.normal(size=(len(ids), width))
    )
    return Split(features, ids, dates=[f"2025-04-{1 + number:02}" for number in day])


def enrolled(images):
    """The known images, and those of later days, in which a third of the individuals are strangers."""
    later = images.dates > "2025-04-05"
    return images[~later & (images.ids % 3 > 0)], images[later]


def test_it_learns_where_that_helps_and_says_what_to_expect():
    known, new = enrolled(herd(120))
    names = identify(new.features, known, false_alarm=0.1)
    right, stranger = names.candidates[:, 0] == new.ids, new.ids % 3 == 0
    nearest = known.ids[cdist(new.features, known.features).argmin(axis=1)] == new.ids
    assert names.learnt
    assert right[~stranger].mean() > nearest[~stranger].mean() + 0.25
    assert names.expected == pytest.approx(right[~stranger].mean(), abs=0.06)
    assert f"about {names.expected:.0%} right on a new day" in names.summary
    assert names.probability.mean() == pytest.approx(right.mean(), abs=0.05)
    assert 0.04 < names.named[stranger].mean() < 0.15
    assert (known.ids[names.rows] == names.candidates).all()


def test_without_a_gain_it_is_the_nearest_image():
    known, new = enrolled(herd(nuisance=0.7, signal=3))
    names = identify(new.features, known)
    assert not names.learnt
    np.testing.assert_array_equal(names.rows[:, 0], cdist(new.features, known.features).argmin(axis=1))


@pytest.mark.parametrize("occasion", ["day", "track", "image"])
def test_nothing_that_checks_was_used_to_fit(occasion, monkeypatch):
    def spy(query, gallery, people, learn):
        asked, fitted = query[:, 0].astype(int), gallery[:, 0].astype(int)
        returning = asked[np.isin(known.ids[asked], known.ids[fitted])]
        assert 0 < len(returning) < len(asked)
        assert not np.isin(together[returning], together[fitted]).any()
        calls.append(learn)
        return candidates(query, gallery, people, learn)

    images, calls = herd(20), []
    features = np.column_stack([np.arange(len(images)), 50 * images.features])
    together = {"day": images.dates, "track": np.arange(len(images)) // 2, "image": np.arange(len(images))}[occasion]
    known = Split(
        features, images.ids, **({} if occasion == "image" else {occasion.replace("day", "date") + "s": together})
    )
    monkeypatch.setattr(held_out, "candidates", spy)
    assert f"on a new {occasion}" in identify(features, known).summary
    assert calls == [False] * 5 + [True] * 5


def test_one_day_for_each_individual_is_no_check_across_days():
    known = herd(20, days=1, each=6)
    assert "No days could be held out" in identify(known.features[:1], known).summary


@pytest.mark.parametrize("width", [6, 300])
def test_the_learnt_distance_follows_its_definition(width):
    images = herd(8, days=3, width=width)
    query, gallery, people = images.features[::6], np.delete(images.features, np.s_[::6], 0), np.repeat(range(8), 5)
    within = gallery - np.repeat(gallery.reshape(8, 5, -1).mean(axis=1), 5, axis=0)
    scatter = within.T @ within
    whitening = fractional_matrix_power(scatter + 2 * np.trace(scatter) / width * np.eye(width), -0.5).real
    asked, points = (normalize((part - gallery.mean(axis=0)) @ whitening) for part in (query, gallery))
    moved = normalize(points + normalize(points.reshape(8, 5, -1).mean(axis=1))[people])
    nearest = cdist(asked, moved, "sqeuclidean").reshape(8, 8, 5).min(axis=2)
    rows, distances = candidates(query, gallery, people, learn=True)
    np.testing.assert_array_equal(people[rows], nearest.argsort()[:, :5])
    np.testing.assert_allclose(distances, np.sort(nearest)[:, :5], atol=1e-4)


def test_a_track_has_the_mean_distance_of_its_images_and_tracks_keep_their_order():
    known, new = enrolled(herd(9, signal=6))
    tracks = np.arange(len(new)) // 6
    _, distances = candidates(new.features, known.features, known.ids, False, tracks)
    expected = cdist(new.features, known.features, "sqeuclidean").reshape(9, 6, -1).mean(axis=1).min(axis=1)
    np.testing.assert_allclose(distances[:, 0], expected, rtol=1e-3)
    names = identify(new.features, known, tracks=[f"visit {9 - track}" for track in tracks])
    assert names.candidates[names.named, 0].tolist() == [1, 2, 4, 5, 7, 8]


def test_an_answer_depends_on_no_other_query_and_no_junk():
    known, new = enrolled(herd(30))
    junk = np.concatenate([np.arange(10), np.arange(len(known))])
    with_junk = replace(known[junk], ids=np.append(np.full(10, -1), known.ids))
    together, alone = identify(new.features, known), identify(new.features[:1], with_junk)
    assert alone.probability == pytest.approx(together.probability[:1], abs=1e-4)
    np.testing.assert_array_equal(alone.rows, together.rows[:1] + 10)


def test_without_structure_nobody_is_named():
    known, new = enrolled(herd(signal=0))
    names = identify(new.features, known)
    assert names.expected < 0.08
    assert names.probability.mean() < 0.04
    assert not names.named.any()


@pytest.mark.parametrize(("signal", "least", "most"), [(0, 0, 0.1), (4, 0.55, 0.7)])
def test_one_image_each_gives_rough_probabilities(signal, least, most):
    images = herd(days=2, each=1, nuisance=0.7, signal=signal)
    known, new = images[::2][:40], images[1::2]
    with pytest.warns(reidlib.InputWarning, match="probabilities are rough"):
        names = identify(new.features, known)
    assert names.expected is None
    assert least <= names.named.mean() <= most
    assert (names.candidates[:, 0] == new.ids)[names.named].mean() > 0.9 or not signal


@settings(max_examples=25)
@given(st.lists(st.integers(-1, 3), min_size=2, max_size=14), st.integers(1, 3), st.booleans(), st.randoms())
def test_any_small_gallery_gets_an_answer_or_one_line(ids, values, dated, random):
    rng = np.random.default_rng(random.getrandbits(32))
    known = Split(
        rng.integers(values, size=(len(ids), 2)), ids, dates=rng.choice(["a", "b"], len(ids)) if dated else None
    )
    people = len(set(ids) - {-1})
    if people < 2:
        with pytest.raises(reidlib.InputError, match="two known individuals"):
            identify([[0, 1]], known)
        return
    with warnings.catch_warnings(action="ignore", category=reidlib.InputWarning):
        names = identify([[0, 1]], known, false_alarm=0.5)
    assert sorted(names.candidates[0]) == sorted(set(ids) - {-1})
    assert 0 <= names.probability[0] <= 1
