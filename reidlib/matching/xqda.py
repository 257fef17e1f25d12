"""XQDA, cross-view quadratic discriminant analysis (Liao, Hu, Zhu and Li, CVPR 2015)."""

from typing import Self

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, TransformerMixin

from reidlib.arrays import Array, spans
from reidlib.errors import InputError
from reidlib.labels import shared_codes


class XQDA(TransformerMixin, BaseEstimator):
    """Keep the directions in which different people differ more than one person does between cameras.

    With S and D the covariances of same-person and different-person differences, the metric is S⁻¹ − D⁻¹
    on the generalised eigenvectors of (D, S) whose eigenvalue exceeds 1. Both get `ridge` times the mean
    eigenvalue of S on their diagonal. Where no person crosses cameras, all pairs are used.
    """

    def __init__(self, ridge: float = 1.0) -> None:
        self.ridge = ridge

    def fit(self, features: Array, ids: Array, cameras: Array | None = None) -> Self:
        people = shared_codes(ids)[0]
        views = np.arange(len(ids)) if cameras is None else shared_codes(cameras)[0]
        shots = shared_codes(people * len(ids) + views)[0]
        if shots.max() == people.max():
            views = shots = np.arange(len(ids))
        if people.max() == 0 or shots.max() == people.max():
            raise InputError("xqda needs at least two training identities, and one with two images")
        self.mean_ = features.mean(axis=0)
        same, same_pairs = self._scatter(features, people, shots)
        every, all_pairs = self._scatter(features, np.zeros_like(people), views)
        within, between = same / same_pairs, (every - same) / (all_pairs - same_pairs)
        floor = self.ridge * max(np.trace(within), 1e-6 * np.trace(between)) / len(within) * np.eye(len(within))
        ratios, axes = eigh(between + floor, within + floor)
        kept = ratios >= min(1 + 1e-6, ratios.max())
        self.map_ = axes[:, kept] * np.sqrt(np.maximum(1 - 1 / ratios[kept], 1e-6))
        return self

    def transform(self, features: Array) -> Array:
        return (features - self.mean_) @ self.map_

    def _scatter(self, features: Array, groups: Array, subgroups: Array) -> tuple[Array, float]:
        """Σ (x − y)(x − y)ᵀ over the pairs in one group but not one subgroup, and their number.

        Over a group of n images that sum is n·Σxxᵀ − (Σx)(Σx)ᵀ, so no pair is ever formed.
        """
        partners = np.bincount(groups)[groups] - np.bincount(subgroups)[subgroups]
        scatter = np.zeros((features.shape[1],) * 2)
        for rows in spans(len(features), 4096):
            weighted = (features[rows] - self.mean_) * np.sqrt(partners[rows, None])
            scatter += weighted.T @ weighted
        for sign, codes in ((-1, groups), (1, subgroups)):
            members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
            for rows in spans(members.shape[0], 4096):
                sums = members[rows] @ features - members[rows].sum(axis=1)[:, None] * self.mean_
                scatter += sign * (sums.T @ sums)
        return scatter, partners.sum() / 2
