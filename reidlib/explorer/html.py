"""Filling a template, and writing it as a page."""

from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from reidlib.data.files import replacing

TEMPLATES = Path(__file__).with_name("templates")


def render(path: Path, template: Path, **values: Any) -> None:
    """The template may extend or include any of the explorer's."""
    loader = FileSystemLoader([template.parent, TEMPLATES])
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.policies["json.dumps_kwargs"] = {"default": np.ndarray.tolist}
    with replacing(path) as scratch:
        scratch.write_text(jinja.get_template(template.name).render(values), "utf-8", "backslashreplace")
