"""An executed notebook, stored as itself and as a page."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from bs4 import BeautifulSoup
from nbconvert import HTMLExporter
from traitlets.config import Config

from reidlib.explorer.html import render

TEMPLATES = Path(__file__).with_name("templates")


def store(notebook: nbformat.NotebookNode, source: Path, out: Path, parameters: Mapping[str, Any]) -> None:
    """The run's scratch folder will be gone, so the stored notebook gets `parameters` with which it can run again."""
    del notebook.metadata["papermill"]  # which has the builder's paths
    for cell in notebook.cells:
        if "injected-parameters" in cell.metadata.get("tags", ()):
            cell.source = "\n".join(f"{name} = {value!r}" for name, value in parameters.items())
    (out / "notebooks").mkdir(exist_ok=True)
    nbformat.write(notebook, out / "notebooks" / source.name)


def write_pages(stored: list[Path], folder: Path) -> dict[str, str]:
    """A page for each stored notebook, which links to its neighbours. Returns their titles, by name."""
    exporter = HTMLExporter(
        config=Config({"TagRemovePreprocessor": {"remove_cell_tags": ["parameters", "injected-parameters"]}}),
        template_name="basic",
        exclude_anchor_links=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
    )
    titles = {file.stem: _title(file) for file in stored}
    for file in stored:
        body = BeautifulSoup(exporter.from_filename(str(file))[0], "html.parser")
        for element in body.select("[id]"):  # made from headings, which may repeat
            del element["id"]
        render(folder / f"{file.stem}.html", TEMPLATES / "notebook.html", file=file, body=body, titles=titles)
    return titles


def _title(notebook: Path) -> str:
    """Its first main heading, or else its name."""
    for cell in nbformat.read(notebook, as_version=4).cells:
        heading = re.search(r"^# +(.+)", cell.source, re.MULTILINE)
        if heading and cell.cell_type == "markdown":
            return heading[1]
    return notebook.stem
