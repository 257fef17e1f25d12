"""`reidlib search`: each query's nearest gallery images, by a method or by an index; or with `--names`, who it is."""

from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import dirname
from textwrap import shorten
from typing import NamedTuple

import numpy as np

from reidlib.catalogue.groups import Grouping
from reidlib.catalogue.names import identify
from reidlib.catalogue.networks import MadeBy
from reidlib.catalogue.pages import Answers, Page, write_answers
from reidlib.catalogue.photos import PhotoFolder
from reidlib.catalogue.pictures import Images
from reidlib.catalogue.thresholds import check_rate, false_alarm_threshold
from reidlib.checks.arrays import Array, as_count
from reidlib.checks.errors import InputError
from reidlib.checks.labels import is_junk
from reidlib.checks.limits import require_memory
from reidlib.commands.flags import (
    Add,
    add_method_flags,
    file_path,
    given,
    method_settings,
    path,
    photo_folder_for,
    require_outputs_free,
)
from reidlib.commands.output import deliver, names_of, print_json, tell
from reidlib.commands.photographs import is_photographs
from reidlib.commands.unlabelled import SOURCE_HELP, add_shared_flags, images_at, next_command, photos_of
from reidlib.core.data import Split, track_starts
from reidlib.engine.devices import named
from reidlib.engine.space import FeatureSpace
from reidlib.methods.automatic import choose
from reidlib.methods.index.file import is_index
from reidlib.methods.index.gallery import EncodedGallery, GalleryIndex, nearest_in
from reidlib.methods.method import Pool
from reidlib.methods.metrics import BY_ANGLE
from reidlib.methods.pipeline import STEPS, Pipeline, prepared, unit_of, why_not
from reidlib.methods.pipeline import run as run_pipeline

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
TOP = 10  # hits for each query, unless --top says otherwise
BYTES_PER_HIT = 500
LISTED_CHARACTERS = 300  # of the names of the queries without a hit
ONE_NEWCOMER = 0.5  # the probability at which unnamed photographs are offered as one


@dataclass
class Known:
    """What is searched."""

    gallery: Split
    train: Split | None
    made_by: MadeBy
    index: GalleryIndex | None
    notes: Sequence[str] = ()  # on what was corrected as it was read


class Found(NamedTuple):
    """What a search has to show, once it has written its CSV."""

    answers: Answers  # for the page
    summary: str
    for_json: Mapping[str, object]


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
    known = _saved_index(options) if is_index(options.gallery) else _read_gallery(options)
    asked = images_at(options.queries, options, like=known.made_by)
    queries = asked.query
    answers, summary, for_json = (_find_names if options.names else _find_hits)(queries, known, options)
    summary = " ".join([summary, *dict.fromkeys([*known.notes, *asked.notes])])
    if known.index and options.save_index:
        known.index.save(options.save_index)
    if options.html:
        if not answers.is_known.all():
            groups = _newcomers(queries, answers)
            answers = answers._replace(newcomers=groups)
            unknown = groups[~answers.is_known]
            summary += f" Nobody known: {len(unknown):,}, which the page offers as {len(set(unknown)):,} newcomers."
        title = f"Searching {options.gallery.name}"
        page = Page(options.html, title, summary, options.warnings, *_next_step(photos, options))
        ours = Images(queries, photos_of(options.queries, photos))
        write_answers(page, ours, Images(known.gallery, photos_of(options.gallery, photos)), answers)
    if options.json:
        print_json(options, dict(for_json))  # last, so that it has every warning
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


def _saved_index(options: Namespace) -> Known:
    if options.names or given(options, METHOD_FLAGS):
        raise InputError(f"{options.gallery} is a saved index, which has its own metric and settings, and no --names")
    require_outputs_free(options, [options.gallery])
    index = GalleryIndex.load(options.gallery, as_given=options.as_given)
    return Known(Split(index.encoded.space.points, index.ids, files=index.files), None, index.made_by, index)


def _read_gallery(options: Namespace) -> Known:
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
            as_given=options.as_given,
        )
    return Known(gallery, data.train, data.made_by, index, data.notes)


def _find_names(queries: Split, known: Known, options: Namespace) -> Found:
    asked: Sequence[object] = names_of(queries)
    firsts, visits = np.arange(len(queries)), None
    if options.tracks:
        asked, firsts, visits = _visits(queries, options.queries)
    names = identify(
        queries.features, known.gallery, tracks=visits, false_alarm=options.false_alarm, as_given=options.as_given
    )

    lines: list[Sequence[object]] = [["query", "best", "probability", "name", "others", "row"]]
    listed = []
    for answer, (best, *others) in enumerate(names.candidates.tolist()):
        probability = round(float(names.probability[answer]), 4)
        name = best if names.named[answer] else None
        row = int(firsts[answer])
        lines.append([asked[answer], best, probability, name, "; ".join(str(other) for other in others), row])
        listed.append(dict(zip(lines[0], lines[-1], strict=True)) | {"others": others})
    deliver(options, lines)
    for_json = {"learnt": names.learnt, "expected": names.expected, "summary": names.summary, "queries": listed}
    summary = f"Named {names.named.sum():,} of {len(listed):,}. {names.summary} Have a person check the names."
    return Found(Answers(names.rows, names.named, probabilities=names.probability, visits=visits), summary, for_json)


