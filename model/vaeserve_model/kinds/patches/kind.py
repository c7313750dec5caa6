"""Pictures as a backbone sees them. A row is still pixels, since the graph starts from those."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from vaeserve_model.kinds.patches.rows import ScaledRows
from vaeserve_model.kinds.picture.kind import PictureKind, blaming_place
from vaeserve_model.types import Array


class PatchKind(PictureKind):
    value_noun: ClassVar[str] = "feature"

    form: Literal["patches"] = "patches"  # type: ignore[assignment]
    backbone: str = Field(description="The pretrained network's name, or that of its file.")
    grid: tuple[int, int] = Field(description="The rows and columns of a picture's patches.")
    depth: int = Field(description="The features of each patch.")
    backbone_passes: int = Field(0, ge=0, description="The draws that the backbone is worth.")

    @property
    def summary(self) -> str:
        height, width = self.shape[:2]
        return f"pictures scaled to {height} × {width}, as {self.backbone} sees their patches"

    @cached_property
    def codec(self) -> ScaledRows:
        return ScaledRows(*self.shape)

    @property
    def surprise_shape(self) -> tuple[int, ...]:
        return self.grid

    @property
    def passes_to_features(self) -> int:
        return self.backbone_passes

    def outline(self) -> dict[str, Any]:
        return super().outline() | {"backbone": self.backbone}

    def lines(self) -> Iterator[tuple[str, str]]:
        yield from super().lines()
        rows, columns = self.grid
        yield "backbone", f"{self.backbone}: {rows} × {columns} patches of {self.depth} features"

    def _reason(self, surprise: Array, usual_peak: float) -> str:
        """It names the place of the map's peak, since a defect may be tiny."""
        if surprise.max() <= usual_peak:
            return "no place in it is unusual"
        if np.median(surprise) > usual_peak:
            return "most of it is unlike the training pictures"
        peak = np.add(np.unravel_index(surprise.argmax(), surprise.shape), 0.5)
        return blaming_place(*(3 * peak / surprise.shape).astype(int))
