import numpy as np
import pytest

import reidlib
from reidlib.selection.thresholds import false_alarm_threshold


@pytest.mark.parametrize(("people", "rate", "alarms"), [(100, 0.5, 45), (100, 0.25, 22), (4, 0.5, 1)])
def test_fewer_alarms_are_allowed_among_the_part_of_the_gallery_that_stayed(people, rate, alarms):
    """Person n is always n away from the rest, so the threshold counts the strangers that it lets in."""
    gallery = reidlib.Split(np.arange(people, dtype=float)[:, None], np.arange(people))
    assert false_alarm_threshold(gallery, rate, lambda strangers, _: [strangers]) == alarms
