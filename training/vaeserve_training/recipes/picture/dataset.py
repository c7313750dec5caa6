"""Pictures to train on, and the likelihood that suits their pixels."""

import numpy as np

from vaeserve_model.data.sets import Images
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.nn.likelihoods import LIKELIHOODS
from vaeserve_training.data.dataset import PlainDataset
from vaeserve_training.fields.column import likelihood_named


class PictureDataset(PlainDataset):
    def __init__(self, images: Images, schema: PictureKind, seed: int) -> None:
        # Fewer are held out than of a table's rows, since a picture takes far longer to score.
        calibrating = min(2000, max(500, 2**24 // schema.width))
        super().__init__(images, schema, seed, (calibrating, calibrating // 2))
        self.binarised = schema.traits.binary
        self.pixels = images.pixels if images.pixels.dtype == np.uint8 else None


def picture_kind(images: Images, likelihood: str) -> PictureKind:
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
    return PictureKind(
        shape=shape,
        likelihood=likelihood,
        coupled=may_couple and likelihood == "pixel",
        traits=kind.traits,
        resize=images.resize,
        grey_range=images.grey_range,
    )
