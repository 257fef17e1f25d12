"""What the network is told about a pair: ranks, links and scaled gaps, and never a vector."""

import numpy as np
from scipy.sparse import csr_array, triu

from reidlib.checks.arrays import Array, Arrays
from reidlib.core.data import group_means
from reidlib.engine.space import FeatureSpace
from reidlib.methods.matcher.pairs import Pairs

Evidence = Arrays  # a value for the whole pool, for each pair, or for each end of each pair

SMALLEST = 1e-6  # of a squared distance, where a typical one is 2
TEMPERATURE = 0.11  # the unit of distances, as a share of the gap from the usual nearest to the mean distance
FARTHEST = 25  # units, within which float32 holds a claim
STANDING_RIVAL = 0.03  # without which an image with no rivals would claim everybody
CROWD = 16  # nearest images
MUTUAL = 3, 9  # two images that are each among the other's nearest so many make a first, rough match
LEAST_CHANCE = 0.02
FLOOR = 0.01  # under a logarithm


def gather(views: Arrays, near: csr_array, cameras: Array, is_query: Array) -> tuple[Pairs, Evidence]:
    """The pairs that are marked as `near`, and the evidence on them."""
    ends = np.array(triu(near + near.T, k=1).coords)
    # A query goes first, and otherwise the more central image, so that the rows' order makes no difference.
    places = np.argsort(np.lexsort((np.linalg.norm(views["plain"], axis=1), ~is_query)))
    pairs = Pairs(np.where(np.less(*places[ends]), ends, ends[::-1]), len(cameras))
    # An image's pairs are rivals if their other ends share a camera and a split. Such queries usually differ.
    _, rivals = np.unique(pairs.ends + len(cameras) * (2 * cameras + is_query)[pairs.ends[::-1]], return_inverse=True)
    evidence = {
        "is a query": is_query[pairs.ends],
        "in one camera": np.equal(*cameras[pairs.ends]),
        "pool's cameras": cameras.any(),
        "pool's size": np.log(len(cameras)),
    }
    for view, features in views.items():
        evidence |= _closeness(view, pairs, features, rivals.reshape(2, -1))
    for count in MUTUAL:
        is_mutual = evidence["centred: rank"].max(axis=0) < np.log(count + 0.5)
        evidence |= context(f"mutual {count}", pairs, is_mutual.astype(float))
    return pairs, evidence


def _closeness(view: str, pairs: Pairs, features: Array, rivals: Array) -> Evidence:
    """How near a pair is in one view: against what is usual in the pool, for each of its images, and for its rivals."""
    space, ends = FeatureSpace(features), pairs.ends
    distances = pairs.each(lambda part: space.pairs(*ends[:, part]))
    both, ranks = np.broadcast_to(distances, ends.shape), pairs.ranks(distances)
    nearest, usual = np.median(both[ranks == 0]), 2 * features.var(axis=0).sum() + SMALLEST
    unit = TEMPERATURE * max(usual - nearest, SMALLEST)
    crowd = group_means(both[ranks < CROWD, None], ends[ranks < CROWD]).ravel()
    claims = np.exp(((nearest - both) / unit).clip(-FARTHEST, FARTHEST))
    all_claims = np.bincount(rivals.ravel(), claims.ravel()).astype(np.float32) + STANDING_RIVAL
    return {
        f"{view}: distance": np.arcsinh((distances - nearest) / unit),
        f"{view}: past the crowd": np.arcsinh((distances - crowd[ends]) / unit),
        f"{view}: rank": np.log1p(ranks),
        f"{view}: claim": np.arcsinh(np.log(claims / all_claims[rivals])),
        f"{view}: pool's nearest": np.log(nearest / usual + FLOOR),
    }


def context(name: str, pairs: Pairs, chances: Array) -> Evidence:
    """What some rough chances say of a pair, of the images that could link it, and of the pool."""
    matches, ends = pairs.matrix(chances, chances > LEAST_CHANCE), pairs.ends
    links = pairs.each(lambda part: matches[ends[0, part]].multiply(matches[ends[1, part]]).sum(axis=1))
    sizes = 1 + matches.sum(axis=1)
    return {
        f"{name}: chance": np.log(chances + FLOOR),
        f"{name}: links": np.log(links / sizes[ends].min(axis=0) + FLOOR),
        f"{name}: group size": np.log(sizes)[ends],
        f"{name}: pool's links": np.log(links @ chances / sizes.sum() + FLOOR),
        f"{name}: pool's group size": np.log(sizes).mean(),
    }


def table(evidence: Evidence, pairs: slice | Array) -> Array:
    """The evidence on some pairs, with a row for each."""
    count = len(evidence["in one camera"][pairs])
    rows = [values[..., pairs] if values.ndim else np.full(count, values) for values in evidence.values()]
    return np.vstack(rows, dtype=np.float32).T
