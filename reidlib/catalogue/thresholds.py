"""The distance at which a search should answer "nobody known", from the gallery's own identities."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, warn
from reidlib.checks.labels import is_junk
from reidlib.core.data import Split, shown_in
from reidlib.core.validation import identity_folds
from reidlib.engine.threads import progress
from reidlib.methods import metrics
from reidlib.methods.method import Pool

FOLDS = 10
ENOUGH_ALARMS = 25  # individuals expected to raise one, past which further folds add little
INTERVAL = 0.025, 0.975


class Threshold(NamedTuple):
    distance: float
    remark: str  # on the rate that it can be expected to give


def check_rate(rate: object) -> None:
    if rate is not None and not (isinstance(rate, float | np.floating) and 0 < rate < 1):
        raise InputError("the false-alarm rate must be a share between 0 and 1, such as 0.01")


def unseen_images(gallery: Split, as_given: bool) -> tuple[Array, str]:
    """Marks the labelled images on which an estimate may rest, and says so if that is not all of them.

    A network knows the individuals that it was trained on by heart, and so is right about them far too often.
    """
    is_labelled = ~is_junk(gallery.ids)
    if gallery.seen is None or not gallery.seen[is_labelled].any():
        return is_labelled, ""
    is_unseen = is_labelled & ~np.isin(gallery.ids, gallery.ids[gallery.seen])
    unseen, everybody = len(np.unique(gallery.ids[is_unseen])), len(np.unique(gallery.ids[is_labelled]))
    if unseen >= 2:
        some = f"{unseen:,} of {everybody:,} individuals"
        return is_unseen, f"These figures rest on the {some} that the network was not trained on."
    trained = f"the network was trained on {everybody - unseen:,} of the {everybody:,} known individuals"
    if not as_given:
        raise InputError(
            f"{trained}, which leaves too few to show how often it is right; "
            "add two that it has not seen, or give --as-given to accept figures that are too high"
        )
    return is_labelled, f"These figures are too high, as {trained}."


def folds_of_some(ids: Array, may_leave: Array, folds: int) -> Array:
    """`identity_folds` of the images that may be held out, and −1 for the others."""
    fold_of = np.full(len(ids), -1)
    fold_of[may_leave] = identity_folds(ids[may_leave], folds)
    return fold_of


def false_alarm_threshold(
    gallery: Split,
    rate: float,
    blocks: Callable[[Array, Array], Iterable[Array]],
    metric: str = "euclidean",
    train: Split | None = None,
    *,
    as_given: bool = False,
) -> Threshold:
    """A tenth of the identities at a time leave the gallery, and return as strangers to `blocks(queries, gallery)`.

    Those of them that are in the training set leave that too, and the metric is fitted again.
    """
    is_unseen, remark_on_seen = unseen_images(gallery, as_given)
    people = len(np.unique(gallery.ids[is_unseen]))
    if people < 2:
        raise InputError("--false-alarm needs a gallery with at least two identities; add them, or give --threshold")
    folds = min(FOLDS, people)
    fold_of = folds_of_some(gallery.ids, is_unseen, folds)
    nearest: list[float] = []
    tried = 0
    for fold in progress(range(folds), "Searching for held-out strangers"):
        strangers = fold_of == fold
        others = train and train[~shown_in(train, gallery[strangers])]
        features = metrics.mapped(metric, Pool.of(gallery, gallery, others or None))
        for block in blocks(features[strangers], features[~strangers]):
            nearest.extend(block.min(axis=1))
        tried += len(np.unique(gallery.ids[strangers]))
        if rate * tried >= ENOUGH_ALARMS:
            break
    distance, remark = threshold_among(nearest, tried, rate, folds)
    return Threshold(distance, f"{remark} {remark_on_seen}".strip())


def threshold_among(distances: ArrayLike, individuals: int, rate: float, folds: int) -> Threshold:
    """The threshold that lets in about that share of strangers, given the `distances` of held-out ones."""
    # The whole gallery gives a stranger more chances than the part that stayed, so fewer alarms are allowed here.
    ascending = np.sort(distances)
    threshold = ascending[int(rate * (1 - 1 / folds) * len(ascending))]
    # The individuals are the sample, as the images of each are much alike. They cut the range of a new stranger's
    # distance into parts that are equally likely, so the true rate has a beta distribution.
    parts = individuals + 1
    if rate * parts < 1:
        warn(f"{individuals:,} individuals are too few for so low a false-alarm rate; they support {1 / parts:.2%}")
        rate = 1 / parts
    low, high = betaincinv(rate * parts, (1 - rate) * parts, INTERVAL)
    remark = (
        f"By {individuals:,} held-out individuals, expect about {rate:.1%} of strangers to get in "
        f"(95% interval {low:.1%} to {high:.1%})."
    )
    return Threshold(float(threshold), remark)
