"""Reading pictures: their shape, and the likelihood that suits their pixels."""

import numpy as np

from vaeserve_model.data.sets import Images
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_training.fields.types import TYPES, type_named
from vaeserve_training.settings import Settings


def read_pictures(images: Images, settings: Settings) -> PictureKind:
    if any((settings.ignore, settings.column, settings.missing, settings.keep, settings.time)):
        raise InputError(
            "--ignore, --column, --missing, --keep and --time are for tables, not for images"
        )
    if settings.rule:
        raise InputError("--rule is for tables, not for images")
    if settings.parent:  # the pictures were read in its shape
        assert isinstance(settings.parent.schema, PictureKind)
        return settings.parent.schema
    return picture_kind(images, settings.likelihood)


def picture_kind(images: Images, likelihood: str) -> PictureKind:
    may_couple = likelihood == "auto" and images.pixels.shape[3:] == (3,)
    if likelihood in ("auto", "simple"):
        head = np.asarray(images.pixels[:: len(images) // 1000 + 1], dtype=np.float32)
        levels = head if images.pixels.dtype == np.uint8 else head * 255
        if np.isin(levels, (0, 255)).all():
            likelihood = "bernoulli"
        else:
            likelihood = "pixel" if np.allclose(levels, levels.round(), atol=1e-3) else "gaussian"
    kind = type_named(likelihood, "--likelihood")
    if not kind.suits_pixels:
        suitable = ", ".join(name for name, other in TYPES.items() if other.suits_pixels)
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
