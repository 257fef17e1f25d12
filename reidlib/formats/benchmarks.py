"""The benchmarks by name. Each is a set of values for settings that anybody's data can use.

Where papers and a benchmark's first script differ, the entry follows what most recent papers report.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array, as_text, one_of
from reidlib.checks.errors import InputError, reading
from reidlib.checks.labels import Column, as_labels, by_name, is_junk
from reidlib.checks.names import read_known_names
from reidlib.core.data import Dataset, Split, joined_splits

Cameras = Sequence[int | str]

LISTED_SPLIT = re.compile(r"tested_(\d+)")  # a label that marks the test images of one split
SPLIT_FOLDERS = {
    "query": "query|image_query",
    "gallery": "bounding_box_test|image_test|gallery|test",
    "train": "bounding_box_train|image_train|train",
}


@dataclass(frozen=True)
class Benchmark:
    title: str
    scoring: Mapping[str, Any] = field(default_factory=dict)  # keywords of `evaluate`
    cameras: Cameras = ()  # all of them, in the order in which people number them
    from_cameras: Cameras = ()  # those of the queries, if the cameras make the splits
    to_cameras: Cameras = ()
    both_ways: bool = False
    has_cameras: bool = True
    tracks: bool = False
    test_people: int | None = None  # where data with more would be scored wrongly, unless they are drawn from


def _sysu(title: str, gallery: Cameras) -> Benchmark:
    scoring = {"trials": 10, "draw": "camera", "ignore_pairs": [(3, 2)], "cmc": "identities"}
    return Benchmark(title, scoring, (1, 2, 3, 4, 5, 6), (3, 6), gallery, test_people=96)


BENCHMARKS = {
    "market1501": Benchmark("Market-1501"),
    "cuhk03": Benchmark("CUHK03"),
    "msmt17": Benchmark("MSMT17"),
    "veri": Benchmark("VeRi-776"),
    "vehicleid": Benchmark("VehicleID", {"trials": 10}, has_cameras=False),
    "mars": Benchmark("MARS", tracks=True),
    "ltcc": Benchmark("LTCC", {"clothes": "changing"}),
    "prcc": Benchmark("PRCC", {}, ("A", "B", "C"), ("C",), ("A",)),
    "viper": Benchmark("VIPeR", {"trials": 10, "draw": "half"}, ("a", "b"), ("a",), ("b",), test_people=316),
    "regdb": Benchmark(
        "RegDB", {"draw": "listed"}, ("visible", "thermal"), ("visible",), ("thermal",), True, test_people=206
    ),
    "sysu": _sysu("SYSU-MM01, all search", (1, 2, 4, 5)),
    "sysu-indoor": _sysu("SYSU-MM01, indoor search", (1, 2)),
}
DRAWS_OF_PEOPLE = ("half", "listed")  # under these, each trial has its own test people


def benchmark_named(name: str) -> Benchmark:
    return BENCHMARKS[one_of(name, BENCHMARKS, "the benchmark")]


def scoring_of(name: str, gallery: Split) -> dict[str, Any]:
    """The benchmark's keywords of `evaluate`. Data that is one split's test people already is not split again."""
    benchmark = benchmark_named(name)
    settings = dict(benchmark.scoring)
    people = len(np.unique(gallery.ids[~is_junk(gallery.ids)]))
    splits_people = settings.get("draw") in DRAWS_OF_PEOPLE
    if benchmark.test_people and people <= benchmark.test_people and splits_people and not listed_splits(gallery):
        return {}
    lacks_lists = settings.get("draw") == "listed" and not listed_splits(gallery)
    if benchmark.test_people and people > benchmark.test_people and (lacks_lists or not splits_people):
        lists = ", or put its folder idx/ beside the features" if lacks_lists else ""
        raise InputError(
            f"{benchmark.title} has {benchmark.test_people} test people, and the gallery has {people:,}; "
            f"give the test people alone, or the data set's folder{lists}"
        )
    return settings


def as_benchmark(data: Dataset, name: str | None, from_cameras: Cameras = (), to_cameras: Cameras = ()) -> Dataset:
    """The data with the benchmark's queries and gallery, or with those of the given cameras."""
    if name is None:
        return between_cameras(data, from_cameras, to_cameras) if from_cameras or to_cameras else data
    benchmark = benchmark_named(name)
    data = replace(data, benchmark=name) if data.benchmark != name else data
    if benchmark.cameras:
        named = _with_cameras_named(data, benchmark)
        if named or from_cameras or to_cameras:
            wanted = from_cameras or benchmark.from_cameras, to_cameras or benchmark.to_cameras
            data = between_cameras(named or data, *wanted)
    elif from_cameras or to_cameras:
        data = between_cameras(data, from_cameras, to_cameras)
    elif data.one_pool and benchmark.has_cameras:
        data = _split_by_folders(data, benchmark)
    if benchmark.has_cameras and data.gallery.cameras is None and data._use.cameras != "none":
        raise InputError(f"{benchmark.title} needs cameras; add them, or the file names as in the data set")
    if benchmark.scoring.get("clothes") and data.gallery.clothes is None:
        query, gallery = (
            replace(s, clothes=read_known_names(s.files).get("clothes")) for s in (data.query, data.gallery)
        )
        data = replace(data, query=query, gallery=gallery)
    return data


