"""Warnings about a score that is computed rightly, but probably does not mean what it seems to."""

import re
from collections.abc import Iterator

import numpy as np

from reidlib.checks.errors import warn
from reidlib.checks.labels import is_junk
from reidlib.data.leaks import ONE_POOL
from reidlib.scoring.relevance import Block, Relevance
from reidlib.scoring.scores import Scores

PLACEHOLDER = re.compile(
    r"unk(nown)?|unidentified|unlabell?ed|unassigned|junk|distractors?|others?|\?+|-", re.IGNORECASE
)
FEWEST_QUERIES = 8  # fewer could look like anything by chance
PROBED_QUERIES, PROBED_AMONG = 64, 128  # from a block, and from blocks that start among the first so many


def warn_of_identities(relevance: Relevance) -> None:
    """A label that stands for many individuals makes each of them a true match for the others."""
    (asking, shown), ids = relevance.people, relevance.gallery.ids
    known = np.flatnonzero(~is_junk(ids) & np.isin(shown, asking))
    _, first, sizes = np.unique(shown[known], return_index=True, return_counts=True)
    labels, order = list(map(str, ids[known[first]])), np.argsort(-sizes)
    if len(np.unique(np.delete(shown, relevance.junk))) == 1 and len(asking) > 1:
        warn(
            f"the gallery has only one identity, {labels[0]!r}, which makes any ranking perfect; are the labels hidden?"
        )
    towers = len(sizes) >= 5 and sizes[order[0]] >= max(4 * sizes[order[1]], 10 * np.median(sizes), 0.1 * len(known))
    for suspect in [n for n in order if PLACEHOLDER.fullmatch(labels[n])][:1] or order[: int(towers)]:
        warn(
            f"the identity {labels[suspect]!r} has {sizes[suspect]:,} gallery images, which count as one individual; "
            "if it stands for many, label them -1, which marks junk"
        )


def nearest_two(block: Block) -> Iterator[tuple[float, float]]:
    """For some of the first queries: the distance of the nearest match, and of the nearest other image."""
    if block.start < PROBED_AMONG and block.distances.shape[1] > 2:
        for query in np.unique(block.row)[:PROBED_QUERIES]:
            distances, matches = block.distances[query], block.column[block.row == query]
            nearest = matches[distances[matches].argmin()]
            yield distances[nearest], np.delete(distances, nearest).min()


def warn_of_own_images(found: list[tuple[float, float]], one_pool: bool) -> None:
    """Whatever the distance, an image has the same one from itself, while those of the next images vary."""
    nearest = np.array(found, np.float64).reshape(-1, 2)
    own, next_image = nearest[(nearest < np.finfo(np.float32).max).all(axis=1)].T
    if len(own) >= FEWEST_QUERIES and np.ptp(next_image) > 0:
        advice = "is each image in the pool twice?" if one_pool else ONE_POOL
        gap = np.median(next_image - own)
        if gap > 0 and np.mean(np.abs(own - np.median(own)) < 0.003 * min(gap, 3 * np.std(next_image))) >= 0.5:
            warn(f"each query seems to find itself in the gallery, where it counts as a match; {advice}")


def warn_of_chance(scores: Scores) -> None:
    """By chance, a match's place in the list is uniform from 0 to 1: mean 1/2, variance 1/12."""
    place = (scores.match_ranks.mean() - 0.5) / scores.gallery_size
    if place > max(0.6, 0.5 + 3 / np.sqrt(12 * scores.queries)):
        warn(
            "true matches rank far worse than chance: were similarities passed as distances? "
            "If so, pass their negative, or 2 - 2 * similarity for cosines"
        )
    elif place > 0.4 and scores.queries >= FEWEST_QUERIES and scores.rank(1) < 0.5 and scores.gallery_size >= 20:
        warn(
            "the score is near chance. The usual causes: labels that are not in the order of the features, row numbers "
            "as identities, identities numbered differently in the two splits, or features on unequal scales"
        )
