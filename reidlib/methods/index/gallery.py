"""Re-ranking for queries that arrive one at a time."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_array, as_count, as_features, as_text, require_same_width
from reidlib.checks.audit import audit_features
from reidlib.checks.files import FilePath
from reidlib.checks.labels import JUNK, Labels, as_column, as_labels
from reidlib.checks.limits import require_memory
from reidlib.core.data import Split, shown_in
from reidlib.engine.blocks import RowBlocks, each_block, stacked
from reidlib.engine.devices import named
from reidlib.engine.neighbours import nearest_columns
from reidlib.engine.space import FeatureSpace
from reidlib.methods import metrics
from reidlib.methods.index.encoded import EncodedGallery
from reidlib.methods.index.file import checked_settings, checksums, read_index, write_index
from reidlib.methods.method import Pool

SAMPLE_ROWS = 32
BYTES_PER_HIT = 16
_CHANGING = Lock()  # not the index's own, which would keep it from being copied or sent to another process


class GalleryIndex:
    """A gallery whose k-reciprocal codes are computed once, so that a query costs little more than a scan.

    No answer depends on another query. A query is encoded as if it alone had joined the gallery, while the
    gallery's codes stay as they are. In a gallery of under 10·k1 images (and under 400), where a neighbourhood is much
    of it, the Jaccard term fades with the size, so a tiny one answers nearly by plain distance.
    Threads may search and add at once.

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
    made_by : optional
        The `made_by` of the data set that the features are from. `reidlib search` then embeds its queries with that
        network, and refuses another's.
    device : str, optional
        As for `Pipeline`.
    as_given : bool, default False
        Accept features that look like a slip, such as queries on another scale than the gallery.
        It holds for later queries too.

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
        files: Labels = None,
        ids: Labels = None,
        made_by: Any = None,
        device: Any = None,
        as_given: bool = False,
    ) -> None:
        settings = checked_settings(k1, k2, lambda_value)
        features = as_features(gallery, "gallery")
        train = Pool.checked(features, train=train, as_given=as_given).train
        self.as_given = as_given
        learns = not isinstance(metric, str) or metrics.entry(metric).needs
        self.metric = metrics.fit_metric(metric, train) if learns else metric
        self.sample = features[:: len(features) // SAMPLE_ROWS + 1].copy()
        self.files, self.ids = _labels(files, ids, len(features))
        self.made_by = made_by
        self.learnt_from_gallery = bool(learns and train and shown_in(train, Split(features, self.ids)).any())
        self._checksums: dict[Path, Any] = {}  # of the files that this was loaded from or saved to
        features = self._mapped(features)
        self.encoded = EncodedGallery(FeatureSpace(features, device=named(device)), *settings)

    def __len__(self) -> int:
        return self.encoded.space.size

    def add(self, more: ArrayLike, *, files: Labels = None, ids: Labels = None) -> None:
        """Append images of shape (images, dimensions), in place. The answers become those of a fresh index on all."""
        features = self._mapped(more, "added")
        new_files, new_ids = _labels(files, ids, len(features))
        with _CHANGING:
            encoded = self.encoded.joined_by(features)
            self.files = as_text([*self.files, *new_files])
            self.ids = as_labels([*self.ids, *new_ids], "ids")
            self.encoded = encoded  # last, so that a search meanwhile finds no row that has no name yet

    def distances(self, queries: ArrayLike) -> Array:
        """Re-ranked distances of shape (queries, gallery). One vector counts as one query."""
        features = self._mapped(queries)
        encoded = self.encoded  # which another thread may replace
        return stacked(lambda: encoded.blocks(features), len(features), encoded.space.size, ".blocks or .search")

    def blocks(self, queries: ArrayLike) -> RowBlocks:
        """`distances`, a block of query rows at a time."""
        return self.encoded.blocks(self._mapped(queries))

    def search(self, queries: ArrayLike, k: int) -> tuple[Array, Array]:
        """`(distances, indices)` of each query's `k` best gallery rows, best first: both of shape (queries, k)."""
        features = self._mapped(queries)
        k = min(as_count(k, "k"), len(self))
        require_memory(BYTES_PER_HIT * len(features) * k, "the list of hits", "stream with .blocks")
        return nearest_in(self.encoded.blocks(features), k)

    def save(self, path: FilePath) -> None:
        """Write exactly this path, without a pickle. A failure leaves an earlier file whole.

        A transformer of your own can be saved only if it is a linear map, as PCA and LDA are. If the file has
        changed since this index was loaded from it or saved to it, the save is refused, as it would undo that change.
        """
        path = Path(path).expanduser().resolve()
        with _CHANGING:
            self._checksums[path] = write_index(path, self, self._checksums.get(path))

    @classmethod
    def load(cls, path: FilePath) -> GalleryIndex:
        """Read what `save` wrote. The neighbour search is not run again."""
        index = cls.__new__(cls)
        path = Path(path).expanduser()
        index._checksums = {path.resolve(): checksums(path)}
        vars(index).update(read_index(path))
        return index

    def _mapped(self, given: ArrayLike, name: str = "query") -> Array:
        """Checked features, under the metric."""
        features = as_features(np.atleast_2d(as_array(given, f"{name} features")), name)
        require_same_width(**{name: features}, gallery=self.sample)
        audit_features({name: features, "gallery": self.sample}, self.as_given)
        if isinstance(self.metric, str):
            return metrics.mapped(self.metric, Pool([features], len(features), 0))
        return metrics.transformed(self.metric, features)


def nearest_in(blocks: Iterable[Array], count: int) -> tuple[Array, Array]:
    """The distances and the columns of each row's `count` nearest."""
    found = each_block(lambda _, block: nearest_columns(np.ascontiguousarray(block, np.float32), count), blocks)
    indices, distances = map(np.vstack, zip(*found, strict=True))
    return distances, indices


def _labels(files: Labels, ids: Labels, images: int) -> tuple[Array, Array]:
    files = np.full(images, "") if files is None else files
    ids = np.full(images, JUNK) if ids is None else ids
    return as_text(as_column(files, "files", images)), as_labels(ids, "ids", images)
