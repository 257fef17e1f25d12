"""What the network is told about a pair: ranks, links and scaled gaps, and never a vector."""

import numpy as np
from scipy.sparse import csr_array

from reidlib.checks.arrays import Array
from reidlib.checks.labels import joint_codes
from reidlib.methods.matcher.pairs import Pairs
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.threads import in_parallel

Evidence = dict[str, Array]  # a value for the whole pool, for each pair, or for each end of each pair

PROBES = 128
SMALLEST = 1e-6  # of a squared distance, where a typical one is 2
TEMPERATURE, FARTHEST = 0.11, 3  # in gaps from an image's nearest to its usual distance
STANDING_RIVAL = 0.03  # without which an image with no rivals would claim everybody
FLOOR = 0.01  # under a logarithm


def rivals_of(pairs: Pairs, is_query: Array) -> Array:
    """Numbers alike an image's pairs whose other ends share a camera and a split. Such queries usually differ."""
    kinds = 2 * pairs.cameras + is_query
    return joint_codes(pairs.ends.astype(np.int64).ravel(), kinds[pairs.ends[::-1]].ravel()).reshape(2, -1)


def closeness(pairs: Pairs, space: FeatureSpace, rivals: Array) -> Evidence:
    """How near a pair is in one view: against what is usual in the pool, for each of its images, and for its rivals."""
    distances = pairs.distances(space)
    nearest = np.full(space.size, np.inf, np.float32)
    np.minimum.at(nearest, pairs.ends.ravel(), np.tile(distances, 2))
    usual, deviation = _spread(space)
    gap = np.median(usual - nearest).clip(SMALLEST)
    scaled = (distances - np.median(nearest)) / gap
    claims = np.exp(-scaled.clip(-FARTHEST, FARTHEST) / TEMPERATURE)
    all_claims = np.bincount(rivals.ravel(), np.tile(claims, 2)).astype(np.float32) + STANDING_RIVAL
    return {
        "distance": np.arcsinh(scaled),
        "share of the usual": np.log(distances / usual[pairs.ends].mean(axis=0) + FLOOR),
        "deviations": np.arcsinh((usual[pairs.ends] - distances) / deviation[pairs.ends]),
        "past the nearest": np.arcsinh((distances - nearest[pairs.ends]) / gap),
        "rank": np.log1p(pairs.ranks(distances)),
        "claim": np.arcsinh(np.log(claims / all_claims[rivals])),
        "pool's deviations": np.arcsinh(np.median((usual - nearest) / deviation)),
    }


def context(pairs: Pairs, matches: csr_array, is_query: Array) -> Evidence:
    """The shape of the pool, and what the last round made of a pair and of the images that could link it."""

    def links(part: slice) -> Array:
        left, right = pairs.ends[:, part]
        return matches[left].multiply(matches[right]).sum(axis=1)

    chances, sizes = matches[tuple(pairs.ends)], 1 + matches.sum(axis=1)
    between_rivals = chances[pairs.in_one_camera & is_query[pairs.ends].all(axis=0)]
    return {
        "probability": np.log(chances + FLOOR),
        "links": np.log(np.concatenate(in_parallel(links, pairs.parts)) / sizes[pairs.ends].min(axis=0) + FLOOR),
        "group size": np.log(sizes)[pairs.ends],
        "is a query": is_query[pairs.ends],
        "in one camera": pairs.in_one_camera,
        "pool's cameras": pairs.cameras.any(),
        "pool's size": np.log(len(sizes)),
        "pool's group size": np.log(sizes).mean(),
        "pool's matching queries": np.log(between_rivals.sum() / is_query.sum() + FLOOR),
    }


def table(evidence: Evidence, pairs: slice | Array) -> Array:
    """The evidence on some pairs, with a row for each."""
    count = len(evidence["links"][pairs])
    rows = [values[..., pairs] if values.ndim else np.full(count, values) for values in evidence.values()]
    return np.vstack(rows, dtype=np.float32).T


def _spread(space: FeatureSpace) -> tuple[Array, Array]:
    """The mean and deviation of each image's distances. A sample, whatever the rows' order, stands for the others."""
    probes = np.argsort(space.points.sum(axis=1))[:: 1 + space.size // PROBES]
    distances = space.distances_from(space.points[probes])
    distances[np.arange(len(probes)), probes] = np.nan
    return np.nanmean(distances, axis=0).clip(SMALLEST), np.nanstd(distances, axis=0).clip(SMALLEST)
