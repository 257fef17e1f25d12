"""Running a method for the study: timed like every other, and only once in a run, whichever notebooks ask."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from reidlib.checks.errors import collected_warnings
from reidlib.data.dataset import Dataset
from reidlib.methods.metrics import METRICS
from reidlib.methods.pipeline import Pipeline
from reidlib.scoring.evaluate import Scorer
from reidlib.scoring.protocol import Protocol
from reidlib.scoring.scores import Scores

TOP = 10


class Timed(NamedTuple):
    scores: Scores
    seconds: float
    warnings: list[str]


def timed(method: Pipeline | Callable[[], Any], data: Dataset) -> Timed:
    if isinstance(method, Pipeline) and isinstance(method.metric, str) and method.metric != "euclidean":
        METRICS[method.metric]()  # which imports it
    begun, has_cameras = time.perf_counter(), data.query.cameras is not None
    with collected_warnings() as doubts:
        if isinstance(method, Pipeline):
            scores = method.evaluate(data, top=TOP, own_camera_last=has_cameras)
        else:
            protocol = Protocol(top=TOP, own_camera_last=has_cameras)
            scores = Scorer(data.query, data.gallery, protocol).score(method(), leaks_checked=True)
    return Timed(scores, time.perf_counter() - begun, doubts)
