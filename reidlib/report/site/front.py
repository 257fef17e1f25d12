"""`index.html`, which answers what won, how surely, and what to use; and the pages that it leads to."""

import json
import shlex
import warnings
from collections import ChainMap
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.data.load import load
from reidlib.data.photos import PhotoFolder
from reidlib.data.synthetic import drawn_pedestrians
from reidlib.explorer.html import render
from reidlib.explorer.images import Images, Photos, described
from reidlib.explorer.pages import write_rank_lists
from reidlib.methods.metrics import METRICS
from reidlib.methods.rerankers import RERANKERS
from reidlib.report.latex.pdf import has_tex
from reidlib.report.results.headline import BASELINE, ONLY_FEATURES
from reidlib.report.results.record import Result, records_in
from reidlib.report.schedule import Inputs
from reidlib.report.site.notebooks import TEMPLATES, write_pages


def write_site(
    run: Path, folder: Path, out: Path, notebooks: list[Path], inputs: Inputs, source: Path | None, loading: Any
) -> None:
    """From the files in `run`, write pages in `folder` that will lie in `out`.

    The commands that they print read the data as the report did: from `source`, with the settings in `loading`.
    """
    results = json.loads((run / "results.json").read_bytes())
    records = records_in(run).values()
    recorded = ChainMap(*(record.methods for record in records))
    ranking = results["headline"]["ranking"]
    baseline, winner = recorded[BASELINE], recorded[ranking[0]]
    shown = {result.label: result.scores for result in (baseline, winner, recorded.get("rerank", winner))}
    query = int(np.nanargmax(winner.scores.per_query() - baseline.scores.per_query()))

    with warnings.catch_warnings(action="ignore"):  # the notebooks have recorded them
        photos: Photos
        if inputs.data is None:
            dataset, photos = drawn_pedestrians()
            source = out / "synthetic.npz"
            dataset.save(folder / source.name)
        else:
            dataset = load(inputs.data)
            photos = inputs.images and PhotoFolder(inputs.images)
        write_rank_lists(folder / "explorer.html", results["data"]["name"], dataset, shown, photos, out)
        page = out / "index.html"
        render(
            folder / page.name,
            TEMPLATES / page.name,
            results=results,
            records=records,
            recorded=recorded,
            tables=json.loads((run / "tables/tables.json").read_bytes()),
            runnable=[name for name in ranking if _has_command(recorded[name], baseline)],
            only_features=ONLY_FEATURES,
            source=source,
            loading=loading,
            quote=shlex.quote,
            query=query,
            queries=described(Images(dataset.query, photos), page, [query]),
            gallery=described(Images(dataset.gallery, photos), page, [scores.top[query] for scores in shown.values()]),
            notebooks=write_pages([run / "notebooks" / file.name for file in notebooks], folder / "notebooks"),
            has_pdf=has_tex(),
        )


def _has_command(result: Result, baseline: Result) -> bool:
    """Not so if a notebook defines the method, or scored it on a sample."""
    is_built_in = result.settings.get("metric") in METRICS and result.settings.get("rerank") in (None, *RERANKERS)
    return is_built_in and result.scores.queries == baseline.scores.queries
