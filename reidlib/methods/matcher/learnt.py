"""The learnt matcher: two small networks turn the evidence on each near pair of images into a probability.

It is transductive: an answer depends on the other queries. docs/matcher.md is its model card.
"""

from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.special import expit, log_expit

from reidlib.checks.arrays import Array
from reidlib.engine.blocks import Blocks
from reidlib.engine.neighbours import row_of_entries
from reidlib.methods.matcher.evidence import Evidence, Pairs, gather, pairs_of, second_opinion, table
from reidlib.methods.matcher.views import views_of
from reidlib.methods.method import Pool

# By name: each layer's matrix and bias, and the range of the evidence in training, beyond which it would only guess.
Network = dict[str, Array]

WEIGHTS = Path(__file__).with_name("weights-2.npz")  # the number changes with the evidence
UNLIKELY = 0.005  # the probability below which a pair is left out
CERTAIN = 30  # the log-odds of identical images
PLAIN_WEIGHT = 0.5  # against the grouped view, in the order of the unlikely pairs
CAUTION, FEW_QUERIES = 5, 30  # log-odds for each unit of plain distance; and the number of queries that halves that


def blocks(pool: Pool) -> Blocks:
    """A likely pair's distance is −log of its probability, after `_caution`. The others follow, by two views."""
    likely, features, places = _matched(pool, cautious=True)
    last_likely = max(-np.log(UNLIKELY), -log_expit(likely.data.min()))

    def with_likely(rows: slice, distances: Array) -> Array:
        found = likely[places[rows]][:, places[pool.first_gallery :]]
        distances += last_likely
        distances[row_of_entries(found), found.indices] = -log_expit(found.data)
        return distances

    return pool.moved_to(features[places]).blocks().then(with_likely)


def log_odds(pool: Pool) -> csr_array:
    """Of the likely pairs of a query and another image in the gallery."""
    likely, _, places = _matched(pool, cautious=False)
    found = likely[places[: pool.queries]][:, places[pool.first_gallery :]]
    return found if pool.first_gallery else found - CERTAIN * eye_array(*found.shape, dtype=np.float32)


def _matched(pool: Pool, cautious: bool) -> tuple[csr_array, Array, Array]:
    """Among the distinct images: the log-odds, and features for the other pairs. Then each image's place there."""
    firsts, places = pool.first_copies()
    distinct = pool.only(firsts)
    likely = CERTAIN * eye_array(len(firsts), dtype=np.float32, format="csr")
    if len(firsts) == 1:
        return likely, distinct.gallery, places
    cameras, is_query = distinct.camera_codes, firsts < pool.queries
    views, near = views_of(distinct.gallery, cameras, is_query, pool.device)
    pairs = pairs_of(near, views["plain"], cameras, is_query)
    evidence = gather(pairs, views, cameras, is_query)

    first, second = read_networks(WEIGHTS)
    evidence |= second_opinion(pairs, weigh(pairs, evidence, first))
    found = weigh(pairs, evidence, second)
    caution = _caution(pairs, found, is_query) if cautious else 0.0
    past_the_best = np.expm1(evidence["plain: past the best"][0])
    likely += pairs.matrix(found - caution * past_the_best, expit(found + caution) > UNLIKELY)
    return likely, np.hstack([PLAIN_WEIGHT * views["plain"], views["grouped"]]), places


def _caution(pairs: Pairs, found: Array, is_query: Array) -> float:
    """How far a ranking leans on the plain distance.

    With few queries, and a gallery in which no image has a match, the networks have little else to go by, and lose
    by trying. So it fades with the number of queries, and with the gallery's typical number of images of an individual.
    """
    if is_query.all():
        return 0.0
    in_gallery = ~is_query[pairs.ends[0]]
    matches = np.bincount(pairs.ends[:, in_gallery].ravel(), np.tile(expit(found[in_gallery]), 2), pairs.images)
    group_size = np.exp(np.log1p(matches[~is_query]).mean())
    return float(CAUTION / (1 + (is_query.sum() / FEW_QUERIES) ** 2) / group_size)


def weigh(pairs: Pairs, evidence: Evidence, network: Network) -> Array:
    """The log-odds that each pair is a match."""

    def of_some(part: slice) -> Array:
        hidden = table(evidence, part).clip(network["lowest"], network["highest"])
        for layer in ("first", "second"):
            hidden = np.maximum(hidden @ network[layer] + network[f"{layer} bias"], 0)
        return hidden @ network["last"] + network["last bias"]

    return pairs.each(of_some)


@cache
def read_networks(path: Path) -> list[Network]:
    with np.load(path, allow_pickle=False) as file:
        return [{name[2:]: file[name] for name in file if name[0] == turn} for turn in "12"]
