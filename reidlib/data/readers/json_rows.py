"""The original study's features: a bare JSON list of lists of numbers."""

import json
import re
from pathlib import Path

import numpy as np

from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError
from reidlib.checks.limits import MAX_BYTES, check_declared, check_file_size
from reidlib.data.readers import Container, in_memory

OPENING = re.compile(r"\s*\[\s*(?=\[\s*[^\[\s])")
COMMA = re.compile(r"\s*,\s*")


def read_json(path: Path) -> Container:
    """Decode a row at a time: the whole file as Python floats would take eight times the array's memory."""
    check_file_size(path.stat().st_size, MAX_BYTES)
    text = path.read_text("utf-8-sig")
    separator = OPENING.match(text)
    if not separator:
        raise InputError("expected a list of lists of numbers, nested no deeper than that")
    rows: list[Array] = []
    while separator:
        values, position = json.JSONDecoder().raw_decode(text, separator.end())
        if not isinstance(values, list) or not set(map(type, values)) <= {float, int}:
            raise InputError(f"row {len(rows)} (counting from 0) is not a flat list of numbers")
        if rows and len(values) != len(rows[0]):
            raise InputError(
                f"row {len(rows)} (counting from 0) has {len(values):,} numbers, but the first has {len(rows[0]):,}"
            )
        rows.append(np.array(values, np.float32))
        check_declared("the list", (len(rows), len(values)), 4)
        separator = COMMA.match(text, position)
    if text[position:].strip() != "]":
        raise InputError(f"the list breaks off after {len(rows):,} rows; is the file truncated?")
    return in_memory(features=np.stack(rows))
