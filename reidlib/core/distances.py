"""The baseline: squared Euclidean distance, Σ (x − y)². It ranks a gallery just as the distance itself does."""

from __future__ import annotations

from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array
from reidlib.engine.blocks import Blocks, RowBlocks, stacked
from reidlib.engine.devices import named
from reidlib.engine.space import FeatureSpace, checked_features


def distances(
    query: ArrayLike, gallery: ArrayLike | None = None, *, device: str | None = None, as_given: bool = False
) -> Array:
    """Squared Euclidean distances.

    Parameters
    ----------
    query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
        Without a gallery, the queries are one pool, and their own gallery.
    device : str, optional
        Compute them in PyTorch, on a device such as "cuda".
    as_given : bool, default False
        Accept features that look like a slip, such as queries on another scale than the gallery.

    Returns
    -------
    float32 array of shape (queries, gallery)

    Examples
    --------
    >>> reidlib.distances([[0, 0]], [[3, 4], [1, 0]])
    array([[25.,  1.]], dtype=float32)
    """
    parts = checked_features(query, gallery, as_given)

    def blocks() -> Blocks:
        return FeatureSpace(*parts, device=named(device)).blocks()

    return stacked(blocks, len(parts[0]), len(parts[-1]), alternative="reidlib.distance_blocks")


def distance_blocks(
    query: ArrayLike, gallery: ArrayLike | None = None, *, device: str | None = None, as_given: bool = False
) -> RowBlocks:
    """`distances`, a block of query rows at a time. `evaluate` takes these in place of the matrix.

    Parameters
    ----------
    query, gallery, device, as_given
        As for `distances`.

    Returns
    -------
    iterator over float32 arrays of shape (some queries, gallery)

    Examples
    --------
    >>> blocks = reidlib.distance_blocks([[0, 0]], [[3, 4], [1, 0]])
    >>> reidlib.evaluate(blocks, query_ids=[7], gallery_ids=[7, 8]).mean_ap
    0.5
    """
    return FeatureSpace(*checked_features(query, gallery, as_given), device=named(device)).blocks()
