from dataclasses import replace

import numpy as np
import pytest

import reidlib
from reidlib.core import validation
from reidlib.core.tuning import Accuracy, Sweep, climb, leaders
from tests.simulate import simulate


def test_a_sweep_scores_as_separate_runs_do(small):
    sweep = Sweep([(small.query, small.gallery)])
    for k1, k2, lambda_value in [(3, 1, 0.3), (9, 3, 0), (30, 10, 0.8)]:
        alone = reidlib.Pipeline(rerank="k-reciprocal", k1=k1, k2=k2, lambda_value=lambda_value).evaluate(small)
        assert sweep.accuracy(k1, k2, lambda_value) == pytest.approx((alone.rank(1), alone.mean_ap), abs=5e-4)


def test_a_climb_goes_by_top1_and_then_by_map():
    assert climb(lambda k1, k2: Accuracy(-abs(k1 - 16), -abs(k2 - 5)), (3, 1))[-1] == (16, 5)
    assert leaders({"a": Accuracy(1, 0.5), "b": Accuracy(0.9, 1), "c": Accuracy(1, 0.5)}) == ["a", "c"]


@pytest.mark.parametrize(("per_person", "cameras"), [(2, 1), (2, 2), (3, 2), (4, 2), (20, 6)])
def test_every_validation_query_has_a_match(per_person, cameras):
    train = simulate(per_person, cameras, images=240).train
    query, gallery = validation.split_training(train)
    assert len(query) + len(gallery) == len(train)
    assert set(query.ids) == set(train.ids)
    assert validation.score((query, gallery)).skipped == 0


def test_a_training_set_from_one_camera_is_still_usable(small):
    train = replace(small.train, cameras=np.ones(len(small.train), int))
    assert validation.score(validation.split_training(train)).queries == 30


def test_only_a_saturated_training_set_is_made_harder():
    assert validation.hardening_strength(simulate(images=800).train) == 0
    train = simulate(images=800, saturated=True).train
    harder = validation.hardened(train, validation.hardening_strength(train), 0)
    assert 0.6 <= validation.score(validation.split_training(harder)).rank(1) <= 0.9


def test_a_sample_keeps_identities_whole(small):
    query, gallery = validation.sample_people([small.query, small.gallery], 100)
    assert 80 <= len(query) + len(gallery) <= 100
    assert len(query) + len(gallery) == 8 * len(set(query.ids))


def test_hardening_works_without_cameras():
    train = replace(simulate(images=800, saturated=True).train, cameras=None)
    harder = validation.hardened(train, validation.hardening_strength(train), 0)
    assert 0.6 <= validation.score(validation.split_training(harder)).rank(1) <= 0.9


def test_a_sample_keeps_distractors_in_proportion(small):
    gallery = small.gallery[np.arange(2180) % 180]
    gallery.ids[180:] = -2
    kept = validation.sample_people([small.query, gallery], 1120)[1]
    assert np.sum(kept.ids == -2) == pytest.approx(1000, rel=0.1)


def test_tune_finds_the_best_setting_of_separate_runs(small):
    def accuracy(k1, k2, lambda_value=0.3):
        scores = reidlib.Pipeline(rerank="k-reciprocal", k1=k1, k2=k2, lambda_value=lambda_value).evaluate(small)
        return round(scores.rank(1), 9), scores.mean_ap

    tuning = reidlib.tune(small.query, small.gallery, grid=[[30, 7], [1, 3]])
    assert list(tuning.grids["as it is"]) == [(7, 1), (7, 3), (30, 1), (30, 3)]
    best = max(tuning.grids["as it is"], key=lambda sizes: accuracy(*sizes))
    assert (tuning.pipeline.k1, tuning.pipeline.k2) == best
    assert accuracy(*best, tuning.pipeline.lambda_value) == max(accuracy(*best, tenths / 10) for tenths in range(11))
    assert (tuning.hardening, tuning.ties, tuning.on_edge) == (0, 1, True)
    assert repr(tuning).endswith(tuning.pipeline.flags)


def test_tune_calls_a_tie_a_tie_and_takes_the_middling_setting():
    ids = np.repeat(np.arange(12), 4)
    split = reidlib.Split(10 * np.eye(12)[ids] + 0.01 * np.random.default_rng(0).normal(size=(48, 12)), ids)
    tuning = reidlib.tune(split[::2], split[1::2], grid=[[3, 9, 11], [1, 3]])
    assert (tuning.ties, tuning.pipeline.flags) == (
        6,
        "--metric euclidean --rerank k-reciprocal --k1 9 --k2 3 --lambda 0.3",
    )
    assert "no optimum" in repr(tuning)
    assert list(reidlib.tune(split, grid=[[3], [1]]).grids) == ["as it is", "made harder"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda data: {"validation": None}, "no training set"),
        (lambda data: {"validation": data}, "takes a Split"),
        (lambda data: {"validation": data.train[:3]}, "fewer than 4 identities"),
        (lambda data: {"validation": data.train, "grid": [[0, 5], [1]]}, "each k1 and k2 must be a whole number"),
        (lambda data: {"validation": data.train, "grid": [[5], []]}, "two lists"),
        (lambda data: {"validation": data.train, "grid": [5, 1]}, "two lists"),
    ],
)
def test_tune_refuses_in_one_line(small, arguments, cause):
    with pytest.raises(reidlib.InputError, match=cause):
        reidlib.tune(**arguments(small))


@pytest.mark.parametrize(("people", "folds"), [(4, 2), (7, 2), (10, 10), (23, 10)])
def test_folds_hold_out_whole_identities_evenly_and_never_junk(people, folds):
    ids = np.append(np.arange(people).repeat(3), [-1, -1])
    fold = validation.identity_folds(ids, folds)
    assert fold[-2:].tolist() == [-1, -1]
    by_person = fold[:-2].reshape(people, 3)
    assert (by_person == by_person[:, :1]).all()
    sizes = np.bincount(by_person[:, 0])
    assert len(sizes) == folds
    assert np.ptp(sizes) <= 1
    drawn = np.random.default_rng(0).permutation(people)[: people // 2]
    assert validation.training_half(ids).tolist() == np.isin(ids, drawn).tolist()


def test_it_tunes_on_images_that_the_network_was_trained_on(small):
    seen = replace(small.train, seen=np.ones(len(small.train), bool))
    assert reidlib.tune(seen, grid=[[9], [3]]).grids == reidlib.tune(small.train, grid=[[9], [3]]).grids
