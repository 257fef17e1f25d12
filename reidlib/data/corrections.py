"""A person's corrections, as a CSV of images and identities."""

import csv
import re
from collections import defaultdict
from pathlib import Path

from reidlib.checks.errors import InputError, reading

_GUARD = re.compile(r"^'(?= *[-=+@\t\r\n])")  # the apostrophe with which `write_csv` disarms a formula


def read_known(path: Path, images: list[str]) -> list[str]:
    """Each image's identity, as text, and "" where it has none. A column `row` picks among images of one name."""
    rows = defaultdict(list)
    for row, image in enumerate(images):
        rows[image].append(row)
    known = [""] * len(images)
    with reading(path), path.open(encoding="utf-8-sig", newline="") as file:
        header = file.readline().casefold()
        delimiter = max(",;\t", key=header.count)
        columns = [name.strip(' "\r\n') for name in header.split(delimiter)]
        if not {"image", "id"} <= set(columns):
            raise InputError("the first line must name the columns image and id")
        for line in csv.DictReader(file, columns, delimiter=delimiter, restval=""):
            image, identity = _GUARD.sub("", line["image"]), _GUARD.sub("", line["id"]).strip()
            if identity in ("", "-1"):
                continue
            found = [row for row in rows[image] if str(row) == line.get("row")] or rows[image]
            if not found:
                raise InputError(f"no image is called {image!r}; their names are like {images[0]!r}")
            if len(found) > 1:
                raise InputError(f"{len(found)} images are called {image!r}; add a column row, to say which")
            if known[found[0]] not in ("", identity):
                raise InputError(f"{image!r} is both {known[found[0]]!r} and {identity!r}")
            known[found[0]] = identity
    return known
