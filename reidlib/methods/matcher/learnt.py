"""The learnt matcher as a re-ranker. A likely pair's distance is −log of its probability."""

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.special import expit, log_expit

from reidlib.checks.arrays import Array
from reidlib.engine.blocks import Blocks
from reidlib.engine.neighbours import row_of_entries
from reidlib.methods.matcher import network
from reidlib.methods.matcher.evidence import gather
from reidlib.methods.matcher.views import views_of
from reidlib.methods.method import Pool

UNLIKELY = 0.005  # the probability below which a pair is left out
CERTAIN = 30  # the log-odds of identical images
PLAIN_WEIGHT = 0.5  # against the averaged view, in the order of the unlikely pairs


def blocks(pool: Pool) -> Blocks:
    """Unlikely pairs follow the likely ones, by their distance in the plain and the averaged view."""
    likely, features, places = _matched(pool)

    def with_likely(rows: slice, distances: Array) -> Array:
        found = likely[places[rows]][:, places[pool.first_gallery :]]
        distances -= np.log(UNLIKELY)
        distances[row_of_entries(found), found.indices] = -log_expit(found.data)
        return distances

    return pool.moved_to(features[places]).blocks().then(with_likely)


def log_odds(pool: Pool) -> csr_array:
    """Of the likely pairs of a query and another image in the gallery."""
    likely, _, places = _matched(pool)
    found = likely[places[: pool.queries]][:, places[pool.first_gallery :]]
    return found if pool.first_gallery else found - CERTAIN * eye_array(*found.shape, dtype=np.float32)


def _matched(pool: Pool) -> tuple[csr_array, Array, Array]:
    """Among the distinct images: the log-odds, and features for the other pairs. Then each image's place there."""
    firsts, places = pool.first_copies()
    distinct = pool.only(firsts)
    likely = CERTAIN * eye_array(len(firsts), dtype=np.float32, format="csr")
    if len(firsts) == 1:
        return likely, distinct.gallery, places
    views, near = views_of(distinct.gallery, distinct.camera_codes, pool.device)
    pairs, evidence = gather(views, near, distinct.camera_codes, firsts < pool.queries)
    first, second = network.read_networks(network.WEIGHTS)
    found = network.weigh(pairs, network.revised(pairs, evidence, first), second)
    likely += pairs.matrix(found, expit(found) > UNLIKELY)
    return likely, np.hstack([PLAIN_WEIGHT * views["plain"], views["grouped"]]), places
