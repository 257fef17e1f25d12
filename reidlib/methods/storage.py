"""`Scores` as JSON: a summary for people and their scripts, or the whole, to be read back."""

from dataclasses import replace

import numpy as np

from reidlib.checks.arrays import as_array
from reidlib.core.scores import AT_R, BENCHMARK_MEASURES, MEASURES, Measure, Scope, Scores, mean_of, open_set_measures
from reidlib.core.table import Json, strict_json
from reidlib.methods.trials import DRAWS, TrialScores

STORED_AS = {"match_counts": "matches", "gallery_size": "gallery"}
CMC_RANKS = 50


def summarise(scores: Scores, intervals: bool = False, every_ap: bool = False) -> Json:
    """The scores and what they cover, as `--json` and `results.json` give them."""
    scope = scores.scope
    closed_set = (*BENCHMARK_MEASURES, *AT_R)
    measures = (*closed_set, *open_set_measures(scores))
    found: Json = {measure: mean_of(scores, measure) for measure in closed_set}
    found["cmc"] = scores.cmc(CMC_RANKS).tolist()
    if open_set_measures(scores):
        found.update(tpr_at_fpr=scores.tpr_at_fpr, dir_at_far=scores.dir_at_far, thresholds=scores.thresholds)
        found["unit"] = scores.unit
    if isinstance(scores, TrialScores):
        found.update(trials=scores.trials, std={measure: scores.std(measure) for measure in measures})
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
    if scope.gallery:
        found.update(gallery=scope.gallery, gallery_identities=scope.gallery_identities, cameras=scope.cameras)
        found.update(ignored=scope.ignored, one_pool=scope.one_pool)
    if scope.benchmark:
        found["benchmark"] = scope.benchmark
    return found | {"summary": scores.summary, "notes": list(scope.notes), "warnings": list(scope.warnings)}


def store(scores: Scores) -> Json:
    """Everything that the scores hold, as JSON can write it."""
    fields = vars(scores) | {"own_camera_last": scores.own_camera_last and store(scores.own_camera_last)}
    return strict_json({STORED_AS.get(name, name): value for name, value in fields.items()})


def restore(stored: Json) -> Scores:
    """The converse of `store`, for the records of every release."""
    found = {key: as_array(value, key) for key, value in stored.items() if key in _ARRAYS and value is not None}
    counts = found.pop("matches")
    scope = Scope(*(stored.get("scope") or (0, 0, False, None)))
    last = stored.get("own_camera_last")
    scores = Scores(
        match_ranks=found["match_ranks"],
        match_rows=found.get("match_rows", np.zeros_like(found["match_ranks"])),
        match_counts=counts,
        query_ids=found["query_ids"],
        query_files=found.get("query_files"),
        gallery_size=stored["gallery"],
        scope=scope._replace(
            notes=tuple(scope.notes), warnings=tuple(scope.warnings), unit=stored.get("unit", scope.unit)
        ),
        top=np.array(stored.get("top") or [[] for _ in counts], np.int64),
        ap=stored["ap"],
        top_distances=found.get("top_distances"),
        match_distances=found.get("match_distances"),
        further={
            name: Measure(np.array(values, float), np.array(weights), threshold)
            for name, (values, weights, threshold) in stored.get("further", {}).items()
        },
        own_camera_last=restore(last) if isinstance(last, dict) else last,  # a JSON decoder's hook may have been first
    )
    if "drawn" in stored:
        counted = {key: stored[key] for key in ("trials", "drawn", "rows")}
        return TrialScores(**vars(scores), **counted, trial=found["trial"], row=found["row"])
    return _with_fields_of_format_3(scores, stored)


_ARRAYS = (*Scores.PER_MATCH, "matches", "query_ids", "query_files", "top_distances", "trial", "row")


def _with_fields_of_format_3(scores: Scores, stored: Json) -> Scores:
    """Records 2 and 3 kept the further protocols under other keys."""
    matches = scores.match_counts
    further = dict(scores.further)
    for name, (threshold, _, accepted) in (stored.get("open_set") or {}).items():
        weights = matches if name.startswith("tpr@") else np.minimum(matches, 1)
        further[name] = Measure(np.array(accepted) / np.where(matches > 0, weights, np.nan), weights, threshold)
    scores = replace(scores, further=further)
    if stored.get("ranks_in_other_cameras"):
        ranks = np.array(stored["ranks_in_other_cameras"])
        last = replace(scores, match_ranks=ranks, top=scores.top[:, :0], top_distances=None, match_distances=None)
        scores = replace(scores, own_camera_last=replace(last, further={}))
    if stored.get("trials"):
        trials, trial, row = stored["trials"]
        drawn = {"trials": trials, "drawn": DRAWS["identity"], "rows": scores.scope.gallery}
        return TrialScores(**vars(scores), **drawn, trial=np.array(trial), row=np.array(row))
    return scores
