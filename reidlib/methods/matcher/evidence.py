"""What the network is told about a pair of images: ranks, links and scaled gaps, and never a vector."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, triu

from reidlib.checks.arrays import Array, places_within, spans
from reidlib.engine.space import FeatureSpace
from reidlib.engine.threads import in_parallel

# By name: one value for the whole pool, one for each pair, or one for each end of each pair.
Evidence = dict[str, Array]

PAIRS_AT_ONCE = 2**13
SMALLEST = 1e-6  # of a squared distance, where a typical one is 2
TEMPERATURE = 0.11  # the unit of distances, as a share of the gap from the usual nearest to the mean distance
FARTHEST = 25  # units, within which float32 holds a claim
STANDING_RIVAL = 0.03  # without which an image with no rivals would claim everybody
CROWD = 16  # nearest images
MUTUAL = 3, 9  # two images that are each among the other's nearest so many make a first, rough match
GAPS = {"first gap": slice(0, 1), "early gaps": slice(1, 3), "later gaps": slice(3, 7)}  # by the rank before them
LEAST_CHANCE = 0.02
FLOOR = 0.01  # under a logarithm


class Pairs(NamedTuple):
    """The pairs that are weighed, each once. Whatever is seen from each end has the shape (2, pairs).

    Attributes
    ----------
    ends : the two images.
    sides : numbers alike an image's pairs with queries, and alike its pairs with the gallery.
    rivals : numbers alike those of them whose other ends also share a camera. Such queries usually differ.
    images : the size of the pool.
    """

    ends: Array
    sides: Array
    rivals: Array
    images: int

    def each(self, work: Callable[[slice], Array]) -> Array:
        """A value for each pair, worked out for some at a time."""
        return np.concatenate(in_parallel(work, list(spans(self.ends.shape[1], PAIRS_AT_ONCE))))

    def matrix(self, values: Array, chosen: Array) -> csr_array:
        """The chosen pairs' values, both ways round."""
        upper = csr_array((values[chosen], tuple(self.ends[:, chosen])), shape=(self.images, self.images))
        return upper + upper.T


def pairs_of(near: csr_array, plain: Array, cameras: Array, is_query: Array) -> Pairs:
    """A query goes first, and otherwise the more central image, so that the rows' order makes no difference."""
    ends = np.array(triu(near + near.T, k=1).coords)
    places = np.argsort(np.lexsort((np.linalg.norm(plain, axis=1), ~is_query)))
    ends = np.where(places[ends[0]] < places[ends[1]], ends, ends[::-1])
    others = ends[::-1]
    sides = 2 * ends + is_query[others]
    _, rivals = np.unique(sides + 2 * len(plain) * cameras[others], return_inverse=True)
    return Pairs(ends, sides, rivals.reshape(2, -1).astype(np.int32), len(plain))


def gather(pairs: Pairs, views: dict[str, Array], cameras: Array, is_query: Array) -> Evidence:
    """All that the first network sees."""
    evidence = _circumstances(pairs, views, cameras, is_query)
    for view, features in views.items():
        evidence |= _closeness(view, pairs, features)
    for count in MUTUAL:
        is_mutual = evidence["centred: rank"].max(axis=0) < np.log(count + 0.5)
        evidence |= context(f"mutual {count}", pairs, is_mutual.astype(np.float32))
    return evidence


def _circumstances(pairs: Pairs, views: dict[str, Array], cameras: Array, is_query: Array) -> Evidence:
    """How many images a camera's mean, the whitening and the rivals rest on; and how the queries differ as a whole."""
    alike = 2 * cameras + is_query
    queries = views["plain"][is_query]
    centred = views["centred"][:, :-1]
    scatter = centred.T @ centred if len(centred) > centred.shape[1] else centred @ centred.T  # the smaller will do
    return {
        "length": np.log(np.square(views["plain"]).sum(axis=1) + FLOOR)[pairs.ends],
        "is a query": is_query[pairs.ends],
        "in one camera": cameras[pairs.ends[0]] == cameras[pairs.ends[1]],
        "camera's size": np.log(np.bincount(cameras), dtype=np.float32)[cameras][pairs.ends],
        "possible rivals": np.log(np.bincount(alike)[alike], dtype=np.float32)[pairs.ends],
        "pool's cameras": cameras.any(),
        "pool's largest camera": np.bincount(cameras).max() / len(cameras),
        "pool's size": np.log(len(cameras)),
        "pool's queries": np.log(len(queries)),
        "pool's share of queries": is_query.mean(),
        "pool's offset of queries": np.log(np.square(queries.mean(axis=0)).sum() + FLOOR),
        "pool's spread of queries": np.log(queries.var(axis=0).sum() + FLOOR),
        "pool's dimensions": np.log((np.trace(scatter) ** 2 + SMALLEST) / (np.square(scatter).sum() + SMALLEST)),
        "pool's agreement on hubs": _agreement_on_hubs(queries, views["plain"][~is_query]),
    }


