"""Running the backbone over the pictures."""

from collections.abc import Iterator

import numpy as np
import torch

from vaeserve_model.data.sets import Photographs
from vaeserve_model.errors import InputError
from vaeserve_model.kinds.patches.nn.looks import rows_of, surroundings_of
from vaeserve_model.runtime.devices import DeviceSettings, OnnxGraph, choose_device, open_session
from vaeserve_model.types import Array
from vaeserve_training.backbones import PIXELS, Backbone
from vaeserve_training.recipes.patches.patches import Views


class Extractor:
    """It runs the very graph that the bundle will hold, so serving sees the same features."""

    def __init__(self, backbone: Backbone, device: DeviceSettings) -> None:
        self._backbone = backbone
        graph = OnnxGraph(backbone.model.SerializeToString())
        self._session = open_session(graph, choose_device(graph, device)[0], device)

    def features(self, pixels: Array) -> Array:
        """[depth, *grid] of one picture, grey or colour, in bytes or from 0 to 1."""
        unit = np.divide(pixels, 255 if pixels.dtype == np.uint8 else 1, dtype=np.float32)
        planes = np.broadcast_to(np.moveaxis(np.atleast_3d(unit), 2, 0), (1, 3, *unit.shape[:2]))
        features: Array = self._session.run(None, {PIXELS: np.ascontiguousarray(planes)})[0][0]
        return features

    def patches(self, pictures: Photographs, index: Array) -> Iterator[Views]:
        """All those of each of some pictures, as rows."""
        for place, pixels in zip(index, pictures.read(index, self._backbone.size), strict=True):
            if not np.isfinite(features := self.features(pixels)).all():
                name = pictures.names[place]
                raise InputError(f"the backbone's features of {name} are not all finite")
            maps = torch.from_numpy(features[None])
            yield rows_of(maps), surroundings_of(maps)
