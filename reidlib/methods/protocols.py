"""`evaluate`: the plain scorer of `core/scoring.py`, and the further protocols that use the same masked blocks.

A new protocol starts as a field of `Protocol`. A rule about which pairs count then goes in `Relevance`, a new way to
draw in `trials.py`, and a new score in `_Scoring.add`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from reidlib.checks.arrays import Array, as_count, as_switch, one_of
from reidlib.checks.audit import Audit, audit_identities, audit_nearest, audit_ranks
from reidlib.checks.errors import InputError
from reidlib.checks.labels import Labels, is_junk, shared_codes
from reidlib.checks.limits import require_memory
from reidlib.core.data import Dataset, Split, labelled_splits
from reidlib.core.scores import AP_KINDS, Measure, Scores
from reidlib.core.scoring import (
    CLOTHES,
    Distances,
    Mask,
    MaskedRows,
    Relevance,
    each_part,
    rows_of_mask,
    score_block,
    total,
)
from reidlib.engine.neighbours import nearest_columns
from reidlib.formats.benchmarks import as_benchmark, benchmark_named, in_cameras, scoring_of
from reidlib.methods.open_set import OpenSet, require_memory_for_open_set
from reidlib.methods.trials import DRAWS, Trial, draw_trials, over_trials

Matching = Callable[[Split, Split, Split | None], Distances]  # a method, from the queries, gallery and training set
CameraPairs = Sequence[tuple[int | str, int | str]]

CMC_KINDS = ("images", "identities")
MAX_TRIALS = 1000
BYTES_PER_TOP = 16
BYTES_PER_MATCH = 16  # at the peak; as many again for the open set, and for the own camera last
PROBED_QUERIES = 256  # the first so many are checked for finding their own image


def evaluate(
    distances: Distances,
    query_ids: ArrayLike,
    gallery_ids: Labels = None,
    query_cameras: Labels = None,
    gallery_cameras: Labels = None,
    ap: str = "standard",
    *,
    top: int | None = None,
    query_files: Labels = None,
    clothes: str | None = None,
    query_clothes: Labels = None,
    gallery_clothes: Labels = None,
    ignore: Mask | None = None,
    open_set: bool = False,
    trials: int | None = None,
    seed: int = 0,
    own_camera_last: bool = False,
    draw: str | None = None,
    ignore_pairs: CameraPairs | None = None,
    cmc: str | None = None,
    benchmark: str | None = None,
    gallery_files: Labels = None,
    as_given: bool = False,
) -> Scores:
    """Score the ranking that each query's distances give the gallery.

    Gallery images of identity −1 are ignored, as are those with both the query's identity and its camera.
    Ties go to the earlier gallery image. A query with no match left is skipped, and counted as such.

    Parameters
    ----------
    distances : array of shape (queries, gallery), or an iterator over blocks of its rows
        Smaller is nearer. +∞ ranks last; NaN and −∞ are refused.
    query_ids, gallery_ids : arrays of shape (queries,) and (gallery,)
        Identities, as numbers or text. Without `gallery_ids`, the queries are one pool: each is scored against
        all the others, and never against itself.
    query_cameras, gallery_cameras : arrays of shape (queries,) and (gallery,), optional
        Without them, matches from a query's own camera count.
    ap : {"standard", "trapezoid", "eleven-point"}, default "standard"
        The kind of average precision. torchreid and fast-reid use the first, the official scripts the second.
    top : int, optional
        Keep this many of each query's first gallery rows, as `Scores.top`.
    query_files : array of shape (queries,), optional
        Names by which `compare` can pair queries that come in another order.
    clothes : {"changing", "same", "any"}, optional
        Count only matches in other clothes, or only those in the same. "any" undoes a benchmark's rule.
    query_clothes, gallery_clothes : arrays of shape (queries,) and (gallery,), optional
        Outfits, numbered within each person or across all.
    ignore : boolean array of shape (queries, gallery), or function, optional
        Also ignore the pairs where it is true. A function is given an array of query rows, and returns those rows.
    open_set : bool, default False
        Also find `Scores.tpr_at_fpr` and `Scores.dir_at_far`.
    trials : int, optional
        Score this many random galleries, and give the mean. In one pool, the images that are not drawn are the queries.
    seed : int, default 0
        Of those draws.
    own_camera_last : bool, default False
        Also find `Scores.own_camera_last`. The protocol rewards a method for demoting the query's own camera, which
        never holds a true match; there that earns nothing.
    draw : {"identity", "camera", "half", "listed"}, default "identity"
        What a trial draws: one image of each identity; one of each identity in each camera; half of the identities,
        with the others to learn from; or the images that the labels `tested_1`, `tested_2` … mark.
    ignore_pairs : list of pairs of cameras, optional
        Queries from the first camera of a pair ignore every image from the second.
    cmc : {"images", "identities"}, default "images"
        What a rank counts, in top-k. AP always counts images.
    benchmark : str, optional
        Such as "sysu". It stands for the settings of that benchmark, and for its choice of queries and gallery.
    gallery_files : array of shape (gallery,), optional
        SYSU-MM01's galleries are drawn among sorted file names. Without them, the rows must be in that order.
    as_given : bool, default False
        Odd input is meant. What would be refused only draws a warning.

    Returns
    -------
    Scores

    Examples
    --------
    The nearest image is from the query's own camera, and is ignored. So the match stands second.

    >>> scores = reidlib.evaluate([[0.1, 0.2, 0.3]], [7], [7, 3, 7], query_cameras=[1], gallery_cameras=[1, 2, 2])
    >>> scores.rank(1), scores.rank(2), scores.mean_ap
    (0.0, 1.0, 0.5)

    One pool, in which the third image has nobody to find:

    >>> scores = reidlib.evaluate(reidlib.distances([[0], [1], [5]]), ["Ada", "Ada", "Bo"])
    >>> scores.map_at_r, scores.skipped
    (1.0, 1)
    """
    audit = Audit(as_given)
    query, gallery = labelled_splits(
        {"ids": query_ids, "cameras": query_cameras, "clothes": query_clothes, "files": query_files},
        {"ids": gallery_ids, "cameras": gallery_cameras, "clothes": gallery_clothes, "files": gallery_files},
        audit,
        distances if isinstance(distances, np.ndarray) and distances.ndim == 2 else None,
    )
    protocol = Protocol(ap, top, clothes, ignore, open_set, trials, seed, own_camera_last, draw, ignore_pairs, cmc)
    if benchmark and benchmark_named(benchmark).cameras:  # whose rows and columns are picked from the whole matrix
        matrix = np.vstack(each_part(lambda _, rows: rows, distances, (len(query), len(gallery)), in_threads=False))
        data = as_benchmark(Dataset(query, gallery, distances=matrix, as_given=as_given), benchmark)
        return Scorer.of(data, protocol).score(data.distances)  # type: ignore[arg-type]
    return Scorer(query, gallery, protocol, audit, benchmark).score(distances)


@dataclass(frozen=True)
class Protocol:
    """The settings of `evaluate`, which describes each. Those that no data could satisfy are refused."""

    ap: str = "standard"
    top: int | None = None
    clothes: str | None = None
    ignore: Mask | None = None
    open_set: bool = False
    trials: int | None = None
    seed: int = 0
    own_camera_last: bool = False
    draw: str | None = None
    ignore_pairs: CameraPairs | None = None
    cmc: str | None = None

    def __post_init__(self) -> None:
        one_of(self.ap, AP_KINDS, "ap")
        as_switch(self.open_set, "open_set")
        as_switch(self.own_camera_last, "own_camera_last")
        for name, choices in {"clothes": [*CLOTHES, "any"], "draw": DRAWS, "cmc": CMC_KINDS}.items():
            if getattr(self, name) is not None:
                one_of(getattr(self, name), choices, name)
        if self.top is not None:
            as_count(self.top, "top")
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in self.ignore_pairs or ()):
            raise InputError("ignore_pairs must be a list of pairs, each a query's camera and a gallery image's")
        if self.trials is not None and as_count(self.trials, "trials") > MAX_TRIALS:
            raise InputError(f"trials may be at most {MAX_TRIALS:,}")
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError("the seed must be a whole number from 0 up")

    @property
    def repeats(self) -> bool:
        return bool(self.trials) or self.draw == "listed"

    def within(self, benchmark: str | None, gallery: Split) -> Protocol:
        """With the benchmark's values for the settings that are not set."""
        usual = scoring_of(benchmark, gallery) if benchmark else {}
        protocol = replace(self, **{name: value for name, value in usual.items() if getattr(self, name) is None})
        if protocol.draw and not protocol.repeats:
            raise InputError("a draw needs a number of trials")
        if protocol.repeats and protocol.top:
            raise InputError("each trial has its own gallery, so no top matches can be kept")
        return protocol

    def in_words(self) -> str:
        """The rules that the counts in a summary do not show."""
        said = [f"Queries from camera {own} ignore camera {other}." for own, other in self.ignore_pairs or ()]
        if self.clothes in CLOTHES:
            said.append(f"Only matches in {'other' if self.clothes == 'changing' else 'the same'} clothes count.")
        if self.cmc == "identities":
            said.append("The CMC counts each identity once.")
        return " ".join(said)


