"""The sizes and rates of a run that the user left open."""

import math
from dataclasses import dataclass
from typing import Self

from vaeserve_model.data.schema import ImageSchema, Schema
from vaeserve_model.errors import InputError
from vaeserve_training.settings import Architecture, Settings

LARGEST_CONV_SIDE = 128


@dataclass(frozen=True)
class Design:
    """The settings that follow from the data where the user gave none."""

    architecture: Architecture
    latent_dim: int
    hidden: tuple[int, ...]
    components: int  # of the mixture prior
    batch_size: int
    learning_rate: float
    train_samples: int
    least_gain: float  # in held-out nats a row, for a run to count as still improving
    cuts: int  # of the learning rate, before a run that no longer improves ends

    @classmethod
    def of(cls, settings: Settings, schema: Schema, rows: int) -> Self:
        image, width = isinstance(schema, ImageSchema), schema.width
        architecture = settings.architecture or ("conv" if image and width > 1024 else "mlp")
        if image:
            latent = 8 if width <= 256 else 32 if width <= 1024 else 64
            least_gain = 0.1
        else:
            latent = min(width, 16 if width <= 256 else 32)
            least_gain = min(0.5, 0.01 * width)
        linear = architecture == "linear"  # it is cheap, and has an optimum that can be reached
        if architecture == "conv":
            batch_size = 32 if width > 1024 else 128
        else:
            batch_size = 128 if rows < 2000 else 256
        return cls(
            architecture=architecture,
            latent_dim=settings.latent_dim or latent,
            hidden=() if linear else settings.hidden or _hidden(architecture, schema, rows),
            components=min(128, max(2, rows // 8)),
            batch_size=min(rows, settings.batch_size or batch_size),
            learning_rate=settings.learning_rate or (1e-3 if width > 1024 else 3e-3),
            train_samples=settings.train_samples or (5 if settings.objective == "iwae" else 1),
            least_gain=0.005 if linear else least_gain,
            cuts=5 if linear else 1,
        )


def conv_shape(schema: Schema) -> tuple[int, int, int]:
    if not isinstance(schema, ImageSchema):
        raise InputError("--architecture conv is for images, and this data is a table")
    if max(schema.shape[:2]) > LARGEST_CONV_SIDE:
        raise InputError(
            f"--architecture conv takes pictures of up to {LARGEST_CONV_SIDE} pixels a side"
        )
    return schema.shape[0], schema.shape[1], schema.channels


def _hidden(architecture: Architecture, schema: Schema, rows: int) -> tuple[int, ...]:
    if architecture == "conv":
        # One level for each halving that brings the picture to 8 pixels a side or fewer.
        levels = max(1, math.ceil(math.log2(max(conv_shape(schema)[:2]) / 8)))
        return (16, 32, 64, 64)[:levels]
    if schema.width > 256:
        return 512, 256
    return (128, 128) if schema.kind == "image" or rows > 2000 else (64, 64)
