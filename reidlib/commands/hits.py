"""`reidlib search` without `--names`: each query's nearest gallery images, by a method or by an index."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, require_memory
from reidlib.checks.labels import is_junk
from reidlib.commands.flags import method_settings
from reidlib.commands.scoring import print_json
from reidlib.commands.unlabelled import deliver, names_of, tell
from reidlib.data.split import Split
from reidlib.methods import rerankers
from reidlib.methods.index.encoded import EncodedGallery
from reidlib.methods.index.gallery import GalleryIndex, nearest_in
from reidlib.methods.pipeline import Pipeline, prepared, run
from reidlib.methods.pool import Pool
from reidlib.methods.units import unit_of
from reidlib.neighbours.space import FeatureSpace
from reidlib.selection.automatic import choose
from reidlib.selection.thresholds import false_alarm_threshold
from reidlib.work.devices import named

NOBODY = "nobody known"
TOP = 10
BYTES_PER_HIT = 500
LISTED_CHARACTERS = 300  # of the names of the queries without a hit


class Known(NamedTuple):
    gallery: Split
    train: Split | None
    made_by: Any
    index: GalleryIndex | None  # type: ignore[assignment]


def find_hits(queries: Split, known: Known, options: Namespace) -> tuple[str, tuple[Any, ...]]:
    """Writes the CSV and the JSON. Returns a summary, and the answers for the page."""
    gallery = known.gallery
    top = min(options.top or TOP, len(gallery))
    require_memory(BYTES_PER_HIT * len(queries) * top, "the list of hits", "lower --top")
    if known.index:
        pipeline = Pipeline(rerank="k-reciprocal")
        blocks = known.index.blocks(queries.features)
    else:
        pipeline, blocks = _by_method(queries, known, options)
    unit = unit_of(pipeline)
    summary = f"Searched {len(gallery):,} gallery images for {len(queries):,} queries, by {unit}."
    threshold = options.threshold
    if options.false_alarm:
        threshold, remark = _picked_threshold(known, pipeline, options)
        summary += f" {remark}"

    distances, rows = nearest_in(blocks, top)
    images = names_of(gallery.files, len(gallery))
    ids = np.ma.array(gallery.ids, mask=is_junk(gallery.ids)).tolist()
    answers = []
    for number, query in enumerate(names_of(queries.files, len(queries))):
        hits = [
            {"rank": rank, "gallery": images[row], "distance": float(f"{distance:.9g}"), "id": ids[row], "row": row}
            for rank, (row, distance) in enumerate(zip(rows[number].tolist(), distances[number], strict=True), 1)
            if threshold is None or float(distance) < threshold
        ]
        answers.append({"query": query, "hits": hits})
        if not hits:
            answers[-1]["answer"] = NOBODY

    columns = ["rank", "gallery", "distance"]
    if not is_junk(gallery.ids).all():
        columns.append("id")
    lines = [[answer["query"], *map(hit.get, columns)] for answer in answers for hit in answer["hits"]]
    deliver(options, [["query", *columns], *lines])
    if options.json:
        print_json({"unit": unit, "threshold": threshold, "queries": answers})
    if threshold is not None:
        unknown = [str(answer["query"]) for answer in answers if not answer["hits"]]
        summary += f" At the threshold {threshold:.5g} ({unit}), {NOBODY} for {len(unknown):,}."
        if unknown:
            tell(options, shorten("No hit for " + ", ".join(unknown), LISTED_CHARACTERS))
    return summary, (rows, distances, unit, threshold)


def _by_method(queries: Split, known: Known, options: Namespace) -> tuple[Pipeline, Iterator[Array]]:
    pipeline = Pipeline(**method_settings(options))
    cameras = queries.cameras, known.gallery.cameras
    needs_cameras = pipeline.centre_cameras or rerankers.cameras in rerankers.entry(pipeline.rerank).needs
    if not needs_cameras and any(side is None for side in cameras):
        cameras = None, None
    pool = Pool.checked(queries.features, known.gallery.features, *cameras, known.train, named(options.searching_on))
    # Given cameras, these two look for people in other cameras, and would demote those in the query's own.
    if options.auto or pipeline.rerank == "competition":
        if pipeline.centre_cameras and pool.cameras is not None:
            pool = pool.moved_to(prepared(Pipeline(metric=pipeline.metric, centre_cameras=True), pool))
            pipeline = replace(pipeline, metric="euclidean", centre_cameras=False)
        pool = replace(pool, cameras=None)
    if options.auto:
        pipeline = choose(pool).pipeline
        tell(options, f"Chosen: {pipeline.flags}")
    return pipeline, run(pipeline, pool)


def _picked_threshold(known: Known, pipeline: Pipeline, options: Namespace) -> tuple[float, str]:
    def blocks(strangers: Array, rest: Array) -> Iterator[Array]:
        if known.index:
            return EncodedGallery(FeatureSpace(rest), *known.index.encoded.settings).blocks(strangers)
        return FeatureSpace(strangers, rest).blocks()

    if not known.index and pipeline != Pipeline(metric=pipeline.metric):
        raise InputError(
            "with this method a distance depends on the other queries, so --false-alarm cannot hold; "
            "use only --metric, or --save-index"
        )
    if known.index and known.index.learnt_from_gallery and not known.train:
        raise InputError(
            "the index's metric was learnt from its own individuals, so none can pass for a stranger; "
            "give --false-alarm beside --save-index, and use the --threshold that this prints"
        )
    return false_alarm_threshold(known.gallery, options.false_alarm, blocks, options.metric or "euclidean", known.train)