class Scorer:
    """Labels and a protocol, ready to score distances. Whatever cannot be scored is refused before any are computed."""

    def __init__(
        self,
        query: Split,
        gallery: Split,
        protocol: Protocol | None = None,
        audit: Audit | None = None,
        benchmark: str | None = None,
    ) -> None:
        self.query, self.gallery = query, gallery
        self.protocol = protocol = (protocol or Protocol()).within(benchmark, gallery)
        self._audit = audit = audit or Audit()
        self._benchmark = benchmark_named(benchmark).title if benchmark else ""
        self._ignore = _ignored_pairs(query, gallery, protocol)
        self.relevance = relevance = Relevance(query, gallery, _clothes(protocol), self._ignore).scorable()
        asked_for = np.isin(relevance.gallery_people, relevance.query_people) & ~relevance.is_junk
        audit_identities(gallery.ids[asked_for].tolist(), relevance.scope.gallery_identities, len(query), audit)
        if protocol.own_camera_last and query.cameras is None:
            raise InputError("the data has no cameras, so a query's own cannot be ranked last")
        self._require_memory()
        self.trials: list[Trial] = []
        if protocol.repeats:
            draw = protocol.draw or "identity"
            self.trials = list(draw_trials(query, gallery, draw, int(protocol.trials or 0), protocol.seed))
            if not self.trials:
                raise InputError("the data lists no splits; add the labels tested_1, tested_2 …")

    @classmethod
    def of(cls, data: Dataset, protocol: Protocol | None = None) -> Scorer:
        """Under the data's benchmark, if it has one. Its scores repeat the data's notes and warnings."""
        audit = Audit(data.as_given, list(data.notes), list(data.warnings))
        return cls(data.query, data.gallery, protocol, audit, data.benchmark)

    def score(self, distances: Distances, *, quiet: bool = False, leaks_checked: bool = False) -> Scores:
        """Score a matrix or its blocks. Unless `quiet`, a result that betrays a slip is refused or warned of.

        Say `leaks_checked` if they come from a `Dataset`'s features, in which the audit has looked for copies.
        """
        probing = not quiet and not leaks_checked
        scorings = [self._scoring(trial, probing) for trial in self.trials] or [self._scoring(None, probing)]

        def add(start: int, rows: Array) -> None:
            if not self.trials:
                scorings[0].add(start, rows)
            for scoring, trial in zip(scorings, self.trials, strict=False):
                first, last = trial.queries.searchsorted([start, start + len(rows)])
                scoring.add(first, rows[np.ix_(trial.queries[first:last] - start, trial.gallery)])

        each_part(add, distances, (len(self.query), len(self.gallery)), not callable(self.protocol.ignore))
        if probing:
            nearest = np.array(scorings[0].nearest, float).reshape(-1, 2)
            audit_nearest(nearest[:, 0], nearest[:, 1], self._audit)
        return self._finished([scoring.scores() for scoring in scorings], quiet)

    def run(self, method: Matching, train: Split | None) -> Scores:
        """Score a method. With trials, it is fitted and run within each, and sees no other image."""
        if not self.trials:
            return self.score(method(self.query, self.gallery, train), leaks_checked=True)
        results = []
        for trial in self.trials:
            query, gallery, learning = trial.splits(self.query, self.gallery, train)
            scoring = self._scoring(trial)
            shape = len(query), len(gallery)
            each_part(scoring.add, method(query, gallery, learning), shape, not callable(self.protocol.ignore))
            results.append(scoring.scores())
        return self._finished(results, quiet=False)

    def _scoring(self, trial: Trial | None, probing: bool = False) -> _Scoring:
        if trial is None:
            return _Scoring(self.relevance, self.protocol, probing)
        if not len(trial.queries) or not len(trial.gallery):
            raise InputError("a trial leaves no query, or no gallery")
        query, gallery, _ = trial._replace(others_train=False).splits(self.query, self.gallery)
        whole = self._ignore
        ignore = None if whole is None else lambda rows: whole(trial.queries[rows])[:, trial.gallery]
        return _Scoring(Relevance(query, gallery, _clothes(self.protocol), ignore), self.protocol, probing)

    def _finished(self, results: list[Scores], quiet: bool) -> Scores:
        scores = results[0]
        if self.trials:
            results = [self._in_whole_gallery(*each) for each in zip(results, self.trials, strict=True)]
            drawn = DRAWS[self.protocol.draw or "identity"]
            scores = over_trials(results, [trial.queries for trial in self.trials], len(self.query), drawn)
        if not quiet:
            place = (scores.match_ranks.mean() - 0.5) / scores.gallery_size
            audit_ranks(place, scores.rank(1), scores.queries, scores.gallery_size, self._audit)
        scope = scores.scope._replace(
            benchmark=self._benchmark,
            protocol=self.protocol.in_words(),
            notes=(*self._audit.notes, *scores.scope.notes),
            warnings=tuple(self._audit.warnings),
        )
        return replace(scores, scope=scope).with_ap(self.protocol.ap)

    def _in_whole_gallery(self, scores: Scores, trial: Trial) -> Scores:
        """With the rows and the counts of the data, and not of the trial."""
        last = scores.own_camera_last and self._in_whole_gallery(scores.own_camera_last, trial)
        scope = self.relevance.scope._replace(ignored=scores.scope.ignored, notes=scores.scope.notes)
        return replace(scores, match_rows=trial.gallery[scores.match_rows], scope=scope, own_camera_last=last)

    def _require_memory(self) -> None:
        protocol, queries = self.protocol, len(self.query)
        top = min(protocol.top or 0, len(self.gallery))
        require_memory(BYTES_PER_TOP * queries * top, f"keeping the top {top:,} of each query", "ask for fewer")
        is_single_shot = protocol.trials and protocol.draw in (None, "identity")
        matches = (queries if is_single_shot else int(self.relevance.own_images.sum())) * int(protocol.trials or 1)
        each = BYTES_PER_MATCH * (1 + bool(protocol.open_set) + bool(protocol.own_camera_last))
        require_memory(each * matches, f"ranking {matches:,} true matches", "use fewer images of each identity")
        if protocol.open_set:
            gallery = self.relevance.scope.gallery_identities if is_single_shot else len(self.gallery)
            require_memory_for_open_set(queries * gallery)


