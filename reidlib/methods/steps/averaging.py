"""Neighbour averaging: the graph convolution of GCR (Zhang et al., arXiv 2306.08792)."""

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import TINIEST, Array, row_products, spans
from reidlib.checks.labels import Column
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.lists import Neighbours
from reidlib.neighbours.space import FeatureSpace
from reidlib.neighbours.sparse import row_of_entries, with_data
from reidlib.work.devices import HOST, Device
from reidlib.work.threads import by_rows, in_parallel

ROUNDS = 3
TEMPERATURE = 0.2
SHARE_ACROSS_CAMERAS = 0.3
COLUMNS = 64


def lists_of(features: Array, count: int, cameras: Column, elsewhere: int, device: Device) -> Graph:
    """Without cameras, all images count as in other cameras."""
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
    return by_degrees(neighbours.first(count, np.exp((1 - neighbours.distances / 2) / TEMPERATURE)))


def by_degrees(links: csr_array) -> csr_array:
    """Divided by the roots of both images' degrees, so that hubs count less."""
    degrees = links.sum(axis=1)[row_of_entries(links)] * links.sum(axis=0)[links.indices]
    return with_data(links, links.data / np.sqrt(degrees))
