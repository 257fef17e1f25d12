"""`index.html`, which answers what won, how surely, and what to use; and the pages that it leads to."""

import shlex
import warnings

import numpy as np

from reidlib.catalogue.pages import render, write_rank_lists
from reidlib.catalogue.photos import PhotoFolder
from reidlib.catalogue.pictures import Images, Photos, described
from reidlib.core.synthetic import drawn_pedestrians
from reidlib.formats.load import load
from reidlib.methods.metrics import METRICS
from reidlib.methods.rerankers import RERANKERS
from reidlib.report.latex.pdf import has_tex
from reidlib.report.latex.tables import all_tables
from reidlib.report.results.findings import BASELINE, Findings
from reidlib.report.results.headline import ONLY_FEATURES
from reidlib.report.results.record import Result
from reidlib.report.schedule import Inputs
from reidlib.report.site.notebooks import TEMPLATES, write_pages
from reidlib.report.sources import notebooks_in
from reidlib.report.steps import Steps

SYNTHETIC = "synthetic.npz"


def write_site(steps: Steps, results: dict, inputs: Inputs, loading: dict) -> None:
    """The pages of the run so far. The commands that they print read the data with the arguments in `loading`."""
    folder, out = steps.scratch / "site", steps.out
    findings = Findings(steps.stage, results["data"]["sha256"])
    ranking, recorded = findings.ranking(), findings.methods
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
            findings=findings,
            tables=all_tables(findings),
            runnable=[name for name in ranking if _has_command(recorded[name], baseline)],
            only_features=ONLY_FEATURES,
            loading=loading,
            quote=shlex.quote,
            query=query,
            queries=described(Images(dataset.query, photos), page, [query]),
            gallery=described(Images(dataset.gallery, photos), page, [scores.top[query] for scores in shown.values()]),
            notebooks=write_pages(notebooks_in(steps.stage), folder / "notebooks"),
            has_pdf=has_tex(),
        )


def _has_command(result: Result, baseline: Result) -> bool:
    """Not so if a notebook defines the method, or scored it on a sample."""
    is_built_in = result.settings.get("metric") in METRICS and result.settings.get("rerank") in (None, *RERANKERS)
    return is_built_in and result.scores.queries == baseline.scores.queries
