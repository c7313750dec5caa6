"""`vaeserve evaluate` on a folder of good and defective pictures."""

import sys
from pathlib import Path
from typing import Any, Self

import numpy as np

from vaeserve._api.labels import sorted_pictures
from vaeserve._cli.levels import reachable
from vaeserve._files import Chunk
from vaeserve._files.masks import find_masks, read_mask
from vaeserve._files.sorted_folders import subfolders
from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.maps import maps_of
from vaeserve_model.operations.detection import Detection, PixelRanking
from vaeserve_model.runtime.p_values import unusualness
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

_LAYOUT = "a folder of pictures with a subfolder named good, ok or normal, and others of defects"


class Defects:
    """Gathers the scores of the pictures and, if they have masks, ranks their pixels."""

    def __init__(
        self,
        schema: PictureKind,
        folder: Path,
        defective: dict[str, bool],
        masks: dict[str, Path],
        level: float,
    ) -> None:
        self._schema, self._folder, self._defective = schema, folder, defective
        self.masks, self._level = masks, level
        self._parts: list[tuple[Array, ...]] = []
        self._pixels = PixelRanking()

    @classmethod
    def of(
        cls, runtime: Runtime, data: Path, masks: Path | None, level: float | None
    ) -> Self | None:
        """None if the data is not laid out so."""
        schema, names = runtime.schema, list[str]()
        if isinstance(schema, PictureKind) and data.is_dir():
            names, defective = sorted_pictures(data, masks)
            if defective:
                found = find_masks(masks, data, filter(defective.get, names)) if masks else {}
                return cls(schema, data, defective, found, reachable(runtime, level))
        has_subfolders = any("/" in name for name in names)
        held = f"; {data} has its pictures in {subfolders(names)}" * has_subfolders
        if masks or level is not None:
            raise InputError(f"{'--masks' if masks else '--level'} needs {_LAYOUT}{held}")
        if has_subfolders:
            print(f"An AUROC needs {_LAYOUT}{held}.", file=sys.stderr)
        return None

    def pictures_in(self, chunk: Chunk) -> Array:
        """The places of those rows that are not masks."""
        names = chunk.carried["file"].to_pylist()
        return np.flatnonzero([name in self._defective for name in names])

    def add(self, chunk: Chunk, scores: Fields) -> None:
        names = chunk.carried["file"].to_pylist()
        defective = np.array([self._defective[name] for name in names])
        self._parts.append((defective, unusualness(scores), scores["p_value"]))
        if not self.masks:
            return
        for name, surprise in zip(names, maps_of(scores["surprise"], self._schema), strict=True):
            marked = np.zeros(self._schema.shape[:2], bool)
            if name in self.masks:
                marked = read_mask(self.masks[name], self._folder / name, self._schema)
            self._pixels.add(surprise, marked)

    def detection(self) -> Detection:
        return Detection.of(*map(np.concatenate, zip(*self._parts, strict=True)))

    def figures(self) -> dict[str, Any]:
        """Those that a `Detection` lacks."""
        defective, _, p_value = map(np.concatenate, zip(*self._parts, strict=True))
        alerts = p_value <= self._level
        if self.masks and not self._pixels.marked:
            raise InputError("the masks mark no pixel; a defect is white, and the rest is black")
        return ({"pixel_auroc": self._pixels.auroc()} if self.masks else {}) | {
            "good": int((~defective).sum()),
            "level": self._level,
            "good_alerts": int(alerts[~defective].sum()),
            "defective_alerts": int(alerts[defective].sum()),
        }
