"""Reading a finished report as its user would."""

import json
import re
import shlex
import shutil
import subprocess

import pytest
from bs4 import BeautifulSoup

from reidlib.report import latex
from tests.examples import ROOT

needs_tex = pytest.mark.skipif(not latex.has_tex(), reason="TeX is not installed")


def results(out):
    return json.loads((out / "results.json").read_text("utf-8"))


def text_of(pdf):
    if not (latex.has_tex() and shutil.which("pdftotext")):
        pytest.skip("reading the report needs TeX and pdftotext")
    text = subprocess.check_output(["pdftotext", "-raw", pdf, "-"], encoding="utf-8")
    return " ".join(text.replace("-\n", "").split())


def prose(out):
    text = text_of(out / "report.pdf")
    assert "??" not in text
    return text


def typeset(folder):
    """The text of the paper that these tables make, with a black box for each figure, and its labels."""
    if not latex.has_tex():
        pytest.skip("TeX is not installed")
    shutil.copytree(ROOT / "report", folder, dirs_exist_ok=True)
    source = r"\PassOptionsToPackage{demo}{graphicx}\input{report}"
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "-jobname=report", source],
        cwd=folder,
        input="",
        capture_output=True,
        errors="replace",
    )
    assert run.returncode == 0, run.stdout[-1500:]
    labels = set(re.findall(r"newlabel\{(.*?)\}", (folder / "report.aux").read_text()))
    assert set(re.findall(r"Reference `(.*?)'", (folder / "report.log").read_text("latin-1"))) <= labels
    return text_of(folder / "report.pdf"), labels


def document(folder, body):
    preamble = r"\documentclass{article}\begin{document}"
    (folder / "report.tex").write_text(f"{preamble}\n{body}\n\\end{{document}}", "utf-8")
    latex.build_pdf(folder)
    return (folder / "report.pdf").stat().st_size


def run_printed_commands(out, cli):
    """Each must give the scores that stand beside it. Returns them, as lists of words."""
    page = BeautifulSoup((out / "index.html").read_text("utf-8"), "html.parser")
    commands = []
    for printed in page.select("pre"):
        program, *arguments = shlex.split(printed.text)
        status, said, _ = cli(*arguments, "--json")
        assert (program, status) == ("reidlib", 0)
        found = json.loads(said)
        assert printed.find_previous("p").text.endswith(f"mAP {found['mAP']:.1%}, top-1 {found['rank1']:.1%}")
        commands.append(arguments)
    return commands
