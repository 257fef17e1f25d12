"""What one notebook leaves in the run's folder for the summary."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from reidlib.errors import InputError, reading
from reidlib.files import replacing
from reidlib.scoring.scores import Scores

FORMAT_VERSION = 1


@dataclass
class Method:
    label: str
    scores: Scores
    seconds: float
    settings: dict[str, Any]


@dataclass
class Record:
    data_hash: str
    methods: dict[str, Method] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # a method or section, and why
    warnings: list[str] = field(default_factory=list)

    def write(self, path: Path) -> None:
        with replacing(path) as scratch:
            content = {"format_version": FORMAT_VERSION, **vars(self)}
            scratch.write_text(json.dumps(content, default=_to_json), "utf-8")

    @classmethod
    def read(cls, path: Path) -> "Record":
        with reading(path):
            content = json.loads(path.read_text("utf-8"), object_hook=_from_json)
            if content.pop("format_version") != FORMAT_VERSION:
                raise InputError("written by a later reidlib; run its notebook again")
            content["methods"] = {name: Method(**method) for name, method in content["methods"].items()}
            return cls(**content)


def _to_json(value: Any) -> Any:
    if isinstance(value, Scores):
        return {
            "match_ranks": value._ranks,
            "matches": value._matches,
            "gallery": value._gallery,
            "query_ids": value.query_ids,
            "ap": value.ap,
        }
    return vars(value) if isinstance(value, Method) else value.tolist()


def _from_json(content: dict[str, Any]) -> Any:
    if "match_ranks" not in content:
        return content
    ranks, matches, ids = (np.array(content[key]) for key in ("match_ranks", "matches", "query_ids"))
    return Scores(ranks, matches, content["gallery"], ids, content["ap"], np.empty((len(ids), 0), np.int64), None)
