"""Re-ranking for queries that arrive one at a time.

The gallery's codes (steps 1 to 6 of `core/reranking.py`) are computed once, in an `EncodedGallery`. A query gets a code
from its distances to the gallery alone, and that is compared with theirs. `GalleryIndex` adds a metric, the images'
names, and a file.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from threading import Lock

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from reidlib.checks.arrays import (
    TINIEST,
    Array,
    as_array,
    as_count,
    as_features,
    as_share,
    as_text,
    require_same_width,
    spans,
)
from reidlib.checks.audit import audit_features
from reidlib.checks.errors import reading
from reidlib.checks.files import FilePath, Networks
from reidlib.checks.labels import JUNK, Labels, as_column, as_labels
from reidlib.checks.limits import checked_sizes, require_memory
from reidlib.core.data import Split, shown_in
from reidlib.core.reranking import (
    averaged,
    blend,
    close_sets,
    expanded,
    list_length,
    overlap,
    reciprocal_codes,
    rows_per_block,
)
from reidlib.engine.blocks import Blocks, RowBlocks, each_block, stacked
from reidlib.engine.devices import named
from reidlib.engine.neighbours import Graph, Neighbours, nearest_columns, row_of_entries, summing_to_one, with_data
from reidlib.engine.space import FeatureSpace, copied_columns, strip_height, tidy
from reidlib.methods import metrics
from reidlib.methods.index.file import Saved, checksums, read_index, write_index
from reidlib.methods.method import Pool
from reidlib.methods.metrics import Transformer

# Where a neighbourhood is much of the gallery, all codes overlap, and the Jaccard term only blurs the distance.
# So its weight grows with the gallery, and is whole from this many neighbourhoods, or from this many images.
WHOLE_FROM_NEIGHBOURHOODS = 10
WHOLE_FROM_IMAGES = 400

SAMPLE_ROWS = 32  # of the gallery's own features, which later queries are checked against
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
        metric: str | Transformer = "euclidean",
        train: Split | None = None,
        files: Labels = None,
        ids: Labels = None,
        made_by: Networks | None = None,
        device: str | None = None,
        as_given: bool = False,
    ) -> None:
        features = as_features(gallery, "gallery")
        train = Pool.checked(features, train=train, as_given=as_given, by_angle=metric in metrics.BY_ANGLE).train
        self.as_given = as_given
        learns = not isinstance(metric, str) or metrics.entry(metric).needs
        self.metric = metrics.fit_metric(metric, train) if learns else metric
        self.sample = features[:: len(features) // SAMPLE_ROWS + 1].copy()
        self.files, self.ids = _labels(files, ids, len(features))
        self.made_by = made_by
        self.learnt_from_gallery = bool(learns and train and shown_in(train, Split(features, self.ids)).any())
        self._checksums: dict[Path, list[int] | None] = {}  # of the files that this was loaded from or saved to
        space = FeatureSpace(self._under_metric(features), device=named(device))
        self.encoded = EncodedGallery(space, k1, k2, lambda_value)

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
            self._checksums[path] = write_index(path, self._saved(), self._checksums.get(path))

    @classmethod
    def load(cls, path: FilePath, *, as_given: bool = False) -> GalleryIndex:
        """Read what `save` wrote. The neighbour search is not run again. `as_given` is as for a new index."""
        path = Path(path).expanduser()
        index = cls.__new__(cls)
        index._checksums = {path.resolve(): checksums(path)}
        saved = read_index(path)
        index.metric, index.sample = saved.metric, saved.sample
        index.files, index.ids = saved.files, saved.ids
        index.made_by, index.learnt_from_gallery = saved.made_by, saved.learnt_from_gallery
        index.as_given = as_given or saved.as_given
        with reading(path):
            space = FeatureSpace.of_points(saved.points, origin=saved.origin)
            index.encoded = EncodedGallery(space, *saved.settings, searched=(saved.nearest, saved.farthest))
        return index

    def _saved(self) -> Saved:
        nearest, farthest = self.encoded.searched
        return Saved(
            points=self.encoded.space.points,
            origin=self.encoded.space.origin,
            nearest=nearest,
            farthest=farthest,
            settings=self.encoded.settings,
            metric=self.metric,
            sample=self.sample,
            files=self.files,
            ids=self.ids,
            made_by=self.made_by,
            learnt_from_gallery=self.learnt_from_gallery,
            as_given=bool(self.as_given),
        )

    def _mapped(self, given: ArrayLike, name: str = "query") -> Array:
        """Checked features, under the metric."""
        features = as_features(np.atleast_2d(as_array(given, f"{name} features")), name)
        require_same_width(**{name: features}, gallery=self.sample)
        by_angle = self.metric in metrics.BY_ANGLE
        audit_features({name: features, "gallery": self.sample}, self.as_given, by_angle=by_angle)
        return self._under_metric(features)

    def _under_metric(self, features: Array) -> Array:
        if isinstance(self.metric, str):
            return metrics.mapped(self.metric, Pool([features], len(features), 0))
        return metrics.transformed(self.metric, features)


class EncodedGallery:
    """A gallery's codes, and the distances of lone queries to it.

    `searched` is the attribute of an earlier one, of the first images. It spares the search among those.
    """

    def __init__(
        self,
        space: FeatureSpace,
        k1: int,
        k2: int,
        lambda_value: float,
        searched: tuple[Neighbours, Array] | None = None,
    ) -> None:
        self.space = space
        k1, k2, lambda_value = as_count(k1, "k1"), as_count(k2, "k2"), as_share(lambda_value, "lambda")
        self.settings = k1, k2, lambda_value
        missing = max(1 - space.size / min(WHOLE_FROM_NEIGHBOURHOODS * k1, WHOLE_FROM_IMAGES), 0)
        self._lambda = lambda_value + (1 - lambda_value) * missing
        k1, k2 = self._sizes = checked_sizes(k1, k2, space.size + 1)
        graph = Graph(space, list_length(k1, k2), earlier=searched)
        self.searched = graph.nearest, graph.farthest
        self._copies = copied_columns(space.first_copy)
        # A query is among an image's k1 nearest if it is no farther than the last of them.
        self._reach = graph.nearest.distances[:, k1] if k1 < space.size else np.full(space.size, np.inf)
        self._close = close_sets(graph, k1)
        self._codes = reciprocal_codes(graph, k1)
        self._inverted = averaged(graph, self._codes, k2).T.tocsr()

    def joined_by(self, more: Array) -> EncodedGallery:
        origin = self.space.origin
        added = (more - origin).astype(np.float32)
        space = FeatureSpace.of_points(self.space.points, added, origin=origin, device=self.space.device)
        return EncodedGallery(space, *self.settings, self.searched)

    def blocks(self, queries: Array) -> RowBlocks:
        space = self.space
        points = (queries - space.origin).astype(np.float32)
        if len(points) == 1:  # one scan of the gallery, which only BLAS's own threads can share
            return self._strip(points)
        return Blocks((len(points), space.size), strip_height(space.size), lambda rows: self._strip(points[rows]))

    def _strip(self, points: Array) -> RowBlocks:
        distances = tidy(self.space.distances_from(points), self._copies)
        farthest = distances.max(axis=1, initial=TINIEST)
        codes = self._query_codes(distances, farthest)
        for rows in spans(len(points), rows_per_block(codes, self._inverted)):
            yield blend(overlap(codes[rows], self._inverted), distances[rows], farthest[rows], self._lambda)

    def _query_codes(self, distances: Array, farthest: Array) -> csr_array:
        """Steps 2 to 6, for each query as if it alone had joined the gallery."""
        k1, k2 = self._sizes
        images = self.space.size
        nearest = nearest_columns(distances, max(k1, k2))
        mutual = nearest.distances <= self._reach[nearest.indices]
        mutual[:, 0] |= ~mutual[:, :k1].any(axis=1)  # an outlier leans on its nearest image
        reciprocal = nearest.first(k1, mutual.astype(np.float32), images)
        reciprocal.eliminate_zeros()
        members = expanded(reciprocal, self._close)
        query = row_of_entries(members)
        own = summing_to_one(with_data(members, np.exp(-distances[query, members.indices] / farthest[query])))
        return summing_to_one(own + nearest.first(k2 - 1, images=images) @ self._codes)


def one_at_a_time(pool: Pool, k1: int, k2: int, lambda_value: float) -> RowBlocks:
    """The index, as a re-ranker for `Pipeline`."""
    return EncodedGallery(FeatureSpace(pool.gallery, device=pool.device), k1, k2, lambda_value).blocks(pool.query)


def nearest_in(blocks: Iterable[Array], count: int) -> tuple[Array, Array]:
    """The distances and the columns of each row's `count` nearest."""
    found = each_block(lambda _, block: nearest_columns(np.asarray(block, np.float32), count), blocks)
    return np.vstack([part.distances for part in found]), np.vstack([part.indices for part in found])


def _labels(files: Labels, ids: Labels, images: int) -> tuple[Array, Array]:
    files = np.full(images, "") if files is None else files
    ids = np.full(images, JUNK) if ids is None else ids
    return as_text(as_column(files, "files", images)), as_labels(ids, "ids", images)
