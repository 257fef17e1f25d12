"""k-reciprocal re-ranking of each query without the others, as `GalleryIndex` does it."""

from reidlib.methods.index.encoded import EncodedGallery
from reidlib.methods.pool import Pool
from reidlib.neighbours.space import FeatureSpace
from reidlib.work.blocks import RowBlocks


def blocks(pool: Pool, k1: int, k2: int, lambda_value: float) -> RowBlocks:
    return EncodedGallery(FeatureSpace(pool.gallery, device=pool.device), k1, k2, lambda_value).blocks(pool.query)