def _agreement_on_hubs(queries: Array, gallery: Array) -> Array:
    """About 1 if an image that is near the rest of the gallery is as near to the queries, and 0 if that is no sign."""
    if not len(gallery):
        return np.arcsinh(1)
    to_gallery, to_queries = (np.square(gallery - side.mean(axis=0)).sum(axis=1) for side in (gallery, queries))
    slope = np.mean((to_gallery - to_gallery.mean()) * to_queries) / (to_gallery.var() + SMALLEST)
    return np.arcsinh(slope)


def _closeness(view: str, pairs: Pairs, features: Array) -> Evidence:
    """How near a pair is in one view: against what is usual in the pool, for each of its images, and for its rivals."""
    space, ends = FeatureSpace(features), pairs.ends
    distances = pairs.each(lambda part: space.pairs(*ends[:, part]))
    both, ranks = np.stack([distances, distances]), ranks_within(ends, distances)
    nearest, usual = np.median(both[ranks == 0]), 2 * features.var(axis=0).sum() + SMALLEST
    unit = TEMPERATURE * max(usual - nearest, SMALLEST)

    in_crowd = ranks < CROWD
    crowd = (np.bincount(ends[in_crowd], both[in_crowd]) / np.bincount(ends[in_crowd])).astype(np.float32)
    best = np.full(2 * pairs.images, np.inf, np.float32)
    np.minimum.at(best, pairs.sides.ravel(), both.ravel())
    claims = np.exp(((nearest - distances) / unit).clip(-FARTHEST, FARTHEST))
    return {
        f"{view}: distance": np.arcsinh((distances - nearest) / unit),
        f"{view}: past the crowd": np.arcsinh((distances - crowd[ends]) / unit),
        f"{view}: past the best": np.log1p((distances - best[pairs.sides]) / unit),
        f"{view}: rank": np.log1p(ranks),
        f"{view}: claim": np.arcsinh(np.log(claims / (_sums(pairs.rivals, claims) + STANDING_RIVAL))),
        f"{view}: pool's nearest": np.log(nearest / usual + FLOOR),
        f"{view}: pool's crowd": np.log(np.median(crowd) / usual + FLOOR),
        **_gaps(view, ranks, both),
    }


def _gaps(view: str, ranks: Array, distances: Array) -> Evidence:
    """Where the images' lists jump, which shows the usual size of a group.

    Among strangers, the mean step in log-distance from the k-th nearest to the next shrinks as 1 / k. So all these
    gaps, which are k times the steps, are alike. If each individual has two images, the first stands out.
    """
    listed = ranks <= CROWD
    places = ranks[listed].astype(int)
    steps = np.diff(np.bincount(places, np.log(distances[listed] + SMALLEST)) / np.bincount(places))
    gaps = np.resize(np.maximum(steps, 0) * np.arange(1, len(steps) + 1), CROWD) + FLOOR / 10  # repeated, if too few
    relative = {name: np.log(gaps[some].mean() / gaps.mean() + 0.1) for name, some in GAPS.items()}
    return {f"{view}: pool's {name}": gap for name, gap in (relative | {"usual gap": np.log(gaps.mean())}).items()}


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


def second_opinion(pairs: Pairs, log_odds: Array) -> Evidence:
    """What the second network sees besides: what the first made of the pair, and of those around it."""
    chances = 1 / (1 + np.exp(-log_odds.clip(-FARTHEST, FARTHEST)))
    return context("first", pairs, chances) | {
        "first: log-odds": log_odds,
        "first: rank": np.log1p(ranks_within(pairs.sides, np.exp(-log_odds.clip(-FARTHEST, FARTHEST)))),
        "first: rivals' chances": np.log(np.maximum(_sums(pairs.rivals, chances) - chances, 0) + FLOOR),
    }


def signs_of_support(evidence: Evidence) -> Array:
    """How much there is to go by besides the plain distance: other queries, and other images of each individual.

    Without cameras, those may only share a background.
    """
    group_size = evidence["first: pool's group size"]
    return np.array([1, evidence["pool's queries"], group_size, group_size * evidence["pool's cameras"]])


def past_the_best(evidence: Evidence) -> Array:
    """By how many units of plain distance each pair's query has a nearer answer."""
    return np.expm1(evidence["plain: past the best"][0])


def ranks_within(groups: Array, distances: Array) -> Array:
    """For each end of each pair, its place in its group by distance, from 0."""
    # The bits of a float32 that is not negative sort as it does, so one sort orders by group and then by distance.
    keys = groups.astype(np.int64) << 32 | distances.view(np.uint32)
    ranks = np.empty(groups.shape, np.float32)
    ranks.put(np.argsort(keys, axis=None), places_within(np.bincount(groups.ravel())))
    return ranks


def _sums(groups: Array, values: Array) -> Array:
    """For each end of each pair, the sum of the values in its group."""
    return np.bincount(groups.ravel(), np.tile(values, 2)).astype(np.float32)[groups]


def table(evidence: Evidence, pairs: slice | Array) -> Array:
    """The evidence on some pairs, with a row for each."""
    count = len(evidence["in one camera"][pairs])
    rows = [values[..., pairs] if values.ndim else np.full(count, values) for values in evidence.values()]
    return np.vstack(rows, dtype=np.float32).T
