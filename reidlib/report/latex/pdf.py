"""Building the PDF with latexmk."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from reidlib.checks.errors import InputError
from reidlib.report.fonts import font_with

LOG_TAIL = 300  # characters
CODE_POINT = re.compile(r"\{\[U\+([0-9A-F]{4,6})\]\}")
WITHOUT_TEX = (
    "No PDF, as TeX is missing: install TeX Live or MacTeX; on Debian or Ubuntu, "
    "apt install latexmk lmodern texlive-latex-recommended texlive-fonts-recommended"
)


def has_tex() -> bool:
    return all(map(shutil.which, ("latexmk", "pdflatex")))


def build_pdf(folder: Path) -> None:
    """If there is TeX. In a scratch copy: its litter stays out of the output, and odd characters out of its path."""
    if not has_tex():
        return
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch, "report")
        shutil.copytree(folder, work, ignore=shutil.ignore_patterns("*.ipynb", "*.json", "*.html"))
        engine = "-xelatex" if _given_fonts(work) else "-pdf"
        command = f"latexmk -norc {engine} -no-shell-escape -interaction=nonstopmode -halt-on-error -file-line-error"
        run = subprocess.run(
            [*command.split(), "report.tex"], cwd=work, input="", capture_output=True, errors="replace"
        )
        if run.returncode:
            log = run.stdout + run.stderr
            fault = re.search(r"^(?:! |\S+:\d+: ).*(?:\n.*){0,2}", log, re.MULTILINE)
            raise InputError("LaTeX failed: " + " ".join((fault[0] if fault else log[-LOG_TAIL:]).split()))
        shutil.copyfile(work / "report.pdf", folder / "report.pdf")


def _given_fonts(work: Path) -> bool:
    """If XeLaTeX and a font can print a letter that stands as its code point, rewrite the source for them."""

    def letter(point: re.Match[str]) -> str:
        font = font_with(chr(int(point[1], 16)))
        return rf'{{\font\own="[{font}]" at \csname f@size\endcsname pt\own\char"{point[1]}}}' if font else point[0]

    changed = False
    for file in work.glob("tables/*.tex") if shutil.which("xelatex") else ():
        text = file.read_text("utf-8")
        file.write_text(CODE_POINT.sub(letter, text), "utf-8")
        changed |= file.read_text("utf-8") != text
    if changed:
        main = work / "report.tex"
        main.write_bytes(main.read_bytes().replace(rb"\usepackage[T1]{fontenc}", b""))
    return changed
