"""Several images as one: tracklets, and Market-1501's multi-query setting."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array, spans
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk, shared_codes
from reidlib.data.dataset import Dataset, Split, columns_of, distinct_splits, person_camera_codes


def by_tracks(data: Dataset) -> Dataset:
    splits = {
        name: _tracklets(split, name) for name, split in distinct_splits(data).items() if split.tracks is not None
    }
    if not splits:
        raise InputError("the data has no tracks; add query_tracks or gallery_tracks, or a track column")
    if "pool" in splits:
        splits["query"] = splits["gallery"] = splits.pop("pool")
    return replace(data, **splits)  # type: ignore[arg-type]


def track_starts(split: Split) -> Array:
    """For each image, the row of its track's first. Without tracks, its own."""
    if split.tracks is None:
        return np.arange(len(split))
    (codes,) = shared_codes(split.tracks)
    return np.unique(codes, return_index=True)[1][codes]


def multi_query(data: Dataset) -> Dataset:
    """A query keeps its own vector if it is junk, or if no image has its identity and camera."""
    source = data.multi_query or data.query
    if data.one_pool:
        raise InputError("multi-query needs queries apart from the gallery, and the data is one pool")
    if data.query.cameras is None or source.cameras is None:
        raise InputError("multi-query averages by identity and camera; add the cameras of the images to average")
    own, theirs = person_camera_codes(data.query, source)
    has_images = np.isin(own, theirs) & ~is_junk(data.query.ids)
    if not has_images.any():
        raise InputError("no multi_query image has the identity and camera of a query")
    features = data.query.features.copy()
    features[has_images] = _means(source.features, theirs)[own[has_images]]
    return replace(data, query=replace(data.query, features=features), multi_query=None)


def _tracklets(split: Split, name: str) -> Split:
    starts, columns = track_starts(split), columns_of(split)
    for field, what in {"ids": "identities", "cameras": "cameras"}.items():
        if field in columns and (mixed := np.flatnonzero(columns[field] != columns[field][starts])).size:
            track = columns["tracks"][mixed[:1]].item()
            raise InputError(f"the {name} track {track!r} has two {what}; give every track a name of its own")
    if "clothes" in columns and (columns["clothes"] != columns["clothes"][starts]).any():
        split = replace(split, clothes=None)  # a track in two outfits has no label
    firsts, groups = np.unique(starts, return_inverse=True)
    return replace(split[firsts], features=_means(split.features, groups))


def _means(features: Array, groups: Array) -> Array:
    """Summed in float64, a slice at a time so as not to hold all the features at that width."""
    members = csr_array((1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))))
    return np.hstack([(members @ features[:, part]).astype(features.dtype) for part in spans(features.shape[1], 64)])