def _visits(queries: Split, source: Path) -> tuple[list[object], Array, Array]:
    """Each visit's name and first row, and each query's visit. A visit is a track, or else a subfolder."""
    tracks = queries.tracks
    if tracks is None:
        files = [str(name) for name in names_of(queries)]
        if not source.is_dir() or not any("/" in file for file in files):
            raise InputError("the queries have no tracks; add a track column, or give each visit a folder")
        tracks = np.array([dirname(file) or file for file in files])
    firsts, visits = np.unique(track_starts(replace(queries, tracks=tracks)), return_inverse=True)
    names = tracks[firsts].tolist()
    if queries.cameras is not None and len(set(names)) < len(names):  # the numbers restart in each camera
        names = [f"{queries.cameras[row]}/{tracks[row]}" for row in firsts]
    return names, firsts, visits


def _find_hits(queries: Split, known: Known, options: Namespace) -> Found:
    gallery = known.gallery
    top = min(options.top or TOP, len(gallery))
    require_memory(BYTES_PER_HIT * len(queries) * top, "the list of hits", "lower --top")
    blocks: Iterable[Array]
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
    is_known = distances[:, 0].astype(float) < (np.inf if threshold is None else threshold)
    answers = Answers(rows, is_known, distances=distances, unit=unit, threshold=threshold)
    listed = _deliver_hits(queries, gallery, answers, options)
    if threshold is not None:
        summary += f" At the threshold {threshold:.5g} ({unit}), nobody known for {np.sum(~is_known):,}."
    if not is_known.all():
        unknown = [str(name) for name, has_hit in zip(names_of(queries), is_known, strict=True) if not has_hit]
        tell(options, shorten("No hit for " + ", ".join(unknown), LISTED_CHARACTERS))
    return Found(answers, summary, {"unit": unit, "threshold": threshold, "queries": listed})


def _deliver_hits(queries: Split, gallery: Split, answers: Answers, options: Namespace) -> list[dict[str, object]]:
    """Writes the CSV, whose `row` is the query's. Returns the same for JSON, where a hit's `row` is the gallery's."""
    images = names_of(gallery)
    ids = [
        None if is_nobody else name for name, is_nobody in zip(gallery.ids.tolist(), is_junk(gallery.ids), strict=True)
    ]
    columns = ["rank", "gallery", "distance"] + ([] if is_junk(gallery.ids).all() else ["id"])
    lines: list[Sequence[object]] = [["query", *columns, "row"]]
    listed = []
    all_rows, all_distances = answers.rows.tolist(), np.asarray(answers.distances).tolist()
    for number, query in enumerate(names_of(queries)):
        hits = [
            {"rank": rank, "gallery": images[row], "distance": float(f"{distance:.9g}"), "id": ids[row], "row": row}
            for rank, (row, distance) in enumerate(zip(all_rows[number], all_distances[number], strict=True), 1)
            if answers.threshold is None or distance < answers.threshold
        ]
        lines += [[query, *(hit[column] for column in columns), number] for hit in hits]
        listed.append({"query": query, "hits": hits} | ({} if hits else {"answer": "nobody known"}))
    deliver(options, lines)
    return listed


def _by_method(queries: Split, known: Known, options: Namespace) -> tuple[str, Iterable[Array]]:
    """The unit of the distances, and their blocks."""
    pipeline = Pipeline(**method_settings(options))
    gallery = known.gallery
    cameras = queries.cameras, gallery.cameras
    if queries.cameras is None or gallery.cameras is None:
        cameras = None, None
    device = named(options.searching_on)
    pool = Pool.checked(
        queries.features,
        gallery.features,
        *cameras,
        known.train,
        device,
        options.as_given,
        by_angle=pipeline.metric in BY_ANGLE,
        reranking=bool(pipeline.rerank or options.auto),
    )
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
    return unit_of(pipeline), run_pipeline(pipeline, pool)


def _picked_threshold(known: Known, options: Namespace) -> tuple[float, str]:
    def blocks(strangers: Array, rest: Array) -> Iterable[Array]:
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
    metric = options.metric or "euclidean"
    return false_alarm_threshold(
        known.gallery, options.false_alarm, blocks, metric, known.train, as_given=options.as_given
    )


def _newcomers(queries: Split, answers: Answers) -> Array:
    """For each answer, its group. The named queries take part too, as more images make better groups."""
    if len(answers.rows) == 1:
        return np.zeros(1, int)
    labels = Grouping(Pool.of(queries, queries), None, answers.visits).labels(ONE_NEWCOMER)
    return labels if answers.visits is None else labels[np.unique(answers.visits, return_index=True)[1]]


def _next_step(photos: PhotoFolder | None, options: Namespace) -> tuple[str, str]:
    """The decided photographs should join the gallery's own, even where only its features were searched."""
    gallery = options.gallery
    if gallery.is_dir() and is_photographs(gallery):
        return next_command(gallery, options.queries, options)
    theirs, ours = photos_of(gallery, photos), photos_of(options.queries, photos)
    if theirs and ours and not ours.folder.resolve().is_relative_to(theirs.folder.resolve()):
        words, command = next_command(theirs.folder, options.queries, options)
        return f"{words}. Then make {gallery.name} again from that folder, or search the folder itself", command
    words, command = next_command(None, options.queries, options)
    if ours:
        words += (
            f". To add them to the individuals of {gallery.name}, name the folder of their photographs in its place"
        )
    return words, command
