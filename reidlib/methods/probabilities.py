"""The matcher's probabilities, checked on labelled images where there are any."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import expit, log_expit

from reidlib.checks.arrays import Array
from reidlib.checks.labels import Labels, is_junk
from reidlib.core import validation
from reidlib.core.data import Split
from reidlib.engine.devices import named
from reidlib.engine.neighbours import with_data
from reidlib.methods import metrics
from reidlib.methods.automatic import choose_metric, halves
from reidlib.methods.matcher.learnt import log_odds
from reidlib.methods.method import Pool

MOST_CHECKED = 2000  # labelled images
TRUST = 5  # in the matcher as it is: about the number of labelled pairs that it takes to move it
UNCHECKED = "No labelled images checked the probabilities: they rest on other data, and can be confidently wrong."


def probabilities(
    query: ArrayLike,
    gallery: ArrayLike | None = None,
    query_cameras: Labels = None,
    gallery_cameras: Labels = None,
    train: Split | None = None,
    *,
    device: str | None = None,
    as_given: bool = False,
) -> csr_array:
    """The chance that a query and a gallery image show one individual, by the learnt matcher.

    Without labelled images, a probability rests on the data that the matcher was trained on, and can be confidently
    wrong: photographs that group by pose look to it just like photographs that group by individual.

    Parameters
    ----------
    query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
        Without a gallery, the queries are one pool, and their own gallery.
    query_cameras, gallery_cameras : arrays of shape (queries,) and (gallery,), optional
    train : Split, optional
        Images with identities. A metric is learnt as by `auto`, and the probabilities are lowered if they prove too
        high on these. They are never raised, as the features' network may know these images by heart.
    device : str, optional
        As for `Pipeline`.
    as_given : bool, default False
        Say that odd features are meant, such as a row that is far longer than the others.

    Returns
    -------
    scipy.sparse.csr_array of shape (queries, gallery)
        Unlikely pairs, and an image with itself, are left out.

    Examples
    --------
    >>> chances = reidlib.probabilities(data.query.features, data.gallery.features)
    >>> rows, columns = (chances > 0.9).nonzero()
    >>> bool((data.query.ids[rows] == data.gallery.ids[columns]).mean() > 0.9)
    True
    """
    pool = Pool.checked(query, gallery, query_cameras, gallery_cameras, train, named(device), as_given)
    return checked_probabilities(pool)[0]


def checked_probabilities(pool: Pool) -> tuple[csr_array, str]:
    """The probabilities, and a sentence on what they rest on."""
    metric, _ = choose_metric(pool)
    found = _log_odds(metric, pool)
    if pool.train is None or validation.why_not(pool.train):
        return with_data(found, expit(found.data)), UNCHECKED
    fitting, held = (None, pool.train) if metric == "euclidean" else halves(pool.train)
    (held,) = validation.sample_people([held[~is_junk(held.ids)]], MOST_CHECKED)
    stated = _log_odds(metric, Pool.of(held, held, fitting, pool.device)).tocoo()
    claimed = stated.data > 0  # where the network knows these images by heart, all the others are false
    slope, shift = _platt(stated.data[claimed], (held.ids[stated.row] == held.ids[stated.col])[claimed])
    lowered = expit(np.minimum(found.data, slope * found.data + shift))
    said = f"The probabilities were checked on {len(held):,} labelled images, and lowered wherever they were too high."
    return with_data(found, lowered), said


def _log_odds(metric: str, pool: Pool) -> csr_array:
    return log_odds(pool.moved_to(metrics.mapped(metric, pool)))


def _platt(stated: Array, is_right: Array) -> list[float]:
    """The slope and shift of the log-odds that best fit the outcomes, drawn towards 1 and 0."""
    from scipy.optimize import minimize  # slow to import

    def loss(line: Array) -> float:
        fitted = line[0] * stated.astype(float) + line[1]
        return TRUST * np.sum((line - [1, 0]) ** 2) - log_expit(np.where(is_right, fitted, -fitted)).sum()

    return minimize(loss, [1, 0], bounds=[(0.01, 1), (None, None)]).x.tolist()
