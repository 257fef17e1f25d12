"""Beside the fastest peers: fast-reid's compiled scorer, faiss's exact search and torchreid's re-ranker.

`make bench` installs them in one folder. Their modules are loaded by path, since their packages would import PyTorch.
"""

import os
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from itertools import product

import numpy as np
from threadpoolctl import threadpool_info

import reidlib
from benchmarks import inputs
from benchmarks.timing import labelled, megabytes, row, seconds
from reidlib.core.tuning import Sweep
from reidlib.engine.neighbours import Graph
from reidlib.methods.method import Pool

FOLDER = inputs.WORK.resolve() / "peers"
NEIGHBOURS = 20


def module(pattern):
    (file,) = FOLDER.glob(pattern)
    spec = spec_from_file_location(file.name.split(".")[0], file)
    loaded = module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def against(job, own, peer, theirs):
    row(job, f"{own:.2f} s", f"{peer} {theirs:.2f} s", f"{theirs / own:.1f}× its speed")


def scorer():
    source = FOLDER / "fastreid/evaluation/rank_cylib"
    build = [sys.executable, "setup.py", "build_ext", "--inplace"]
    subprocess.run(build, cwd=source, env=inputs.importing_from(FOLDER), check=True, capture_output=True)
    evaluate_cy = module("fastreid/evaluation/rank_cylib/rank_cy.*.so").evaluate_cy
    data = reidlib.load(inputs.market1501_file())
    query, gallery = data.query, data.gallery
    kept = gallery.ids != -1  # the peer knows no junk: its data loader drops those images
    labels = query.ids, gallery.ids[kept], query.cameras, gallery.cameras[kept]
    distances = reidlib.distances(query.features, gallery.features[kept])

    def ours():
        return reidlib.evaluate(distances, *labels).mean_ap

    def theirs():
        return np.mean(evaluate_cy(distances, *labels, 50)[1])

    assert abs(ours() - theirs()) < 1e-5
    own, other = seconds(ours, theirs, repeats=5)
    against(labelled("`evaluate`, Market-1501", data), own, "fast-reid's Cython scorer", other)


def search():
    sys.path.append(str(FOLDER))
    # Its own, older OpenBLAS takes a new processor for a very old one. So it is given the kernel that NumPy's chose.
    for library in threadpool_info():
        if "architecture" in library:
            os.environ["OPENBLAS_CORETYPE"] = library["architecture"]
    import faiss

    for data in reidlib.load(inputs.market1501_file()), inputs.cuhk03():
        pool = np.vstack([data.query.features, data.gallery.features])

        def ours(pool=pool):
            return Graph(Pool.checked(pool).space(), NEIGHBOURS, only_lists=True).nearest

        def theirs(pool=pool):
            return faiss.knn(pool, pool, NEIGHBOURS + 1)

        # Ties and rounding may swap two neighbours, so it is the lists' distances that are compared.
        found = ours().distances
        assert np.allclose(found, theirs()[0], atol=1e-4 * found.max())
        own, whole, other = seconds(ours, lambda pool=pool: reidlib.jaccard(pool), theirs, repeats=3)
        size = labelled("{:,} × {:,}".format(*pool.shape), data)
        against(f"Each image's {NEIGHBOURS} nearest, {size}", own, "faiss's exact search", other)
        against("`jaccard` on those, its search included", whole, "that search alone", other)


def reranker():
    re_ranking = module("torchreid/**/rerank.py").re_ranking
    data = inputs.cuhk03()
    query, gallery = data.query, data.gallery
    pool = np.vstack([query.features, gallery.features])
    labels = query.ids, gallery.ids, query.cameras, gallery.cameras

    def theirs():
        norms = np.square(pool).sum(axis=1)
        distances = np.sqrt(np.maximum(norms[:, None] + norms - 2 * (pool @ pool.T), 0))
        queries, others = slice(len(query)), slice(len(query), None)
        return re_ranking(distances[queries, others], distances[queries, queries], distances[others, others])

    def ours():
        return reidlib.rerank(query.features, gallery.features)

    def hundred():
        sweep = Sweep([(query, gallery)])
        return [sweep.accuracy(k1, k2) for k1, k2 in product(range(3, 31, 3), range(1, 11))]

    assert abs(reidlib.evaluate(ours(), *labels).mean_ap - reidlib.evaluate(theirs(), *labels).mean_ap) < 5e-4
    own, other, swept = seconds(ours, theirs, hundred, repeats=3)
    against(labelled("`rerank`, CUHK03's size", data), own, "torchreid", other)
    row("100 settings of it, each scored", f"{swept:.1f} s", "torchreid, for one", f"{swept / other:.1f}× its time")
    own, other = megabytes(ours), megabytes(theirs)
    row("Its memory above the inputs", f"{own:.0f} MB", f"torchreid {other:,.0f} MB", f"{own / other:.2f} of it")
