"""CA-Jaccard, the camera-aware Jaccard distance (Chen, Fan, Chen and Zhu, CVPR 2024).

Images from an image's own camera crowd out its true matches, so that camera and the others get a
neighbour list each. The sets are not expanded.
"""

from reidlib.methods.pool import Pool
from reidlib.methods.rerankers.jaccard import encode, jaccard_blocks, mixed
from reidlib.neighbours.graph import Graph
from reidlib.work.blocks import RowBlocks


def blocks(pool: Pool, k1: int, k2: int, lambda_value: float) -> RowBlocks:
    """`k1` sizes the other cameras' list, and a quarter of it the own camera's; `k2` is taken from each."""
    graph = Graph(pool.space(), max(k1 // 4, k2 - 1), pool.cameras, max(k1 + 1, k2), apart=True)
    own, others = graph.same_camera, graph.other_cameras
    # The authors take k + 1 from both lists, although only the first starts with the image itself.
    codes = encode(graph, own.mutual(k1 // 4 + 1) + others.mutual(k1 + 1))
    return jaccard_blocks(graph, mixed(own.first(k2) + others.first(k2), codes), lambda_value)
