"""`reidlib search`."""

from argparse import Namespace

import numpy as np

from reidlib.catalogue.thresholds import check_rate
from reidlib.checks.arrays import as_count
from reidlib.checks.errors import InputError
from reidlib.commands.flags import Add, add_method_flags, file_path, given, path, photo_folder_for, require_outputs_free
from reidlib.commands.hits import Known, find_hits
from reidlib.commands.names import name_queries
from reidlib.commands.output import tell
from reidlib.commands.unlabelled import SOURCE_HELP, add_shared_flags, images_at, photos_of
from reidlib.core.data import Split
from reidlib.methods.index.file import is_index
from reidlib.methods.index.gallery import GalleryIndex
from reidlib.methods.pipeline import STEPS

SUMMARY = "find each query's nearest gallery images, or with --names, who it is"
EXAMPLES = [
    "known-individuals new-photos --names names.csv --html names.html",
    "gallery.npy queries.npy --top 5 --out hits.csv",
    "known-individuals new-photos --metric cosine --false-alarm 0.1",
    "gallery.npz queries.npz --save-index gallery.index",
]
METHOD_FLAGS = {*STEPS, "auto", "save_index"}
INDEX_SETTINGS = {"metric", "k1", "k2", "lambda_value"}
NOT_FOR_AN_INDEX = METHOD_FLAGS - {*INDEX_SETTINGS, "rerank", "save_index"}


def add_flags(add: Add) -> None:
    add("gallery", type=path, metavar="GALLERY", help=f"a saved index, {SOURCE_HELP}; of two splits, the gallery")
    add("queries", type=path, metavar="QUERIES", help="likewise; of two splits, the queries")
    add("--names", type=file_path, metavar="FILE", help="write each query's name and its probability, in place of hits")
    add("--tracks", action="store_true", help="with --names, one answer for each track, or each folder of queries")
    add("--top", type=int, metavar="N", help="hits per query (default 10)")
    add("--threshold", type=float, metavar="X", help="keep hits nearer than this, in the unit that search prints")
    add("--false-alarm", type=float, metavar="RATE", help="pick the threshold that lets in this share of strangers")
    add("--save-index", type=file_path, metavar="FILE", help="answer from a GalleryIndex, and save it for next time")
    add_method_flags(add)
    add_shared_flags(add)


def run(options: Namespace) -> None:
    _check_flags(options)
    options.out = options.out or options.names
    photos = photo_folder_for(options)
    known = _saved(options) if is_index(options.gallery) else _read(options)
    queries = images_at(options.queries, options, like=known.made_by).query
    if options.names:
        summary, answers = name_queries(queries, known.gallery, options)
    else:
        summary, answers = find_hits(queries, known, options)
    if known.index and options.save_index:
        known.index.save(options.save_index)
    if options.html:
        from reidlib.catalogue.pages import write_answers
        from reidlib.catalogue.pictures import Images

        asked = Images(queries, photos_of(options.queries, photos))
        searched = Images(known.gallery, photos_of(options.gallery, photos))
        write_answers(options.html, f"Searching {options.gallery.name}", summary, asked, searched, **answers)
    tell(options, summary)


def _check_flags(options: Namespace) -> None:
    check_rate(options.false_alarm)
    if options.top is not None:
        as_count(options.top, "--top")
    if options.threshold is not None and (options.false_alarm or np.isnan(options.threshold)):
        raise InputError("give either a number for --threshold, or --false-alarm")
    if options.tracks and not options.names:
        raise InputError("--tracks needs --names FILE")
    if options.names and given(options, [*METHOD_FLAGS, "out", "top", "threshold", "searching_on"]):
        raise InputError("--names learns its own method, so it takes none, nor --out, --top, --threshold or --device")


def _saved(options: Namespace) -> Known:
    if options.names or given(options, METHOD_FLAGS):
        raise InputError(f"{options.gallery} is a saved index, which has its own metric and settings, and no --names")
    require_outputs_free(options, [options.gallery])
    index = GalleryIndex.load(options.gallery)
    return Known(Split(index.encoded.space.points, index.ids, files=index.files), None, index.made_by, index)


def _read(options: Namespace) -> Known:
    data = images_at(options.gallery, options)
    gallery = data.gallery
    index = None
    if options.save_index:
        if options.rerank not in (None, "k-reciprocal") or given(options, NOT_FOR_AN_INDEX):
            raise InputError("an index is k-reciprocal, and takes only --metric, --k1, --k2 and --lambda")
        index = GalleryIndex(
            gallery.features,
            **given(options, INDEX_SETTINGS),
            train=data.train,
            files=gallery.files,
            ids=gallery.ids,
            made_by=data.made_by,
            device=options.searching_on,
        )
    return Known(gallery, data.train, data.made_by, index)
