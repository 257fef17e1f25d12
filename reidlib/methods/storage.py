"""`Scores` as JSON: a summary for people and their scripts, or the whole, to be read back."""

from typing import Any

import numpy as np

from reidlib.checks.arrays import as_array
from reidlib.core.scores import AT_R, MEASURES, Scope, Scores, Trials, mean_of
from reidlib.core.table import Json, strict_json
from reidlib.methods.open_set import OperatingPoint

STORED_AS = {"match_counts": "matches", "gallery_size": "gallery"}  # the keys that the first release wrote


def summarise(scores: Scores, intervals: bool = False, every_ap: bool = False) -> Json:
    """The scores and what they cover, as `--json` and `results.json` give them."""
    measures = (*MEASURES, *AT_R, *(scores.open_set or ()))
    found: Json = {measure: mean_of(scores, measure) for measure in MEASURES + AT_R}
    if scores.open_set is not None:
        found.update(tpr_at_fpr=scores.tpr_at_fpr, dir_at_far=scores.dir_at_far, thresholds=scores.thresholds)
        found["unit"] = scores.unit
    if scores.trials:
        found.update(trials=scores.trials.number, std={measure: scores.std(measure) for measure in measures})
    if scores.own_camera_last:
        found["own_camera_last"] = {measure: mean_of(scores.own_camera_last, measure) for measure in MEASURES}
    if intervals:
        found["intervals"] = {measure: scores.interval(measure) for measure in measures}
    if every_ap:
        for key, kind in ("mAP_trapezoid", "trapezoid"), ("mAP_eleven_point", "eleven-point"):
            found[key] = scores.with_ap(kind).mean_ap
            if intervals:
                found["intervals"][key] = scores.with_ap(kind).interval()
    found.update(ap=scores.ap, queries=scores.queries, skipped=scores.skipped, identities=scores.identities)
    if scores.scope:
        found.update(scores.scope._asdict())
    return found | {"summary": scores.summary}


def store(scores: Scores) -> Json:
    """Everything that the scores hold, as JSON can write it."""
    return strict_json({STORED_AS.get(name, name): value for name, value in vars(scores).items()})


def restore(stored: Json) -> Scores:
    """The converse of `store`. Earlier releases wrote fewer keys, and what they left out is None."""
    found: Json = {name: stored.get(STORED_AS.get(name, name)) for name in Scores.__annotations__}
    found["top"] = np.array(found["top"] or [[] for _ in found["match_counts"]], np.int64)
    if found["scope"]:
        found["scope"] = Scope(*found["scope"])
    if found["trials"]:
        found["trials"] = Trials(*map(_array_if_list, found["trials"]))
    if found["open_set"]:
        points = found["open_set"].items()
        found["open_set"] = {name: OperatingPoint(*map(_array_if_list, point)) for name, point in points}
    return Scores(**{name: _array_if_list(value) for name, value in found.items()})


def _array_if_list(value: Any) -> Any:
    return as_array(value, "the stored scores") if isinstance(value, list) else value
