"""Choosing a pipeline without the test identities."""

from __future__ import annotations

from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from reidlib.checks.labels import Labels
from reidlib.core import validation
from reidlib.core.data import Split
from reidlib.core.validation import training_half
from reidlib.engine.devices import named
from reidlib.methods import metrics
from reidlib.methods.method import Pool
from reidlib.methods.pipeline import Pipeline, run

FEWEST_TO_HOLD_OUT = 20  # training identities
MOST_TRAINING_IMAGES = 16_000
CLEAR_GAIN = 0.01  # in held-out mAP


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
    No metric is learnt, as the data has no training set.
    The learnt matcher weighs each likely pair.
    Chosen: --metric euclidean --rerank learnt
    """

    pipeline: Pipeline
    reasons: tuple[str, ...]
    caveat = "The matcher is transductive: each query's ranking depends on the other queries."

    def __repr__(self) -> str:
        return "\n".join([*self.reasons, f"Chosen: {self.pipeline.flags}"])


def auto(
    query: ArrayLike,
    gallery: ArrayLike | None = None,
    query_cameras: Labels = None,
    gallery_cameras: Labels = None,
    train: Split | None = None,
    *,
    device: str | None = None,
    as_given: bool = False,
) -> Choice:
    """Choose a `Pipeline` for these features. The only identities that it can be given are the training set's.

    Copies are merged, XQDA is used if it wins on held-out training identities, and the learnt matcher does the rest.

    Parameters
    ----------
    query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
        Without a gallery, the queries are one pool, and their own gallery.
    query_cameras, gallery_cameras : arrays of shape (queries,) and (gallery,), optional
    train : Split, optional
    device : str, optional
        As for `Pipeline`. The chosen one keeps it.
    as_given : bool, default False
        Say that odd features are meant, such as a row that is far longer than the others.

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
    choice = choose(Pool.checked(query, gallery, query_cameras, gallery_cameras, train, named(device), as_given))
    return replace(choice, pipeline=replace(choice.pipeline, device=device))


def choose(pool: Pool) -> Choice:
    copies = len(pool) - len(pool.first_copies()[0])
    metric, reason = choose_metric(pool)
    reasons = [reason, "The learnt matcher weighs each likely pair."]
    if copies:
        reasons.insert(0, f"Identical images take part once, which leaves out {copies:,}.")
    return Choice(Pipeline(merge_copies=copies > 0, metric=metric, rerank="learnt"), tuple(reasons))


def choose_metric(pool: Pool) -> tuple[str, str]:
    """The better metric on held-out training identities, and the reason."""
    missing = validation.why_not(pool.train, FEWEST_TO_HOLD_OUT) or metrics.why_not("xqda", pool.train)
    if missing or pool.train is None:
        return "euclidean", f"No metric is learnt, as {missing}."
    fitting, held = halves(pool.train)
    problem = validation.split_training(held)

    def tried(metric: str) -> float:
        pipeline = Pipeline(metric=metric, centre_cameras=problem[0].cameras is not None)  # as the matcher will
        return validation.score(problem, run(pipeline, Pool.of(*problem, fitting, pool.device))).mean_ap

    plain = tried("euclidean")
    if plain >= 1 - 2 * CLEAR_GAIN or metrics.why_not("xqda", fitting):
        return "euclidean", f"The training set is saturated ({plain:.1%} mAP), so no metric is learnt from it."
    learnt = tried("xqda")
    metric, verdict = ("xqda", "used") if learnt > plain + CLEAR_GAIN else ("euclidean", "not used")
    return metric, (
        f"On held-out training identities XQDA has {learnt:.1%} mAP against {plain:.1%} without it, so it is {verdict}."
    )


def halves(train: Split) -> tuple[Split, Split]:
    """Identities to fit on, and others to hold out."""
    (train,) = validation.sample_people([train], MOST_TRAINING_IMAGES)
    is_fitted = training_half(train.ids)
    return train[is_fitted], train[~is_fitted]
