"""The executed notebooks, as pages."""

from pathlib import Path

from bs4 import BeautifulSoup
from nbconvert import HTMLExporter
from traitlets.config import Config

from reidlib.catalogue.pages import render
from reidlib.report.results.record import Texts

TEMPLATES = Path(__file__).with_name("templates")


def write_pages(stored: list[Path], folder: Path) -> Texts:
    """A page for each stored notebook, which links to its neighbours. Returns their titles, by name."""
    exporter = HTMLExporter(
        config=Config({"TagRemovePreprocessor": {"remove_cell_tags": ["parameters", "injected-parameters"]}}),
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
        render(folder / f"{file.stem}.html", TEMPLATES / "notebook.html", file=file, body=body, titles=titles)
    return titles
