"""Exact, fast re-ranking and scoring for person re-identification.

Data flows one way, from features to distances to scores:

- `load` or `Dataset.from_arrays` gives a `Dataset` of `Split`s. `embed_photos` makes features.
- `distances` and `rerank` take features. `Pipeline` is any method, your own included, and `auto` chooses one.
  `tune` chooses `rerank`'s settings, and `GalleryIndex` answers queries one at a time.
- `identify` names queries from a gallery of known individuals.
- Without labels, `cluster` groups images, and `jaccard` feeds DBSCAN.
- `evaluate` gives `Scores`, under any benchmark's protocol, and `compare` tests whether they differ.
  `compare_runs` makes a paper's main table.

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

from typing import TYPE_CHECKING

from reidlib import compat
from reidlib.catalogue.features import embed_photos
from reidlib.catalogue.groups import cluster
from reidlib.catalogue.names import Names, identify
from reidlib.checks.errors import InputError, InputWarning
from reidlib.core.comparison import Comparison, Difference, compare
from reidlib.core.data import Dataset, Split
from reidlib.core.distances import distance_blocks, distances
from reidlib.core.reranking import rerank, rerank_blocks
from reidlib.core.scores import Scores
from reidlib.core.synthetic import demo
from reidlib.formats.load import load
from reidlib.methods.automatic import Choice, auto
from reidlib.methods.index.gallery import GalleryIndex
from reidlib.methods.jaccard import jaccard
from reidlib.methods.main_table import MainTable, compare_runs
from reidlib.methods.pipeline import Pipeline
from reidlib.methods.probabilities import probabilities
from reidlib.methods.protocols import evaluate
from reidlib.methods.trials import join_splits
from reidlib.methods.tuning import Tuning, tune

if TYPE_CHECKING:
    from reidlib.core.metrics import Mahalanobis
    from reidlib.methods.xqda import XQDA

__version__ = "0.3.0"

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
    "join_splits",
    "load",
    "probabilities",
    "rerank",
    "rerank_blocks",
    "tune",
]


def __getattr__(name: str) -> type:
    """The two classes that need scikit-learn, which a training script should not have to import."""
    if name == "Mahalanobis":
        from reidlib.core.metrics import Mahalanobis

        return Mahalanobis
    if name == "XQDA":
        from reidlib.methods.xqda import XQDA

        return XQDA
    raise AttributeError(f"module 'reidlib' has no attribute {name!r}")


def __dir__() -> list[str]:
    from importlib.util import find_spec

    return sorted({*globals(), *(__all__ if find_spec("sklearn") else ())})
