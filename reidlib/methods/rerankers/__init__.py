"""The table of re-rankers. Each is a function from a `Pool` and its settings to blocks of query rows."""

from collections.abc import Callable

from reidlib.checks.arrays import as_blocks, as_positive, one_of
from reidlib.checks.errors import WhyNot
from reidlib.checks.limits import too_wide
from reidlib.methods.method import Method
from reidlib.methods.pool import Pool
from reidlib.methods.rerankers import ca_jaccard, cheb_gr, competition, gcr, learnt, nfc, reciprocal
from reidlib.work.blocks import RowBlocks


def cameras(pool: Pool) -> WhyNot:
    return "the data has no cameras" if pool.cameras is None else None


def covariance(pool: Pool) -> WhyNot:
    return too_wide(pool.gallery)


# The defaults are the authors'.
K_RECIPROCAL = {"k1": 20, "k2": 6, "lambda_value": 0.3}
RERANKERS = {
    "k-reciprocal": Method("k-reciprocal", reciprocal.blocks, K_RECIPROCAL),
    "index": Method("k-reciprocal, one at a time", f"{__name__}.one_at_a_time:blocks", K_RECIPROCAL),
    "ca-jaccard": Method("CA-Jaccard", ca_jaccard.blocks, {"k1": 20, "k2": 3, "lambda_value": 0.3}, (cameras,)),
    "gcr": Method("GCR", gcr.blocks, {"k1": 15, "k2": 3}, (cameras, covariance)),
    "nfc": Method("NFC", nfc.blocks, {"k1": 2, "k2": 2}),
    "cheb-gr": Method("Cheb-GR", cheb_gr.blocks, {"lambda_value": 5.3}, checks={"lambda_value": as_positive}),
    "competition": Method("Competition", competition.blocks, {"lambda_value": 0.0}),
    "learnt": Method("Learnt matcher", learnt.blocks),
}


def entry(rerank: Callable | str | None) -> Method:
    """The table's entry for a name, or one made for the caller's function, or for no re-ranking."""
    if rerank is None:
        return Method("no re-ranker", Pool.blocks)
    if not callable(rerank):
        return RERANKERS[one_of(rerank, RERANKERS, "rerank, unless it is a function of (query, gallery),")]

    def blocks(pool: Pool) -> RowBlocks:
        distances = rerank(pool.query.copy(), pool.gallery.copy())  # which the function is free to change
        return as_blocks(distances, pool.queries, len(pool.gallery), "images")

    function = getattr(rerank, "func", rerank)  # inside a functools.partial
    return Method(getattr(function, "__name__", type(rerank).__name__), blocks)