def _clothes(protocol: Protocol) -> str | None:
    return None if protocol.clothes == "any" else protocol.clothes


def _ignored_pairs(query: Split, gallery: Split, protocol: Protocol) -> Callable[[Array], Array] | None:
    """The caller's mask and the pairs of cameras, as one function of the query rows."""
    given = None if protocol.ignore is None else rows_of_mask(protocol.ignore, (len(query), len(gallery)))
    if not protocol.ignore_pairs:
        return given
    if query.cameras is None:
        raise InputError("the data has no cameras, so no pair of them can be ignored")
    pairs = [(in_cameras(query, [own]), in_cameras(gallery, [other])) for own, other in protocol.ignore_pairs]

    def ignored(rows: Array) -> Array:
        marks = [queries[rows, None] & images for queries, images in pairs]
        return np.logical_or.reduce([*marks, given(rows)] if given else marks)

    return ignored


class _Scoring:
    """One pass over the distances of some queries to one gallery. Rows may come in any order, from any thread."""

    def __init__(self, relevance: Relevance, protocol: Protocol, probing: bool) -> None:
        self._relevance, self._protocol, self._probing = relevance, protocol, probing
        query, gallery = relevance.query, relevance.gallery
        self._blocks: dict[int, Scores] = {}  # by first query
        self._open_set = OpenSet(len(query) * len(gallery)) if protocol.open_set else None
        self._cameras = shared_codes(query.cameras, gallery.cameras) if protocol.own_camera_last else []  # type: ignore[arg-type]
        self.nearest: list[tuple[float, float]] = []  # of some queries: their nearest match, and the next image

    def add(self, start: int, rows: Array) -> None:
        for block in self._relevance.masked_rows(start, rows):
            queries = slice(block.start, block.start + len(block.distances))
            scores = self._scored(block)
            if self._protocol.top:
                scores = _with_top(scores, block, int(self._protocol.top))
            if self._cameras:  # no true match is from the query's own camera, so all of them stay
                own_camera = self._cameras[0][queries, None] == self._cameras[1]
                elsewhere = block._replace(distances=np.where(own_camera, np.inf, block.distances))
                scores = replace(scores, own_camera_last=self._scored(elsewhere))
            if self._probing:
                self.nearest += _nearest_two(block)
            if self._open_set:
                if self._relevance.one_pool:  # where junk is no stranger either
                    block.distances[is_junk(self._relevance.query.ids[queries])] = np.inf
                self._open_set.add(block)
            self._blocks[block.start] = scores

    def _scored(self, block: MaskedRows) -> Scores:
        scores = score_block(block, self._relevance)
        if self._protocol.cmc != "identities":
            return scores
        first = _first_ranks_among_identities(block, scores, self._relevance.gallery_people)
        return replace(scores, further={"first": Measure(first, np.minimum(scores.match_counts, 1))})

    def scores(self) -> Scores:
        scores = total([self._blocks.pop(start) for start in sorted(self._blocks)], self._relevance)
        return self._open_set.added_to(scores) if self._open_set else scores


