"""`reidlib search`."""

import math
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, as_count
from reidlib.checks.errors import InputError, require_memory
from reidlib.checks.labels import is_junk
from reidlib.commands.flags import Add, add_method_flags, method_settings, path, photo_folder_for
from reidlib.commands.scoring import print_json
from reidlib.commands.unlabelled import SOURCE_HELP, add_shared_flags, deliver, images_at, names_of, photos_of, tell
from reidlib.data.dataset import Dataset, Split
from reidlib.data.files import require_free
from reidlib.data.photos import PhotoFolder
from reidlib.methods import metrics
from reidlib.methods.index.encoded import EncodedGallery
from reidlib.methods.index.file import is_index
from reidlib.methods.index.gallery import GalleryIndex
from reidlib.methods.pipeline import Pipeline
from reidlib.methods.pipeline import run as run_pipeline
from reidlib.methods.pool import Pool
from reidlib.neighbours.lists import nearest_columns
from reidlib.selection.automatic import choose
from reidlib.selection.thresholds import false_alarm_threshold

SUMMARY = "find each query's nearest gallery images; no identities needed"
EXAMPLES = [
    "gallery.npy queries.npy --top 5 --out hits.csv",
    "known-individuals new-photos --metric cosine --false-alarm 0.01",
    "gallery.npz queries.npz --save-index gallery.index",
]
NOBODY = "nobody known"


class Search(NamedTuple):
    blocks: Iterable[Array]
    files: Array | None
    ids: Array
    threshold: float | None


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
    top, given, outputs = (
        as_count(options.top, "--top"),
        method_settings(options),
        [options.out, options.save_index, options.html],
    )
    photos = photo_folder_for(options, options.out, options.save_index)
    if options.threshold is not None and (options.false_alarm is not None or math.isnan(options.threshold)):
        raise InputError("give either a number for --threshold, or --false-alarm")
    if options.false_alarm is not None and not 0 < options.false_alarm < 1:
        raise InputError("--false-alarm must be a share between 0 and 1, such as 0.01")
    if is_index(options.gallery):
        if given or options.auto or options.save_index:
            raise InputError(f"{options.gallery} is a saved index, which has its own metric and settings")
        for output in filter(None, outputs):
            require_free(output, options.force, [options.gallery])
        index = GalleryIndex.load(options.gallery)
        queries = images_at(options.queries, options, outputs).query
        search = _by_index(index, queries, options)
    else:
        known = images_at(options.gallery, options, outputs)
        queries = (known if options.queries == options.gallery else images_at(options.queries, options, outputs)).query
        search = (
            _by_index(_saved(known, given, options), queries, options)
            if options.save_index
            else _by_method(known, queries, given, options)
        )

    top = min(top, len(search.ids))
    require_memory(500 * len(queries) * top, f"{top:,} hits for each of {len(queries):,} queries", "lower --top")
    answers = list(_answers(search, names_of(queries.files, len(queries)), top))
    columns = ["rank", "gallery", "distance", *["id"] * (not is_junk(search.ids).all())]
    deliver(
        options, [["query", *columns], *([a["query"], *map(hit.get, columns)] for a in answers for hit in a["hits"])]
    )
    if options.json:
        print_json({"threshold": search.threshold, "queries": answers})
    said = f"Searched {len(search.ids):,} gallery images for {len(queries):,} queries."
    if search.threshold is not None:
        unknown = [str(answer["query"]) for answer in answers if not answer["hits"]]
        said += f" At the threshold {search.threshold:.9g}, {NOBODY} for {len(unknown):,}"
        said += f": {', '.join(unknown[:10])}{' …' * (len(unknown) > 10)}" if unknown else "."
    if options.html:
        _write_page(options, said, search, queries, answers, photos)
    tell(options, said)


