"""The study: data, metrics, k-means search, re-ranking, scores, tests and tuning.

Each photograph is a vector of *features*, with an *identity*, which says whom it shows, and a *camera*. For a *query*,
the task is to rank a *gallery* of other photographs so that those of the same person, from other cameras, come first.

To see how a query becomes a score, read these in order:

1. `data.py`: a `Split` is some images with their labels, and a `Dataset` is the queries, gallery and training set.
2. `distances.py`, the baseline; and `reranking.py`, which gives better distances.
3. `scoring.py`: from distances to the ranks of each query's true matches.
4. `scores.py`: from those ranks to top-k and mAP.

`reidlib.load`, in `formats/load.py`, reads a `Dataset`. `reidlib.evaluate`, in `methods/protocols.py`, calls step 3.

>>> from reidlib.core import distances, scoring, synthetic
>>> data = synthetic.demo()
>>> squared = distances.distances(data.query.features, data.gallery.features)
>>> scoring.score(squared, data.query, data.gallery).rank(1)
0.575
"""
