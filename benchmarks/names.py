"""Names against the nearest image: `python -m benchmarks.names [FEATURES ...] [--seeds N ...]`.

In each draw a fifth of the individuals are never enrolled. A file with queries and a gallery keeps them. Of one pool
with dates, the days after the longest gap are asked; without dates, every fourth image. Digits and the demo always run.
A second table enrols fewer and fewer individuals, and sets the names' probabilities against how often they are right.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import reidlib

UNSEEN_SEEDS = range(300, 310)  # earlier ones guided the design
FALSE_ALARM = 0.1
ENROLLED = 40, 20, 10, 5


def enrolled_and_asked(data, seed):
    if not data.one_pool:
        return data.gallery, data.query
    pool = data.gallery
    asked = np.arange(len(pool)) % 4 == seed % 4
    if pool.dates is not None:
        days = np.unique(pool.dates)
        asked = pool.dates > days[np.diff(days.astype("datetime64")).argmax()]
    return pool[~asked], pool[asked]


def draw(data, seed):
    known, new = enrolled_and_asked(data, seed)
    people = np.random.default_rng(seed).permutation(np.union1d(known.ids, new.ids))
    known = known[np.isin(known.ids, people[len(people) // 5 :]) & (known.ids.astype(str) != "-1")]
    started = time.process_time()
    names = reidlib.identify(new.features, known, false_alarm=FALSE_ALARM)
    seconds = time.process_time() - started
    nearest = known.ids[reidlib.distances(new.features, known.features).argmin(axis=1)]
    right = names.candidates[:, 0] == new.ids
    stranger = ~np.isin(new.ids, known.ids)
    shares = {
        "learnt": names.learnt,
        "strangers": stranger,
        "nearest": (nearest == new.ids)[~stranger],
        "names": right[~stranger],
        "expected": names.expected,
        "probability": names.probability,
        "right": right,
        "false alarms": names.named[stranger],
        "known named": (names.named & right)[~stranger],
    }
    return {name: 100 * np.mean(values) for name, values in shares.items()} | {"CPU s": seconds}


def names_given(data, enrolled, seed):
    """Of one draw: the share of strangers, and the number of names, of right ones, and of those that were expected."""
    known, new = enrolled_and_asked(data, seed)
    people = np.random.default_rng(seed).permutation(np.intersect1d(known.ids, new.ids))[:enrolled]
    names = reidlib.identify(new.features, known[np.isin(known.ids, people)])
    return {
        "enrolled": len(people),
        "strangers": 100 * np.mean(~np.isin(new.ids, people)),
        "named": names.named.sum(),
        "right": (names.candidates[:, 0] == new.ids)[names.named].sum(),
        "probability": names.probability[names.named].sum(),
    }


def by_enrolment(data, seeds):
    """Shares in %, over all the names of all the draws."""
    draws = pd.DataFrame(names_given(data, enrolled, seed) for enrolled in ENROLLED for seed in seeds)
    table = draws.groupby("enrolled", sort=False).mean()
    table[["right", "probability"]] = 100 * table[["right", "probability"]].div(table["named"], axis=0)
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=UNSEEN_SEEDS)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*too few for so low")  # there are only ten digits
    digits = load_digits()
    sets = {"digits": reidlib.Dataset.from_arrays(features=digits.data, ids=digits.target), "demo": reidlib.demo()}
    for name, data in (sets | {path.stem: reidlib.load(path, scoring=False) for path in options.features}).items():
        draws = pd.DataFrame(draw(data, seed) for seed in options.seeds)
        draws["gain"] = draws["names"] - draws["nearest"]
        draws["excess"] = draws["probability"] - draws["right"]
        print(f"\n{name}\n{draws.agg(['mean', 'min', 'max']).round(1).to_string()}", flush=True)
        print(by_enrolment(data, options.seeds).round(1).to_string(), flush=True)
