"""`reidlib copy`."""

from argparse import Namespace

from reidlib.commands.flags import Add, path
from reidlib.report.notebooks import copy_sources

SUMMARY = "copy out the notebooks and LaTeX source, to edit them"
EXAMPLES = ["my-study && reidlib report features.npz --source my-study", "my-study --bare"]


def add_flags(add: Add) -> None:
    add("folder", type=path, metavar="DIR")
    add("--bare", action="store_true", help="only the data's notebook, one for your own methods, and the summary")


def run(options: Namespace) -> None:
    copy_sources(options.folder, options.bare)
    print(f"Copied notebooks/ and report/ to {options.folder}; run them with reidlib report --source")
