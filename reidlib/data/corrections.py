"""A person's corrections, as a CSV of images and identities."""

import re
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path

from reidlib.checks.errors import InputError, about
from reidlib.data.readers import contents

_GUARD = re.compile(r"^'(?= *[-=+@])")  # the apostrophe with which `write_csv` disarms a formula


def read_known(path: Path, images: list) -> list[str]:
    """Each image's identity, as text, and "" where it has none. A column `row` picks among images of one name."""
    rows = defaultdict(list)
    for row, image in enumerate(images):
        rows[str(image).strip()].append(row)
    known = [""] * len(images)
    cells = {name: [_GUARD.sub("", cell) for cell in column.read()] for name, column in contents(path, ".csv").items()}
    with about(path):
        if not {"files", "ids"} <= cells.keys():
            raise InputError("the header must name the columns image and id")
        for image, identity, given_row in zip_longest(cells["files"], cells["ids"], cells.get("column row", ())):
            if identity == "-1":  # as a blank is read
                continue
            found = [row for row in rows[image] if str(row) == given_row] or rows[image]
            if not found:
                raise InputError(f"no image is called {image!r}; their names are like {images[0]!r}")
            if len(found) > 1:
                raise InputError(f"{len(found)} images are called {image!r}; add a column row, to say which")
            if known[found[0]] not in ("", identity):
                raise InputError(f"{image!r} is both {known[found[0]]!r} and {identity!r}")
            known[found[0]] = identity
    return known
