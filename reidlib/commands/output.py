"""What the commands print and write."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from reidlib.core.data import Split
from reidlib.core.table import strict_json
from reidlib.formats.spreadsheet import save_csv, write_csv


def print_json(options: Namespace, content: dict[str, Any]) -> None:
    print(json.dumps(strict_json(content | {"warnings": options.warnings})))


def names_of(split: Split) -> list:
    """By file where that is known, and otherwise by row."""
    if split.files is None:
        return list(range(len(split)))
    return [name or row for row, name in enumerate(split.files.tolist())]


def deliver(options: Namespace, rows: Iterable) -> None:
    if options.out:
        save_csv(options.out, rows)
    elif not options.json:
        write_csv(sys.stdout, rows)


def tell(options: Namespace, message: str) -> None:
    """Beside the results, where those take up standard output."""
    print(message, file=sys.stdout if options.out and not options.json else sys.stderr)
