"""The distance at which a search should answer "nobody known", from the gallery's own identities."""

from collections.abc import Callable, Iterable

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import is_junk
from reidlib.data.dataset import Split

FOLDS = 10
ENOUGH_ALARMS = 100  # expected among the strangers, past which further folds add little


def false_alarm_threshold(gallery: Split, rate: float, blocks: Callable[[Array, Array], Iterable[Array]]) -> float:
    """A tenth of the identities at a time leave the gallery, and return as strangers to `blocks(queries, gallery)`."""
    if not 0 < rate < 1:
        raise InputError("--false-alarm must be a share between 0 and 1, such as 0.01")
    people = np.random.default_rng(0).permutation(np.unique(gallery.ids[~is_junk(gallery.ids)]))
    if len(people) < 2:
        raise InputError("--false-alarm needs a gallery with at least two identities; add them, or give --threshold")
    folds = min(FOLDS, len(people))
    nearest: list[float] = []
    for leaving in np.array_split(people, folds):
        strangers = np.isin(gallery.ids, leaving)
        for block in blocks(gallery.features[strangers], gallery.features[~strangers]):
            nearest.extend(block.min(axis=1))
        if rate * len(nearest) >= ENOUGH_ALARMS:
            break
    # The whole gallery gives a stranger more chances than the part that stayed, so fewer alarms are allowed here.
    alarms = int(rate * (1 - 1 / folds) * len(nearest))
    if not alarms:
        warn(f"{len(nearest):,} gallery images are too few to measure so low a rate; the threshold lets none in")
    return float(np.sort(nearest)[alarms])