def _write_page(
    options: Namespace,
    summary: str,
    search: Search,
    queries: Split,
    answers: list[Any],
    photos: PhotoFolder | None,
) -> None:
    from reidlib.report.site.explorer import Catalogue, write_page

    catalogue, gallery = Catalogue(), Split(np.empty((len(search.ids), 0)), search.ids, files=search.files)
    own, theirs = (photos_of(source, photos) for source in (options.queries, options.gallery))
    rows = [
        {
            "query": catalogue.number(queries, query, own),
            "lists": [[catalogue.number(gallery, hit["row"], theirs) for hit in answer["hits"]]],
            "distances": [hit["distance"] for hit in answer["hits"]],
        }
        for query, answer in enumerate(answers)
    ]
    summary += " Hits are suggestions for a person to check."
    write_page(options.html, f"Searching {options.gallery.name}", summary, catalogue, rows, kind="search")


def _by_method(known: Dataset, queries: Split, given: dict[str, Any], options: Namespace) -> Search:
    gallery, train, threshold = known.gallery, known.train, options.threshold
    # Given cameras, these look for people in other cameras, and would demote those in the query's own.
    demotes = options.auto or given.get("rerank") == "competition"
    with_cameras = queries.cameras is not None and gallery.cameras is not None and not demotes
    own, theirs = (queries.cameras, gallery.cameras) if with_cameras else (None, None)
    pool = Pool.checked(queries.features, gallery.features, own, theirs, train)
    pipeline = choose(pool).pipeline if options.auto else Pipeline(**given)
    if options.auto:
        tell(options, f"Chosen: {pipeline.flags}")
    if options.false_alarm:
        if pipeline != Pipeline(metric=pipeline.metric):
            raise InputError(
                "with this method a distance depends on the other queries, so --false-alarm cannot hold; "
                "use only --metric, or --save-index"
            )
        features = metrics.mapped(pipeline.metric, Pool.of(gallery, gallery, train))
        threshold = false_alarm_threshold(features, gallery.ids, options.false_alarm, lambda q, g: Pool(q, g).blocks())
    return Search(run_pipeline(pipeline, pool), gallery.files, gallery.ids, threshold)


def _saved(known: Dataset, given: dict[str, Any], options: Namespace) -> GalleryIndex:
    if (
        options.auto
        or given.pop("rerank", "k-reciprocal") != "k-reciprocal"
        or given.keys() - {"metric", "k1", "k2", "lambda_value"}
    ):
        raise InputError("an index is k-reciprocal, and takes only --metric, --k1, --k2 and --lambda")
    index = GalleryIndex(
        known.gallery.features, **given, train=known.train, files=known.gallery.files, ids=known.gallery.ids
    )
    index.save(options.save_index)
    return index


def _by_index(index: GalleryIndex, queries: Split, options: Namespace) -> Search:
    def blocks(strangers: Array, rest: Array) -> Iterator[Array]:
        return EncodedGallery(Pool(rest[:0], rest).space(), *index.encoded.settings).blocks(strangers)

    found, threshold = index.blocks(queries.features), options.threshold
    if options.false_alarm:
        threshold = false_alarm_threshold(index.encoded.space.points, index.ids, options.false_alarm, blocks)
    return Search(found, index.files, index.ids, threshold)


def _answers(search: Search, queries: list[str | int], top: int) -> Iterator[dict[str, Any]]:
    names, asked = names_of(search.files, len(search.ids)), iter(queries)
    ids = [None if junk else label for label, junk in zip(search.ids.tolist(), is_junk(search.ids), strict=True)]
    limit = np.inf if search.threshold is None else search.threshold
    for block in search.blocks:
        nearest = nearest_columns(np.ascontiguousarray(block, np.float32), top)
        for rows, distances in zip(nearest.indices.tolist(), nearest.distances.tolist(), strict=True):
            hits = [
                {"rank": rank, "gallery": names[row], "distance": float(f"{distance:.9g}"), "id": ids[row], "row": row}
                for rank, (row, distance) in enumerate(zip(rows, distances, strict=True), 1)
                if distance < limit
            ]
            yield {"query": next(asked), "hits": hits} | ({} if hits else {"answer": NOBODY})
