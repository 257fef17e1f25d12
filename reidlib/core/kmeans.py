"""Searching a gallery cluster by cluster."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from reidlib.checks.arrays import Array
from reidlib.core.distances import distances
from reidlib.engine.blocks import RowBlocks, with_starts
from reidlib.engine.space import FeatureSpace

LARGEST_IN_FLOAT64 = 2**22  # numbers


class ClusterSearch:
    """k-means on the gallery; a query searches the cluster of its nearest centre.

    The next nearest clusters follow in turn. That leaves the first result as it is, defines the later
    ranks, and passes over a cluster that holds only images which scoring ignores.

    Parameters
    ----------
    gallery : array of shape (gallery, dimensions)
    clusters : int
    seed : int, default 0
    """

    def __init__(self, gallery: Array, clusters: int, seed: int = 0) -> None:
        # One flipped near-tie changes the clustering, so use float64 wherever it is cheap.
        points = gallery.astype(np.float64) if gallery.size < LARGEST_IN_FLOAT64 else gallery
        # Random seeding, since k-means++ takes far longer than the clustering itself at many clusters.
        kmeans = KMeans(min(clusters, len(gallery)), init="random", n_init=1, max_iter=20, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # duplicates leave clusters empty
            kmeans.fit(points)
        used, self.cluster_of = np.unique(kmeans.labels_, return_inverse=True)
        self.gallery, self.centres = gallery, kmeans.cluster_centers_[used]

    def blocks(self, query: Array) -> RowBlocks:
        """The place of each image's cluster in the query's order, plus a fraction that grows with distance."""
        places = distances(query, self.centres).argsort(kind="stable").argsort()
        for start, block in with_starts(FeatureSpace(query, self.gallery).blocks()):
            yield places[start : start + len(block), self.cluster_of] + block / (2 * np.float64(block.max()) or 1)

    def comparisons(self, query: Array) -> float:
        """Per query, on average: every centre, and the images of the nearest cluster."""
        nearest = distances(query, self.centres).argmin(axis=1)
        return len(self.centres) + float(np.bincount(self.cluster_of)[nearest].mean())
