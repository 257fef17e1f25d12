"""Warnings about a score that is computed rightly, but probably does not mean what it seems to."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress

import numpy as np

from reidlib.checks.errors import warn
from reidlib.checks.labels import is_junk
from reidlib.core.data import Split
from reidlib.core.leaks import ONE_POOL
from reidlib.core.scores import Scores
from reidlib.core.scoring import Block, Relevance

PLACEHOLDER = re.compile(
    r"unk(nown)?|unidentified|unlabell?ed|unassigned|junk|distractors?|others?|\?+|-", re.IGNORECASE
)
FEWEST_QUERIES = 8  # fewer could look like anything by chance
PROBED_QUERIES = 64  # of each block that starts among the first `PROBED_AMONG` queries
PROBED_AMONG = 128
SAME_DISTANCE = 0.003  # as a share of the way to the next image
# An identity that dwarfs the rest has this many times the images of the next, and of the median one; and this share.
TIMES_NEXT, TIMES_MEDIAN, SHARE_OF_GALLERY = 4, 10, 0.1
FEWEST_IDENTITIES = 5
# Of the true matches' mean place in the list, from 0 to 1.
NEAR_CHANCE, CHANCE, WORSE_THAN_CHANCE = 0.4, 0.5, 0.6
SMALLEST_GALLERY = 20


def warn_of_identities(relevance: Relevance) -> None:
    """A label that stands for many individuals makes each of them a true match for the others."""
    ids = relevance.gallery.ids[~relevance.is_junk]
    asked_for = np.isin(relevance.people[1][~relevance.is_junk], relevance.people[0])
    images = Counter(map(str, ids[asked_for].tolist()))
    labels, sizes = zip(*images.most_common(), strict=True)
    if (ids == ids[0]).all() and len(relevance.query) > 1:
        warn(
            f"the gallery has only one identity, {labels[0]!r}, which makes any ranking perfect; are the labels hidden?"
        )
    suspects = list(filter(PLACEHOLDER.fullmatch, labels))
    if len(sizes) >= FEWEST_IDENTITIES:
        plausible = TIMES_NEXT * sizes[1], TIMES_MEDIAN * np.median(sizes), SHARE_OF_GALLERY * sum(sizes)
        if sizes[0] >= max(plausible):
            suspects.append(labels[0])
    if suspects:
        warn(
            f"the identity {suspects[0]!r} has {images[suspects[0]]:,} gallery images, which count as one individual; "
            "if it stands for many, label them -1, which marks junk"
        )


def warn_of_tracks(pool: Split) -> None:
    """Frames of one track are nearly copies. With cameras they are ignored, as a track has one camera."""
    if pool.tracks is not None and pool.cameras is None:
        frames = list(compress(zip(pool.ids, pool.tracks, strict=True), ~is_junk(pool.ids)))
        if len(set(frames)) < len(frames):
            warn(
                "frames of a query's own track count as matches, which flatters the score; take each track as one "
                "(--tracks, or data.averaged(tracks=True)), or let it stand for the camera (--camera-from track)"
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
        if gap > 0 and np.mean(np.abs(own - np.median(own)) < SAME_DISTANCE * min(gap, 3 * np.std(next_image))) >= 0.5:
            warn(f"each query seems to find itself in the gallery, where it counts as a match; {advice}")


def warn_of_chance(scores: Scores) -> None:
    """By chance, a match's place in the list is uniform from 0 to 1: mean 1/2, variance 1/12."""
    place = (scores.match_ranks.mean() - 0.5) / scores.gallery_size
    if place > max(WORSE_THAN_CHANCE, CHANCE + 3 / np.sqrt(12 * scores.queries)):
        warn(
            "true matches rank far worse than chance: were similarities passed as distances? "
            "If so, pass their negative, or 2 - 2 * similarity for cosines"
        )
    elif (
        place > NEAR_CHANCE
        and scores.queries >= FEWEST_QUERIES
        and scores.rank(1) < 0.5
        and scores.gallery_size >= SMALLEST_GALLERY
    ):
        warn(
            "the score is near chance. The usual causes: labels that are not in the order of the features, row numbers "
            "as identities, identities numbered differently in the two splits, or features on unequal scales"
        )
