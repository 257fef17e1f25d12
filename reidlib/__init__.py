"""Exact, fast re-ranking and scoring for person re-identification.

The names here and in `reidlib.compat` are the public interface.
"""

from reidlib import compat
from reidlib.data.dataset import Dataset, Split
from reidlib.data.load import load
from reidlib.errors import InputError, InputWarning
from reidlib.matching.automatic import auto
from reidlib.matching.euclidean import distance_blocks, distances
from reidlib.matching.index import GalleryIndex
from reidlib.matching.pipeline import Pipeline
from reidlib.matching.reciprocal import rerank, rerank_blocks
from reidlib.scoring.compare import compare
from reidlib.scoring.evaluate import evaluate
from reidlib.scoring.scores import Scores

__version__ = "0.1.0"

__all__ = [
    "Dataset",
    "GalleryIndex",
    "InputError",
    "InputWarning",
    "Pipeline",
    "Scores",
    "Split",
    "auto",
    "compare",
    "compat",
    "distance_blocks",
    "distances",
    "evaluate",
    "load",
    "rerank",
    "rerank_blocks",
]
