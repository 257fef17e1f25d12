"""`reidlib search`."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from reidlib.checks.arrays import as_count
from reidlib.checks.errors import InputError
from reidlib.commands.flags import Add, add_method_flags, method_settings, path, photo_folder_for
from reidlib.commands.hits import TOP, Known, find_hits
from reidlib.commands.names import name_queries
from reidlib.commands.unlabelled import SOURCE_HELP, add_shared_flags, images_at, photos_of, tell
from reidlib.data.files import require_free
from reidlib.data.split import Split
from reidlib.methods.index.file import is_index
from reidlib.methods.index.gallery import GalleryIndex
from reidlib.selection.thresholds import check_rate

SUMMARY = "find each query's nearest gallery images, or with --names, who it is"
EXAMPLES = [
    "known-individuals new-photos --names names.csv --html names.html",
    "gallery.npy queries.npy --top 5 --out hits.csv",
    "known-individuals new-photos --metric cosine --false-alarm 0.1",
    "gallery.npz queries.npz --save-index gallery.index",
]
INDEX_SETTINGS = {"metric", "k1", "k2", "lambda_value"}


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
    _check_flags(options)
    options.out = options.out or options.names
    photos = photo_folder_for(options, options.out, options.save_index)
    outputs = [options.out, options.save_index, options.html]
    known = _known(options, outputs)
    queries = images_at(options.queries, options, outputs, like=known.made_by).query
    if options.names:
        summary, answers = name_queries(queries, known.gallery, options)
    else:
        summary, answers = find_hits(queries, known, options)
    if known.index and options.save_index:
        known.index.save(options.save_index)
    if options.html:
        from reidlib.explorer.pages import Images, write_hits, write_names

        asked = Images(queries, photos_of(options.queries, photos))
        searched = Images(known.gallery, photos_of(options.gallery, photos))
        write = write_names if options.names else write_hits
        write(options.html, f"Searching {options.gallery.name}", summary, asked, searched, *answers)
    tell(options, summary)


def _check_flags(options: Namespace) -> None:
    check_rate(options.false_alarm)
    if options.top is not None:
        as_count(options.top, "--top")
    if options.threshold is not None and (options.false_alarm or np.isnan(options.threshold)):
        raise InputError("give either a number for --threshold, or --false-alarm")
    if options.tracks and not options.names:
        raise InputError("--tracks needs --names FILE")
    has_method = method_settings(options) or options.auto or options.save_index
    if has_method and is_index(options.gallery):
        raise InputError(f"{options.gallery} is a saved index, which has its own metric and settings")
    for_hits = {options.out, options.top, options.threshold, options.searching_on}
    if options.names and (has_method or for_hits != {None} or is_index(options.gallery)):
        raise InputError(
            "--names learns its own method from labelled photographs or features, so it takes no index, "
            "no method's flags, and no --out, --top, --threshold or --device"
        )


def _known(options: Namespace, outputs: list[Path | None]) -> Known:
    if is_index(options.gallery):
        for output in filter(None, outputs):
            require_free(output, options.force, [options.gallery])
        saved = GalleryIndex.load(options.gallery)
        return Known(Split(saved.encoded.space.points, saved.ids, files=saved.files), None, saved.made_by, saved)
    data = images_at(options.gallery, options, outputs)
    gallery = data.gallery
    index = None
    if options.save_index:
        settings = method_settings(options)
        if options.auto or settings.pop("rerank", "k-reciprocal") != "k-reciprocal" or settings.keys() - INDEX_SETTINGS:
            raise InputError("an index is k-reciprocal, and takes only --metric, --k1, --k2 and --lambda")
        index = GalleryIndex(
            gallery.features,
            **settings,
            train=data.train,
            files=gallery.files,
            ids=gallery.ids,
            made_by=data.made_by,
            device=options.searching_on,
        )
    return Known(gallery, data.train, data.made_by, index)
