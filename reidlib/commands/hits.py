"""`reidlib search` without `--names`: each query's nearest gallery images, by a method or by an index."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from textwrap import shorten
from typing import NamedTuple

import numpy as np

from reidlib.catalogue.networks import MadeBy
from reidlib.catalogue.thresholds import false_alarm_threshold
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk
from reidlib.checks.limits import require_memory
from reidlib.commands.flags import method_settings
from reidlib.commands.output import deliver, names_of, print_json, tell
from reidlib.commands.unlabelled import TOP
from reidlib.core.data import Split
from reidlib.engine.devices import named
from reidlib.engine.space import FeatureSpace
from reidlib.methods.automatic import choose
from reidlib.methods.index.encoded import EncodedGallery
from reidlib.methods.index.gallery import GalleryIndex, nearest_in
from reidlib.methods.method import Pool
from reidlib.methods.pipeline import Pipeline, prepared, run, unit_of, why_not

BYTES_PER_HIT = 500
LISTED_CHARACTERS = 300  # of the names of the queries without a hit


class Known(NamedTuple):
    gallery: Split
    train: Split | None
    made_by: MadeBy
    index: GalleryIndex | None  # type: ignore[assignment]


def find_hits(queries: Split, known: Known, options: Namespace) -> tuple:
    """Writes the CSV and the JSON. Returns a summary, and the answers for the page."""
    gallery = known.gallery
    top = min(options.top or TOP, len(gallery))
    require_memory(BYTES_PER_HIT * len(queries) * top, "the list of hits", "lower --top")
    if known.index:
        unit, blocks = "k-reciprocal distance", known.index.blocks(queries.features)
    else:
        unit, blocks = _by_method(queries, known, options)
    summary = f"Queries: {len(queries):,}. Gallery images: {len(gallery):,}. Searched by {unit}."
    threshold = options.threshold
    if options.false_alarm:
        threshold, remark = _picked_threshold(known, options)
        summary += f" {remark}"

    distances, rows = nearest_in(blocks, top)
    images = names_of(gallery)
    ids = np.where(is_junk(gallery.ids), None, gallery.ids)  # type: ignore[call-overload]
    columns = ["rank", "gallery", "distance", "id"]
    if set(ids) == {None}:
        columns.remove("id")
    lines: list = [["query", *columns]]
    answers, unknown = [], []
    for query, *found in zip(names_of(queries), rows.tolist(), distances.tolist(), strict=True):
        hits = [
            {"rank": rank, "gallery": images[row], "distance": float(f"{distance:.9g}"), "id": ids[row], "row": row}
            for rank, (row, distance) in enumerate(zip(*found, strict=True), 1)
            if threshold is None or distance < threshold
        ]
        lines += ([query, *map(hit.get, columns)] for hit in hits)
        answers.append({"query": query, "hits": hits})
        if not hits:
            answers[-1]["answer"] = "nobody known"
            unknown.append(str(query))
    deliver(options, lines)
    if options.json:
        print_json(options, {"unit": unit, "threshold": threshold, "queries": answers})
    if threshold is not None:
        summary += f" At the threshold {threshold:.5g} ({unit}), nobody known for {len(unknown):,}."
    if unknown:
        tell(options, shorten("No hit for " + ", ".join(unknown), LISTED_CHARACTERS))
    return summary, {"rows": rows, "distances": distances, "unit": unit, "threshold": threshold}


def _by_method(queries: Split, known: Known, options: Namespace) -> tuple:
    """The unit of the distances, and their blocks."""
    pipeline = Pipeline(**method_settings(options))
    gallery = known.gallery
    cameras = queries.cameras, gallery.cameras
    if queries.cameras is None or gallery.cameras is None:
        cameras = None, None
    pool = Pool.checked(queries.features, gallery.features, *cameras, known.train, named(options.searching_on))
    reason = why_not(pipeline, pool)
    if reason:
        raise InputError(f"cannot run {pipeline.flags}: {reason} (cameras count only if both sides have them)")
    # Given cameras, these two look for people in other cameras, and would demote those in the query's own.
    if options.auto or pipeline.rerank == "competition":
        if pipeline.centre_cameras:
            pool = pool.moved_to(prepared(Pipeline(metric=pipeline.metric, centre_cameras=True), pool))
            pipeline = replace(pipeline, metric="euclidean", centre_cameras=False)
        pool = replace(pool, cameras=None)
    if options.auto:
        pipeline = choose(pool).pipeline
        tell(options, f"Chosen: {pipeline.flags}")
    return unit_of(pipeline), run(pipeline, pool)


def _picked_threshold(known: Known, options: Namespace) -> tuple:
    def blocks(strangers: Array, rest: Array) -> Iterable:
        if known.index:
            return EncodedGallery(FeatureSpace(rest), *known.index.encoded.settings).blocks(strangers)
        return FeatureSpace(strangers, rest).blocks()

    if not known.index and (options.auto or method_settings(options).keys() - {"metric"}):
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
