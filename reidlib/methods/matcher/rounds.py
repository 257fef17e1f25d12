"""The matcher's rounds. Each finds likely pairs and weighs them, and its probabilities shape the next one's views."""

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.special import expit

from reidlib.checks.arrays import Array
from reidlib.methods.matcher.evidence import Evidence, closeness, context, rivals_of, table
from reidlib.methods.matcher.network import Network
from reidlib.methods.matcher.pairs import Pairs
from reidlib.methods.matcher.views import LEAST_CHANCE, adapted, averaged
from reidlib.methods.steps.centring import centre
from reidlib.neighbours.graph import Graph
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.devices import HOST, Device
from reidlib.work.threads import in_parallel

NEAREST, IN_OTHER_CAMERAS = 36, 16  # each image's candidates


class Matcher:
    """Matches two or more distinct images, whose cameras are numbered from 0. A round is `gather`, then `weigh`."""

    def __init__(self, features: Array, cameras: Array, is_query: Array, device: Device = HOST) -> None:
        self.plain = centre(features.astype(np.float32))
        self.plain /= self.plain.std(dtype=np.float64) * np.sqrt(features.shape[1]) or 1
        self.is_query, self.device = is_query, device
        self.pairs, self.log_odds = Pairs(np.empty((2, 0), int), cameras), np.empty(0, np.float32)

    def gather(self) -> Evidence:
        """Choose this round's pairs, and return the evidence on them."""
        chances = expit(self.log_odds)
        matches = self.pairs.matrix(chances, chances > LEAST_CHANCE)
        self.view = adapted(self.plain, self.pairs, chances)
        views = {"plain": self.plain, "adapted": self.view}
        if chances.size:
            self.view = views["averaged"] = averaged(self.view, self.pairs, chances)
        self.pairs = self._candidates(matches)
        evidence, rivals = context(self.pairs, matches, self.is_query), rivals_of(self.pairs, self.is_query)
        for view, features in views.items():
            for name, values in closeness(self.pairs, FeatureSpace(features), rivals).items():
                evidence[f"{view}: {name}"] = values
        return evidence

    def weigh(self, evidence: Evidence, network: Network) -> None:
        self.log_odds = np.concatenate(in_parallel(lambda part: network(table(evidence, part)), self.pairs.parts))

    def _candidates(self, matches: csr_array) -> Pairs:
        """The nearest in the latest view, and whatever was likely before."""
        cameras, space = self.pairs.cameras, FeatureSpace(self.view, device=self.device)
        graph = Graph(space, NEAREST, cameras if cameras.any() else None, IN_OTHER_CAMERAS, only_lists=True)
        listed = graph.nearest.first(NEAREST + 1) + graph.other_cameras.first(IN_OTHER_CAMERAS) + matches
        ends = np.array(triu(listed + listed.T, k=1).coords)
        # A query goes first, and otherwise the more central image, so that the rows' order makes no difference.
        places = np.argsort(np.lexsort((np.linalg.norm(self.plain, axis=1), ~self.is_query)))
        return Pairs(np.where(np.less(*places[ends]), ends, ends[::-1]), cameras)