def _with_top(scores: Scores, block: MaskedRows, count: int) -> Scores:
    nearest = nearest_columns(block.distances, count)
    queries = np.arange(len(block.distances)).repeat(scores.match_counts)
    return replace(
        scores,
        top=nearest.indices.astype(np.int64),
        top_distances=np.nan_to_num(nearest.distances),
        match_distances=block.distances[queries, scores.match_rows],
    )


def _first_ranks_among_identities(block: MaskedRows, scores: Scores, people: Array) -> Array:
    """1 + the number of different people who stand before each query's first match."""
    first = np.full(len(block.distances), np.nan)
    starts = scores.match_counts.cumsum() - scores.match_counts
    for query in np.flatnonzero(scores.match_counts):
        distances, match = block.distances[query], scores.match_rows[starts[query]]
        before = distances < distances[match]
        before[:match] |= distances[:match] == distances[match]
        first[query] = 1 + len(np.unique(people[before]))
    return first


def _nearest_two(block: MaskedRows) -> list[tuple[float, float]]:
    found = []
    if block.start < PROBED_QUERIES and block.distances.shape[1] > 2:
        for query in np.unique(block.row[block.start + block.row < PROBED_QUERIES]):
            distances, matches = block.distances[query], block.column[block.row == query]
            nearest = matches[distances[matches].argmin()]
            found.append((distances[nearest], np.delete(distances, nearest).min()))
    return found
