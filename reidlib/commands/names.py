"""`reidlib search --names`: a name or none for each query."""

from argparse import Namespace
from dataclasses import replace
from posixpath import dirname
from typing import Any

import numpy as np

from reidlib.catalogue.names import identify
from reidlib.checks.errors import InputError
from reidlib.commands.output import deliver, names_of, print_json
from reidlib.core.data import Split, track_starts


def name_queries(queries: Any, known: Split, options: Namespace) -> tuple:
    """Writes the CSV and the JSON. Returns a summary, and the answers for the page."""
    asked = names_of(queries)
    visits = None
    if options.tracks:
        if queries.tracks is None:
            if not options.queries.is_dir() or "/" not in str(asked):
                raise InputError("the queries have no tracks; add a track column, or give each visit a folder")
            queries = replace(queries, tracks=[dirname(name) or name for name in asked])
        firsts, visits = np.unique(track_starts(queries), return_inverse=True)
        asked = queries.tracks[firsts].tolist()
        if len(set(asked)) < len(asked):  # the numbers restart in each camera
            asked = [f"{queries.cameras[row]}/{queries.tracks[row]}" for row in firsts]
    names = identify(queries.features, known, tracks=visits, false_alarm=options.false_alarm)

    answers = [
        {"query": query, "best": best, "probability": chance, "name": best if named else None, "others": others}
        for query, (best, *others), chance, named in zip(
            asked, names.candidates.tolist(), names.probability.round(4), names.named, strict=True
        )
    ]
    rows = [(answer | {"others": "; ".join(map(str, answer["others"]))}).values() for answer in answers]
    deliver(options, [answers[0].keys(), *rows])
    if options.json:
        print_json(
            options, {"learnt": names.learnt, "expected": names.expected, "summary": names.summary, "queries": answers}
        )
    summary = f"Named {names.named.sum():,} of {len(answers):,}. {names.summary} Have a person check the names."
    return summary, {"rows": names.rows, "probabilities": names.probability, "named": names.named, "visits": visits}
