"""Pictures, as a bundle records them. In a matrix, a picture is its pixels in [0, 1], flattened."""

import math
from collections.abc import Generator, Iterator
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from vaeserve_model.data.cause import Cause
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.sets import Resize
from vaeserve_model.estimators.usual import beyond_usual
from vaeserve_model.fields.features import Feature, Traits
from vaeserve_model.kinds.picture.rows import PictureRows
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields, Json


class PictureKind(Kind):
    row_noun: ClassVar[str] = "picture"
    value_noun: ClassVar[str] = "pixel"
    allows_gaps: ClassVar[bool] = False
    dtype: ClassVar[type[np.floating[Any]]] = np.float32
    picture_types: ClassVar[tuple[bytes, ...]] = (b"image/png", b"image/jpeg")

    form: Literal["picture"] = "picture"
    kind: Literal["image"] = "image"
    shape: tuple[int, ...] = Field(
        min_length=2, max_length=3, description="Height, width and, for colour, channels."
    )
    likelihood: str
    coupled: bool = Field(False, description="Whether green and blue depend on the colours before.")
    traits: Traits = Traits()
    resize: Resize = Field(
        "none",
        description="`stretch` scales the whole picture to the shape; `cover`, in older bundles, "
        "crops it to fit; `none` takes only pictures of the model's size.",
    )
    grey_range: tuple[int, int] | None = Field(
        None, description="The 16-bit values that are black and white, if not 0 and 65,535."
    )

    @cached_property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def channels(self) -> int:
        return self.shape[2] if len(self.shape) == 3 else 1

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return (Feature("", "colour" if self.coupled else self.likelihood),) * self.width

    @property
    def summary(self) -> str:
        return f"images of shape {' × '.join(map(str, self.shape))}"

    @cached_property
    def codec(self) -> PictureRows:
        return PictureRows(*self.shape)

    def example_request(self, modelled: Array) -> Array:
        return modelled[:1]

    def surprise(
        self, runtime: Runtime, x: Array, eps: Array, seed: int, per_feature: Array
    ) -> Steps:
        yield
        found = runtime.run("surprise", x=x, per_feature=per_feature)
        return {"surprise": beyond_usual(runtime, x, found["improbability"])}

    def causes(
        self, runtime: Runtime, row: Array, scores: Fields
    ) -> Generator[None, None, list[Cause]]:
        yield from ()
        calibration = runtime.manifest.calibration
        scale = calibration.surprise_scale if calibration else None
        return [Cause(None, self._reason(scores["surprise"], scale[0] if scale else 0))]

    def json_schema(self) -> Json:
        def list_of(size: int, items: Json) -> Json:
            return {"type": "array", "items": items, "minItems": size, "maxItems": size}

        nested = pixel = {"type": "number", "minimum": 0, "maximum": 1}
        for size in reversed(self.shape):
            nested = list_of(size, nested)
        return {"anyOf": [list_of(self.width, pixel), nested]}

    def example_record(self, row: Array) -> list[Any]:
        return [round(pixel, 2) or 0 for pixel in row.tolist()]

    def outline(self) -> dict[str, Any]:
        return {"shape": self.shape, "grey_range": self.grey_range}

    def lines(self) -> Iterator[tuple[str, str]]:
        yield "image", f"{' × '.join(map(str, self.shape))}, resize {self.resize}"

    def _reason(self, surprise: Array, usual_peak: float) -> str:
        if surprise.sum() < 0:
            return "it is plainer than the training pictures"
        pixels = surprise.reshape(*self.shape[:2], -1).sum(2)
        if pixels.max() <= usual_peak:
            return "it is unlike the training pictures as a whole, and in no one place"
        thirds = [np.array_split(band, 3, 1) for band in np.array_split(pixels, 3)]
        worst = int(np.argmax([part.sum() for band in thirds for part in band]))
        return blaming_place(*divmod(worst, 3))


def blaming_place(down: int, across: int) -> str:
    """A reason that names a ninth of the picture, so many thirds from its top left."""
    place = f"{('top', 'middle', 'bottom')[down]} {('left', 'centre', 'right')[across]}"
    return f"it is least like the training pictures at the {place}"
