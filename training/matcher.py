"""Train the learnt matcher: `python -m training.matcher FILE ... [--out WEIGHTS.npz]`.

Each file is labelled features, in any layout that `reidlib evaluate` reads. Files whose names agree up to the first
hyphen, such as dogs-default.npz and dogs-dino.npz, are one source. Digits and synthetic sets are always added.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from reidlib import Split
from reidlib.checks.arrays import Array
from reidlib.methods.matcher.evidence import Evidence, table
from reidlib.methods.matcher.network import WEIGHTS, Network
from reidlib.methods.matcher.rounds import Matcher
from reidlib.work.progress import progress
from training import sources, tasks
from training.fitting import Examples, fit

ROUNDS = 3
TASKS = 120  # for each source of files
BUILT_IN_TASKS = {"digits": 25, "letters": 50, "gaussian": 90}
PAIRS_PER_IMAGE, MOST_PAIRS = 10, 2000  # examples from one task
NEAR = 3  # a pair is drawn in inverse proportion to its rank plus this
HEDGE = 2  # the weight of an order that the plain distance has right, against one that it has wrong


def draw_tasks(files: list[Path], seed: int, share: float = 1) -> dict[str, list[tasks.Task]]:
    """By source. Each source has a stream of its own, so that leaving one out does not change the others."""
    pools: dict[str, list[Split]] = {}
    for path in files:
        pools.setdefault(path.stem.split("-")[0], []).append(sources.from_file(path))
    pools["digits"] = [sources.digits()]
    pools["letters"] = [sources.letters(np.random.default_rng(seed), len(sources.LETTERS), 30)]
    drawn: dict[str, list[tasks.Task]] = {}
    for name in [*pools, "gaussian"]:
        rng = np.random.default_rng([seed, *name.encode()])
        drawn[name] = []
        for number in range(round(share * BUILT_IN_TASKS.get(name, TASKS))):
            source = sources.gaussian(rng) if name == "gaussian" else pools[name][number % len(pools[name])]
            drawn[name].append(tasks.draw(source, rng))
    return drawn


def train(drawn: list[tasks.Task], seed: int) -> list[Network]:
    """A round at a time, as each one's evidence depends on the networks before it."""
    rng = np.random.default_rng(seed)
    matchers = [Matcher(task.features, task.cameras, task.is_query) for task in drawn]
    networks = []
    for turn in range(ROUNDS):
        gathered = [matcher.gather() for matcher in progress(matchers, f"Round {turn + 1}")]
        examples = [_examples(*each, rng) for each in zip(drawn, matchers, gathered, strict=True)]
        of_pool = np.concatenate(
            [np.full(np.ndim(values) or 1, np.ndim(values) == 0) for values in gathered[0].values()]
        )
        networks.append(fit(Examples(*map(np.concatenate, zip(*examples, strict=True))), of_pool, rng))
        for matcher, found in zip(matchers, gathered, strict=True):
            matcher.weigh(found, networks[-1])
    return networks


def _examples(task: tasks.Task, matcher: Matcher, evidence: Evidence, rng: Generator) -> Examples:
    """Near pairs are drawn more often, true and false alike. As nearness is among the evidence, that biases nothing."""
    ends = matcher.pairs.ends
    ids = task.ids[ends]
    is_known, is_match = (ids >= 0).any(axis=0), ids[0] == ids[1]
    nearness = 1 / (np.expm1(evidence["adapted: rank"], dtype=float) + NEAR)
    count = min(PAIRS_PER_IMAGE * len(task.ids), MOST_PAIRS)
    single = _choose(is_known * nearness.max(axis=0), count, rng)

    # As in the usual protocol, a query ranks gallery images, and a match from its own camera does not count.
    asks = task.is_query[ends] & (~task.is_query[ends[::-1]] | task.is_query.all()) & (ids >= 0)
    right = asks & is_match & ~(matcher.pairs.in_one_camera & task.cameras.any())
    wrong = asks & ~is_match
    matches = np.bincount(ends[right], minlength=len(task.ids))
    wrong_share = np.bincount(ends[wrong], nearness[wrong], len(task.ids))
    better = _choose((right * nearness * (wrong_share / np.maximum(matches, 1))[ends]).ravel(), count // 2, rng)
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


def save(networks: list[Network], path: Path, **notes: object) -> None:
    arrays = {
        f"{name}_{turn}": values for turn, network in enumerate(networks) for name, values in network._asdict().items()
    }
    np.savez_compressed(path, rounds=len(networks), **arrays, **notes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="by default, the weights that reidlib uses")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1, help="of the usual number of tasks")
    options = parser.parse_args()
    with threadpool_limits(1):  # so that sums are taken in one order
        drawn = draw_tasks(options.files, options.seed, options.share)
        networks = train([task for source in drawn.values() for task in source], options.seed)
    save(networks, options.out, sources=list(drawn), seed=options.seed)
    print(f"Trained on {sum(map(len, drawn.values()))} tasks from {', '.join(drawn)}, and wrote {options.out}")


if __name__ == "__main__":
    main()
