"""Some of the patches of some pictures."""

from dataclasses import dataclass

import torch
from torch import Tensor

from vaeserve_model.types import Array

Views = tuple[Tensor, Tensor]  # the features of some patches, and those of their surroundings


@dataclass(frozen=True)
class Patches:
    """Equally many from each picture, picked at random. Where there is room, they are all there."""

    features: Array  # [pictures, patches, channels]
    surroundings: Array  # likewise: the mean of the features around each of those patches
    grid: tuple[int, int]  # the rows and columns of a picture's patches

    @property
    def views(self) -> Views:
        return torch.from_numpy(self.features), torch.from_numpy(self.surroundings)

    def of(self, picture: int) -> Views:
        return self.views[0][picture], self.views[1][picture]
