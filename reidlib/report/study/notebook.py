"""The one object through which a notebook gets its data and records what it found."""

from __future__ import annotations

import io
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from reidlib.catalogue.photos import PhotoFolder, open_photo
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, collected_warnings
from reidlib.checks.files import replacing
from reidlib.core.comparison import Comparison
from reidlib.core.data import Dataset, Split, digest, distinct_splits
from reidlib.core.scores import Scores
from reidlib.core.synthetic import drawn_pedestrians
from reidlib.core.validation import sample_people, score
from reidlib.formats.load import load
from reidlib.methods.method import Pool
from reidlib.methods.pipeline import Pipeline, run, settings, why_not
from reidlib.methods.protocols import Protocol, Scorer
from reidlib.report import released, style
from reidlib.report.results.prose import as_printed, comparison_phrase, formatted
from reidlib.report.results.record import Pair, Record, Result, records_in
from reidlib.report.study.analysis import census, distances_of
from reidlib.report.study.choice import chosen, remember

SAMPLE_ABOVE, SAMPLE_TO = 25_000, 12_000  # images
TOP = 10
PICTURE = 64, 160  # pixels
AS_TILES = "missing photographs are drawn as tiles"
SCREEN_DPI, PRINT_DPI = 150, 220


class Study:
    """One notebook's view of a run: its data, and a record of what it found, from which the report is made.

    Names of methods, notes and figures are shared by all notebooks, so one that another has taken is refused.
    Opening it removes what the notebook recorded before, and nothing reaches the report until `save`.

    Parameters
    ----------
    notebook : str
        The notebook's file name, without `.ipynb`.
    data : path, or dict of arguments for `reidlib.load`, optional
        By default the first notebook's, and at first the synthetic pedestrians.
    out : path, optional
        The run's folder. By default the first notebook's, and at first `$REIDLIB_OUT`, or else `../build/lab`.
    images : path, optional
        A folder of photographs, for the rank lists.
    table : str, default "beyond"
        The report's table for the methods that this notebook scores. A new name makes a table of its own.
    first : bool, default False
        Have the other notebooks follow this one's `data`, `out` and `images`. Results on other data are then removed.

    Attributes
    ----------
    data : Dataset
    name, out
        The data's name, and the run's folder.
    query, gallery, train : Split
        Those of `data`. `train` may be None.
    record
        What has been found so far: `.methods` by name, and `.skipped`, the reasons for what could not run.

    Examples
    --------
    >>> from reidlib.report.study import Study
    >>> study = Study("07_mine", out="lab")
    >>> scores = study.score("shrunk", "Shrunk further", reidlib.Pipeline(metric=reidlib.Mahalanobis(0.9)))
    >>> study.note("percent", found_by_twenty=scores.rank(20))
    >>> study.save()
    """

    shared_steps = SimpleNamespace(in_use=nullcontext)  # a cache, which released notebooks still ask for

    def __init__(
        self,
        notebook: str,
        data: str | Mapping | None = None,
        out: str | None = None,
        images: str | None = None,
        *,
        table: str | None = None,
        first: bool = False,
    ) -> None:
        style.apply()
        self.notebook = notebook
        self._table = table
        first = first or notebook == released.NOTEBOOKS[0]
        choice = chosen(data, images, out, first)
        self.out = Path(choice.out)
        self._photos = choice.images and PhotoFolder(Path(choice.images))
        with collected_warnings() as messages:
            if choice.data is None:
                self.name = "synthetic pedestrians"
                self.data, self._drawings = drawn_pedestrians()
            else:
                source = choice.data if isinstance(choice.data, Mapping) else {"path": choice.data}
                self.name = Path(source["path"]).name.removesuffix(".npz")
                self.data, self._drawings = load(**source), {}
        self.query, self.gallery, self.train = self.data.query, self.data.gallery, self.data.train
        self.record = Record(digest(self.data))
        self._warn(*messages)
        if first:
            Scorer(self.query, self.gallery)  # only data that can be scored replaces the last choice
            remember(choice)
        self._others = {}
        for name, record in records_in(self.out).items():
            is_current = record.data_hash == self.record.data_hash
            if name == notebook or (first and not is_current):
                record.remove(self.out, name)
            elif is_current:
                self._others[name] = record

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
        )
        table = pd.DataFrame(counts).T
        return table.drop("query").rename({"gallery": "pool"}) if self.data.one_pool else table

    @cached_property
    def sample(self) -> Dataset:
        """The data for sweeps over many settings: all of it, or random identities if it is very large."""

        def cut(*splits: Split) -> list[Split]:
            return sample_people(list(splits), SAMPLE_TO) if sum(map(len, splits)) > SAMPLE_ABOVE else list(splits)

        tested = cut(*dict.fromkeys([self.query, self.gallery]))  # one pool is both
        train = self.train and cut(self.train)[0]
        if tested[-1] is self.gallery and train is self.train:
            return self.data
        images = sum(map(len, tested))
        self.note(sampled_test=images, sampled_train=len(train or ()))
        self.say(f"Sweeps use a sample of identities: {images:,} test images.")
        return Dataset(tested[0], tested[-1], train, self.data.synthetic)

    def evaluate(self, method: Pipeline | Iterable[Array]) -> Scores:
        """Score a pipeline, or blocks of distances, on `sample`. As a step of a sweep, it gets no row in a table."""
        return score((self.sample.query, self.sample.gallery), distances_of(method, self.sample))

    def score(
        self,
        name: str,
        label: str,
        method: Pipeline | Callable | None,
        *,
        table: str | None = None,
        on_sample: bool = False,
        started: float | None = None,
        caveat: str = "",
        alone: bool = False,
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
            Says that it answers each query without the others, for the advice in the conclusions.

        Returns
        -------
        Scores or None
            None if this data cannot support the pipeline. The reason is recorded instead.
        """
        self.record.methods.pop(name, None)
        if method is None:
            self.record.pairs = [pair for pair in self.record.pairs if name not in pair]
            return None
        data = self.sample if on_sample else self.data
        pool = Pool.of(data.query, data.gallery, data.train)
        used = {}
        if isinstance(method, Pipeline):
            if not self.can_run(name, why_not(method, pool), label):
                return None
            alone = alone or method == Pipeline(metric=method.metric)
            used, method = settings(method), partial(run, method, pool)
        started = started or time.perf_counter()
        with collected_warnings() as messages:
            scorer = Scorer(data.query, data.gallery, Protocol(top=TOP, own_camera_last=pool.cameras is not None))
            scores = scorer.score(method(), leaks_checked=True)
        seconds = time.perf_counter() - started
        self._warn(*messages)
        if label in self.scores(*self.record.methods):
            label = f"{label} ({name})"
        table = table or self._table or released.undeclared_table(self.notebook, name)
        self.record.methods[name] = Result(label, scores, seconds, used, table, caveat, alone)
        return scores

    def can_run(self, name: str, reason_not: str | None, label: str | None = None) -> bool:
        """True if there is no reason not to. Otherwise say why, here and through `\\unlessleftout{name}`."""
        self.record.skipped.pop(name, None)
        if reason_not:
            self.record.skipped[name] = reason_not
            self.record.labels[name] = label = label or name.capitalize()
            self.say(f"*{label} is left out: {reason_not}.*")
        return not reason_not

    def scores(self, *names: str) -> dict[str, Scores]:
        """The `Scores` of those of the named methods that ran, by label."""
        methods = self.record.methods
        return {methods[name].label: methods[name].scores for name in names if name in methods}

    def compare(self, baseline: str, *names: str, also: Iterable[Pair] = ()) -> None:
        """Declare comparisons for the report, and show a table with their verdicts.

        Parameters
        ----------
        baseline, *names : str
            Each of the names is compared with the baseline.
        also : pairs of names, optional
            Further comparisons. One with a method of another notebook is shown only in the report.
        """
        label = {name: method.label for name, method in self.record.methods.items()}
        pairs = [*((name, baseline) for name in names), *also]
        self.record.pairs += pairs
        shown = [(label[a], label[b]) for a, b in pairs if a in label and b in label]
        if baseline not in label or not shown:
            return
        scores = self.scores(baseline, *chain(*pairs))
        table = Comparison(scores, label[baseline], [(name, label[baseline]) for name in list(scores)[1:]] + shown)
        display(table)
        self.say("\n".join(f"- **{a}** {comparison_phrase(as_printed(table, a, b), f'*{b}*')}." for a, b in shown))

    def note(self, format: str = "", /, **values: Any) -> None:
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
        for name, value in values.items():
            if format and value is not None:
                formatted(value, format)  # so that a wrong one fails in this cell
            self.record.formats[name] = format
        self.record.notes |= values

    def say(self, markdown: str) -> None:
        """Show a computed sentence in the notebook."""
        display(Markdown(markdown))

    def show(self, name: str | None, figure: Figure, description: str | None = None) -> None:
        """Show a matplotlib figure and, unless the name is None, save it as `figures/<name>.pdf` and `.png`.

        `description` is for readers who cannot see it. By default it is the figure's label, or made from its axes'.
        """
        if self.data.synthetic:
            figure.suptitle("synthetic data", x=0.995, ha="right", color=style.GREY, size=7, style="italic")
        png = io.BytesIO()
        figure.savefig(png, dpi=SCREEN_DPI)
        if name:
            Record("", figures=[name]).require_own_names(self.notebook, self._others)
            self.record.figures.append(name)
            with replacing(self.out / f"figures/{name}.png") as scratch:
                scratch.write_bytes(png.getvalue())
            figure.set_layout_engine(None)  # laid out once is enough
            figure.savefig(self.out / f"figures/{name}.pdf", dpi=PRINT_DPI, metadata={"CreationDate": None})
        plotted = "; ".join(f"{a.get_ylabel()} against {a.get_xlabel()}" for a in figure.axes if a.get_xlabel())
        display(Image(png.getvalue(), alt=description or figure.get_label() or f"A plot of {plotted or name}"))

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
            self._warn(f"{problem}; {AS_TILES}")
        return None

    def save(self) -> None:
        """Write the record, for the summary notebook to read."""
        self.record.require_own_names(self.notebook, self._others)
        self.record.write(self.out, self.notebook)

    def _warn(self, *messages: str) -> None:
        for message in messages:
            if message not in self.record.warnings:
                self.record.warnings.append(message)
                print(f"Warning: {message}")
