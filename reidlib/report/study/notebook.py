"""The one object through which a notebook gets its data and records what it found."""

from __future__ import annotations

import io
import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from reidlib import aliases
from reidlib.checks.arrays import Array
from reidlib.checks.errors import InputError, collected_warnings
from reidlib.data.dataset import Dataset, Split, digest
from reidlib.data.files import replacing
from reidlib.data.load import load
from reidlib.data.photos import PhotoFolder, open_photo
from reidlib.data.synthetic import drawn_pedestrians
from reidlib.methods.pipeline import Pipeline, settings, why_not
from reidlib.methods.pool import Pool
from reidlib.report.figures import style
from reidlib.report.study.prose import comparison_phrase, formatted
from reidlib.report.study.record import Record, Result, records_in
from reidlib.report.study.timing import timed
from reidlib.scoring.compare import TESTED, Comparison
from reidlib.scoring.scores import Scores
from reidlib.selection.validation import sample_people

SAMPLE_ABOVE, SAMPLE_TO = 25_000, 12_000
CHOICE = "chosen-data.json"


class Study:
    """One notebook's view of a run: its data, and a record of what it found, from which the report is made.

    Names of methods, notes and figures are shared by all notebooks, so one that another has taken is refused.
    Nothing reaches the report until `save`.

    Parameters
    ----------
    notebook : str
        The notebook's file name, without `.ipynb`.
    data : path, or dict of arguments for `reidlib.load`, optional
        By default what the first notebook was last given, and at first the synthetic pedestrians.
    out : path, optional
        The run's folder. By default `$REIDLIB_OUT`, or else `../build/lab`.
    images : path, optional
        A folder of photographs, for the rank lists.
    table : str, default "beyond"
        The report's table for the methods that this notebook scores. The default is the table of later methods.

    Attributes
    ----------
    data : Dataset
    query, gallery, train : Split
        Those of `data`. `train` may be None.

    Examples
    --------
    >>> from reidlib.report.study import Study
    >>> study = Study("07_mine", out="lab")
    >>> scores = study.score("shrunk", "Shrunk further", reidlib.Pipeline(metric=reidlib.Mahalanobis(0.9)))
    >>> study.note("percent", found_by_twenty=scores.rank(20))
    >>> study.save()
    """

    def __init__(
        self,
        notebook: str,
        data: str | Mapping[str, Any] | None = None,
        out: str | None = None,
        images: str | None = None,
        *,
        table: str | None = None,
    ) -> None:
        style.apply()
        self.notebook, self._table = notebook, table
        self.out = Path(out or os.environ.get("REIDLIB_OUT") or "../build/lab").expanduser()
        data, images = _one_choice(self.out, notebook, data, images)
        source: Mapping[str, Any] = data if isinstance(data, Mapping) else {"path": data}
        self.name = "synthetic pedestrians" if data is None else Path(source["path"]).name.removesuffix(".npz")
        with collected_warnings() as doubts:
            self.data, self._drawings = drawn_pedestrians() if data is None else (load(**source), {})
        self.query, self.gallery, self.train = self.data.query, self.data.gallery, self.data.train
        self.record = Record(digest(self.data), data_name=self.name)
        self.shared_steps = SimpleNamespace(in_use=nullcontext)  # released notebooks ask for this
        self._photos = PhotoFolder(Path(images).expanduser()) if images else None
        for doubt in doubts:
            self._warn(doubt)

    def __repr__(self) -> str:
        tested = "one pool of {1:,} test" if self.data.one_pool else "{0:,} queries, {1:,} gallery"
        sizes = f"{tested.format(len(self.query), len(self.gallery))} and {len(self.train or ()):,} training"
        return f"{self.name}: {sizes} images of {self.query.features.shape[1]:,} numbers each"

    @cached_property
    def sample(self) -> Dataset:
        """The data for sweeps over many settings: all of it, or random identities if it is very large."""

        def cut(*splits: Split) -> list[Split]:
            large = sum(map(len, splits)) > SAMPLE_ABOVE
            return sample_people(list(splits), SAMPLE_TO) if large else list(splits)

        tested = cut(self.gallery) if self.data.one_pool else cut(self.query, self.gallery)
        query, gallery, images = tested[0], tested[-1], sum(map(len, tested))
        train = cut(self.train)[0] if self.train else None
        if gallery is self.gallery and train is self.train:
            return self.data
        self.note(sampled_test=images, sampled_train=len(train or ()))
        self.say(f"Sweeps use a sample of identities: {images:,} test images.")
        return Dataset(query, gallery, train, self.data.synthetic)

    def score(
        self,
        name: str,
        label: str,
        method: Pipeline | Callable[[], Any],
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
        method : Pipeline, or function without arguments
            A function returns distances of shape (queries, gallery), or an iterator over blocks of their rows.
        table : str, default the notebook's
        on_sample : bool, default False
            Score on `sample`.
        started : float, optional
            From `time.perf_counter`, to charge earlier work to the method.
        caveat : str, optional
            A sentence that tables and charts print beside the method.
        alone : bool, default False
            Says that a function answers each query without the others, for the advice in the conclusions.

        Returns
        -------
        Scores or None
            None if this data cannot support the pipeline. The reason is recorded instead.
        """
        data = self.sample if on_sample else self.data
        if isinstance(method, Pipeline):
            if not self.can_run(name, why_not(method, Pool.of(data.query, data.gallery, data.train)), label):
                return None
            alone = alone or method == Pipeline(metric=method.metric)
        earlier_seconds = time.perf_counter() - started if started else 0.0
        found = timed(method, data)
        for doubt in found.warnings:
            self._warn(doubt)
        if any(result.label == label for other, result in self.record.methods.items() if other != name):
            label = f"{label} ({name})"
        table = table or self._table or aliases.undeclared_table(self.notebook, name)
        used = settings(method) if isinstance(method, Pipeline) else {}
        self.record.methods[name] = Result(
            label, found.scores, earlier_seconds + found.seconds, used, table, caveat, alone
        )
        return found.scores

    def can_run(self, name: str, reason_not: str | None, label: str | None = None) -> bool:
        """True if there is no reason not to. Otherwise say why, here and through `\\unlessleftout{name}`."""
        if reason_not:
            self.record.skipped[name] = reason_not
            self.say(f"*{label or name.capitalize()} is left out: {reason_not}.*")
        return not reason_not

    def scores(self, *names: str) -> dict[str, Scores]:
        """Those of the named methods that ran, by label."""
        methods = self.record.methods
        return {methods[name].label: methods[name].scores for name in names if name in methods}

    def compare(self, baseline: str, *names: str, also: Iterable[tuple[str, str]] = ()) -> None:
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
        self.record.pairs += [pair for pair in pairs if pair not in self.record.pairs]
        if baseline in label and (shown := [(label[a], label[b]) for a, b in pairs if a in label and b in label]):
            scores = self.scores(baseline, *(name for pair in pairs for name in pair))
            tested = [(name, label[baseline]) for name in list(scores)[1:]] + shown
            display(table := Comparison(scores, label[baseline], tested))
            phrases = {
                (a, b): comparison_phrase({m: table.printed(a, m, b) for m in TESTED}, f"*{b}*") for a, b in shown
            }
            self.say("\n".join(f"- **{a}** {phrase}." for (a, _), phrase in phrases.items()))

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
        Record("", notes=values).require_own_names(self.notebook, self._others)
        for name, value in values.items():
            if format and value is not None:
                formatted(value, format)  # so that a wrong one fails in this cell
            self.record.notes[name], self.record.formats[name] = value, format or aliases.undeclared_format(name)

    def say(self, markdown: str) -> None:
        """Show a computed sentence in the notebook."""
        display(Markdown(markdown))

    def show(self, name: str, figure: Figure, description: str | None = None) -> None:
        """Show a matplotlib figure, and save it for the report as `figures/<name>.pdf` and `.png`.

        `description` is for readers who cannot see it. By default it is the figure's label, or made from its axes'.
        """
        Record("", figures=[name]).require_own_names(self.notebook, self._others)
        self.record.figures.append(name)
        if self.data.synthetic:
            figure.suptitle("synthetic data", x=0.995, y=0.995, ha="right", color=style.GREY, size=7, style="italic")
            if isinstance(layout := figure.get_layout_engine(), ConstrainedLayoutEngine):
                layout.set(rect=(0, 0, 1, 1 - 0.11 / figure.get_figheight()))  # a strip of its own
        folder, png = self.out / "figures", io.BytesIO()
        folder.mkdir(parents=True, exist_ok=True)
        figure.savefig(png, dpi=150)
        figure.set_layout_engine("none")  # laid out once is enough
        figure.savefig(folder / f"{name}.pdf", dpi=220, metadata={"CreationDate": None})
        (folder / f"{name}.png").write_bytes(png.getvalue())
        plotted = [f"{axes.get_ylabel()} against {axes.get_xlabel()}" for axes in figure.axes if axes.get_xlabel()]
        display(
            Image(png.getvalue(), alt=description or figure.get_label() or f"A plot of {'; '.join(plotted) or name}")
        )

    def picture(self, split: Split, row: int) -> Array | None:
        """The image's photograph, of shape (height, width, 3), or None if there is none to show."""
        name = "" if split.files is None else str(split.files[row])
        if self._photos is None:
            return self._drawings.get(name)
        try:
            if path := self._photos.find(name):
                return np.asarray(open_photo(path).resize((64, 160)))
            problem = f"found no photograph {name}, or several" if name else "the data names no photographs"
        except InputError as error:
            problem = str(error)
        if not any("drawn as tiles" in warning for warning in self.record.warnings):
            self._warn(f"{problem}; missing photographs are drawn as tiles")
        return None

    def save(self) -> None:
        """Write the record, in place of this notebook's last one."""
        self.record.require_own_names(self.notebook, self._others)
        self.record.write(self.out / "records" / f"{self.notebook}.json")

    @cached_property
    def _others(self) -> dict[str, Record]:
        records = records_in(self.out).items()
        return {name: r for name, r in records if name != self.notebook and r.data_hash == self.record.data_hash}

    def _warn(self, message: str) -> None:
        if message not in self.record.warnings:
            self.record.warnings.append(message)
            print(f"Warning: {message}")


def _one_choice(out: Path, notebook: str, data: Any, images: Any) -> tuple[Any, Any]:
    """The first notebook's data and photographs serve every other that names none. Paths come back absolute."""
    if isinstance(data, str | os.PathLike):
        if not (path := Path(data).expanduser().absolute()).exists():
            hint = "; a relative path starts from the notebook's folder" * (not Path(data).expanduser().is_absolute())
            raise InputError(f"{path}: no such file or folder{hint}")
        data = str(path)
    images = images and str(Path(images).expanduser().absolute())
    if "REIDLIB_SHARED" in os.environ:  # a whole run tells every notebook
        return data, images
    if notebook.startswith("01_"):
        with replacing(out / CHOICE) as scratch:
            scratch.write_text(json.dumps([data, images], default=str), "utf-8")
    elif data is None and (out / CHOICE).exists():
        data, first_images = json.loads((out / CHOICE).read_text("utf-8"))
        images = images or first_images
    return data, images
