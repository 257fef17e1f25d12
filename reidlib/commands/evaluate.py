"""`reidlib evaluate`."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from reidlib.checks.errors import InputError, about
from reidlib.checks.names import letters, native_key
from reidlib.commands.flags import (
    DATA_HELP,
    Add,
    add_data_flags,
    add_method_flags,
    add_page_flags,
    add_protocol_flags,
    file_path,
    given,
    loading_of,
    method_settings,
    path,
    photo_folder_for,
)
from reidlib.commands.hits import TOP
from reidlib.commands.output import names_of, print_json
from reidlib.commands.photographs import read_source
from reidlib.commands.unlabelled import photos_of
from reidlib.core.comparison import with_interval
from reidlib.core.data import Dataset, Split
from reidlib.core.leaks import same_day_note
from reidlib.core.protocol import Protocol
from reidlib.core.scores import Scores, heading, percent, shown_measures
from reidlib.core.table import Table
from reidlib.core.validation import HELD_OUT, held_out
from reidlib.engine.devices import named
from reidlib.engine.threads import say
from reidlib.formats.spreadsheet import save_csv
from reidlib.methods.automatic import GUIDED, choose
from reidlib.methods.method import Pool
from reidlib.methods.metrics import METRICS
from reidlib.methods.pipeline import Pipeline, settings
from reidlib.methods.protocols import Scorer
from reidlib.methods.storage import summarise

REPORTED = ("camera_from", "tracks", "multi_query", "clothes", "seed")  # flags that the scores themselves do not show
SUMMARY = "score a feature file under one method and protocol"
EXAMPLES = [
    "features.npz",
    "PR_data --rerank k-reciprocal --k1 9 --k2 3 --json",
    "pytorch_result.mat --auto --matches matches.csv",
    "features.npz --rerank k-reciprocal --html lists.html --images photos",
    "ltcc.npz --clothes changing --by camera-pair",
    "labels.npz --distances dist.npy --open-set",
]


def add_flags(add: Add) -> None:
    add("data", type=path, metavar="DATA", help=DATA_HELP)
    add("--distances", type=path, metavar="FILE", help="score this (queries, gallery) matrix; DATA gives the labels")
    add_method_flags(add)
    add_data_flags(add)
    add_protocol_flags(add)
    add("--own-camera-last", action="store_true", help="also score with each query's own camera ranked last")
    add("--intervals", action="store_true", help="add 95%% intervals, from a bootstrap over identities")
    add("--json", action="store_true", help="print one JSON object instead of a table")
    add("--matches", type=file_path, metavar="FILE", help="write each query's AP and top matches to this CSV")
    add("--top", type=int, metavar="N", help="matches per query in that file, or on the page (default 10)")
    add_page_flags(add)
    add("--force", action="store_true", help="overwrite those files")


def run(options: Namespace) -> None:
    photo_folder = photo_folder_for(options)
    if options.matches or options.html:
        options.top = TOP if options.top is None else options.top
    elif options.top is not None:
        raise InputError("--top needs --matches FILE or --html FILE")
    loaded, pipeline, scores, groups = scored(options, options.data, options.distances)
    data = loaded.data
    if options.protocol and not loaded.took_protocol:
        raise InputError(f"{options.data} has its own split, so --protocol does not apply")
    method, flags = (settings(pipeline), pipeline.flags) if data.distances is None else ({}, "")
    if options.matches:
        save_csv(options.matches, match_rows(data, scores))
    if options.html:
        from reidlib.catalogue.pages import in_words, write_rank_lists

        results = {in_words(pipeline) if flags else "Given distances": scores}
        if pipeline != Pipeline():
            baseline = Pipeline().evaluate(data, options.ap, top=options.top, clothes=options.clothes)
            results = {"Euclidean": baseline} | results
        write_rank_lists(options.html, options.data.name, data, results, photos_of(options.data, photo_folder))
    protocol = given(options, REPORTED)
    result = summarise(scores, options.intervals and options.json)
    result.update(method=method, flags=flags, protocol=protocol, synthetic=data.synthetic)
    title = f"{options.data}{' (synthetic data)' if data.synthetic else ''}: {flags or 'given distances'}"
    for name, value in protocol.items():
        title += f" --{name.replace('_', '-')}" + ("" if value is True else f" {value}")
    lines = [title, scores]
    if "query_f" in loaded.stored:  # layumi's baseline reports the trapezoid kind, and counts a skipped query as 0
        trapezoid = scores.with_ap("trapezoid")
        layumi = np.nan_to_num(trapezoid.per_query()).mean()
        result.update(mAP_trapezoid=trapezoid.mean_ap, mAP_layumi=layumi)
        if scores.ap != "trapezoid" or scores.skipped:
            counting = ", counting skipped queries as 0" if scores.skipped else ""
            lines.append(f"mAP (trapezoid), as layumi's baseline reports it: {layumi:.1%}{counting}")
    if options.json:
        if options.by:
            result["by"] = {label: summarise(part, options.intervals) for label, part in groups.items()}
        print_json(options, result)
    else:
        if options.by or options.intervals:
            lines += ["", _breakdown(options, scores, groups)]
        print(*lines, sep="\n")


def _breakdown(options: Namespace, whole: Scores, groups: dict) -> Table:
    measures = shown_measures(whole)
    if whole.open_set and all(part.open_set for part in groups.values()):
        measures += tuple(whole.open_set)
    rows = []
    for label, part in [("all", whole), *groups.items()]:
        cells = [with_interval(part, m, "%") if options.intervals else percent(part, m) for m in measures]
        rows.append([label, f"{part.queries:,}", *cells])
    return Table([options.by, "queries", *(heading(measure, whole.ap) for measure in measures)], rows)


def match_rows(data: Dataset, scores: Scores) -> Iterator:
    tops = [f"top{rank + 1}_{part}" for rank in range(scores.top.shape[1]) for part in ("image", "id", "camera")]
    yield ["query", "id", "camera", f"ap_{scores.ap}", "first_match_rank", *tops]
    gallery = [*_described(data.gallery), ("", "", "")]  # a short list is padded with the row −1
    columns = _described(data.query), scores.per_query(), scores.per_query("first"), scores.top
    for query, ap, first, rows in zip(*columns, strict=True):
        scored = ["", ""] if np.isnan(ap) else [f"{ap:.6f}", int(first)]
        yield [*query, *scored, *(cell for row in rows for cell in gallery[row])]


def _described(split: Split) -> Iterator:
    """Each image's name, identity and camera."""
    return zip_longest(names_of(split), split.ids, [] if split.cameras is None else split.cameras)


