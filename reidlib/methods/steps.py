"""Steps that move the test images' features, using their cameras and their neighbours, but no identities.

- `centre_cameras` removes what a camera adds to all its images.
- `average_neighbours` draws each vector towards its neighbours, as GCR does (Zhang et al., arXiv 2306.08792).
- `adapt` takes mutual neighbours for one person, and turns down the directions in which they differ.

All work in place, as a second copy of the features may not fit in memory.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, triu

from reidlib.checks.arrays import TINIEST, Array, row_products, spans
from reidlib.checks.labels import Column
from reidlib.engine.devices import HOST, Device
from reidlib.engine.neighbours import Graph, Neighbours, row_of_entries, with_data
from reidlib.engine.space import FeatureSpace
from reidlib.engine.threads import by_rows, in_parallel, multiply

# The mean of fewer images says more about the people in them than about the camera.
FEWEST_IMAGES = 20

ROUNDS = 3
TEMPERATURE = 0.2
SHARE_ACROSS_CAMERAS = 0.3
COLUMNS = 64  # that are mixed at a time

RIDGE = 0.1  # times the mean variance of the differences, weighted by itself so that idle axes do not dilute it
MOST_PAIRS = 50_000
PAIRS_AT_ONCE = 4096


def centre_cameras(features: Array, cameras: Array) -> Array:
    """Subtract each camera's mean, in place. Cameras with very few images take the mean of the whole pool."""
    centre(features)
    for rows in rows_by_camera(cameras):
        features[rows] = centre(features[rows])
    return features


def centre(images: Array) -> Array:
    """Subtract the mean, in place."""
    images -= images.mean(axis=0, dtype=np.float64)  # a float32 sum of many rows drifts
    return images


def rows_by_camera(cameras: Array) -> Iterator[Array]:
    """The rows of each camera that has enough images to be described."""
    for camera in np.flatnonzero(np.bincount(cameras) >= FEWEST_IMAGES):
        yield np.flatnonzero(cameras == camera)


def lists_of(features: Array, count: int, cameras: Column, elsewhere: int, device: Device) -> Graph:
    """Each image's `count` nearest, and so many `elsewhere`: in other cameras or, without cameras, anywhere."""
    return Graph(FeatureSpace(features, device=device), count, cameras, elsewhere, only_lists=True)


def average_neighbours(features: Array, cameras: Column, near: int, across: int, device: Device = HOST) -> Array:
    """Move each vector, in place, towards its `near` nearest and its `across` nearest in other cameras.

    Both counts include the image itself. The vectors come out at unit length.
    """
    to_unit_length(features)
    for _ in range(ROUNDS):
        lists = lists_of(features, near - 1, cameras, across - 1, device)
        weights = _weights(lists.nearest, near) if cameras is None else mixing(lists, near, across)
        del lists  # with its copy of the features
        mix(features, weights)
    return features


def mixing(lists: Graph, near: int, across: int) -> csr_array:
    """Each image's weights for its neighbours."""
    elsewhere = _weights(lists.other_cameras.after_themselves(), across)
    return (1 - SHARE_ACROSS_CAMERAS) * _weights(lists.nearest, near) + SHARE_ACROSS_CAMERAS * elsewhere


def mix(features: Array, weights: csr_array) -> Array:
    """In place: each row becomes a weighted sum of rows, at unit length."""

    def mix_columns(columns: slice) -> None:  # a slice at a time spares a second copy of the features
        features[:, columns] = weights @ features[:, columns]

    in_parallel(mix_columns, list(spans(features.shape[1], COLUMNS)), piece_bytes=8 * COLUMNS * len(features))
    return to_unit_length(features)


def to_unit_length(vectors: Array) -> Array:
    """In place."""

    def scale(rows: slice) -> None:
        part = vectors[rows]
        part /= np.maximum(np.sqrt(row_products(part, part)), TINIEST)[:, None]

    by_rows(scale, vectors)
    return vectors


def _weights(neighbours: Neighbours, count: int) -> csr_array:
    cosines = 1 - neighbours.distances / 2  # of unit vectors
    return by_degrees(neighbours.first(count, np.exp(cosines / TEMPERATURE)))


def by_degrees(links: csr_array) -> csr_array:
    """Divided by the roots of both images' degrees, so that hubs count less."""
    degrees = links.sum(axis=1)[row_of_entries(links)] * links.sum(axis=0)[links.indices]
    return with_data(links, links.data / np.sqrt(degrees))


def adapt(features: Array, lists: Graph, count: int) -> Array:
    """In place: whiten unit vectors by the differences of pairs that are each among the other's `count` nearest."""
    pairs = triu(lists.other_cameras.mutual(count), k=1)
    stride = max(math.ceil(pairs.nnz / MOST_PAIRS), 1)
    left, right = pairs.row[::stride], pairs.col[::stride]
    scatter = np.zeros((features.shape[1],) * 2)
    for part in spans(len(left), PAIRS_AT_ONCE):
        differences = features[left[part]] - features[right[part]]
        scatter += differences.T @ differences
    if scatter.any():
        variances, axes = np.linalg.eigh(scatter / np.trace(scatter))
        multiply(features, (axes / np.sqrt(variances + RIDGE * (variances @ variances))).astype(features.dtype))
    return to_unit_length(features)
