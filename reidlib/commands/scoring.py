"""`reidlib evaluate` and `reidlib compare`."""

import json
import sys
from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from reidlib.commands.matches import write_matches
from reidlib.data.dataset import Dataset, without_cameras
from reidlib.data.load import is_layumi, load, needs_protocol
from reidlib.errors import InputError, about
from reidlib.files import replacing, require_free
from reidlib.matching.automatic import auto
from reidlib.matching.pipeline import Pipeline, settings
from reidlib.scoring.compare import compare
from reidlib.scoring.ranks import Relevance
from reidlib.scoring.scores import MEASURES, Scores, mean_of


def load_data(path: Path, protocol: Path | None, ignore_cameras: bool) -> Dataset:
    data = load(path, protocol=protocol)
    return without_cameras(data) if ignore_cameras else data


def evaluate_command(options: Namespace) -> None:
    if options.matches:
        require_free(options.matches, options.force)
    elif options.top is not None:
        raise InputError("--top needs --matches FILE")
    top = (10 if options.top is None else options.top) if options.matches else None
    data, pipeline, scores = _run(options.data, options.protocol, options, top)
    if options.matches:
        write_matches(options.matches, data, scores)
    # layumi's baseline reports the trapezoid kind, so its users get the figure that they know too.
    trapezoid = scores.with_ap("trapezoid").mean_ap if is_layumi(options.data) else None
    if options.json:
        result = {measure: mean_of(scores, measure) for measure in MEASURES}
        details = {"ap": scores.ap, "queries": scores.queries, "skipped": scores.skipped}
        method = {"method": settings(pipeline), "flags": pipeline.flags, "synthetic": data.synthetic}
        print(json.dumps(result | ({} if trapezoid is None else {"mAP_trapezoid": trapezoid}) | details | method))
        return
    print(f"{options.data}{' (synthetic data)' * data.synthetic}: {pipeline.flags}\n{scores!r}")
    if trapezoid is not None and scores.ap != "trapezoid":
        print(f"mAP (trapezoid), as layumi's baseline reports it: {trapezoid:.1%}")


def compare_command(options: Namespace) -> None:
    paths = [options.baseline, *options.others]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("the same data is named twice")
    if options.latex:
        require_free(options.latex, options.force)
    short = len({path.name for path in paths}) == len(paths)
    # --protocol is for those files that lack a split, and is a mistake only if none does.
    lacking = [path for path in paths if needs_protocol(path)] or paths
    results = {}
    for path in paths:
        data, _, scores = _run(path, options.protocol if path in lacking else None, options)
        results[(path.name if short else str(path)) + " (synthetic)" * data.synthetic] = scores
        del data  # one set of features in memory at a time
    table = compare(results)
    print(table)
    if options.latex:
        with replacing(options.latex) as scratch:
            scratch.write_text(table.to_latex(), "utf-8")


def _run(
    path: Path, protocol: Path | None, options: Namespace, top: int | None = None
) -> tuple[Dataset, Pipeline, Scores]:
    given = {field.name: value for field in fields(Pipeline) if (value := getattr(options, field.name)) is not None}
    if options.auto and given:
        raise InputError("--auto chooses the whole method, so it takes no --metric, --rerank or their settings")
    pipeline = Pipeline(**given)
    data = load_data(path, protocol, options.ignore_cameras)
    with about(path):
        if options.auto:
            q, g = data.query, data.gallery
            Relevance(q.ids, g.ids, q.cameras, g.cameras)  # refuse labels that cannot be scored before the work
            choice = auto(q.features, g.features, q.cameras, g.cameras, data.train)
            print(f"Choosing for {path}:\n{choice}", file=sys.stderr)
            pipeline = choice.pipeline
        return data, pipeline, pipeline.evaluate(data, options.ap, top=top)
