"""Reading a finished report as its user would."""

import json
import shlex
import shutil
import subprocess

import pytest
from bs4 import BeautifulSoup

from reidlib.report.latex import pdf

needs_tex = pytest.mark.skipif(not pdf.has_tex(), reason="TeX is not installed")


def results(out):
    return json.loads((out / "results.json").read_text("utf-8"))


def prose(out):
    if not (pdf.has_tex() and shutil.which("pdftotext")):
        pytest.skip("reading the report needs TeX and pdftotext")
    text = subprocess.check_output(["pdftotext", "-raw", out / "report.pdf", "-"], encoding="utf-8")
    assert "??" not in text
    return " ".join(text.replace("-\n", "").split())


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
