"""Re-ranking for queries that arrive one at a time."""

from __future__ import annotations

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_array, as_count, as_features, as_share, as_text, require_same_width
from reidlib.checks.errors import require_memory
from reidlib.checks.labels import JUNK, as_column, as_labels
from reidlib.data.dataset import Split
from reidlib.methods import metrics
from reidlib.methods.index.encoded import EncodedGallery
from reidlib.methods.index.file import Contents, read_index, write_index
from reidlib.methods.pool import Pool
from reidlib.neighbours.lists import nearest_columns
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.blocks import each_block, stacked
from reidlib.work.devices import using

SAMPLE = 32


class GalleryIndex:
    """A gallery whose k-reciprocal codes are computed once, so that a query costs little more than a scan.

    No answer depends on another query. A query is encoded as if it alone had joined the gallery, while the
    gallery's codes stay as they are. Up to 400 images, where one more matters, the answer is exactly that of
    `rerank` on that query alone.

    Parameters
    ----------
    gallery : array of shape (gallery, dimensions)
    k1, k2, lambda_value : default 20, 6 and 0.3
        As for `rerank`.
    metric : str or scikit-learn transformer, default "euclidean"
        As for `Pipeline`.
    train : Split, optional
        For a metric that is fitted.
    files, ids : arrays of shape (gallery,), optional
        Kept with the index, as attributes, to name its answers. An unknown file is "", and an unknown identity −1.
    device : str, optional
        As for `Pipeline`.

    Examples
    --------
    >>> index = reidlib.GalleryIndex([[0.0], [0.1], [0.2], [5.0], [5.1]], k1=2, k2=1)
    >>> index.add([[5.3]])
    >>> index.save("gallery.index")
    >>> distances, rows = reidlib.GalleryIndex.load("gallery.index").search([4.9], k=3)
    >>> rows
    array([[3, 4, 5]], dtype=int32)
    """

    def __init__(
        self,
        gallery: ArrayLike,
        k1: int = 20,
        k2: int = 6,
        lambda_value: float = 0.3,
        *,
        metric: Any = "euclidean",
        train: Split | None = None,
        files: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        device: Any = None,
    ) -> None:
        settings = as_count(k1, "k1"), as_count(k2, "k2"), as_share(lambda_value, "lambda")
        pool = Pool.checked(as_features(gallery, "gallery"), train=train)
        self.files, self.ids = _labels(files, ids, len(pool))
        self._metric, self._sample = metric, pool.gallery[:: -(-len(pool) // SAMPLE)].copy()
        self._transformer = None if metric == "euclidean" else metrics.fit_metric(metric, pool.train)
        features = self._mapped(pool.gallery)
        with using(device):
            self.encoded = EncodedGallery(FeatureSpace(features[:0], features), *settings)

    def __len__(self) -> int:
        return self.encoded.space.size

    def add(self, more: ArrayLike, *, files: ArrayLike | None = None, ids: ArrayLike | None = None) -> None:
        """Append images of shape (images, dimensions), in place. The answers become those of a fresh index on all."""
        features = self._checked(more, "added")
        new_files, new_ids = _labels(files, ids, len(features))
        self.encoded = self.encoded.joined_by(features)
        self.files = as_text([*self.files.tolist(), *new_files.tolist()])
        self.ids = as_labels([*self.ids.tolist(), *new_ids.tolist()], "ids")

    def distances(self, queries: ArrayLike) -> Array:
        """Re-ranked distances of shape (queries, gallery). One vector counts as one query."""
        features = self._checked(queries)
        return stacked(lambda: self.encoded.blocks(features), len(features), len(self), ".blocks or .search")

    def blocks(self, queries: ArrayLike) -> Iterator[Array]:
        """`distances`, a block of query rows at a time."""
        return self.encoded.blocks(self._checked(queries))

    def search(self, queries: ArrayLike, k: int) -> tuple[Array, Array]:
        """`(distances, indices)` of each query's `k` best gallery rows, best first: both of shape (queries, k)."""
        features, k = self._checked(queries), min(as_count(k, "k"), len(self))
        require_memory(16 * len(features) * k, f"{k:,} results for {len(features):,} queries", "stream with .blocks")
        found = each_block(lambda _, block: nearest_columns(block, k), self.encoded.blocks(features))
        return np.vstack([part.distances for part in found]), np.vstack([part.indices for part in found])

    def save(self, path: str | PathLike[str]) -> None:
        """Write exactly this path, without a pickle. A failure leaves an earlier file whole.

        A transformer of your own can be saved only if it is a linear map, as PCA and LDA are.
        """
        contents = Contents(self.encoded, self._metric, self._transformer, self._sample, self.files, self.ids)
        write_index(Path(path).expanduser(), contents)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> GalleryIndex:
        """Read what `save` wrote. The neighbour search is not run again."""
        index = cls.__new__(cls)
        contents = read_index(Path(path).expanduser())
        index.encoded, index._metric, index._transformer, index._sample, index.files, index.ids = contents
        return index

    def _checked(self, given: ArrayLike, name: str = "query") -> Array:
        features = as_features(np.atleast_2d(as_array(given, f"{name} features")), name)
        require_same_width(**{name: features}, gallery=self._sample)
        return self._mapped(features)

    def _mapped(self, features: Array) -> Array:
        return features if self._transformer is None else metrics.transformed(self._transformer, features)


def _labels(files: ArrayLike | None, ids: ArrayLike | None, images: int) -> tuple[Array, Array]:
    names = np.full(images, "") if files is None else as_text(as_column(files, "files", images))
    return names, np.full(images, JUNK) if ids is None else as_labels(ids, "ids", images)
