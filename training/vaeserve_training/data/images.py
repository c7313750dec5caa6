"""Choosing the likelihood of a set of pictures."""

import numpy as np

from vaeserve_model.data.schema import ImageSchema
from vaeserve_model.data.sets import Images
from vaeserve_model.errors import InputError
from vaeserve_model.nn.likelihoods import LIKELIHOODS
from vaeserve_training.data.columns import likelihood_named


def image_schema(images: Images, likelihood: str) -> ImageSchema:
    may_couple = likelihood == "auto" and images.pixels.shape[3:] == (3,)
    if likelihood in ("auto", "simple"):
        head = np.asarray(images.pixels[:: len(images) // 1000 + 1], dtype=np.float32)
        levels = head if images.pixels.dtype == np.uint8 else head * 255
        if np.isin(levels, (0, 255)).all():
            likelihood = "bernoulli"
        else:
            likelihood = "pixel" if np.allclose(levels, levels.round(), atol=1e-3) else "gaussian"
    kind = likelihood_named(likelihood, "--likelihood")
    if not kind.suits_pixels:
        suitable = ", ".join(name for name, other in LIKELIHOODS.items() if other.suits_pixels)
        raise InputError(f"for images, --likelihood is one of {suitable}")
    shape = images.pixels.shape[1:]
    return ImageSchema(
        shape=shape,
        likelihood=likelihood,
        coupled=may_couple and likelihood == "pixel",
        traits=kind.traits,
        resize=images.resize,
        grey_range=images.grey_range,
    )
