"""Train the learnt matcher: `python -m training.matcher FILE ... --left-out FILE ... [--out WEIGHTS.npz]`.

Each file is labelled features, in any layout that `reidlib evaluate` reads. If it has a training set, only that is
used, so that its test images stay unseen. Digits and synthetic sets are always added. The networks never see the
left-out files, which then show how cautious a ranking has to be.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from reidlib import Split
from reidlib.checks.arrays import Array
from reidlib.checks.labels import JUNK
from reidlib.methods.matcher.evidence import Evidence, Pairs, second_opinion, table
from reidlib.methods.matcher.learnt import WEIGHTS, Model, Network, examine, weigh
from training import sources, tasks
from training.caution import fit_caution
from training.fitting import Examples, fit

TASKS = {tasks.strangers: 1200, tasks.any_pool: 2000, tasks.search: 3000, tasks.herd: 800, tasks.large_pool: 40}
CROWDED = 7000  # images, from which a file is also a task as it stands
PULLS = 0, 0.17  # and how much stronger its features are made
PAIRS_PER_IMAGE, PAIRS_PER_QUERY, MOST_PAIRS = 2, 100, 60_000  # examples from one task
CROWDED_WEIGHT = 1.5
STRANGERS_WEIGHT = 2  # of a pool without a match, as false groups cost a user more than missed ones
QUERY_WEIGHT = 5  # of a pair with a query in it, against one within the gallery
NEAR = 3  # a pair is drawn in inverse proportion to its rank plus this
HEDGE = 1.5  # the weight of an order that the plain distance has right, against one that it has wrong


class Lesson(NamedTuple):
    """All that the training needs of a task."""

    pairs: Pairs
    evidence: Evidence
    cameras: Array
    is_query: Array
    ids: Array


def lessons_from(files: list[Split], seed: int, share: float = 1) -> Iterator[Lesson]:
    built_in = sources.digits(), sources.letters(np.random.default_rng(0))
    for draw, count in TASKS.items():
        rng = np.random.default_rng([seed, *draw.__name__.encode()])
        for _ in tqdm(range(round(share * count)), draw.__name__, disable=None):
            yield lesson_of(draw(sources.pick(files, *built_in, rng), rng))
    for source in files:
        if len(source) > CROWDED:
            for pull in PULLS:
                yield lesson_of(tasks.whole(source, pull, np.random.default_rng(seed)))


def lesson_of(task: tasks.Task) -> Lesson:
    _, pairs, evidence = examine(task.features, task.cameras, task.is_query)
    halved = {kind: np.asarray(values, np.float16) for kind, values in evidence.items()}
    return Lesson(pairs, halved, task.cameras, task.is_query, task.ids)


def train(lessons: Iterable[Lesson], seed: int) -> list[Network]:
    """The first network, and then the second, which also sees what the first made of each task."""
    rng = np.random.default_rng(seed)
    networks: list[Network] = []
    for _ in range(2):
        examples = []
        for lesson in lessons:
            evidence = lesson.evidence
            if networks:
                evidence = evidence | second_opinion(lesson.pairs, weigh(lesson.pairs, evidence, networks[0]))
            examples.append(examples_of(lesson._replace(evidence=evidence), rng))
        of_pool = np.concatenate([np.full(values.ndim or 1, not values.ndim) for values in evidence.values()])
        joined = Examples(*(np.concatenate(column) for column in zip(*examples, strict=True)))
        del examples
        networks.append(fit(joined, of_pool, seed))
    return networks


def examples_of(lesson: Lesson, rng: Generator) -> Examples:
    """Near pairs are drawn more often, true and false alike. As nearness is among the evidence, that biases nothing."""
    ends, evidence = lesson.pairs.ends, lesson.evidence
    ids, is_query = lesson.ids[ends], lesson.is_query[ends]
    is_known = (ids >= 0).any(axis=0) & (ids != JUNK).all(axis=0)
    is_match = ids[0] == ids[1]
    ranks = [
        evidence[name] for name in ("plain: rank", "adapted: rank", "grouped: rank", "first: rank") if name in evidence
    ]
    nearness = 1 / (np.expm1(np.min(ranks, axis=0), dtype=float) + NEAR)

    count = min(PAIRS_PER_IMAGE * len(lesson.ids), MOST_PAIRS)
    if len(lesson.ids) > CROWDED:
        count = round(CROWDED_WEIGHT * count)
    weight = STRANGERS_WEIGHT if is_query.all() and not (is_match & is_known).any() else 1
    interest = is_known * nearness.max(axis=0) * np.where(is_query[0], QUERY_WEIGHT, 1)
    single = _choose(interest, weight * count, rng)

    # As in the usual protocol, a query ranks gallery images, and a match from its own camera does not count.
    asks = is_query & (~is_query[::-1] | is_query.all()) & (ids >= 0) & is_known
    in_one_camera = (evidence["in one camera"] > 0) & lesson.cameras.any()
    better, worse = _contests(ends, asks & is_match & ~in_one_camera, asks & ~is_match, nearness, count, rng)
    plain = evidence["plain: distance"]
    weights = np.where(plain[better] < plain[worse], HEDGE, 1).astype(np.float32)

    def rows(chosen: Array) -> Array:
        return table(evidence, chosen).astype(np.float16, order="C")

    return Examples(rows(single), is_match[single], rows(better), rows(worse), weights)


def _contests(
    ends: Array, is_right: Array, is_wrong: Array, nearness: Array, most: int, rng: Generator
) -> tuple[Array, Array]:
    """Right pairs, and for each a wrong pair of the same query. A query counts alike however many matches it has."""
    images = ends.max() + 1
    matches = np.bincount(ends[is_right], minlength=images)
    wrong_total = np.bincount(ends[is_wrong], nearness[is_wrong], images)
    chances = is_right * nearness * (wrong_total / np.maximum(matches, 1))[ends]
    better = _choose(chances.ravel(), min(most, PAIRS_PER_QUERY * int(np.count_nonzero(matches))), rng)
    # Lay the wrong pairs end to end, query by query, each as long as it is near. Then point into the query's stretch.
    wrong = np.flatnonzero(is_wrong)[np.argsort(ends[is_wrong], kind="stable")]
    query = ends.ravel()[better]
    points = np.cumsum(wrong_total)[query] - rng.uniform(0.0001, 0.9999, len(query)) * wrong_total[query]
    worse = wrong[np.searchsorted(np.cumsum(nearness.ravel()[wrong]), points)]
    return better % ends.shape[1], worse % ends.shape[1]


def _choose(weights: Array, count: int, rng: Generator) -> Array:
    if not weights.any():
        return np.empty(0, int)
    return rng.choice(len(weights), count, p=weights / weights.sum())


def save(model: Model, path: Path) -> None:
    arrays = {
        f"{turn} {name}": part for turn, network in enumerate(model.networks, 1) for name, part in network.items()
    }
    np.savez_compressed(path, caution=model.caution, **arrays)  # type: ignore[arg-type]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--left-out", nargs="+", type=Path, metavar="FILE", required=True)
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="by default, the weights that reidlib uses")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1, help="of the usual number of tasks")
    options = parser.parse_args()
    torch.set_num_threads(1)  # so that sums are taken in one order
    with threadpool_limits(1):
        files, left_out = (
            [sources.read(path) for path in sorted(paths, key=lambda path: path.name)]
            for paths in (options.files, options.left_out)
        )
        lessons = list(lessons_from(files, options.seed, options.share))
        networks = train(lessons, options.seed)
        save(Model(networks, fit_caution(left_out, networks, options.seed, options.share)), options.out)
    print(f"Trained on {len(lessons):,} tasks, and wrote {options.out}")


if __name__ == "__main__":
    main()
