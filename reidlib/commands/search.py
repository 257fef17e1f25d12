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

SUMMARY = "find each query's nearest gallery images, or with --names, who it is"
EXAMPLES = [
    "known-individuals new-photos --names names.csv --html names.html",
    "gallery.npy queries.npy --top 5 --out hits.csv",
    "known-individuals new-photos --metric cosine --false-alarm 0.1",
    "gallery.npz queries.npz --save-index gallery.index",
]
NOBODY = "nobody known"
INDEX_SETTINGS = {"metric", "k1", "k2", "lambda_value"}
Settings = dict[str, Any]
TOP = 10
BYTES_PER_HIT = 500
LISTED_CHARACTERS = 300  # of the names of the queries without a hit


def add_flags(add: Add) -> None:
    add("gallery", type=path, metavar="GALLERY", help=f"a saved index, {SOURCE_HELP}; of two splits, the gallery")
    add("queries", type=path, metavar="QUERIES", help="likewise; of two splits, the queries")
    add("--names", type=path, metavar="FILE", help="write each query's name and its probability, in place of hits")
    add("--tracks", action="store_true", help="with --names, one answer for each track, or each folder of queries")
    add("--top", type=int, metavar="N", help=f"hits per query (default {TOP})")
    add("--threshold", type=float, metavar="X", help="keep hits nearer than this, in the unit that search prints")
    add("--false-alarm", type=float, metavar="RATE", help="pick the threshold that lets in this share of strangers")
    add("--save-index", type=path, metavar="FILE", help="answer from a GalleryIndex, and save it for next time")
    add_method_flags(add)
    add_shared_flags(add)


def run(options: Namespace) -> None:
    settings = method_settings(options)
    check_rate(options.false_alarm)
    if options.threshold is not None and (options.false_alarm or np.isnan(options.threshold)):
        raise InputError("give either a number for --threshold, or --false-alarm")
    if options.names:
        for_hits = options.out, options.top, options.threshold, options.save_index, options.searching_on
        if settings or options.auto or set(for_hits) != {None} or is_index(options.gallery):
            raise InputError(
                "--names learns its own method from labelled photographs or features, so it takes no index, "
                "no method's flags, and no --out, --top, --threshold or --device"
            )
        options.out = options.names
    elif options.tracks:
        raise InputError("--tracks needs --names FILE")
    top = TOP if options.top is None else as_count(options.top, "--top")
    photos = photo_folder_for(options, options.out, options.save_index)

    outputs = [options.out, options.save_index, options.html]
    known = _known(options, settings, outputs)
    queries = images_at(options.queries, options, outputs).query
    if isinstance(known, GalleryIndex):
        gallery = Split(known.encoded.space.points, known.ids, files=known.files)
    else:
        gallery = known.gallery
    if options.names:
        summary, answers = name_queries(queries, gallery, options)
    else:
        summary, answers = _hits(known, gallery, queries, settings, top, options)
    if options.html:
        from reidlib.explorer.pages import Images, write_hits, write_names

        asked = Images(queries, photos_of(options.queries, photos))
        searched = Images(gallery, photos_of(options.gallery, photos))
        write = write_names if options.names else write_hits
        write(options.html, f"Searching {options.gallery.name}", summary, asked, searched, *answers)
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
