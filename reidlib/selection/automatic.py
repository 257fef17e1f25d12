"""Choosing a pipeline without the test identities."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.labels import is_junk, shared_codes
from reidlib.data.dataset import Split
from reidlib.methods import metrics
from reidlib.methods.pipeline import Pipeline, prepared, run
from reidlib.methods.pool import Pool
from reidlib.selection import validation
from reidlib.selection.estimates import camera_effect, camera_gap, signs_in
from reidlib.selection.neighbourhoods import with_neighbours
from reidlib.work.devices import named

GUIDED = "The automatic choice was designed on CUHK03, CUHK01 and Market-1501, so on those its score is optimistic."
FEWEST_TO_HOLD_OUT = 20  # training identities
MOST_TRAINING_IMAGES = 16_000
CLEAR_GAIN = 0.01  # in held-out mAP
CLEARLY_WIDER = 1.05  # times the gap between cameras
FEWEST_FOR_NEIGHBOURS = 100  # test images
CLEAR_CAMERA_EFFECT = 3  # times that of chance
MANY_COPIES = 0.02  # of the test images


@dataclass(frozen=True, repr=False)
class Choice:
    """What `auto` returns. It prints as its reasons, and the flags that repeat it.

    Attributes
    ----------
    pipeline : Pipeline
    reasons : tuple of str
    caveat : str
        A sentence to print beside its score.

    Examples
    --------
    >>> reidlib.auto([[0.0]], [[1.0], [2.0]])
    There are no cameras to tell apart, so none is centred.
    No metric is learnt, as the data has no training set.
    3 test images are too few to learn from their neighbours.
    Chosen: --metric euclidean
    """

    pipeline: Pipeline
    reasons: tuple[str, ...]
    caveat = GUIDED

    def __repr__(self) -> str:
        return "\n".join([*self.reasons, f"Chosen: {self.pipeline.flags}"])


def auto(
    query: ArrayLike,
    gallery: ArrayLike | None = None,
    query_cameras: ArrayLike | None = None,
    gallery_cameras: ArrayLike | None = None,
    train: Split | None = None,
    *,
    device: Any = None,
) -> Choice:
    """Choose a `Pipeline` for these features. The only identities that it can be given are the training set's.

    Cameras are centred unless that clearly pushes them apart. XQDA is used if it wins on held-out training
    identities. The rest follows from how well neighbours agree on their own neighbours, against chance. Where that
    shows groups of three or more images, the metric is adapted, neighbours are averaged, and the queries compete for
    gallery images. The weaker the evidence, the nearer the choice stays to the plain distance. The reasons say how
    sure it is.

    Parameters
    ----------
    query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
        Without a gallery, the queries are one pool, and their own gallery.
    query_cameras, gallery_cameras : arrays of shape (queries,) and (gallery,), optional
    train : Split, optional
    device : str, optional
        As for `Pipeline`. The chosen one keeps it.

    Returns
    -------
    Choice

    Examples
    --------
    >>> q, g = data.query, data.gallery
    >>> choice = reidlib.auto(q.features, g.features, q.cameras, g.cameras, data.train)
    >>> choice.pipeline.evaluate(data).mean_ap > reidlib.Pipeline().evaluate(data).mean_ap
    True
    """
    choice = choose(Pool.checked(query, gallery, query_cameras, gallery_cameras, train, named(device)))
    return replace(choice, pipeline=replace(choice.pipeline, device=device))


def choose(pool: Pool) -> Choice:
    distinct = pool.first_copies() == np.arange(len(pool))
    if (copies := len(pool) - distinct.sum()) > MANY_COPIES * len(pool):
        once = choose(pool.only(distinct))
        reason = f"{copies:,} images are copies of others, so each takes part once."
        return Choice(replace(once.pipeline, merge_copies=True), (reason, *once.reasons))
    pipeline, reasons = first_steps(pool)
    if len(pool) < FEWEST_FOR_NEIGHBOURS:
        reasons.append(f"{len(pool)} test images are too few to learn from their neighbours.")
    else:
        pipeline, more = with_neighbours(pipeline, pool, signs_in(prepared(pipeline, pool), pool.queries))
        reasons += more
    # With no neighbours to make up for it, centring must not add more noise than it removes.
    is_bare = pipeline.centre_cameras and not pipeline.average and pipeline.rerank != "k-reciprocal"
    if is_bare and pool.cameras is not None and camera_effect(pool.stacked(), pool.cameras) < CLEAR_CAMERA_EFFECT:
        pipeline, reasons[0] = replace(pipeline, centre_cameras=False), "The cameras differ too little to be centred."
    return Choice(pipeline, tuple(reasons))


def first_steps(pool: Pool) -> tuple[Pipeline, list[str]]:
    """Centring and the metric, and the reasons."""
    cameras, train, queries = pool.cameras, pool.train, pool.queries
    several = cameras is not None and bool(cameras.any())
    pipeline = Pipeline()
    reasons = ["There are no cameras to tell apart, so none is centred."]
    if several and cameras is not None:
        plain, centred = (
            camera_gap(prepared(Pipeline(centre_cameras=on), pool), queries, cameras) for on in (False, True)
        )
        pipeline = Pipeline(centre_cameras=centred <= CLEARLY_WIDER * plain)
        kept = "The cameras are not centred, as that would push the closest pairs across them apart."
        reasons = ["Each camera is centred." if pipeline.centre_cameras else kept]

    if missing := validation.why_not(train, FEWEST_TO_HOLD_OUT) or metrics.why_not("xqda", train):
        reasons.append(f"No metric is learnt, as {missing}.")
    elif train is not None:
        pipeline, reason = _from_training(pipeline, train)
        reasons.append(reason)
    return pipeline, reasons


def _from_training(plain: Pipeline, train: Split) -> tuple[Pipeline, str]:
    """The better metric on held-out identities, and the reason."""
    (train,) = validation.sample_people([train[~is_junk(train.ids)]], MOST_TRAINING_IMAGES)
    people = shared_codes(train.ids)[0]
    shots = np.bincount(people)
    held_people = np.random.default_rng(0).permutation(np.flatnonzero(shots > 1))[::2]
    fitting, held = train[~np.isin(people, held_people)], train[np.isin(people, held_people)]
    query, gallery = validation.split_training(held)
    held_out = Pool.of(query, gallery, fitting)

    def tried(pipeline: Pipeline) -> float:
        return validation.score((query, gallery), run(pipeline, held_out)).mean_ap

    if (plain_map := tried(plain)) >= 1 - 2 * CLEAR_GAIN or metrics.why_not("xqda", fitting):
        return plain, f"The training set is saturated ({plain_map:.1%} mAP), so no metric is learnt from it."
    learnt_map = tried(learnt := replace(plain, metric="xqda"))
    wins = learnt_map > plain_map + CLEAR_GAIN
    return learnt if wins else plain, (
        f"On held-out training identities XQDA has {learnt_map:.1%} mAP against {plain_map:.1%} without it, "
        f"so it is {'used' if wins else 'not used'}."
    )
