import numpy as np
import pytest

import reidlib
from reidlib.catalogue.thresholds import false_alarm_threshold, threshold_among


@pytest.mark.parametrize(("people", "rate", "alarms"), [(40, 0.5, 18), (100, 0.25, 22), (4, 0.5, 1)])
def test_fewer_alarms_are_allowed_among_the_part_of_the_gallery_that_stayed(people, rate, alarms):
    """Person n is always n away from the rest, so the threshold counts the strangers that it lets in."""
    gallery = reidlib.Split(np.arange(people, dtype=float)[:, None], np.arange(people))
    assert false_alarm_threshold(gallery, rate, lambda strangers, _: [strangers])[0] == alarms


def test_three_people_support_one_false_alarm_in_four():
    with pytest.warns(reidlib.InputWarning, match="3 individuals are too few.*25.00%"):
        _, remark = threshold_among(np.arange(30), 3, 0.1, 3)
    # A new stranger is nearer than the nearest of three with a chance whose distribution is 1 − (1 − x)³.
    low, high = 1 - np.array([0.975, 0.025]) ** (1 / 3)
    assert f"about 25.0% of strangers to get in (95% interval {low:.1%} to {high:.1%})" in remark


def test_only_individuals_that_the_network_has_not_seen_pass_for_strangers():
    people = np.arange(80)
    gallery = reidlib.Split(people[:, None].astype(float), people, seen=people >= 40)
    distance, remark = false_alarm_threshold(gallery, 0.5, lambda strangers, _: [strangers])
    assert distance == 18
    assert "By 40 held-out individuals" in remark
    assert "40 of 80 individuals that the network was not trained on" in remark
