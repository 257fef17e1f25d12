"""The distance at which a search should answer "nobody known", from the gallery's own identities."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betaincinv

from reidlib.checks.arrays import shuffled
from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import is_junk
from reidlib.core.data import Split, shown_in
from reidlib.engine.threads import progress
from reidlib.methods import metrics
from reidlib.methods.method import Pool

FOLDS = 10
ENOUGH_ALARMS = 25  # individuals expected to raise one, past which further folds add little
INTERVAL = 0.025, 0.975


def check_rate(rate: Any) -> None:
    if rate is not None and not (isinstance(rate, float | np.floating) and 0 < rate < 1):
        raise InputError("the false-alarm rate must be a share between 0 and 1, such as 0.01")


def false_alarm_threshold(
    gallery: Split,
    rate: float,
    blocks: Callable,
    metric: str = "euclidean",
    train: Split | None = None,
) -> tuple:
    """A tenth of the identities at a time leave the gallery, and return as strangers to `blocks(queries, gallery)`.

    Those of them that are in the training set leave that too, and the metric is fitted again.
    """
    people = shuffled(np.unique(gallery.ids[~is_junk(gallery.ids)]))
    if len(people) < 2:
        raise InputError("--false-alarm needs a gallery with at least two identities; add them, or give --threshold")
    folds = min(FOLDS, len(people))
    nearest: list = []
    tried = 0
    for leaving in progress(np.array_split(people, folds), "Searching for held-out strangers"):
        strangers = np.isin(gallery.ids, leaving)
        others = train and train[~shown_in(train, gallery[strangers])]
        features = metrics.mapped(metric, Pool.of(gallery, gallery, others or None))
        for block in blocks(features[strangers], features[~strangers]):
            nearest.extend(block.min(axis=1))
        tried += len(leaving)
        if rate * tried >= ENOUGH_ALARMS:
            break
    return threshold_among(nearest, tried, rate, folds)


def threshold_among(distances: Any, individuals: int, rate: float, folds: int) -> tuple:
    """The threshold for held-out strangers' `distances`, and a sentence on the rate that it can be expected to give."""
    # The whole gallery gives a stranger more chances than the part that stayed, so fewer alarms are allowed here.
    threshold = np.sort(distances)[int(rate * (1 - 1 / folds) * len(distances))]
    # The individuals are the sample, as the images of each are much alike. They cut the range of a new stranger's
    # distance into parts that are equally likely, so the true rate has a beta distribution.
    parts = individuals + 1
    if rate * parts < 1:
        warn(f"{individuals:,} individuals are too few for so low a false-alarm rate; they support {1 / parts:.2%}")
        rate = 1 / parts
    low, high = betaincinv(rate * parts, (1 - rate) * parts, INTERVAL)
    return float(threshold), (
        f"By {individuals:,} held-out individuals, expect about {rate:.1%} of strangers to get in "
        f"(95% interval {low:.1%} to {high:.1%})."
    )
