"""`index.html`, which answers what won, by how much and how surely; and the report's explorer."""

import json
import warnings
from pathlib import Path

import numpy as np

from reidlib.data.load import load
from reidlib.data.photos import PhotoFolder
from reidlib.data.synthetic import drawn_pedestrians
from reidlib.report.site import render
from reidlib.report.site.explorer import Catalogue, Photos, ranked_rows, write_explorer
from reidlib.report.site.notebooks import title_of
from reidlib.report.study.record import records_in

CHARTED = 4  # methods on the first screen, beside the baseline


def write_site(
    run: Path, folder: Path, out: Path, notebooks: list[str], data: Path | None, images: Path | None, has_pdf: bool
) -> None:
    """From the files in `run`, write pages in `folder` that will lie in `out`."""
    results, tables = (json.loads((run / name).read_text("utf-8")) for name in ("results.json", "tables/tables.json"))
    name, headline = results["data"]["name"], results["headline"]
    recorded = {n: result for record in reversed(records_in(run).values()) for n, result in record.methods.items()}
    shown = dict.fromkeys(["euclidean", headline["ranking"][0], "rerank"])
    scores = {recorded[n].label: recorded[n].scores for n in shown if n in recorded}
    with warnings.catch_warnings(action="ignore"):  # the notebooks have recorded them
        photos: Photos
        dataset, photos = drawn_pedestrians() if data is None else (load(data), PhotoFolder(images) if images else None)
        write_explorer(folder / "explorer.html", name, dataset, scores, photos, out)
        pair, catalogue = list(scores.values())[:2], Catalogue()
        gains = np.nan_to_num(pair[-1].per_query() - pair[0].per_query(), nan=-2)
        (example,) = ranked_rows(dataset, pair, catalogue, photos, [int(gains.argmax())])
        pictures = catalogue.listed(out / "index.html")
    titles = {
        stem: title_of(json.loads((run / "notebooks" / f"{stem}.ipynb").read_text("utf-8")), stem) for stem in notebooks
    }
    render(
        folder / "index.html",
        "index.html",
        title=f"Person re-identification on {name}" + " (synthetic data)" * results["data"]["synthetic"],
        results=results,
        charted=list(dict.fromkeys([*headline["ranking"][:CHARTED], "euclidean"])),
        example=example | {"labels": list(scores)[:2]},
        images=pictures,
        tables=tables,
        notebooks=titles,
        has_pdf=has_pdf,
    )
