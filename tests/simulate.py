"""Synthetic feature sets with a chosen number of images per person, cameras, camera bias and saturation."""

import numpy as np

import reidlib

IDENTITY_AXES, NUISANCE_AXES = 24, 12


def simulate(per_person=8, cameras=2, bias=0.0, saturated=False, images=1600, noise=1.0, width=64, seed=0):
    """A vector is a person, plus one walk past one camera, plus the shot, plus the camera's own offset.

    A `saturated` network has memorised its training people, and has learnt to ignore the nuisance directions
    that a metric could otherwise remove.
    """
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(width, width)))[0]
    spread = np.full(width, 0.15)
    spread[:IDENTITY_AXES] = np.linspace(1.2, 0.6, IDENTITY_AXES)
    wobble = 0.62 * noise * spread
    if not saturated:
        wobble[:IDENTITY_AXES] *= 0.85
        wobble[IDENTITY_AXES : IDENTITY_AXES + NUISANCE_AXES] = 0.9 * noise
    offsets = bias * rng.normal(size=(cameras, width)) * spread

    def draw(first_id, scale):
        people = max(images // per_person, 12)
        views = min(cameras, max(2, per_person // 4))
        person, shot = (axis.ravel() for axis in np.indices((people, per_person)))
        view = shot % views
        camera = rng.random((people, cameras)).argsort()[person, view]
        walk = rng.normal(size=(people, views, width))[person, view] if views > 1 else 0
        change = (0.6 * walk + (0.8 if views > 1 else 1) * rng.normal(size=(len(person), width))) * wobble
        change *= scale * rng.lognormal(0, 0.2, (len(person), 1))
        features = ((rng.normal(size=(people, width)) * spread)[person] + change + scale * offsets[camera]) @ axes + 1
        columns = {"features": features.astype(np.float32), "ids": person + first_id}
        return columns | ({"cameras": camera} if cameras > 1 else {}), shot < min(views, per_person // 2)

    test, is_query = draw(0, 1)
    train, _ = draw(10**6, 0.35 if saturated else 1)
    return reidlib.Dataset.from_arrays(
        synthetic=True,
        **{f"query_{field}": column[is_query] for field, column in test.items()},
        **{f"gallery_{field}": column[~is_query] for field, column in test.items()},
        **{f"train_{field}": column for field, column in train.items()},
    )
