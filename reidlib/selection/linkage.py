"""Average linkage on a sparse graph, in memory linear in its links. SciPy's and scikit-learn's need every pair."""

import numpy as np
from scipy.sparse import csr_array, eye_array, triu

from reidlib.checks.arrays import Array
from reidlib.checks.labels import JUNK, shared_codes


def average_linkage(similarity: csr_array, level: float, known: Array, listed: int) -> Array:
    """Labels from 0, such that no two groups have a mean similarity above the level. Missing pairs count as 0.

    Groups with different `known` labels stay apart; −1 is none. As an image has only about `listed` pairs, a larger
    group lacks most of its own, so the mean is taken over those that it would have.
    """
    labels = np.arange(len(known))
    while True:
        links = triu(similarity, k=1)
        ends = np.array(links.coords)
        sizes, names = np.bincount(labels)[ends], highest_in(labels, known)[ends]
        means = links.data / (sizes.prod(axis=0) * np.minimum(listed / sizes.sum(axis=0), 1))
        strong = (means > level) & (np.equal(*names) | (names == JUNK).any(axis=0))
        if not strong.any():
            return labels
        # Groups that are each other's most similar all merge at once: their link is the first in which both appear.
        ordered = ends.T[strong][np.argsort(-means[strong], kind="stable")]
        _, firsts = np.unique(ordered, return_index=True)
        kept, joining = ordered[np.flatnonzero(np.bincount(firsts // 2) == 2)].T
        merged = np.arange(links.shape[0])
        merged[joining] = kept
        (merged,) = shared_codes(merged)
        members = eye_array(merged.max() + 1, format="csr")[merged]
        similarity, labels = members.T @ similarity @ members, merged[labels]


def highest_in(groups: Array, codes: Array) -> Array:
    """For each group, the highest of its members' codes."""
    highest = np.full(groups.max() + 1, JUNK)
    np.maximum.at(highest, groups, codes)
    return highest
