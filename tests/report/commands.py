"""Running the commands that a report's front page prints."""

import json
import shlex

from bs4 import BeautifulSoup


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
