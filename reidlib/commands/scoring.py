"""What `evaluate` and `compare` share: from flags and a path to scores, and from scores to JSON."""

import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from reidlib.checks.errors import InputError, about
from reidlib.commands.flags import given, loading_of, method_settings
from reidlib.commands.photographs import read_source
from reidlib.data.holding_out import HELD_OUT, held_out
from reidlib.data.leaks import same_day_note
from reidlib.data.names import letters, native_key
from reidlib.methods.metrics import METRICS
from reidlib.methods.pipeline import Pipeline
from reidlib.methods.pool import Pool
from reidlib.scoring.evaluate import Scorer
from reidlib.scoring.markup import strict_json
from reidlib.scoring.protocol import Protocol
from reidlib.selection.automatic import GUIDED, choose
from reidlib.work.devices import named
from reidlib.work.progress import say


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


def print_json(content: dict) -> None:
    print(json.dumps(strict_json(content)))
