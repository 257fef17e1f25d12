"""k-means search: a query is compared with the centres of a few clusters, and then with one cluster's images.

k-means (Lloyd, "Least Squares Quantization in PCM", 1982) looks for the centres c that minimise Σ |x − c(x)|², where
c(x) is the centre nearest to x. With G gallery images in k even clusters, a query takes k + G/k comparisons in place
of G, which is least at k = √G. The price is a miss whenever the true match lies in another cluster.
"""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from reidlib.checks.arrays import Array, as_features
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
        places = self._to_centres(query).argsort(kind="stable").argsort()  # sorting twice turns values into places
        for start, block in with_starts(FeatureSpace(query, self.gallery).blocks()):
            fraction = block.astype(np.float64) / (2 * block.max() or 1)
            yield places[start : start + len(block), self.cluster_of] + fraction

    def comparisons(self, query: Array) -> float:
        """Per query, on average: every centre, and the images of the nearest cluster."""
        nearest = self._to_centres(query).argmin(axis=1)
        return len(self.centres) + float(np.bincount(self.cluster_of)[nearest].mean())

    def _to_centres(self, query: Array) -> Array:
        return np.vstack(list(FeatureSpace(as_features(query, "query"), self.centres).blocks()))
