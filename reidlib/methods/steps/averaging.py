"""Neighbour averaging: the graph convolution of GCR (Zhang et al., arXiv 2306.08792)."""

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array, row_products, spans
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


def average_neighbours(features: Array, cameras: Array | None, near: int, across: int, device: Device = HOST) -> None:
    """Move each vector, in place, towards its `near` nearest and its `across` nearest in other cameras.

    Both counts include the image itself. The vectors come out at unit length.
    """
    to_unit_length(features)
    for _ in range(ROUNDS):
        graph = Graph(FeatureSpace(features, device=device), near - 1, cameras, across - 1, only_lists=True)
        weights = _weights(graph.nearest, near)
        if cameras is not None:
            elsewhere = _weights(graph.other_cameras.after_themselves(), across)
            weights = (1 - SHARE_ACROSS_CAMERAS) * weights + SHARE_ACROSS_CAMERAS * elsewhere
        del graph  # with its copy of the features
        mix(features, weights)


def mix(features: Array, weights: csr_array) -> None:
    """In place: each row becomes a weighted sum of rows, at unit length."""

    def mix_columns(columns: slice) -> None:  # a slice at a time spares a second copy of the features
        features[:, columns] = weights @ features[:, columns]

    in_parallel(mix_columns, list(spans(features.shape[1], COLUMNS)), piece_bytes=8 * COLUMNS * len(features))
    to_unit_length(features)


def to_unit_length(vectors: Array) -> None:
    def scale(rows: slice) -> None:
        part = vectors[rows]
        part /= np.maximum(np.sqrt(row_products(part, part)), np.finfo(np.float32).tiny)[:, None]

    by_rows(scale, vectors)


def _weights(neighbours: Neighbours, count: int) -> csr_array:
    return by_degrees(neighbours.first(count, np.exp((1 - neighbours.distances / 2) / TEMPERATURE)))


def by_degrees(links: csr_array) -> csr_array:
    """Divided by the roots of both images' degrees, so that hubs count less."""
    degrees = links.sum(axis=1)[row_of_entries(links)] * links.sum(axis=0)[links.indices]
    return with_data(links, links.data / np.sqrt(degrees))
