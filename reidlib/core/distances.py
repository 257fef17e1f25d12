"""The two commonest pipelines, as functions."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array
from reidlib.engine.blocks import RowBlocks
from reidlib.methods.pipeline import Pipeline


def distances(
    query: ArrayLike, gallery: ArrayLike | None = None, *, device: Any = None, as_given: bool = False
) -> Array:
    """Squared Euclidean distances.

    Parameters
    ----------
    query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
        Without a gallery, the queries are one pool, and their own gallery.
    device : str, optional
        As for `Pipeline`.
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
    return Pipeline(device=device).distances(query, gallery, as_given=as_given)


def distance_blocks(
    query: ArrayLike, gallery: ArrayLike | None = None, *, device: Any = None, as_given: bool = False
) -> RowBlocks:
    """`distances`, a block of query rows at a time. `evaluate` takes these in place of the matrix.

    Parameters
    ----------
    query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
        Without a gallery, the queries are one pool, and their own gallery.
    device : str, optional
        As for `Pipeline`.
    as_given : bool, default False
        Accept features that look like a slip, such as queries on another scale than the gallery.

    Returns
    -------
    iterator over float32 arrays of shape (some queries, gallery)

    Examples
    --------
    >>> blocks = reidlib.distance_blocks([[0, 0]], [[3, 4], [1, 0]])
    >>> reidlib.evaluate(blocks, query_ids=[7], gallery_ids=[7, 8]).mean_ap
    0.5
    """
    return Pipeline(device=device).blocks(query, gallery, as_given=as_given)


def rerank(
    query: ArrayLike,
    gallery: ArrayLike | None = None,
    k1: int = 20,
    k2: int = 6,
    lambda_value: float = 0.3,
    *,
    device: Any = None,
    as_given: bool = False,
) -> Array:
    """k-reciprocal re-ranked distances (Zhong et al., CVPR 2017), as the authors' Python release computes them.

    Queries are one another's neighbours, so each result depends on the whole batch; `GalleryIndex`
    answers queries independently.

    Parameters
    ----------
    query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
        Without a gallery, the queries are one pool, and their own gallery.
    k1 : int, default 20
        How many nearest images are tested for being reciprocal. A good value is near the images of one person.
    k2 : int, default 6
        How many images' codes are averaged, the image's own included.
    lambda_value : float from 0 to 1, default 0.3
        The weight of the original distance, against the Jaccard distance.
    device : str, optional
        As for `Pipeline`.
    as_given : bool, default False
        Accept features that look like a slip, such as queries on another scale than the gallery.

    Returns
    -------
    float32 array of shape (queries, gallery)

    Examples
    --------
    The group on the left is nearest, but its members have one another. Those on the right need the query, and rise.

    >>> line = [[-1.0], [-1.1], [-1.2], [-1.3], [1.05], [2.0]]
    >>> reidlib.distances([[0.0]], line).argsort()
    array([[0, 4, 1, 2, 3, 5]])
    >>> reidlib.rerank([[0.0]], line, k1=2, k2=1).argsort()
    array([[4, 0, 1, 5, 2, 3]])
    """
    pipeline = Pipeline(rerank="k-reciprocal", k1=k1, k2=k2, lambda_value=lambda_value, device=device)
    return pipeline.distances(query, gallery, as_given=as_given)


def rerank_blocks(
    query: ArrayLike,
    gallery: ArrayLike | None = None,
    k1: int = 20,
    k2: int = 6,
    lambda_value: float = 0.3,
    *,
    device: Any = None,
    as_given: bool = False,
) -> RowBlocks:
    """`rerank`, a block of query rows at a time. `evaluate` takes these in place of the matrix.

    Parameters
    ----------
    query, gallery : arrays of shape (queries, dimensions) and (gallery, dimensions)
        Without a gallery, the queries are one pool, and their own gallery.
    k1, k2, lambda_value : default 20, 6 and 0.3
        As for `rerank`.
    device : str, optional
        As for `Pipeline`.
    as_given : bool, default False
        Accept features that look like a slip, such as queries on another scale than the gallery.

    Returns
    -------
    iterator over float32 arrays of shape (some queries, gallery)

    Examples
    --------
    >>> q, g = data.query, data.gallery
    >>> blocks = reidlib.rerank_blocks(q.features, g.features, k1=9, k2=3)
    >>> reidlib.evaluate(blocks, q.ids, g.ids, q.cameras, g.cameras).queries
    200
    """
    pipeline = Pipeline(rerank="k-reciprocal", k1=k1, k2=k2, lambda_value=lambda_value, device=device)
    return pipeline.blocks(query, gallery, as_given=as_given)
