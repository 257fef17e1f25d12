"""The report's web pages, which are static and need no network: the front page, the explorer and the notebooks."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from bs4 import BeautifulSoup
from nbconvert import HTMLExporter
from traitlets.config import Config

from reidlib.catalogue.pages import render, write_rank_lists
from reidlib.catalogue.photos import PhotoFolder
from reidlib.catalogue.pictures import Images, Photos, described
from reidlib.checks.files import path_from
from reidlib.core.synthetic import drawn_pedestrians
from reidlib.core.table import Json
from reidlib.methods.metrics import METRICS
from reidlib.methods.rerankers import RERANKERS
from reidlib.report.analysis import CHOSEN_ANEW, first_repeat
from reidlib.report.findings import ONLY_FEATURES, Findings
from reidlib.report.notebooks import notebooks_in
from reidlib.report.records import Result
from reidlib.report.tables import all_tables

if TYPE_CHECKING:
    from reidlib.report.run import Inputs, Request

TEMPLATES = Path(__file__).with_name("templates")


def write_site(stage: Path, request: Request, inputs: Inputs, results: Json) -> None:
    """The pages are written in `stage`, for use in the request's folder."""
    findings = Findings(stage, results["data"]["sha256"])
    ranking, methods, data = findings.ranking(), findings.methods, first_repeat(inputs.data)
    baseline, winner = methods[findings.baseline.name], methods[ranking[0]]
    own = [name for name in ranking if name in findings.own]
    explored = [findings.baseline.name, *own[:1], ranking[0], "rerank"]
    shown = {methods[name].label: methods[name].shown for name in explored if name in ranking}
    query = int(np.nanargmax(winner.shown.per_query() - baseline.shown.per_query()))
    photos: Photos = PhotoFolder(request.images) if request.images else None
    if inputs.for_notebooks is None:
        photos = drawn_pedestrians()[1]
    name, page = results["data"]["name"], request.out / "index.html"
    write_rank_lists(stage / "explorer.html", name, data, shown, photos, request.out, warnings=results["warnings"])
    render(
        stage / page.name,
        TEMPLATES / page.name,
        request=request,
        results=results,
        findings=findings,
        tables=all_tables(findings),
        charted=[name for name in ranking if name in (*ranking[:4], *own[:3], findings.baseline.name)],
        commands={name: _command(methods[name], inputs.afterwards) for name in ranking if _is_built_in(methods[name])},
        only_features=ONLY_FEATURES,
        query=query,
        queries=described(Images(data.query, photos), page, [query]),
        gallery=described(Images(data.gallery, photos), page, [scores.top[query] for scores in shown.values()]),
        notebooks=_write_notebooks(notebooks_in(stage), results["warnings"]),
        has_pdf=(stage / "report.pdf").exists(),
    )


def _is_built_in(result: Result) -> bool:
    if CHOSEN_ANEW in result.settings:
        return False
    return result.settings.get("metric") in METRICS and result.settings.get("rerank") in (None, *RERANKERS)


def _command(result: Result, loading: Json) -> list[str]:
    """The parts of the command that prints a method's score. Its paths start from the working folder."""
    parts = ["reidlib evaluate"]
    for name, value in (loading | result.settings).items():
        if isinstance(value, Path):
            value = path_from(Path.cwd(), value)
            value = f"./{value}" if value.startswith("-") else value
        if isinstance(value, list | tuple):
            value = ",".join(str(item) for item in value)
        flag = "" if name == "path" else f"--{name.replace('_', '-')}"
        parts.append(flag if value is True else f"{flag} {shlex.quote(str(value))}".lstrip())
    return parts


def _write_notebooks(stored: list[Path], warnings: list[str]) -> dict[str, str]:
    """A page beside each stored notebook, which links to its neighbours. Returns their titles, by name."""
    exporter = HTMLExporter(
        config=Config(
            {
                "TagRemovePreprocessor": {
                    "remove_cell_tags": ["parameters", "injected-parameters"],
                    "remove_input_tags": ["bookkeeping"],
                }
            }
        ),
        template_name="basic",
        exclude_anchor_links=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    bodies = {file: BeautifulSoup(exporter.from_filename(str(file))[0], "html.parser") for file in stored}
    titles = {file.stem: body.h1.text if body.h1 else file.stem for file, body in bodies.items()}
    for file, body in bodies.items():
        for element in body.select("[id]"):  # made from headings, which may repeat
            del element["id"]
        render(
            file.with_suffix(".html"),
            TEMPLATES / "notebook.html",
            file=file,
            body=body,
            titles=titles,
            warnings=warnings,
        )
    return titles
