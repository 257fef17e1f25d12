"""A study's source, which is its notebooks and prose: where ours is, what a copy lacks, and making a copy."""

import json
import os
import re
from pathlib import Path
from typing import Any

from reidlib.checks.errors import InputError, reading
from reidlib.checks.files import key_of
from reidlib.engine.threads import say
from reidlib.report.output import copy_file
from reidlib.report.steps import PACKAGE, signatures

PATTERNS = ("notebooks/[0-9][0-9]_*.ipynb", "report/*.tex", "report/*.bib", "report/sections/*.tex")
# A wheel carries them inside the package; a checkout has them beside it.
PACKAGED = PACKAGE / "study" if (PACKAGE / "study").is_dir() else PACKAGE.parent
STARTER = PACKAGE / "report/10_mine.ipynb"
READS = "reads:"  # a tag that declares an input: a pattern of files, or $VARIABLE
SEAL = "reidlib_code"  # in the metadata of our own notebooks: a key of the code that is known to read only the data


class Notebook:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        with reading(path):
            content = json.loads(path.read_bytes())
            self.text = "\n".join("".join(cell["source"]) for cell in content["cells"])
            self.tags = [tag for cell in content["cells"] for tag in cell["metadata"].get("tags", [])]
            self.is_sealed = content["metadata"].get(SEAL) == code_key(content)
        self.is_independent = "independent" in self.tags
        if "parameters" not in self.tags:
            raise InputError(f"{path}: no cell is tagged 'parameters', so it cannot be told which data to use")

    def key(self, *upon: Any) -> str | None:
        """It changes with everything that the notebook depends on. None if nobody has said what that is."""
        declared = [os.path.expandvars(tag.removeprefix(READS)) for tag in self.tags if tag.startswith(READS)]
        if not declared and not self.is_sealed:
            return None
        files = [signatures(self.path.parent, os.path.expanduser(pattern)) for pattern in declared]  # noqa: PTH111
        return key_of(self.text, self.tags, self.path, declared, files, upon)


def code_key(notebook: Any) -> str:
    return key_of(["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"])


def notebooks_in(source: Path) -> list[Path]:
    return sorted(source.glob(PATTERNS[0]))


def completed(source: Path) -> tuple[list[Notebook], Path]:
    """The notebooks to run, and the folder of the prose. Whatever the source lacks is said now."""
    notebooks, prose = list(map(Notebook, notebooks_in(source))), source / "report"
    if not notebooks:
        raise InputError(f"{source} has no notebooks/NN_name.ipynb; `reidlib copy DIR` makes such a folder")
    *ours, summary = notebooks_in(PACKAGED)
    experiments = [n.text for n in notebooks if not re.search(r"summarise\(|write_summary\(", n.text)]
    if len(experiments) == len(notebooks):
        say(f"{source} has no summary notebook, so reidlib's is used.")
        notebooks.append(Notebook(summary))
    if not (prose / "report.tex").is_file():
        say(f"{source} has no report/report.tex, so reidlib's prose is used.")
        prose = PACKAGED / "report"
    absent = [path.stem for path in ours if path.stem not in "".join(experiments)]
    for name in absent:  # a released summary lists every notebook, and released prose has every section
        section = f"\n\\input{{sections/{name.split('_')[1]}}}"
        if f'"{name}"' in notebooks[-1].text or section in (prose / "report.tex").read_text("latin-1"):
            raise InputError(
                f"{source} lacks the notebook {name}, which its summary or prose needs; restore it, or move "
                "report/ and the summary away to use reidlib's own, which suit any notebooks"
            )
    if absent:
        say(f"Without {', '.join(absent)}, the report leaves out their sections.")
    return notebooks, prose


def copy_sources(target: Path, bare: bool = False) -> None:
    """A bare copy has, of the notebooks, only the first, one for the user's methods, and the summary."""
    originals = {path for pattern in PATTERNS for path in PACKAGED.glob(pattern)}
    files = {}
    if bare:
        originals -= set(notebooks_in(PACKAGED)[1:-1])
        files[target / "notebooks" / STARTER.name] = STARTER
    files |= {target / path.relative_to(PACKAGED): path for path in originals}
    for copy in filter(Path.exists, sorted(files)):
        raise InputError(f"{copy} exists; copy into another folder")
    for copy, path in files.items():
        copy_file(path, copy)
