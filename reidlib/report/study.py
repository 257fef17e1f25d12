"""What notebooks call: `Study`, which has their data and records what they find, and a few measurements."""

from __future__ import annotations

import io
import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from reidlib.catalogue.photos import PhotoFolder, open_photo
from reidlib.checks.arrays import Array, one_of
from reidlib.checks.errors import InputError, collected_warnings
from reidlib.checks.files import FilePath, replacing
from reidlib.core.data import Dataset, Split, digest, distinct_splits
from reidlib.core.kmeans import ClusterSearch
from reidlib.core.scores import Scores
from reidlib.core.synthetic import drawn_pedestrians
from reidlib.core.table import Json
from reidlib.core.validation import sample_people, score
from reidlib.formats.load import load
from reidlib.methods import metrics
from reidlib.methods.method import Pool
from reidlib.methods.pipeline import Pipeline, settings, why_not
from reidlib.methods.protocols import Scorer
from reidlib.report.analysis import (
    Choose,
    by_first_match,
    by_matches,
    census,
    correlations_and_spectrum,
    distances_of,
    first_repeat,
    growth_exponent,
    measured,
    pair_distances,
    query_row,
    require_baseline,
    some_people,
    why_not_tune,
    wrong_appearances,
)
from reidlib.report.claims import RERANKING
from reidlib.report.figures import style
from reidlib.report.findings import OWN_TABLE, Baseline, comparison_phrase, formatted, verdicts
from reidlib.report.recorder import Choice, Recorder, folder_for
from reidlib.report.records import STUDY_NOTEBOOKS, Note, Pair, Record, Result
from reidlib.report.summary import summarise
from reidlib.report.tables import scores_table

__all__ = [
    "ClusterSearch",
    "Study",
    "by_first_match",
    "by_matches",
    "check",
    "correlations_and_spectrum",
    "growth_exponent",
    "pair_distances",
    "query_row",
    "some_people",
    "summarise",
    "why_not_tune",
    "wrong_appearances",
]

SAMPLE_ABOVE, SAMPLE_TO = 25_000, 12_000  # images
PICTURE = 64, 160  # pixels
AS_TILES = "missing photographs are drawn as tiles"


