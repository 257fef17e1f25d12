"""Run jobs under whichever reidlib Python imports: a job's name comes in on a line, and its CPU time goes out."""

import sys
import time
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

import reidlib

SIDE = 4096
DEFAULTS, WIDE = "`rerank` (20, 6), CUHK03's size", "`rerank` (50, 15), CUHK03's size"
MARKET = "Re-rank and score Market-1501"
PRODUCT_OF = {DEFAULTS: "small product", WIDE: "small product", MARKET: "market product"}
SCORE, JACCARD = "`evaluate`, Market-1501", "`jaccard`, CUHK03's size"
BUILD, ASK, TUNE = "Build an index, CUHK03's size", "200 queries to it, one at a time", "`tune` on 1,000 images"
AGAINST_RELEASE = (*PRODUCT_OF, SCORE, JACCARD, BUILD, ASK, TUNE)


def blocks_of(pool):
    """Those of `pool @ pool.T` on and above the diagonal. Writing gigabytes of fresh memory would flatter us."""
    return list(combinations_with_replacement([pool[at : at + SIDE] for at in range(0, len(pool), SIDE)], 2))


def multiply(blocks, buffer):
    for a, b in blocks:
        np.matmul(a, b.T, out=buffer[: len(a), : len(b)])


if __name__ == "__main__":
    small, market = map(reidlib.load, sys.argv[1:])
    pools = [np.vstack([data.query.features, data.gallery.features]) for data in (small, market)]
    buffer = np.ones((SIDE, SIDE), np.float32)
    labels = market.query.ids, market.gallery.ids, market.query.cameras, market.gallery.cameras
    distances = cache(lambda: reidlib.distances(market.query.features, market.gallery.features))
    index = cache(lambda: reidlib.GalleryIndex(small.gallery.features))
    validation = market.gallery[market.gallery.ids > 0][:1000]
    jobs = {
        "small product": lambda: pools[0] @ pools[0].T,
        DEFAULTS: lambda: reidlib.rerank(small.query.features, small.gallery.features),
        WIDE: lambda: reidlib.rerank(small.query.features, small.gallery.features, 50, 15),
        "market product": lambda: multiply(blocks_of(pools[1]), buffer),
        MARKET: lambda: reidlib.Pipeline(rerank="k-reciprocal").evaluate(market),
        SCORE: lambda: reidlib.evaluate(distances(), *labels),
        JACCARD: lambda: reidlib.jaccard(pools[0]),
        BUILD: lambda: reidlib.GalleryIndex(small.gallery.features),
        ASK: lambda: [index().search(query, 10) for query in small.query.features[:200]],
        TUNE: lambda: reidlib.tune(validation),
    }
    print("ready", flush=True)
    for line in sys.stdin:
        started = time.process_time()
        jobs[line.strip()]()
        print(time.process_time() - started, flush=True)
