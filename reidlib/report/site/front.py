"""`index.html`, which answers what won, by how much and how surely; and the report's explorer."""

import json
import warnings
from pathlib import Path

import numpy as np

from reidlib.data.load import load
from reidlib.data.photos import PhotoFolder
from reidlib.data.synthetic import drawn_pedestrians
from reidlib.explorer.html import render
from reidlib.explorer.images import Images, Photos, described
from reidlib.explorer.pages import write_rank_lists
from reidlib.report.results.record import Result, records_in
from reidlib.report.site.notebooks import TEMPLATES, title_of


def write_site(
    run: Path, folder: Path, out: Path, notebooks: list[Path], data: Path | None, images: Path | None, has_pdf: bool
) -> None:
    """From the files in `run`, write pages in `folder` that will lie in `out`."""
    results = json.loads((run / "results.json").read_bytes())
    recorded: dict[str, Result] = {}
    for record in records_in(run).values():
        recorded = record.methods | recorded
    names = ["euclidean", results["headline"]["ranking"][0], "rerank"]
    shown = {recorded[name].label: recorded[name].scores for name in names if name in recorded}
    baseline, winner = recorded[names[0]], recorded[names[1]]
    query = int(np.nanargmax(winner.scores.per_query() - baseline.scores.per_query()))

    with warnings.catch_warnings(action="ignore"):  # the notebooks have recorded them
        photos: Photos
        if data is None:
            dataset, photos = drawn_pedestrians()
        else:
            dataset = load(data)
            photos = PhotoFolder(images) if images else None
        write_rank_lists(folder / "explorer.html", results["data"]["name"], dataset, shown, photos, out)
        page = out / "index.html"
        rows = [*baseline.scores.top[query], *winner.scores.top[query]]
        render(
            folder / page.name,
            TEMPLATES / page.name,
            results=results,
            tables=json.loads((run / "tables/tables.json").read_bytes()),
            compared=[baseline, winner],
            query=query,
            queries=described(Images(dataset.query, photos), page, [query]),
            gallery=described(Images(dataset.gallery, photos), page, rows),
            notebooks={notebook.stem: title_of(notebook) for notebook in notebooks},
            has_pdf=has_pdf,
        )
