"""The second half of the automatic choice: how far neighbours can be trusted, and the steps that follow from that."""

from dataclasses import replace

import numpy as np

from reidlib.checks.limits import too_wide
from reidlib.methods.pipeline import Pipeline
from reidlib.methods.pool import Pool
from reidlib.selection.estimates import FEWEST_FOR_ANGLES, FEWEST_PROBES, Signs

# Of `Signs.groups`. In the designing cases, look-alikes took it to 0.34 where people had only two images each …
CERTAIN, CLEAR, FAINT = 0.42, 0.28, 0.16
AGAINST_PAIRS = 0.6  # … but there it stayed below this share of `Signs.pairs`
SINGLE_SHOT = 1.5  # gallery images for each query, below which people may well have one each
FEW_COVERED = 0.25
IMAGES_PER_DIMENSION, PLENTY_PER_DIMENSION = 1.5, 4  # with fewer, adaptation learns its pairs by heart
WEAK_PAIRS = 0.5
GROUPS_PER_CAMERA = 5  # with fewer, a query's rivals are mostly its own person
HEDGE = 0.5  # the weight of the plain distance


def with_neighbours(pipeline: Pipeline, pool: Pool, signs: Signs) -> tuple[Pipeline, list[str]]:
    """The pipeline with its remaining steps, and the reasons."""
    single_shot = len(pool.gallery) < SINGLE_SHOT * pool.first_gallery
    outweighs_pairs = signs.groups >= AGAINST_PAIRS * signs.pairs
    found = f"neighbours agree {max(signs.groups, 0):.0%} above chance"
    # Short of certainty, the agreement in groups, that in pairs and the sizes of the splits must all tell one story.
    if signs.groups < FAINT:
        doubt = f"{found}, which is too little"
    elif signs.groups < CERTAIN and not outweighs_pairs:
        doubt = f"{found} in larger groups, but {signs.pairs:.0%} in pairs"
    elif signs.groups < CERTAIN and single_shot:
        doubt = f"{found}, but the gallery has about one image for each query"
    else:
        is_sure = signs.groups >= CLEAR and (outweighs_pairs or not single_shot)
        verdict = f"{'High' if is_sure else 'Low'} confidence in groups of about {signs.reach + 1} images: {found}."
        pipeline, reasons = _for_groups(pipeline, pool, signs, is_sure)
        return pipeline, [verdict, *reasons]

    reasons = [
        f"No confidence that people have more than two images: {doubt}.",
        "So nothing is averaged, and the queries only compete for gallery images, at half strength.",
    ]
    if signs.pairs < WEAK_PAIRS and not single_shot and not _why_not_adapt(pool, signs, PLENTY_PER_DIMENSION):
        pipeline = replace(pipeline, adapt=2)
        reasons.append("The features are weak and the images many, so the metric is adapted to the closest pairs.")
    return replace(pipeline, rerank="competition", lambda_value=HEDGE), reasons  # type: ignore[call-arg]


def _for_groups(pipeline: Pipeline, pool: Pool, signs: Signs, is_sure: bool) -> tuple[Pipeline, list[str]]:
    several, width = pool.cameras is not None and bool(pool.cameras.any()), pool.gallery.shape[1]
    # Somewhat over half a group. Lists that leave out an image's own camera bear being longer.
    size = min(round(0.55 * signs.reach + 1.2) + several, 3 if not is_sure else 13 if several else 8)
    # With few queries the reach was measured on all images, so it leans towards the largest groups.
    few_queries = pool.queries < FEWEST_PROBES
    k1 = min(round((0.72 if few_queries else 1.2) * signs.reach) + 1, 25 if is_sure else 6)
    reciprocal = replace(pipeline, rerank="k-reciprocal", k1=k1, k2=round(k1 / 3.3))  # type: ignore[call-arg]
    adapt = None if (cause := _why_not_adapt(pool, signs, IMAGES_PER_DIMENSION)) else size
    reasons = [f"The metric is not adapted, as {cause}." if cause else "The metric is adapted to likely pairs."]
    if width < FEWEST_FOR_ANGLES:
        return reciprocal, [*reasons, "Nor is anything averaged: k-reciprocal re-ranking is used alone."]
    if signs.covered < FEW_COVERED:
        cause = f"Only {signs.covered:.0%} of the images lie near a query, too few to average or compete"
        if few_queries or signs.groups >= CERTAIN:  # the metric would be learnt from other people
            adapt, reasons = None, []
        return replace(reciprocal, adapt=adapt), [*reasons, f"{cause}, so k-reciprocal re-ranking is used."]
    groups_per_camera = _camera_size(pool) / (signs.reach + 1)
    if is_sure and (signs.is_noisy or groups_per_camera < 1):  # the latter leaves nobody to compete with
        return replace(reciprocal, adapt=adapt, average=size), [
            *reasons,
            "Neighbours are averaged, and re-ranked by k-reciprocal sets.",
        ]
    in_full = is_sure and several and groups_per_camera >= GROUPS_PER_CAMERA
    pipeline = replace(  # type: ignore[call-arg]
        pipeline,
        adapt=adapt,
        adapt_averaged=bool(adapt) and is_sure and several and len(pool) < PLENTY_PER_DIMENSION * width and size > 4,
        average=size,
        rerank="competition",
        lambda_value=0 if in_full else HEDGE,
    )
    strength = "" if in_full else ", at half strength"
    return pipeline, [*reasons, f"Neighbours are averaged, and the queries compete for gallery images{strength}."]


def _camera_size(pool: Pool) -> float:
    """The images in a query's camera, for a query whose camera is among the smaller."""
    cameras = pool.cameras
    return len(pool) if cameras is None else np.quantile(np.bincount(cameras)[cameras[: pool.queries]], 0.25)


def _why_not_adapt(pool: Pool, signs: Signs, images_per_dimension: float) -> str | None:
    width = pool.gallery.shape[1]
    if width < FEWEST_FOR_ANGLES:
        return "angles mean little in so few dimensions"
    if len(pool) < images_per_dimension * width:
        return f"{len(pool):,} images are too few for {width:,} dimensions"
    return "most axes hold the same faint noise" if signs.is_noisy else too_wide(pool.gallery)
