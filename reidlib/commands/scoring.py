"""What `evaluate` and `compare` share: from flags and a path to scores, and from scores to JSON."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import InputError, about
from reidlib.commands.flags import method_settings
from reidlib.data.dataset import Dataset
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
    groups: dict[str, Scores]  # under --by


def scored(
    options: Namespace, source: Path, distances: Path | None, outputs: Sequence[Path | None], top: int | None = None
) -> Scored:
    """`outputs` are refused, before the work, if they are taken or are among the files that were read."""
    given = method_settings(options)
    if options.seed is not None and options.trials is None:
        raise InputError("--seed needs --trials")
    pipeline, by = Pipeline(**given, device=options.searching_on), options.by
    further = (
        None
        if by is None or letters(by) == "camerapair" or native_key(by) in ("ids", "cameras", "clothes", "tracks")
        else by
    )
    loaded = read(
        source, options.protocol, options.ignore_cameras, options.tracks, options.multi_query, distances, further
    )
    for output in filter(None, outputs):
        require_free(output, options.force, loaded.files)
    data = loaded.data
    with about(distances or source):
        labels = [] if by is None else [loaded.query_labels] if further else _known_labels(data, by)
        if options.auto or given:
            Scorer(data.query, data.gallery, Protocol(clothes=options.clothes))
            pool = Pool.of(data.query, data.gallery, data.train, devices.named(pipeline.device))
        if options.auto:
            print(f"Choosing for {source}:\n{(choice := choose(pool))}\n{GUIDED}", file=sys.stderr)
            pipeline = replace(choice.pipeline, device=pipeline.device)
        settings = {
            name: getattr(options, name)
            for name in ("clothes", "open_set", "trials", "own_camera_last")
            if name in options
        }
        scores = pipeline.evaluate(data, options.ap, top=top, seed=options.seed or 0, **settings)
    groups = scores.by(*labels) if labels else {}
    named = {" to ".join(map(str, key)) if isinstance(key, tuple) else str(key): part for key, part in groups.items()}
    return Scored(loaded, pipeline, scores, named)


def _known_labels(data: Dataset, by: str) -> list[Any]:
    field = native_key(by)
    labels = [getattr(data.query, field)] if field else [data.query.cameras, data.gallery.cameras]
    if labels[0] is None:
        raise InputError(
            f"--by {by} needs the queries' {field or 'cameras'}; add query_{field or 'cameras'}, or such a column"
        )
    return labels


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(strict_json(content)))
