"""`reidlib search`."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np

from reidlib.checks.arrays import Array, as_count
from reidlib.checks.errors import InputError, require_memory
from reidlib.checks.labels import is_junk
from reidlib.commands.flags import Add, add_method_flags, method_settings, path, photo_folder_for
from reidlib.commands.scoring import print_json
from reidlib.commands.unlabelled import SOURCE_HELP, add_shared_flags, deliver, images_at, names_of, photos_of, tell
from reidlib.data.dataset import Dataset, Split
from reidlib.data.files import require_free
from reidlib.methods import metrics
from reidlib.methods.functions import distance_blocks
from reidlib.methods.index.file import is_index
from reidlib.methods.index.gallery import GalleryIndex, nearest_in
from reidlib.methods.pipeline import Pipeline
from reidlib.methods.pipeline import run as run_pipeline
from reidlib.methods.pool import Pool
from reidlib.selection.automatic import choose
from reidlib.selection.thresholds import false_alarm_threshold
from reidlib.work.devices import named

SUMMARY = "find each query's nearest gallery images; no identities needed"
EXAMPLES = [
    "gallery.npy queries.npy --top 5 --out hits.csv",
    "known-individuals new-photos --metric cosine --false-alarm 0.01",
    "gallery.npz queries.npz --save-index gallery.index",
]
NOBODY = "nobody known"
INDEX_SETTINGS = {"metric", "k1", "k2", "lambda_value"}
Settings = dict[str, Any]
BYTES_PER_HIT = 500
LISTED_CHARACTERS = 300  # of the names of the queries without a hit


def add_flags(add: Add) -> None:
    add("gallery", type=path, metavar="GALLERY", help=f"a saved index, {SOURCE_HELP}; of two splits, the gallery")
    add("queries", type=path, metavar="QUERIES", help="likewise; of two splits, the queries")
    add("--top", type=int, default=10, metavar="N", help="hits per query (default 10)")
    add("--threshold", type=float, metavar="X", help=f'keep hits nearer than this; without any, answer "{NOBODY}"')
    add("--false-alarm", type=float, metavar="RATE", help="pick the threshold that lets in this share of strangers")
    add("--save-index", type=path, metavar="FILE", help="answer from a GalleryIndex, and save it for next time")
    add_method_flags(add)
    add_shared_flags(add)


def run(options: Namespace) -> None:
    top = as_count(options.top, "--top")
    settings = method_settings(options)
    photos = photo_folder_for(options, options.out, options.save_index)
    if options.threshold is not None and (options.false_alarm is not None or np.isnan(options.threshold)):
        raise InputError("give either a number for --threshold, or --false-alarm")

    outputs = [options.out, options.save_index, options.html]
    known = _known(options, settings, outputs)
    queries = images_at(options.queries, options, outputs).query
    if isinstance(known, GalleryIndex):
        gallery = Split(known.encoded.space.points, known.ids, files=known.files)
        blocks = known.blocks(queries.features)
        if options.save_index:
            known.save(options.save_index)
    else:
        gallery = known.gallery
        blocks = _by_method(known, queries, settings, options)
    threshold = options.threshold
    if options.false_alarm is not None:
        threshold = _picked_threshold(known, gallery, settings, options)
    answers, (distances, nearest) = _answers(queries, gallery, blocks, top, threshold)

    columns = ["rank", "gallery", "distance"]
    if not is_junk(gallery.ids).all():
        columns.append("id")
    rows = [[answer["query"], *map(hit.get, columns)] for answer in answers for hit in answer["hits"]]
    deliver(options, [["query", *columns], *rows])
    if options.json:
        print_json({"threshold": threshold, "queries": answers})
    summary = f"Searched {len(gallery):,} gallery images for {len(queries):,} queries."
    if threshold is not None:
        unknown = [str(answer["query"]) for answer in answers if not answer["hits"]]
        summary += f" At the threshold {threshold:.9g}, {NOBODY} for {len(unknown):,}. "
        summary += shorten(", ".join(unknown), LISTED_CHARACTERS)
    if options.html:
        from reidlib.explorer.pages import Images, write_hits

        asked = Images(queries, photos_of(options.queries, photos))
        searched = Images(gallery, photos_of(options.gallery, photos))
        title = f"Searching {options.gallery.name}"
        write_hits(options.html, title, summary, asked, searched, nearest, distances, "distance", threshold)
    tell(options, summary)


def _known(options: Namespace, settings: Settings, outputs: list[Path | None]) -> Dataset | GalleryIndex:
    if is_index(options.gallery):
        if settings or options.auto or options.save_index:
            raise InputError(f"{options.gallery} is a saved index, which has its own metric and settings")
        for output in filter(None, outputs):
            require_free(output, options.force, [options.gallery])
        return GalleryIndex.load(options.gallery)
    known = images_at(options.gallery, options, outputs)
    if not options.save_index:
        return known
    if options.auto or settings.pop("rerank", "k-reciprocal") != "k-reciprocal" or settings.keys() - INDEX_SETTINGS:
        raise InputError("an index is k-reciprocal, and takes only --metric, --k1, --k2 and --lambda")
    gallery = known.gallery
    return GalleryIndex(
        gallery.features,
        **settings,
        train=known.train,
        files=gallery.files,
        ids=gallery.ids,
        device=options.searching_on,
    )


def _by_method(known: Dataset, queries: Split, settings: Settings, options: Namespace) -> Iterator[Array]:
    gallery = known.gallery
    cameras = queries.cameras, gallery.cameras
    # Given cameras, these two look for people in other cameras, and would demote those in the query's own.
    if options.auto or options.rerank == "competition" or queries.cameras is None or gallery.cameras is None:
        cameras = None, None
    pool = Pool.checked(queries.features, gallery.features, *cameras, known.train, named(options.searching_on))
    pipeline = choose(pool).pipeline if options.auto else Pipeline(**settings)
    if options.auto:
        tell(options, f"Chosen: {pipeline.flags}")
    return run_pipeline(pipeline, pool)


def _picked_threshold(known: Any, gallery: Split, settings: Settings, options: Namespace) -> float:
    def by_index(strangers: Array, rest: Array) -> Iterable[Array]:
        return GalleryIndex(rest, *known.encoded.settings).blocks(strangers)

    if isinstance(known, GalleryIndex):
        return false_alarm_threshold(gallery, options.false_alarm, by_index)
    if options.auto or settings.keys() - {"metric"}:
        raise InputError(
            "with this method a distance depends on the other queries, so --false-alarm cannot hold; "
            "use only --metric, or --save-index"
        )
    features = metrics.mapped(options.metric or "euclidean", Pool.of(gallery, gallery, known.train))
    return false_alarm_threshold(Split(features, gallery.ids), options.false_alarm, distance_blocks)


def _answers(queries: Split, gallery: Split, blocks: Iterable[Array], top: int, threshold: float | None) -> Any:
    require_memory(BYTES_PER_HIT * len(queries) * min(top, len(gallery)), "the list of hits", "lower --top")
    images = names_of(gallery.files, len(gallery))
    ids = np.ma.array(gallery.ids, mask=is_junk(gallery.ids)).tolist()
    answers = []
    nearest = nearest_in(blocks, top)
    for query, distances, rows in zip(names_of(queries.files, len(queries)), *nearest, strict=True):
        hits = [
            {"rank": rank, "gallery": images[row], "distance": float(f"{distance:.9g}"), "id": ids[row], "row": row}
            for rank, (row, distance) in enumerate(zip(rows.tolist(), distances.tolist(), strict=True), 1)
            if threshold is None or distance < threshold
        ]
        answers.append({"query": query, "hits": hits})
        if not hits:
            answers[-1]["answer"] = NOBODY
    return answers, nearest
