"""Neighbour averaging: the graph convolution of GCR (Zhang et al., arXiv 2306.08792)."""

import numpy as np
from scipy.sparse import csr_array

from reidlib.arrays import Array, spans
from reidlib.matching.graph import Graph
from reidlib.matching.jaccard import row_of_entries, with_data
from reidlib.matching.neighbours import Neighbours
from reidlib.matching.space import FeatureSpace

ROUNDS = 3
TEMPERATURE = 0.2
SHARE_ACROSS_CAMERAS = 0.3


def average_neighbours(pool: Array, cameras: Array | None, near: int, across: int) -> None:
    """Move each vector, in place, towards its `near` nearest and its `across` nearest in other cameras.

    Both counts include the image itself. The vectors come out at unit length.
    """
    to_unit_length(pool)
    for _ in range(ROUNDS):
        mixing = _mixing(pool, cameras, near, across)
        for columns in spans(pool.shape[1], 256):  # a slice at a time spares a second copy of the pool
            pool[:, columns] = mixing @ pool[:, columns]
        to_unit_length(pool)


def to_unit_length(vectors: Array) -> None:
    vectors /= np.maximum(np.sqrt(np.vecdot(vectors, vectors)), np.finfo(np.float32).tiny)[:, None]


def _mixing(pool: Array, cameras: Array | None, near: int, across: int) -> csr_array:
    graph = Graph(FeatureSpace(pool[:0], pool), max(near, across) - 1, cameras)
    overall = _weights(graph.nearest, near)
    if cameras is None:
        return overall
    elsewhere = _weights(graph.other_cameras.after_themselves(), across)
    return (1 - SHARE_ACROSS_CAMERAS) * overall + SHARE_ACROSS_CAMERAS * elsewhere


def _weights(neighbours: Neighbours, count: int) -> csr_array:
    """exp(similarity / temperature), divided by the roots of both images' degrees so that hubs count less."""
    similarity = 1 - neighbours.distances / 2
    links = neighbours.first(count, np.exp(similarity / TEMPERATURE))
    degrees = links.sum(axis=1)[row_of_entries(links)] * links.sum(axis=0)[links.indices]
    return with_data(links, links.data / np.sqrt(degrees))
