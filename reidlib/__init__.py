"""Exact, fast re-ranking and scoring for person re-identification.

Data flows one way, from features to distances to scores:

- `load` or `Dataset.from_arrays` gives a `Dataset` of `Split`s. `embed_photos` makes features.
- `distances` and `rerank` take features. `Pipeline` is any method, your own included, and `auto` chooses one.
  `tune` chooses `rerank`'s settings, and `GalleryIndex` answers queries one at a time.
- `identify` names queries from a gallery of known individuals.
- Without labels, `cluster` groups images, and `jaccard` feeds DBSCAN.
- `evaluate` gives `Scores`, and `compare` tests whether they differ. `compare_runs` makes a paper's main table.

`reidlib.compat` has torchreid's functions, and `reidlib.report.study.Study` is what a notebook of the study calls.

Examples
--------
The examples throughout assume `import reidlib`, and this small synthetic data set:

>>> data = reidlib.demo()
>>> q, g = data.query, data.gallery
>>> distances = reidlib.rerank(q.features, g.features, k1=9, k2=3)
>>> scores = reidlib.evaluate(distances, q.ids, g.ids, q.cameras, g.cameras)
>>> scores.queries, scores.skipped
(200, 0)
"""

from pkgutil import resolve_name as _resolve
from typing import TYPE_CHECKING

from reidlib import compat
from reidlib.checks.errors import InputError, InputWarning
from reidlib.data.dataset import Dataset, Split
from reidlib.data.load import load
from reidlib.data.synthetic import demo
from reidlib.embed.features import embed_photos
from reidlib.methods.functions import distance_blocks, distances, rerank, rerank_blocks
from reidlib.methods.index.gallery import GalleryIndex
from reidlib.methods.pipeline import Pipeline
from reidlib.methods.rerankers.sparse_jaccard import jaccard
from reidlib.scoring.compare import Comparison, Difference, compare
from reidlib.scoring.evaluate import evaluate
from reidlib.scoring.runs import MainTable, compare_runs
from reidlib.scoring.scores import Scores
from reidlib.selection.automatic import Choice, auto
from reidlib.selection.clustering import cluster
from reidlib.selection.names.identify import Names, identify
from reidlib.selection.probabilities import probabilities
from reidlib.selection.tuning import Tuning, tune

if TYPE_CHECKING:
    from reidlib.methods.metrics.mahalanobis import Mahalanobis
    from reidlib.methods.metrics.xqda import XQDA

__version__ = "0.2.0"

__all__ = [
    "XQDA",
    "Choice",
    "Comparison",
    "Dataset",
    "Difference",
    "GalleryIndex",
    "InputError",
    "InputWarning",
    "Mahalanobis",
    "MainTable",
    "Names",
    "Pipeline",
    "Scores",
    "Split",
    "Tuning",
    "auto",
    "cluster",
    "compare",
    "compare_runs",
    "compat",
    "demo",
    "distance_blocks",
    "distances",
    "embed_photos",
    "evaluate",
    "identify",
    "jaccard",
    "load",
    "probabilities",
    "rerank",
    "rerank_blocks",
    "tune",
]


def __getattr__(name: str) -> type:
    """The two classes that need scikit-learn, which a training script should not have to import."""
    if name in ("Mahalanobis", "XQDA"):
        return _resolve(f"reidlib.methods.metrics.{name.lower()}:{name}")
    raise AttributeError(f"module 'reidlib' has no attribute {name!r}")


def __dir__() -> list[str]:
    from importlib.util import find_spec

    return sorted({*globals(), *(__all__ if find_spec("sklearn") else ())})