def between_cameras(data: Dataset, from_cameras: Cameras, to_cameras: Cameras) -> Dataset:
    """With the images of some cameras as the queries, and those of others as the gallery. By default, all."""
    if data.query.cameras is None or data.gallery.cameras is None:
        raise InputError("the data has no cameras to choose from")
    query, gallery, distances = data.query, data.gallery, data.distances
    if from_cameras and not in_cameras(query, from_cameras).any():  # the other way round
        query, gallery, distances = gallery, query, None if distances is None else distances.T
    rows = []
    for split, cameras in (query, from_cameras), (gallery, to_cameras):
        rows.append(np.flatnonzero(in_cameras(split, cameras)) if cameras else np.arange(len(split)))
        if not len(rows[-1]):
            there = ", ".join(map(str, np.union1d(as_text(data.query.cameras), as_text(data.gallery.cameras))[:20]))
            raise InputError(
                f"no image of that split is from the cameras {', '.join(map(str, cameras))}; it has {there}"
            )
    if query is data.query and not data.one_pool and (len(rows[0]), len(rows[1])) == (len(query), len(gallery)):
        return data
    distances = None if distances is None else distances[np.ix_(*rows)]
    return replace(data, query=query[rows[0]], gallery=gallery[rows[1]], distances=distances)


def in_cameras(split: Split, cameras: Cameras) -> Array:
    wanted = [str(camera).casefold() for camera in as_labels(list(map(str, cameras)), "the cameras")]
    return np.isin(np.char.lower(np.asarray(split.cameras, str)), wanted)


def _with_cameras_named(data: Dataset, benchmark: Benchmark) -> Dataset | None:
    """With the benchmark's own names for them. None for two splits that must be taken as they are."""
    splits = [data.gallery] if data.one_pool else [data.query, data.gallery]
    if all(split.cameras is not None and in_cameras(split, benchmark.cameras).all() for split in splits):
        return data
    cameras: Sequence[Column] = [read_known_names(split.files).get("cameras") for split in splits]
    if any(column is None for column in cameras):
        given = joined_splits(*splits).cameras
        used, places = np.unique([] if given is None else given, return_inverse=True)
        if len(used) == len(benchmark.cameras) and used.dtype.kind == "i":
            cameras = np.split(np.array(benchmark.cameras)[places], [len(splits[0])])
        elif data.one_pool or "ignore_pairs" in benchmark.scoring:
            names = ", ".join(map(str, benchmark.cameras))
            raise InputError(
                f"{benchmark.title} needs its cameras called {names}, or the file names as in the data set"
            )
        elif given is not None:
            return None
        else:
            cameras = [
                np.full(len(data.query), benchmark.from_cameras[0]),
                np.full(len(data.gallery), benchmark.to_cameras[0]),
            ]
    named = [replace(split, cameras=column) for split, column in zip(splits, cameras, strict=False)]
    return replace(data, query=named[0], gallery=named[-1])


def _split_by_folders(data: Dataset, benchmark: Benchmark) -> Dataset:
    pool = data.gallery
    files = [] if pool.files is None else pool.files.tolist()
    rows = {
        split: np.flatnonzero([bool(re.search(rf"(^|[/\\])({folders})[/\\]", file)) for file in files])
        for split, folders in SPLIT_FOLDERS.items()
    }
    if not len(rows["query"]) or not len(rows["gallery"]) or data.distances is not None:
        raise InputError(
            f"{benchmark.title} has fixed queries, and the data is one pool; give its two splits, "
            "or file names that start with the data set's folders"
        )
    train = pool[rows["train"]] if len(rows["train"]) else data.train
    return replace(data, query=pool[rows["query"]], gallery=pool[rows["gallery"]], train=train)


def listed_splits(split: Split) -> list[Array]:
    """For each of the labels tested_1, tested_2 …, whether it marks each image."""
    marks = {name: column for name, column in by_name(split.labels).items() if LISTED_SPLIT.fullmatch(name)}
    in_order = sorted(marks, key=lambda name: int(name.removeprefix("tested_")))
    return [np.isin(np.char.lower(marks[name].astype(str)), ["true", "1"]) for name in in_order]


def read_listed_splits(folder: Path, files: Array) -> dict[str, Array]:
    """The labels tested_1, tested_2 … of these files, from RegDB's lists in its folder `idx`."""
    endings = ["/".join(file.replace("\\", "/").split("/")[-3:]) for file in files.tolist()]
    listed: dict[str, set[str]] = {}
    for path in sorted(folder.glob("test_*_*.txt")):
        with reading(path):
            lines = path.read_text("utf-8-sig").splitlines()
        listed.setdefault(f"tested_{path.stem.rpartition('_')[2]}", set()).update(line.split(" ")[0] for line in lines)
    return {label: np.array([ending in names for ending in endings]) for label, names in listed.items()}
