import re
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
from reidlib.catalogue.names import Strangers, candidates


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
    def spy(query, gallery, people, learn, *tracks, strangers=None):
        if tracks:  # the search itself, and no check
            return candidates(query, gallery, people, learn)
        asked, fitted = ((rows[:, 0] / rows[:, 1]).round().astype(int) for rows in (query, gallery))
        returning = asked[np.isin(known.ids[asked], known.ids[fitted])]
        assert 0 < len(returning) < len(asked)
        assert not np.isin(together[returning], together[fitted]).any()
        calls.append(learn)
        return candidates(query, gallery, people, learn)

    images, calls = herd(20), []
    features = np.column_stack([np.arange(len(images)), np.ones(len(images)), 50 * images.features])
    together = {"day": images.dates, "track": np.arange(len(images)) // 2, "image": np.arange(len(images))}[occasion]
    known = Split(
        features, images.ids, **({} if occasion == "image" else {occasion.replace("day", "date") + "s": together})
    )
    monkeypatch.setattr("reidlib.catalogue.names.candidates", spy)
    assert f"on a new {occasion}" in identify(features, known).summary
    assert calls == [False] * 5 + [True] * 5


def test_one_day_for_each_individual_is_no_check_across_days():
    known = herd(20, days=1, each=6)
    assert "No days could be held out" in identify(known.features[:1], known).summary


@pytest.mark.parametrize("weight", [0, 0.4])
@pytest.mark.parametrize("width", [6, 300])
def test_the_learnt_distance_follows_its_definition(width, weight):
    images = herd(8, days=3, width=width)
    query, gallery, people = images.features[::6], np.delete(images.features, np.s_[::6], 0), np.repeat(range(8), 5)
    within = gallery - np.repeat(gallery.reshape(8, 5, -1).mean(axis=1), 5, axis=0)
    spread = query - gallery.mean(axis=0)
    scatter = within.T @ within + weight * spread.T @ spread
    whitening = fractional_matrix_power(scatter + 2 * np.trace(scatter) / width * np.eye(width), -0.5).real
    asked, points = (normalize((part - gallery.mean(axis=0)) @ whitening) for part in (query, gallery))
    moved = normalize(points + normalize(points.reshape(8, 5, -1).mean(axis=1))[people])
    nearest = cdist(asked, moved, "sqeuclidean").reshape(8, 8, 5).min(axis=2)
    strangers = Strangers(query, np.full(8, weight)) if weight else None
    rows, distances = candidates(query, gallery, people, learn=True, strangers=strangers)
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


def test_candidates_and_names_at_a_false_alarm_rate_depend_on_no_other_query_and_no_junk():
    known, new = enrolled(herd(30))
    junk = np.concatenate([np.arange(10), np.arange(len(known))])
    with_junk = replace(known[junk], ids=np.append(np.full(10, -1), known.ids))
    together, apart = (
        identify(new.features, known, false_alarm=0.2),
        identify(new.features[:30], with_junk, false_alarm=0.2),
    )
    np.testing.assert_array_equal(apart.named, together.named[:30])
    np.testing.assert_array_equal(apart.rows, together.rows[:30] + 10)
    assert 0 < apart.named.sum() < 30


@pytest.mark.parametrize("share", [0, 0.25, 0.5, 0.75, 0.9])
@pytest.mark.parametrize("individuals", [10, 40])
def test_the_probabilities_follow_the_share_of_strangers(individuals, share):
    images = herd(400, nuisance=0.7, signal=0.9)
    later = images.dates > "2025-04-05"
    known, new = images[~later & (images.ids < individuals)], images[later & (images.ids < individuals / (1 - share))]
    names = identify(new.features, known)
    right = names.candidates[:, 0] == new.ids
    assert names.named.sum() > individuals
    excess = names.probability[names.named].mean() - right[names.named].mean()
    assert excess < 0.1
    assert excess > -0.1 or share == 0.9  # where it is too cautious by up to 0.2
    assert int(re.search(r"about (\d+)% of the queries", names.summary)[1]) == pytest.approx(100 * share, abs=15)


def by_heart(images, is_seen):
    """As after fine-tuning: the images that the network was trained on have drawn close to their individual's mean."""
    means = np.array([images.features[images.ids == person].mean(axis=0) for person in images.ids])
    features = np.where(is_seen[:, None], 0.7 * means + 0.3 * images.features, images.features)
    return replace(images, features=features, seen=is_seen)


def test_strangers_show_what_five_known_individuals_cannot(monkeypatch):
    def names_given(seed):
        """Two coarse traits make some strangers look like a known individual."""
        rng, ids = np.random.default_rng(seed), np.repeat(np.arange(40), 20)
        traits, changes = np.repeat([3, 0, 0.5], [2, 4, 58]), np.repeat([0.5, 4, 0.6], [2, 4, 58])
        images = Split((traits * rng.normal(size=(40, 64)))[ids] + changes * rng.normal(size=(800, 64)), ids)
        known, new = images[1:100:2], images[::2]
        names = identify(new.features, known)
        return np.column_stack([names.probability, names.candidates[:, 0] == new.ids])[names.named]

    taught = np.vstack([names_given(seed) for seed in range(8)])
    monkeypatch.setattr("reidlib.catalogue.names.MOST_STRANGERS", 0)
    untaught = np.vstack([names_given(seed) for seed in range(8)])
    assert taught[:, 0].mean() == pytest.approx(taught[:, 1].mean(), abs=0.05)
    assert taught[:, 1].mean() > untaught[:, 1].mean() + 0.05
    assert taught[:, 1].sum() > untaught[:, 1].sum()


def test_no_estimate_rests_on_individuals_that_the_network_has_seen():
    known, new = enrolled(herd(120, nuisance=0.7, signal=0.6))
    known = by_heart(known, known.ids % 2 == 0)
    names, misled = identify(new.features, known), identify(new.features, replace(known, seen=None))
    right = (names.candidates[:, 0] == new.ids)[(new.ids % 3 > 0) & (new.ids % 2 == 1)].mean()
    assert right - 0.1 < names.expected < right < misled.expected - 0.05
    assert "the 40 of 80 individuals that the network was not trained on" in names.summary


def test_a_network_that_has_seen_everybody_stops_it_unless_that_is_meant():
    known, new = enrolled(herd(9))
    known = by_heart(known, known.ids > 1)
    with pytest.raises(reidlib.InputError, match=r"trained on 5 of the 6 known individuals.*--as-given"):
        identify(new.features, known)
    assert "too high" in identify(new.features, known, as_given=True).summary


@pytest.mark.parametrize("unit", [1e13, 1e-13])
def test_the_unit_of_the_features_does_not_matter(unit):
    known, new = enrolled(herd(30))
    usual = identify(new.features, known)
    scaled = identify(new.features * unit, replace(known, features=known.features * unit))
    np.testing.assert_array_equal(scaled.candidates[:, 0], usual.candidates[:, 0])
    np.testing.assert_allclose(scaled.probability, usual.probability, atol=1e-3)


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
    assert not signal or (names.candidates[:, 0] == new.ids)[names.named].mean() > 0.9


@settings(max_examples=25)
@given(st.lists(st.integers(-1, 3), min_size=2, max_size=14), st.integers(1, 3), st.booleans(), st.randoms())
def test_any_small_gallery_gets_an_answer_or_one_line(ids, values, dated, random):
    rng = np.random.default_rng(random.getrandbits(32))
    known = Split(
        rng.integers(values, size=(len(ids), 2)),
        ids,
        dates=rng.choice(["2025-04-01", "2025-04-02"], len(ids)) if dated else None,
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
