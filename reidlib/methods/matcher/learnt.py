"""The learnt matcher: two small networks turn the evidence on each near pair of images into a probability.

It is transductive: an answer depends on the other queries. docs/matcher.md is its model card.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.special import expit, log_expit

from reidlib.checks.arrays import Array
from reidlib.engine.blocks import Blocks
from reidlib.engine.devices import HOST, Device
from reidlib.engine.neighbours import row_of_entries
from reidlib.methods.matcher.evidence import (
    Evidence,
    Pairs,
    gather,
    pairs_of,
    past_the_best,
    second_opinion,
    signs_of_support,
    table,
)
from reidlib.methods.matcher.views import views_of
from reidlib.methods.method import Pool

# By name: each layer's matrix and bias, and the range of the evidence in training, beyond which it would only guess.
Network = dict[str, Array]

WEIGHTS = Path(__file__).with_name("weights-2.npz")  # the number changes with the evidence
UNLIKELY = 0.005  # the probability below which a pair is left out
CERTAIN = 30  # the log-odds of identical images
PLAIN_WEIGHT = 0.5  # against the grouped view, in the order of the unlikely pairs
MOST_CAUTION = 20  # log-odds for each unit of plain distance, at which the order is as good as the plain one


class Model(NamedTuple):
    """All that was learnt.

    Attributes
    ----------
    networks : the first and the second.
    caution : the weights of `signs_of_support`. They give the logarithm of how far a ranking leans on plain distance.
    """

    networks: list[Network]
    caution: Array


def blocks(pool: Pool) -> Blocks:
    """A likely pair's distance is −log of its probability, after caution. The others follow, by two views."""
    likely, features, places = _matched(pool, cautious=True)
    # A whole number, so that rounding seldom moves it.
    last_likely = np.ceil(max(-np.log(UNLIKELY), -log_expit(likely.data.min())))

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
    is_query = firsts < pool.queries
    views, pairs, evidence = examine(distinct.gallery, distinct.camera_codes, is_query, pool.device)

    model = read_model(WEIGHTS)
    found, evidence = weigh_twice(pairs, evidence, model.networks)
    caution = 0.0
    if cautious and not is_query.all():
        caution = min(float(np.exp(signs_of_support(evidence) @ model.caution)), MOST_CAUTION)
    likely += pairs.matrix(found - caution * past_the_best(evidence), expit(found + caution) > UNLIKELY)
    return likely, np.hstack([PLAIN_WEIGHT * views["plain"], views["grouped"]]), places


def examine(
    features: Array, cameras: Array, is_query: Array, device: Device = HOST
) -> tuple[dict[str, Array], Pairs, Evidence]:
    """The views of a pool, its near pairs, and the evidence on them."""
    views, near = views_of(features, cameras, is_query, device)
    pairs = pairs_of(near, views["plain"], cameras, is_query)
    return views, pairs, gather(pairs, views, cameras, is_query)


def weigh_twice(pairs: Pairs, evidence: Evidence, networks: list[Network]) -> tuple[Array, Evidence]:
    """The second network's log-odds, and all that it saw."""
    first, second = networks
    evidence = evidence | second_opinion(pairs, weigh(pairs, evidence, first))
    return weigh(pairs, evidence, second), evidence


def weigh(pairs: Pairs, evidence: Evidence, network: Network) -> Array:
    """The log-odds that each pair is a match."""

    def of_some(part: slice) -> Array:
        hidden = table(evidence, part).clip(network["lowest"], network["highest"])
        for layer in ("first", "second"):
            hidden = np.maximum(hidden @ network[layer] + network[f"{layer} bias"], 0)
        return hidden @ network["last"] + network["last bias"]

    return pairs.each(of_some)


@cache
def read_model(path: Path) -> Model:
    with np.load(path, allow_pickle=False) as file:
        networks = [{name[2:]: file[name] for name in file if name[0] == turn} for turn in "12"]
        return Model(networks, file["caution"])
