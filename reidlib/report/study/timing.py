"""Running a method for the study: timed like every other, and only once in a run, whichever notebooks ask."""

import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from reidlib.checks.errors import collected_warnings
from reidlib.data.dataset import Dataset
from reidlib.methods.metrics import METRICS
from reidlib.methods.pipeline import Pipeline
from reidlib.methods.sharing import SharedSteps
from reidlib.report.study.record import Record
from reidlib.scoring.evaluate import Scorer
from reidlib.scoring.protocol import Protocol
from reidlib.scoring.scores import Scores

TOP = 10


class Timed(NamedTuple):
    scores: Scores
    seconds: float
    warnings: list[str]


def timed(method: Pipeline | Callable[[], Any], data: Dataset, steps: SharedSteps, data_hash: str | None) -> Timed:
    """The time is that of a first run: imports aside, and with what `steps` spared added back."""
    shared = os.environ.get("REIDLIB_SHARED")
    is_named = isinstance(method, Pipeline) and isinstance(method.metric, str) and not callable(method.rerank)
    if not (shared and data_hash and is_named):
        return _run(method, data, steps)
    path = Path(shared, hashlib.sha256(f"{data_hash}{method}".encode()).hexdigest())
    if not path.exists():
        found = _run(method, data, steps)
        Record(data_hash, notes=found._asdict()).write(path)
        return found
    return Timed(**Record.read(path).notes)


def _run(method: Pipeline | Callable[[], Any], data: Dataset, steps: SharedSteps) -> Timed:
    if isinstance(method, Pipeline) and isinstance(method.metric, str) and method.metric != "euclidean":
        METRICS[method.metric]()  # which imports it
    begun, spared, has_cameras = time.perf_counter(), steps.spared, data.query.cameras is not None
    with collected_warnings() as doubts, steps.in_use():
        if isinstance(method, Pipeline):
            scores = method.evaluate(data, top=TOP, own_camera_last=has_cameras)
        else:
            scorer = Scorer(data.query, data.gallery, Protocol(top=TOP, own_camera_last=has_cameras))
            scores = scorer.score(method(), leaks_checked=True)
    return Timed(scores, time.perf_counter() - begun + steps.spared - spared, doubts)