class Study:
    """One notebook's view of a run: its data, and a record of what it found, from which the report is made.

    Everything is recorded at once, under the notebook's file, the data and the baseline. In JupyterLab the record
    mirrors the notebook's outputs: what a cell recorded is replaced when it runs again, and goes when it is deleted.
    All notebooks share the names of methods, notes and figures, so one that another uses for something else is refused.

    Parameters
    ----------
    notebook : str
        The notebook's name. A copy of a notebook may keep it: its results then stand beside the original's.
    data : path, or dict of arguments for `reidlib.load`, optional
        By default the first notebook's, and at first the synthetic pedestrians.
    out : path, optional
        The run's folder. By default the first notebook's, and at first `$REIDLIB_OUT`, or else `../build/lab`.
        If it holds results on other data, or from another baseline, these go in a folder inside it.
    images : path, optional
        A folder of photographs, for the rank lists.
    metric : str, optional
        The baseline, from which re-rankers and tuning start. By default the first notebook's, and at first "euclidean".
    table : str, default "own"
        The report's table for the methods that this notebook scores. A new name makes a table of its own.
    first : bool, default False
        Have the other notebooks follow this one's `data`, `out`, `images` and `metric`.

    Attributes
    ----------
    data : Dataset
        Of a benchmark with repeated splits, the first. Only the tables of `score` and `compare` cover them all.
    name, out
        The data's name, and the folder of its results.
    query, gallery, train : Split
        Those of `data`. `train` may be None.
    metric, baseline
        The baseline's metric, and the name under which it is scored.
    record
        What has been found so far: `.methods` by name, and `.skipped`, the reasons for what could not run.

    Examples
    --------
    >>> from reidlib.report.study import Study
    >>> study = Study("10_mine", out="lab")
    >>> scores = study.score("shrunk", "Shrunk further", reidlib.Pipeline(metric=reidlib.Mahalanobis(0.9)))
    >>> study.note("percent", found_by_twenty=scores.rank(20))
    """

    def __init__(
        self,
        notebook: str,
        data: FilePath | Json | None = None,
        out: FilePath | None = None,
        images: FilePath | None = None,
        *,
        metric: str | None = None,
        table: str | None = None,
        first: bool = False,
    ) -> None:
        style.apply()
        source = data if isinstance(data, dict) else _absolute(data)
        if isinstance(source, str) and not Path(source).exists():
            raise InputError(f"{source}: no such file or folder; a relative path starts from the notebook's folder")
        metric = metric or os.environ.get("REIDLIB_METRIC")
        choice = Choice(source, _absolute(images), _absolute(out), metric).completed(first)
        self.metric = one_of(choice.metric or "euclidean", metrics.METRICS, "metric")
        self.baseline = Baseline.of(self.metric).name
        self._scored: dict[str, object] = {}  # the methods that this object has been given
        self._table = table or OWN_TABLE
        self._photos = PhotoFolder(Path(choice.images)) if choice.images else None
        with collected_warnings() as messages:
            if choice.data is None:
                self.name = "synthetic pedestrians"
                self._whole, self._drawings = drawn_pedestrians()
            else:
                loading = choice.data if isinstance(choice.data, Mapping) else {"path": choice.data}
                self.name = Path(loading["path"]).name.removesuffix(".npz")
                self._whole, self._drawings = load(**loading), {}
            self.data = first_repeat(self._whole)
        self.query, self.gallery, self.train = self.data.query, self.data.gallery, self.data.train
        require_baseline(self.data, self.metric)
        if first:
            choice.remember()  # only now, so that a mistake leaves the last choice as it was
        data_hash = digest(self._whole)
        self.out = folder_for(Path(str(choice.out)), self.name, data_hash, self.metric)
        self._recorder = Recorder(self.out, notebook, data_hash, self.metric)
        self.record = self._recorder.record
        self._recorder.warn(*messages)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{split} {images!r}" for split, images in distinct_splits(self.data).items())
        return f"{self.name}: {sizes}"

    def census(self) -> pd.DataFrame:
        """Count each split's images, people, cameras and junk, and record what the paper says of the data."""
        counts = census(self.data)
        self.note(
            **{f"{split}_{name}": count for split, row in counts.items() for name, count in row.items()},
            data_name=self.name,
            synthetic=self.data.synthetic,
            drawn=bool(self._drawings),
            one_pool=self.data.one_pool,
            dimensions=self.query.features.shape[1],
            has_cameras=self.query.cameras is not None,
            has_junk=counts["gallery"]["junk"] > 0,
            repeats=len(Scorer.of(self._whole).trials) or None,
            benchmark=self._whole.benchmark,
            has_pictures=bool(self._drawings or self._photos),
        )
        table = pd.DataFrame(counts).T
        return table.drop("query").rename({"gallery": "pool"}) if self.data.one_pool else table

    @cached_property
    def sample(self) -> Dataset:
        """The data for sweeps over many settings: all of it, or random identities if it is very large."""

        def cut(*splits: Split) -> list[Split]:
            is_large = sum(len(split) for split in splits) > SAMPLE_ABOVE
            return sample_people(list(splits), SAMPLE_TO) if is_large else list(splits)

        tested = cut(self.gallery) if self.data.one_pool else cut(self.query, self.gallery)
        train = self.train and cut(self.train)[0]
        if tested[-1] is self.gallery and train is self.train:
            return self.data
        images = sum(len(split) for split in tested)
        self.record.notes |= {"sampled_test": images, "sampled_train": len(train or ())}  # of no one cell
        self.say(f"Sweeps use a sample of identities: {images:,} test images.")
        return replace(self.data, query=tested[0], gallery=tested[-1], train=train)

    def pipeline(self, **steps: Any) -> Pipeline:
        """A `Pipeline` that starts from the baseline's metric."""
        return Pipeline(metric=self.metric, **steps)

    def mapped(self, split: Split, train: Split | None = None) -> Split:
        """The split's identities and cameras, with features between which Euclidean distance is the baseline's.

        A baseline that learns does so from `train`, which by default is the data's.
        """
        if self.metric == "euclidean":
            return Split(split.features, split.ids, split.cameras)
        fitted = metrics.fit_metric(self.metric, train) if train else self._fitted_baseline
        return Split(metrics.transformed(fitted, split.features), split.ids, split.cameras)

    @cached_property
    def _fitted_baseline(self) -> metrics.Transformer:
        return metrics.fit_metric(self.metric, self.train)

    def evaluate(self, method: Pipeline | Iterable[Array]) -> Scores:
        """Score a pipeline, or blocks of distances, on `sample`. As a step of a sweep, it gets no row in a table."""
        return score((self.sample.query, self.sample.gallery), distances_of(method, self.sample))

    def score_baseline(self) -> Scores:
        """Score the baseline, under the name `baseline`."""
        scores = self.score(self.baseline, Baseline.of(self.metric).label, self.pipeline())
        assert scores is not None  # the constructor has checked that it can run
        return scores

    def score_original(self) -> Scores:
        """Score k-reciprocal re-ranking at the original study's setting, (9, 3, 0.3), under the name "rerank"."""
        scores = self.score("rerank", "k-reciprocal (9, 3)", self.original)
        assert scores is not None
        return scores

    @property
    def original(self) -> Pipeline:
        """That pipeline."""
        return self.pipeline(
            rerank="k-reciprocal", k1=RERANKING["k1"], k2=RERANKING["k2"], lambda_value=RERANKING["lambda"]
        )

    def score(
        self,
        name: str,
        label: str,
        method: Pipeline | Callable[[], Array | Iterable[Array]] | None,
        *,
        table: str | None = None,
        on_sample: bool = False,
        started: float | None = None,
        caveat: str = "",
        alone: bool = False,
        choose: Choose | None = None,
    ) -> Scores | None:
        """Run, time and record a method, which gets a row in a table of the report.

        Parameters
        ----------
        name, label : str
            What the prose and `results.json` call it, and what tables print.
        method : Pipeline, function without arguments, or None
            A function returns distances of shape (queries, gallery), or an iterator over blocks of their rows.
            None takes the method of that name out again.
        table : str, default the notebook's
        on_sample : bool, default False
            Score on `sample`.
        started : float, optional
            From `time.perf_counter`, to charge earlier work to the method.
        caveat : str, optional
            A sentence that tables and charts print beside the method.
        alone : bool, default False
            Says that it answers each query without the others. Any other pipeline is also scored with ten queries at a
            time, on a sample.
        choose : function from a training `Split` to a Pipeline, optional
            How the pipeline was chosen, if that took `train`. A benchmark whose repeats train on different people,
            such as VIPeR, then chooses anew in each.

        Returns
        -------
        Scores or None
            None if this data cannot support the pipeline. The reason is recorded instead.
        """
        if method is None:
            self.record.forget({"methods": [name], "skipped": [name]})
            self.record.pairs = [pair for pair in self.record.pairs if name not in pair]
            self._recorder.write()
            return None
        data = self.sample if on_sample else self.data
        pool = Pool.of(data.query, data.gallery, data.train)
        if isinstance(method, Pipeline):
            if name == "rerank" and self.record.study in STUDY_NOTEBOOKS and method != self.original:
                raise InputError("the name 'rerank' is for the original study's setting; give yours another name")
            if not self.can_run(name, why_not(method, pool), label):
                return None
            alone = alone or method == Pipeline(metric=method.metric)
        result = None if on_sample or started else self._scored_earlier(name, method)
        if result is None:
            whole = data if on_sample else self._whole
            with collected_warnings() as messages:
                result = measured(method, data, whole, started or time.perf_counter(), alone, choose)
            self._recorder.warn(*messages)
        if name == self.baseline and result.settings.get("metric") in (self.metric, self.baseline):
            label = Baseline.of(self.metric).label
        if any(other.label == label for known, other in self._recorder.lasting_methods().items() if known != name):
            label = f"{label} ({name})"
        result = replace(result, label=label, table=table or self._table, caveat=caveat, alone=alone)
        self._recorder.require_free(Record("", methods={name: result}))
        self.record.methods[name], self._scored[name] = result, method
        self._recorder.keep("methods", name)
        return result.shown

    def can_run(self, name: str, reason_not: str | None, label: str | None = None) -> bool:
        """True if there is no reason not to. Otherwise say why, here and through `\\unlessleftout{name}`."""
        if not reason_not:
            if self.record.skipped.pop(name, None):
                self._recorder.write()
            return True
        self.record.methods.pop(name, None)
        self.record.skipped[name] = reason_not
        self.record.labels[name] = label = label or name.capitalize()
        self._recorder.keep("skipped", name)
        self.say(f"*{label} is left out: {reason_not}.*")
        return False

    def scores(self, *names: str) -> dict[str, Scores]:
        """The `Scores` of those of the named methods that ran, by label."""
        methods = self.record.methods
        return {methods[name].label: methods[name].shown for name in names if name in methods}

    def compare(self, baseline: str, *names: str, also: Iterable[Pair] = ()) -> None:
        """Declare comparisons for the report, and show a table with their verdicts.

        Parameters
        ----------
        baseline, *names : str
            Each of the names is compared with the baseline.
        also : pairs of names, optional
            Further comparisons. One with a method of another notebook is shown only in the report.
        """
        pairs = [(name, baseline) for name in dict.fromkeys(names) if name != baseline]
        pairs += [(first, second) for first, second in also if (first, second) not in pairs]
        self.record.pairs += [pair for pair in pairs if pair not in self.record.pairs]
        self._recorder.keep("pairs", *(json.dumps(pair) for pair in pairs))
        methods = self.record.methods
        found = {(a, b): verdicts(methods[a].scores, methods[b].scores) for a, b in pairs if {a, b} <= methods.keys()}
        if baseline not in methods or not found:
            return
        rows = [(methods[a], differences) for (a, b), differences in found.items() if b == baseline]
        display(scores_table(methods[baseline], rows, ("rank1", "mAP")))
        said = [
            f"- **{methods[a].label}** {comparison_phrase(differences, f'*{methods[b].label}*')}."
            for (a, b), differences in found.items()
        ]
        self.say("\n".join(said))

    def note(self, format: str = "", /, **values: Note) -> None:
        """Record values for the prose, which reads each as `\\result{name}`.

        Parameters
        ----------
        format : str, optional
            "percent" prints 0.123 as 12.3%, "points" as 12.3 and "signed points" as +12.3. Python's own, such as
            ".3f", work too. By default a float has two significant digits, and a name that ends in `_share` is a
            percentage.
        **values : numbers, text, bools or Scores
            False and None define nothing, which `\\ifresult` tests. `results.json` keeps a name that starts with
            `timed_` among its timings, which alone may differ between runs.
        """
        values = {name: value.item() if isinstance(value, np.generic) else value for name, value in values.items()}
        for value in values.values():
            if not isinstance(value, Note | list | tuple | dict | np.ndarray):
                raise InputError(f"a note must be a number, text, a bool or Scores, and not a {type(value).__name__}")
            if format and value is not None:
                formatted(value, format)  # so that a wrong one fails in this cell
        self._recorder.require_free(Record("", notes=values))
        self.record.notes |= values
        self.record.formats |= dict.fromkeys(values, format)
        self._recorder.keep("notes", *values)

    def say(self, markdown: str) -> None:
        """Show a computed sentence in the notebook."""
        display(Markdown(markdown))

    def show(self, name: str | None, figure: Figure | None, description: str | None = None) -> None:
        """Show a matplotlib figure and, unless the name is None, save it as `figures/<name>.pdf` and `.png`.

        `description` is for readers who cannot see it. By default it is the figure's label, or made from its axes'.
        A figure of None has nothing to show, and is left out of the paper.
        """
        if figure is None:
            return
        if self.data.synthetic:
            figure.suptitle("synthetic data", x=0.995, ha="right", color=style.GREY, size=7)
        png = io.BytesIO()
        figure.savefig(png, dpi=style.SCREEN_DPI)
        if name:
            self._save_figure(name, figure, png.getvalue())
        plotted = "; ".join(f"{a.get_ylabel()} against {a.get_xlabel()}" for a in figure.axes if a.get_xlabel())
        alt = description or figure.get_label() or f"A plot of {plotted or name}"
        display(Image(png.getvalue(), metadata={"alt": alt}))  # Colab's IPython 7 has no keyword for it

    def picture(self, split: Split, row: int) -> Array | None:
        """The image's photograph, of shape (height, width, 3), or None if there is none to show."""
        name = "" if split.files is None else str(split.files[row])
        if not self._photos:
            return self._drawings.get(name)
        try:
            path = self._photos.find(name)
            if path:
                return np.asarray(open_photo(path).resize(PICTURE))
            problem = f"found no photograph {name}, or several" if name else "the data names no photographs"
        except InputError as error:
            problem = str(error)
        if AS_TILES not in str(self.record.warnings):  # the first is enough
            self._recorder.warn(f"{problem}; {AS_TILES}")
        return None

    def save(self) -> None:
        """Mark the notebook as run to its end. Its results are written already."""
        self.record.finished = True
        self._recorder.write()

    def _scored_earlier(self, name: str, method: object) -> Result | None:
        """Several of the study's notebooks need the same few results, which the first of them computes."""
        if not isinstance(method, Pipeline) or method not in (self.pipeline(), self.original):
            return None
        if name in self._scored and name in self.record.methods and self._scored[name] == method:
            return self.record.methods[name]
        for notebook, record in self._recorder.others().items():
            result = record.methods.get(name)
            is_earlier = notebook in STUDY_NOTEBOOKS and notebook < self._recorder.notebook
            if is_earlier and result and result.settings == settings(method):
                return result if len(result.shown.query_ids) == len(self.query) else None
        return None

    def _save_figure(self, name: str, figure: Figure, png: bytes) -> None:
        self._recorder.require_free(Record("", figures=[name]))
        if self._recorder.is_copy():
            name = f"{name} in {self._recorder.notebook}"
        with replacing(self.out / f"figures/{name}.png") as scratch:
            scratch.write_bytes(png)
        figure.set_layout_engine(None)  # laid out once is enough
        with replacing(self.out / f"figures/{name}.pdf") as scratch:
            figure.savefig(scratch, format="pdf", dpi=style.PRINT_DPI, metadata={"CreationDate": None})
        if name not in self.record.figures:
            self.record.figures.append(name)
        self._recorder.keep("figures", name)


def check(answer: ArrayLike | None, expected: ArrayLike, hint: str) -> None:
    """Say whether the answer to an exercise is right, and if it is not, give the hint. None is no answer yet."""
    if answer is None:
        print("Not answered yet.")
        return
    given, wanted = np.asarray(answer), np.asarray(expected)
    is_number = given.dtype.kind in "biuf" and wanted.dtype.kind in "biuf"
    is_right = given.shape == wanted.shape and (
        np.allclose(given, wanted, atol=1e-3) if is_number else (given == wanted).all()
    )
    print("Right." if is_right else f"Not yet. {hint}")


def _absolute(path: FilePath | None) -> str | None:
    return None if path is None else str(Path(path).expanduser().absolute())
