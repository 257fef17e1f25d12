"""Several images as one: tracklets, and Market-1501's multi-query setting."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array, spans
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk, joint_codes, shared_codes
from reidlib.data.split import Split, person_camera_codes

DIMENSIONS_AT_ONCE = 64


def track_starts(split: Split) -> Array:
    """For each image, the row of its track's first. Without tracks, its own."""
    if split.tracks is None:
        return np.arange(len(split))
    tracks = shared_codes(split.tracks)[0]
    if split.cameras is not None:  # trackers count afresh in each camera
        tracks = joint_codes(tracks, shared_codes(split.cameras)[0])
    _, firsts, tracks = np.unique(tracks, return_index=True, return_inverse=True)
    return firsts[tracks]


def mean_of_tracks(split: Split, name: str) -> Split:
    starts = track_starts(split)
    mixed = np.extract(split.ids != split.ids[starts], split.tracks).tolist()  # type: ignore[arg-type]
    if mixed:
        raise InputError(f"the {name} track {mixed[0]!r} has two identities; give every track a name of its own")
    if split.clothes is not None and (split.clothes != split.clothes[starts]).any():
        split = replace(split, clothes=None)  # a track in two outfits has no label
    firsts, groups = np.unique(starts, return_inverse=True)
    return replace(split[firsts], features=group_means(split.features, groups))


def multi_query_means(query: Split, source: Split) -> Split:
    """A query keeps its own vector if it is junk, or if no image of `source` has its identity and camera."""
    if query.cameras is None or source.cameras is None:
        raise InputError("multi-query averages by identity and camera; add the cameras of the images to average")
    own, theirs = person_camera_codes(query, source)
    has_images = np.isin(own, theirs) & ~is_junk(query.ids)
    if not has_images.any():
        raise InputError("no multi_query image has the identity and camera of a query")
    features = query.features.copy()
    features[has_images] = group_means(source.features, theirs)[own[has_images]]
    return replace(query, features=features)


def group_means(features: Array, groups: Array) -> Array:
    """Summed in float64, a slice at a time so as not to hold all the features at that width."""
    members = csr_array((1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))))
    parts = spans(features.shape[1], DIMENSIONS_AT_ONCE)
    return np.hstack([(members @ features[:, part]).astype(features.dtype) for part in parts])
