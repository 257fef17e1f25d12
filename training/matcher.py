"""Train the learnt matcher: `python -m training.matcher FILE ... [--out WEIGHTS.npz]`.

Each file is labelled features, in any layout that `reidlib evaluate` reads. Files whose names agree up to the first
hyphen, such as dogs-default.npz and dogs-dino.npz, are one source. Digits and synthetic sets are always added.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from reidlib import Split
from reidlib.checks.arrays import Array
from reidlib.checks.labels import JUNK
from reidlib.engine.devices import HOST
from reidlib.engine.threads import progress
from reidlib.methods.matcher.evidence import Evidence, gather, table
from reidlib.methods.matcher.network import WEIGHTS, Network, revised
from reidlib.methods.matcher.pairs import Pairs
from reidlib.methods.matcher.views import views_of
from training import sources, tasks
from training.fitting import Examples, fit

TASKS = 300  # for each source of files
BUILT_IN_TASKS = {"digits": 80, "letters": 150, "gaussian": 450}
TASKS_PER_LARGE = 25
CROWDED, WHOLE_WEIGHT = 4000, 8  # a file with more images is also a task as it stands, which counts so many times
MOST_AXES = 320  # wider features only slow the training
PAIRS_PER_IMAGE, MOST_PAIRS = 2, 12_000  # examples from one task
STRANGERS_WEIGHT = 5  # of a pool without a match, as false groups cost a user more than missed ones
NEAR = 3  # a pair is drawn in inverse proportion to its rank plus this
HEDGE = 1.3  # the weight of an order that the plain distance has right, against one that it has wrong


class Lesson(NamedTuple):
    """All that the training needs of a task."""

    pairs: Pairs
    evidence: Evidence
    cameras: Array
    is_query: Array
    ids: Array


def lessons_from(name: str, pools: list[Split], seed: int, share: float = 1) -> list[Lesson]:
    """Each source has a stream of its own, so that leaving one out does not change the others."""
    narrow, count = list(map(_narrowed, pools)), round(share * BUILT_IN_TASKS.get(name, TASKS))
    usual, lessons = np.random.default_rng([seed, *name.encode()]), []
    streams = (usual, tasks.SIZES, count), (usual.spawn(1)[0], tasks.LARGE, count // TASKS_PER_LARGE)
    for rng, sizes, numbers in streams:
        for number in progress(range(numbers), f"Drawing from {name}"):
            source = narrow[number % len(narrow)] if narrow else sources.gaussian(rng)
            lessons.append(lesson_of(tasks.draw(source, rng, sizes)))
    wholes = [lesson_of(tasks.whole(pool, np.random.default_rng(seed))) for pool in pools if len(pool) > CROWDED]
    return lessons + round(share * WHOLE_WEIGHT) * wholes


def lesson_of(task: tasks.Task) -> Lesson:
    pairs, evidence = gather(*views_of(task.features, task.cameras, HOST), task.cameras, task.is_query)
    halved = {kind: np.asarray(values, np.float16) for kind, values in evidence.items()}
    return Lesson(pairs, halved, task.cameras, task.is_query, task.ids)


def _narrowed(pool: Split) -> Split:
    if min(pool.features.shape) <= MOST_AXES:
        return pool
    axes = PCA(MOST_AXES, svd_solver="randomized", iterated_power=1, random_state=0)
    return replace(pool, features=axes.fit_transform(pool.features))


def train(lessons: list[Lesson], seed: int) -> list[Network]:
    rng = np.random.default_rng(seed)
    networks: list[Network] = []
    for _ in range(2):
        examples = []
        for lesson in lessons:
            seen = revised(lesson.pairs, lesson.evidence, networks[0]) if networks else lesson.evidence
            examples.append(_examples(lesson._replace(evidence=seen), rng))
        of_pool = np.concatenate([np.full(values.ndim or 1, not values.ndim) for values in seen.values()])
        networks.append(fit(Examples(*map(np.concatenate, zip(*examples, strict=True))), of_pool, rng))
    return networks


def _examples(lesson: Lesson, rng: Generator) -> Examples:
    """Near pairs are drawn more often, true and false alike. As nearness is among the evidence, that biases nothing."""
    (ends, _), evidence, cameras, is_query, _ = lesson
    ids = lesson.ids[ends]
    is_known, is_match = (ids >= 0).any(axis=0) & (ids != JUNK).all(axis=0), ids[0] == ids[1]
    nearness = 1 / (np.expm1(np.minimum(evidence["adapted: rank"], evidence["grouped: rank"]), dtype=float) + NEAR)
    count = min(PAIRS_PER_IMAGE * len(cameras), MOST_PAIRS)
    weight = 1 if (is_match & is_known).any() else STRANGERS_WEIGHT
    single = _choose(is_known * nearness.max(axis=0), weight * count, rng)

    # As in the usual protocol, a query ranks gallery images, and a match from its own camera does not count.
    asks = is_query[ends] & (~is_query[ends[::-1]] | is_query.all()) & (ids >= 0) & is_known
    right = asks & is_match & ~(np.equal(*cameras[ends]) & cameras.any())
    wrong = asks & ~is_match
    matches = np.bincount(ends[right], minlength=len(cameras))
    wrong_share = np.bincount(ends[wrong], nearness[wrong], len(cameras))
    better = _choose((right * nearness * (wrong_share / np.maximum(matches, 1))[ends]).ravel(), count, rng)
    false = np.flatnonzero(wrong)[np.argsort(ends[wrong], kind="stable")]
    query = ends.ravel()[better]
    targets = np.cumsum(wrong_share)[query] - rng.uniform(0.0001, 0.9999, len(query)) * wrong_share[query]
    worse = false[np.searchsorted(np.cumsum(nearness.ravel()[false]), targets)]
    better, worse = better % ends.shape[1], worse % ends.shape[1]
    plain = evidence["plain: distance"]
    weights = np.where(plain[better] < plain[worse], HEDGE, 1).astype(np.float32)
    return Examples(table(evidence, single), is_match[single], table(evidence, better), table(evidence, worse), weights)


def _choose(weights: Array, count: int, rng: Generator) -> Array:
    if not weights.any():
        return np.empty(0, int)
    return rng.choice(len(weights), count, p=weights.astype(np.float64) / weights.sum(dtype=np.float64))


def save(networks: list[Network], path: Path) -> None:
    arrays: dict[str, Any] = {}
    for turn, network in enumerate(networks, 1):
        arrays |= {f"{turn} {name}": values for name, values in network.items()}
    np.savez_compressed(path, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="by default, the weights that reidlib uses")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1, help="of the usual number of tasks")
    options = parser.parse_args()
    with threadpool_limits(1):  # so that sums are taken in one order
        pools = sources.with_built_in(options.files)
        lessons = [each for name in pools for each in lessons_from(name, pools[name], options.seed, options.share)]
        save(train(lessons, options.seed), options.out)
    print(f"Trained on {len(lessons)} tasks from {', '.join(pools)}, and wrote {options.out}")


if __name__ == "__main__":
    main()