def scored(options: Namespace, source: Path, distances: Path | None) -> tuple:
    """What was loaded, the pipeline that ran, its scores, and the scores for each label of --by."""
    method = method_settings(options)
    pipeline = Pipeline(**method, device=options.searching_on)
    if options.seed is not None and options.trials is None:
        raise InputError("--seed needs --trials")
    settings = given(options, Protocol.__annotations__)
    by_pair = letters(options.by) == "camerapair"
    field = "cameras" if by_pair else native_key(options.by)
    other_label = None if field in ("ids", "cameras", "clothes") else options.by
    loaded = read_source(source, options, distances=distances, label=other_label, **loading_of(options))
    data = loaded.data
    labels = getattr(data.query, field) if other_label is None else loaded.query_labels
    with about(distances or source):
        if options.by and labels is None:
            raise InputError(f"--by {options.by} needs the queries' {field}; add query_{field}, or such a column")
        if METRICS[pipeline.metric].needs and not data.train and (data.one_pool or data.made_by):
            data, kept = held_out(data)
            labels = labels[kept] if options.by else None
            say(HELD_OUT)
        same_day = same_day_note(data.query, data.gallery)
        if same_day:
            say(f"{source}: {same_day}")
        if options.auto or method:
            pool = Pool.of(data.query, data.gallery, data.train, named(pipeline.device))  # which needs features
        if options.auto:
            Scorer(data.query, data.gallery, Protocol(**settings))  # refuses before the choice is made
            choice = choose(pool)
            say(f"Choosing for {source}:\n{choice}")
            pipeline = replace(choice.pipeline, device=pipeline.device)
        if pipeline.rerank == "learnt":
            say(GUIDED)
        scores = pipeline.evaluate(data, **settings)
    groups = {}
    if by_pair:
        groups = {"{} to {}".format(*pair): part for pair, part in scores.by(labels, data.gallery.cameras).items()}
    elif options.by:
        groups = scores.by(labels)
    return loaded._replace(data=data), pipeline, scores, groups
