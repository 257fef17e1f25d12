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
from reidlib.report.results.findings import BASELINE
from reidlib.report.results.headline import ONLY_FEATURES
from reidlib.report.results.record import Result, records_in
from reidlib.report.schedule import Inputs
from reidlib.report.site.notebooks import TEMPLATES, write_pages
from reidlib.report.sources import notebooks_in
from reidlib.report.steps import Steps

SYNTHETIC = "synthetic.npz"


def write_site(steps: Steps, results: dict[str, Any], inputs: Inputs, loading: dict[str, Any]) -> Path:
    """The pages of the run so far, in a new folder. The commands that they print read the data as `loading` does."""
    run, folder, out = steps.stage, steps.scratch / "site", steps.out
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
            dataset.save(folder / SYNTHETIC)
            loading = {"path": out / SYNTHETIC}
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
            loading=loading,
            quote=shlex.quote,
            query=query,
            queries=described(Images(dataset.query, photos), page, [query]),
            gallery=described(Images(dataset.gallery, photos), page, [scores.top[query] for scores in shown.values()]),
            notebooks=write_pages(notebooks_in(run), folder / "notebooks"),
            has_pdf=has_tex(),
        )
    return folder


def _has_command(result: Result, baseline: Result) -> bool:
    """Not so if a notebook defines the method, or scored it on a sample."""
    is_built_in = result.settings.get("metric") in METRICS and result.settings.get("rerank") in (None, *RERANKERS)
    return is_built_in and result.scores.queries == baseline.scores.queries
