"""`reidlib evaluate`, and the way from flags and a path to scores, which `compare` takes too."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from reidlib.checks.arrays import Array, as_count
from reidlib.checks.errors import InputError, about
from reidlib.checks.files import replacing
from reidlib.checks.labels import by_name
from reidlib.checks.names import letters, native_key
from reidlib.commands.flags import (
    DATA_HELP,
    LOADING_FLAGS,
    Add,
    add_data_flags,
    add_method_flags,
    add_page_flags,
    add_protocol_flags,
    add_result_flags,
    file_path,
    given,
    loading_of,
    method_settings,
    path,
    photo_folder_for,
)
from reidlib.commands.output import names_of, print_json
from reidlib.commands.photographs import read_source
from reidlib.commands.unlabelled import photos_of
from reidlib.core.comparison import with_interval
from reidlib.core.data import Dataset, Split
from reidlib.core.scores import Scores, heading, open_set_measures, percent, shown_measures
from reidlib.core.scoring import Distances
from reidlib.core.table import Table
from reidlib.core.validation import HELD_OUT, held_out
from reidlib.engine.devices import named
from reidlib.engine.threads import say
from reidlib.formats.benchmarks import BENCHMARKS, DRAWS_OF_PEOPLE, between_cameras
from reidlib.formats.containers import listing
from reidlib.formats.load import Loaded
from reidlib.formats.spreadsheet import save_csv
from reidlib.methods import metrics
from reidlib.methods.automatic import choose
from reidlib.methods.main_table import compare_runs
from reidlib.methods.method import Pool
from reidlib.methods.pipeline import Pipeline, settings
from reidlib.methods.pipeline import run as run_pipeline
from reidlib.methods.protocols import Protocol, Scorer
from reidlib.methods.storage import summarise
from reidlib.methods.trials import join_splits

TOP = 10
FIGURE_SUFFIXES = (".pdf", ".png", ".svg")
# The flags that the scores themselves do not show.
REPORTED = ({*LOADING_FLAGS} - {"protocol", "ignore_cameras"}) | {"clothes", "seed"}
SUMMARY = "score a feature file under one method and protocol"
EXAMPLES = [
    "features.npz",
    "SYSU-MM01 --benchmark sysu --model osnet.onnx --metric cosine --plot cmc.pdf",
    "PR_data --rerank k-reciprocal --k1 9 --k2 3 --json",
    "pytorch_result.mat --auto --matches matches.csv",
    "features.npz --rerank k-reciprocal --html lists.html --images photos",
    "labels.npz --distances dist.npy --open-set",
]


def add_flags(add: Add) -> None:
    add("sources", type=path, nargs="+", metavar="DATA", help=f"{DATA_HELP}; several are repeated splits")
    add("--distances", type=path, metavar="FILE", help="score this (queries, gallery) matrix; DATA gives the labels")
    add_method_flags(add)
    add_data_flags(add)
    add_protocol_flags(add)
    add("--own-camera-last", action="store_true", help="also score with each query's own camera ranked last")
    add("--intervals", action="store_true", help="add 95%% intervals, from a bootstrap over identities")
    add("--matches", type=file_path, metavar="FILE", help="write each query's AP and top matches to this CSV")
    add("--top", type=int, metavar="N", help="matches per query in that file, or on the page (default 10)")
    add_page_flags(add)
    add_result_flags(add)


def run(options: Namespace) -> None:
    photo_folder = photo_folder_for(options)
    check_plot(options)
    source = options.sources[0]
    if options.matches or options.html:
        options.top = TOP if options.top is None else options.top
    elif options.top is not None:
        raise InputError("--top needs --matches FILE or --html FILE")
    if len(options.sources) > 1 and (options.top or options.distances):
        raise InputError("several DATA are repeated splits, which take no --distances, --matches or --html")
    loaded, pipeline, scores, parts = scored(options, source, options.distances)
    data = loaded.data
    if options.protocol and not loaded.took_protocol:
        raise InputError(f"{source} has its own split, so --protocol does not apply")
    if len(options.sources) > 1:
        results = [(scores, parts), *(scored(options, other)[2:] for other in options.sources[1:])]
        scores = join_splits([whole for whole, _ in results])
        parts = {label: join_splits([found[label] for _, found in results if label in found]) for label in parts}

    method, flags = ({}, "") if data.distances is not None else (settings(pipeline), pipeline.flags)
    if options.matches:
        save_csv(options.matches, _match_rows(data, scores))
    if options.html:
        from reidlib.catalogue.pages import write_rank_lists

        shown = {scores.scope.method or "Given distances": scores}
        if pipeline != baseline_of(pipeline):
            plain = baseline_of(pipeline).evaluate(data, **given(options, Protocol.__annotations__))
            shown = {plain.scope.method: plain} | shown
        photos = photos_of(source, photo_folder)
        write_rank_lists(options.html, source.name, data, shown, photos, warnings=options.warnings)
    name = source.resolve().name + (" (synthetic data)" if data.synthetic else "")
    direction = _direction(data) if parts and not options.by else ""  # where the other direction is beside it
    rows = {name: scores} | {f"{name}, {label}": part for label, part in parts.items() if not options.by}
    if options.latex:
        row = " + ".join(Path(model).name for model in options.model) or name
        data_set = (scores.scope.benchmark or "Results") + (f", {direction}" if direction else "")
        runs = {data_set: {row: [scores]}}
        runs |= {f"{options.by} {label}".strip(): {row: [part]} for label, part in parts.items()}
        table = compare_runs(runs, measures=None if parts else shown_measures(scores))  # or it is too wide
        write_latex(options, table.to_latex(caption=True))
    write_plot(options, rows)

    protocol = given(options, REPORTED)
    result = summarise(scores, options.intervals and options.json)
    result.update(method=method, flags=flags, protocol=protocol, synthetic=data.synthetic)
    title = " ".join(map(str, options.sources)) + (" (synthetic data)" if data.synthetic else "")
    lines = [f"{title}: {flags or 'given distances'}{_as_flags(protocol)}", scores]
    if "query_f" in loaded.stored:  # layumi's baseline reports the trapezoid kind, and counts a skipped query as 0
        trapezoid = scores.with_ap("trapezoid")
        layumi = np.nan_to_num(trapezoid.per_query()).mean()
        result.update(mAP_trapezoid=trapezoid.mean_ap, mAP_layumi=layumi)
        if scores.ap != "trapezoid" or scores.skipped:
            counting = ", counting skipped queries as 0" if scores.skipped else ""
            lines.append(f"mAP (trapezoid), as layumi's baseline reports it: {layumi:.1%}{counting}")
    if options.json:
        if parts:
            result["by"] = {label: summarise(part, options.intervals) for label, part in parts.items()}
        print_json(options, result)
    else:
        if parts or options.intervals:
            lines += ["", _breakdown(options, direction or "all", scores, parts)]
        print(*lines, sep="\n")


class Scored(NamedTuple):
    loaded: Loaded
    pipeline: Pipeline
    scores: Scores
    parts: dict[str, Scores]  # for each label of --by; or the other way round, in a benchmark that asks both ways


def scored(options: Namespace, source: Path, distances: Path | None = None) -> Scored:
    pipeline = Pipeline(**method_settings(options), device=options.searching_on)
    if options.seed is not None and options.trials is None and not options.benchmark:
        raise InputError("--seed needs --trials")
    by_angle = pipeline.metric in metrics.BY_ANGLE
    loaded = read_source(
        source, options, distances=distances, label=options.by, by_angle=by_angle, **loading_of(options)
    )
    data = loaded.data
    with about(distances or source):
        _query_labels(options.by, loaded)  # refuses before the work
        if method_settings(options):
            Pool.of(data.query, data.gallery)  # which needs features
        has_own_splits = data.benchmark or options.draw in DRAWS_OF_PEOPLE
        lacks_training = metrics.entry(pipeline.metric).needs and not data.train
        if lacks_training and (data.one_pool or data.made_by) and not has_own_splits:
            data = held_out(replace(data, notes=(*data.notes, HELD_OUT)))[0]
            loaded = loaded._replace(data=data)
        pipeline, scores = _scores_of(pipeline, data, options)
        parts = {}
        labels = _query_labels(options.by, loaded)
        if labels is not None and letters(options.by) == "camerapair":
            pairs = scores.by(labels, data.gallery.cameras)
            parts = {f"{own} to {other}": part for (own, other), part in pairs.items()}
        elif labels is not None:
            parts = scores.by(labels)
        elif data.benchmark and BENCHMARKS[data.benchmark].both_ways and not options.from_cameras:
            back = between_cameras(data, np.unique(data.gallery.cameras).tolist(), ())  # type: ignore[arg-type]
            parts = {_direction(back): _scores_of(pipeline, back, options)[1]}
    return Scored(loaded, pipeline, scores, parts)


def _scores_of(pipeline: Pipeline, data: Dataset, options: Namespace) -> tuple[Pipeline, Scores]:
    """With --auto, the pipeline is the one that was chosen; with trials, for the last."""
    protocol = given(options, Protocol.__annotations__)
    if not options.auto:
        return pipeline, pipeline.evaluate(data, **protocol)
    scorer = Scorer.of(data, Protocol(**protocol))  # refuses before the choice is made
    chosen: list[Pipeline] = []

    def choice_for(query: Split, gallery: Split, train: Split | None) -> Pipeline:
        choice = choose(Pool.of(query, gallery, train, named(pipeline.device)))
        if not chosen:
            say(f"Choosing for {'the first trial' if scorer.trials else 'this data'}:\n{choice}")
        chosen.append(replace(choice.pipeline, device=pipeline.device))
        return chosen[-1]

    def automatic(query: Split, gallery: Split, train: Split | None) -> Distances:
        return run_pipeline(choice_for(query, gallery, train), Pool.of(query, gallery, train))

    if not scorer.trials:
        scores = choice_for(data.query, data.gallery, data.train).evaluate(data, **protocol)
    else:
        scores = scorer.run(automatic, data.train)
        scores = replace(scores, scope=scores.scope._replace(method="The automatic choice, made in each trial"))
    return chosen[-1], scores


def baseline_of(pipeline: Pipeline) -> Pipeline:
    """What a method is compared with. Unit length stays, so that no re-ranker is credited with what that gains."""
    is_scaled = pipeline.metric in metrics.BY_ANGLE and pipeline != Pipeline(metric=pipeline.metric)
    return Pipeline(metric=pipeline.metric if is_scaled else "euclidean", device=pipeline.device)


def _direction(data: Dataset) -> str:
    return " to ".join(str(split.cameras[0]) for split in (data.query, data.gallery) if split.cameras is not None)


def _query_labels(by: str, loaded: Loaded) -> Array | None:
    if not by:
        return None
    query = loaded.data.query
    field = "cameras" if letters(by) == "camerapair" else native_key(by)
    for name, labels in by_name(query.labels).items():
        if letters(name) == letters(by):
            return labels
    if field not in ("ids", "cameras", "clothes", "tracks", "dates", "files"):
        raise InputError(f"the queries have no label {by!r}; it holds {listing(loaded.stored)}")
    if getattr(query, field) is None:
        raise InputError(f"--by {by} needs the queries' {field}; add query_{field}, or such a column")
    return getattr(query, field)


def _as_flags(values: Mapping[str, object]) -> str:
    words = []
    for name, value in values.items():
        words.append(f" --{name.replace('_', '-')}")
        if value is not True:
            words.append(" " + (",".join(value) if isinstance(value, list) else str(value)))
    return "".join(words)


def _breakdown(options: Namespace, name: str, whole: Scores, parts: dict[str, Scores]) -> Table:
    measures = shown_measures(whole)
    if all(open_set_measures(part) for part in parts.values()):
        measures += open_set_measures(whole)
    rows = []
    for label, part in [(name, whole), *parts.items()]:
        cells = [with_interval(part, m, "%") if options.intervals else percent(part, m) for m in measures]
        rows.append([label, f"{part.queries:,}", *cells])
    return Table([options.by, "queries", *(heading(measure, whole.ap) for measure in measures)], rows)


def _match_rows(data: Dataset, scores: Scores) -> Iterator[list[object]]:
    """Each query's AP and top matches."""

    def described(split: Split) -> Iterator[tuple[object, object, object]]:
        return zip_longest(names_of(split), split.ids, [] if split.cameras is None else split.cameras)

    tops = [f"top{rank + 1}_{part}" for rank in range(scores.top.shape[1]) for part in ("image", "id", "camera")]
    yield ["query", "id", "camera", f"ap_{scores.ap}", "first_match_rank", *tops]
    gallery = [*described(data.gallery), ("", "", "")]  # a short list is padded with the row −1
    columns = described(data.query), scores.per_query(), scores.per_query("first"), scores.top
    for query, ap, first, rows in zip(*columns, strict=True):
        found = ["", ""] if np.isnan(ap) else [f"{ap:.6f}", int(first)]
        yield [*query, *found, *(cell for row in rows for cell in gallery[row])]


def write_latex(options: Namespace, latex: str) -> None:
    with replacing(options.latex) as scratch:
        scratch.write_text(latex, "utf-8")


def check_plot(options: Namespace) -> None:
    as_count(options.max_rank, "--max-rank")
    if options.plot and options.plot.suffix.lower() not in FIGURE_SUFFIXES:
        raise InputError(f"{options.plot}: the name of the figure must end in {', '.join(FIGURE_SUFFIXES)}")


def write_plot(options: Namespace, rows: Mapping[str, Scores]) -> None:
    if options.plot:
        from reidlib.report.figures import top_k_curves  # slow to import

        figure = top_k_curves(rows, options.max_rank)
        with replacing(options.plot) as scratch:
            figure.savefig(scratch, format=options.plot.suffix[1:].lower(), dpi=300)
