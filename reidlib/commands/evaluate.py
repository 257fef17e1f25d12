"""`reidlib evaluate`."""

from argparse import Namespace

import numpy as np

from reidlib.checks.errors import InputError
from reidlib.commands.flags import (
    DATA_HELP,
    Add,
    add_data_flags,
    add_method_flags,
    add_page_flags,
    add_protocol_flags,
    file_path,
    given,
    path,
    photo_folder_for,
)
from reidlib.commands.hits import TOP
from reidlib.commands.matches import match_rows
from reidlib.commands.scoring import print_json, scored
from reidlib.commands.unlabelled import photos_of
from reidlib.data.spreadsheet import save_csv
from reidlib.methods.pipeline import Pipeline, settings
from reidlib.scoring.compare import with_interval
from reidlib.scoring.scores import Scores, heading, percent, shown_measures
from reidlib.scoring.storage import summarise
from reidlib.scoring.table import Table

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
        from reidlib.explorer.pages import in_words, write_rank_lists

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
        print_json(result)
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
