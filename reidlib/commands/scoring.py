"""What `evaluate` and `compare` share: from flags and a path to scores, and from scores to JSON."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError, about
from reidlib.commands.flags import method_settings
from reidlib.data.files import require_free
from reidlib.data.load import Loaded, read
from reidlib.data.names import letters, native_key
from reidlib.methods.pipeline import Pipeline
from reidlib.methods.pool import Pool
from reidlib.scoring.evaluate import Scorer
from reidlib.scoring.markup import strict_json
from reidlib.scoring.protocol import Protocol
from reidlib.scoring.scores import Scores
from reidlib.selection.automatic import GUIDED, choose
from reidlib.work import devices


class Scored(NamedTuple):
    loaded: Loaded
    pipeline: Pipeline
    scores: Scores
    groups: dict[Any, Scores]  # under --by


def scored(options: Namespace, source: Path, distances: Path | None, *outputs: Path | None) -> Scored:
    """`outputs` are refused, before the work, if they are taken or are among the files that were read."""
    method = method_settings(options)
    pipeline = Pipeline(**method, device=options.searching_on)
    if options.seed is not None and options.trials is None:
        raise InputError("--seed needs --trials")
    settings = {
        name: value for name, value in vars(options).items() if name in Protocol.__annotations__ and value is not None
    }
    by_pair = letters(options.by) == "camerapair"
    field = "cameras" if by_pair else native_key(options.by)
    if field not in ("ids", "cameras", "clothes"):
        field = ""
    other_label = None if field else options.by or None
    loaded = read(
        source,
        options.protocol,
        options.ignore_cameras,
        options.tracks,
        options.multi_query,
        distances,
        options.camera_from,
        other_label,
    )
    for output in filter(None, outputs):
        require_free(output, options.force, loaded.files)
    data = loaded.data
    with about(distances or source):
        labels: Any = getattr(data.query, field) if field else loaded.query_labels
        if field and labels is None:
            raise InputError(f"--by {options.by} needs the queries' {field}; add query_{field}, or such a column")
        if options.auto or method:
            Scorer(data.query, data.gallery, Protocol(**settings))  # refuses before the choice is made
            pool = Pool.of(data.query, data.gallery, data.train, devices.named(pipeline.device))
        if options.auto:
            choice = choose(pool)
            print(f"Choosing for {source}:\n{choice}\n{GUIDED}", file=sys.stderr)
            pipeline = replace(choice.pipeline, device=pipeline.device)
        scores = pipeline.evaluate(data, **settings)
    groups = {}
    if by_pair:
        groups = {f"{own} to {other}": part for (own, other), part in scores.by(labels, data.gallery.cameras).items()}
    elif labels is not None:
        groups = scores.by(labels)
    return Scored(loaded, pipeline, scores, groups)


def print_json(content: dict) -> None:
    print(json.dumps(strict_json(content)))
