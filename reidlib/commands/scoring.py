"""What `evaluate` and `compare` share: from flags and a path to scores, and from scores to JSON."""

import json
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError, about
from reidlib.commands.flags import loading_of, method_settings
from reidlib.commands.photographs import read_source, say
from reidlib.data.holding_out import HELD_OUT, held_out
from reidlib.data.leaks import same_day_note
from reidlib.data.load import Loaded
from reidlib.data.names import letters, native_key
from reidlib.methods.metrics import METRICS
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
    loaded = read_source(source, options, outputs, distances=distances, label=other_label, **loading_of(options))
    data = loaded.data
    if METRICS[options.metric or "euclidean"].needs and not data.train and (data.one_pool or data.made_by):
        with about(source):
            data, kept = held_out(data)
        loaded = loaded._replace(data=data, query_labels=loaded.query_labels[kept] if other_label else None)
        say(HELD_OUT)
    same_day = same_day_note(data.query, data.gallery)
    if same_day:
        say(f"{source}: {same_day}")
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
