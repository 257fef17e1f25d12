"""The one object through which a notebook gets its data and records what it found."""

import io
import os
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure

from reidlib.arrays import Array
from reidlib.data.dataset import Dataset, Split, digest
from reidlib.data.load import load
from reidlib.data.photos import Album, open_photo
from reidlib.data.synthetic import demo
from reidlib.errors import InputError, collected_warnings
from reidlib.matching.metrics import fit_metric
from reidlib.matching.pipeline import Pipeline, obstacle, settings
from reidlib.matching.practice import sample_people
from reidlib.report import style
from reidlib.report.prose import comparison_phrase
from reidlib.report.record import Method, Record
from reidlib.scoring.compare import Comparison
from reidlib.scoring.evaluate import evaluate
from reidlib.scoring.scores import Scores

TOP = 10
SAMPLE_ABOVE, SAMPLE_TO = 25_000, 12_000
BRIEF_SECONDS = 0.5


class Study:
    """One notebook's view of a run. Nothing reaches the summary until `save`.

    `data` None is the synthetic set. `out` None is `$REIDLIB_OUT`, or else `../build/lab`.
    """

    def __init__(self, notebook: str, data: str | None = None, out: str | None = None, images: str | None = None):
        style.apply()
        self.notebook = notebook
        self.out = Path(out or os.environ.get("REIDLIB_OUT") or "../build/lab").expanduser()
        self.name = "synthetic pedestrians" if data is None else Path(data).name.removesuffix(".npz")
        with collected_warnings() as doubts:
            self.data, self._drawings = demo() if data is None else (load(data), {})
        self.query, self.gallery, self.train = self.data.query, self.data.gallery, self.data.train
        self.record = Record(digest(self.data))
        self._album = Album(Path(images).expanduser()) if images else None
        for doubt in doubts:
            self._warn(doubt)

    def __repr__(self) -> str:
        sizes = f"{len(self.query):,} queries, {len(self.gallery):,} gallery and {len(self.train or ()):,} training"
        return f"{self.name}: {sizes} images of {self.query.features.shape[1]:,} numbers each"

    @cached_property
    def sample(self) -> Dataset:
        """The data for sweeps over many settings: all of it, or random identities if it is very large."""

        def cut(*splits: Split) -> list[Split]:
            large = sum(map(len, splits)) > SAMPLE_ABOVE
            return sample_people(list(splits), SAMPLE_TO) if large else list(splits)

        query, gallery = cut(self.query, self.gallery)
        train = cut(self.train)[0] if self.train else None
        if gallery is not self.gallery or train is not self.train:
            self.note(sampled_test=len(query) + len(gallery), sampled_train=len(train or ()))
            self.say(f"Sweeps use a sample of identities: {len(query) + len(gallery):,} test images.")
        return Dataset(query, gallery, train, self.data.synthetic)

    def score(
        self,
        name: str,
        label: str,
        method: Pipeline | Callable[[], Any],
        *,
        on_sample: bool = False,
        started: float | None = None,
    ) -> Scores | None:
        """Run, time and record a `Pipeline`, or a function that returns distances or blocks of them.

        A pipeline that this data cannot support gives None, and the reason is recorded instead.
        `started`, from `time.perf_counter`, charges earlier work to the method.
        """
        data = self.sample if on_sample else self.data
        q, g = data.query, data.gallery
        if getattr(method, "metric", "euclidean") != "euclidean":
            fit_metric("unit-length", None)  # imports scikit-learn, which no method should be charged for
        earlier_seconds = time.perf_counter() - started if started else 0.0
        begun = time.perf_counter()
        if isinstance(method, Pipeline):
            reason_not = obstacle(method, q.features.shape[1], data.train, q.cameras is not None)
            if not self.can_run(name, reason_not, label):
                return None
            scores, used = method.evaluate(data, top=TOP), settings(method)
            if time.perf_counter() - begun < BRIEF_SECONDS:  # warming up can double so short a time: take the second
                begun = time.perf_counter()
                method.evaluate(data, top=TOP)
        else:
            scores, used = evaluate(method(), q.ids, g.ids, q.cameras, g.cameras, top=TOP), {}
        self.record.methods[name] = Method(label, scores, earlier_seconds + time.perf_counter() - begun, used)
        return scores

    def can_run(self, name: str, reason_not: str | None, label: str | None = None) -> bool:
        """True if there is no reason not to. Otherwise say why, here and in the report."""
        if reason_not:
            self.record.skipped[name] = reason_not
            self.say(f"*{label or name.capitalize()} is left out: {reason_not}.*")
        return not reason_not

    def scores(self, *names: str) -> dict[str, Scores]:
        """Those of the named methods that ran, by label."""
        methods = self.record.methods
        return {methods[name].label: methods[name].scores for name in names if name in methods}

    def compare(self, baseline: str, *names: str, also: Iterable[tuple[str, str]] = ()) -> None:
        """Show a table of the named methods, then say how each compares with `baseline`, and each pair of `also`."""
        label = {name: method.label for name, method in self.record.methods.items()}
        pairs = [(name, baseline) for name in names] + list(also)
        labelled = [(label[a], label[b]) for a, b in pairs if a in label and b in label]
        if labelled:
            table = Comparison(self.scores(baseline, *names), label[baseline], labelled)
            display(table)
            self.say("\n".join(f"- **{a}** {comparison_phrase(table, a, b, f'*{b}*')}." for a, b in labelled))

    def note(self, **values: Any) -> None:
        """Record numbers, text, flags or `Scores` for the prose. A name that ends in `_share` is a percentage."""
        self.record.notes.update(values)

    def say(self, markdown: str) -> None:
        display(Markdown(markdown))

    def show(self, name: str, figure: Figure) -> None:
        """Show a figure, and save it for the report as `figures/<name>.pdf` and `.png`."""
        if self.data.synthetic:
            figure.suptitle("synthetic data", x=0.995, ha="right", color=style.GREY, size=7, style="italic")
        folder, png = self.out / "figures", io.BytesIO()
        folder.mkdir(parents=True, exist_ok=True)
        figure.savefig(png, dpi=150)
        figure.set_layout_engine("none")  # laid out once is enough
        figure.savefig(folder / f"{name}.pdf", dpi=220, metadata={"CreationDate": None})
        (folder / f"{name}.png").write_bytes(png.getvalue())
        display(Image(png.getvalue(), alt=name))

    def picture(self, split: Split, row: int) -> Array | None:
        """The image's photograph, or None if there is none to show."""
        name = "" if split.files is None else str(split.files[row])
        if self._album is None:
            return self._drawings.get(name)
        try:
            if path := self._album.find(name):
                return np.asarray(open_photo(path).resize((64, 160)))
            problem = f"found no photograph {name}, or several" if name else "the data names no photographs"
        except InputError as error:
            problem = str(error)
        if not any("drawn as tiles" in warning for warning in self.record.warnings):
            self._warn(f"{problem}; missing photographs are drawn as tiles")
        return None

    def save(self) -> None:
        self.record.write(self.out / "records" / f"{self.notebook}.json")

    def _warn(self, message: str) -> None:
        self.record.warnings.append(message)
        print(f"Warning: {message}")
