"""`reidlib evaluate`."""

from argparse import Namespace

from reidlib.checks.errors import InputError
from reidlib.commands.flags import (
    DATA_HELP,
    Add,
    add_data_flags,
    add_method_flags,
    add_page_flags,
    add_protocol_flags,
    path,
    photo_folder_for,
)
from reidlib.commands.matches import match_rows
from reidlib.commands.scoring import print_json, scored
from reidlib.data.spreadsheet import save_csv
from reidlib.methods.pipeline import Pipeline, settings
from reidlib.scoring.compare import with_interval
from reidlib.scoring.scores import Scores, heading, percent, shown_measures
from reidlib.scoring.storage import summarise
from reidlib.scoring.table import Table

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
    add("--matches", type=path, metavar="FILE", help="write each query's AP and top matches to this CSV")
    add("--top", type=int, metavar="N", help="matches per query in that file, or on the page (default 10)")
    add_page_flags(add)
    add("--force", action="store_true", help="overwrite those files")


def run(options: Namespace) -> None:
    photo_folder, keeps_top = photo_folder_for(options, options.matches), options.matches or options.html
    if options.top is not None and not keeps_top:
        raise InputError("--top needs --matches FILE or --html FILE")
    top = (10 if options.top is None else options.top) if keeps_top else None
    loaded, pipeline, scores, groups = scored(
        options, options.data, options.distances, [options.matches, options.html], top
    )
    data, is_layumi = loaded.data, "query_f" in loaded.stored
    if options.protocol and not loaded.took_protocol:
        raise InputError(f"{options.data} has its own split, so --protocol does not apply")
    if options.matches:
        save_csv(options.matches, match_rows(data, scores))
    if options.html:
        from reidlib.explorer.pages import in_words, write_rank_lists

        results = {"Given distances" if data.distances is not None else "Euclidean": scores}
        if pipeline != Pipeline():
            results = {
                "Euclidean": Pipeline().evaluate(data, options.ap, top=top, clothes=options.clothes),
                in_words(pipeline): scores,
            }
        write_rank_lists(options.html, options.data.name, data, results, photo_folder)
    # layumi's baseline reports the trapezoid kind, and counts a skipped query as 0. Its users get that figure too.
    trapezoid = scores.with_ap("trapezoid").mean_ap
    theirs = {"mAP_trapezoid": trapezoid, "mAP_layumi": trapezoid * scores.queries / (scores.queries + scores.skipped)}
    method, flags = (settings(pipeline), pipeline.flags) if data.distances is None else ({}, "")
    protocol = {
        name: value for name in ("tracks", "multi_query", "clothes", "seed") if (value := getattr(options, name))
    }
    if options.json:
        result = summarise(scores, options.intervals) | (theirs if is_layumi else {})
        result |= (
            {"by": {label: summarise(part, options.intervals) for label, part in groups.items()}} if options.by else {}
        )
        print_json(result | {"method": method, "flags": flags, "protocol": protocol, "synthetic": data.synthetic})
        return
    setting = "".join(
        f" --{name.replace('_', '-')}" + f" {value}" * (value is not True) for name, value in protocol.items()
    )
    print(f"{options.data}{' (synthetic data)' * data.synthetic}: {flags or 'given distances'}{setting}\n{scores!r}")
    if is_layumi and (scores.ap != "trapezoid" or scores.skipped):
        counting = ", counting skipped queries as 0" * bool(scores.skipped)
        print(f"mAP (trapezoid), as layumi's baseline reports it: {theirs['mAP_layumi']:.1%}{counting}")
    if options.by or options.intervals:
        print("\n" + _breakdown(options.by or "", [("all", scores), *groups.items()], options.intervals))


def _breakdown(by: str, parts: list[tuple[str, Scores]], intervals: bool) -> str:
    whole = parts[0][1]
    measures = [*shown_measures(whole), *(m for m in whole.open_set or () if all(part.open_set for _, part in parts))]
    rows = [
        [
            label,
            f"{part.queries:,}",
            *(with_interval(part, m, "%") if intervals else percent(part, m) for m in measures),
        ]
        for label, part in parts
    ]
    return repr(Table([by, "queries", *(heading(measure, whole.ap) for measure in measures)], rows))
