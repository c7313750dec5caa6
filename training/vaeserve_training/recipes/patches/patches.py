"""Some of the patches of some pictures."""

from dataclasses import dataclass

from vaeserve_model.types import Array


@dataclass(frozen=True)
class Patches:
    """Equally many from each picture, picked at random. Where there is room, they are all there."""

    features: Array  # [pictures, patches, channels]
    surroundings: Array  # likewise: the mean of the features around each of those patches
    grid: tuple[int, int]  # the rows and columns of a picture's patches

    def of(self, pictures: Array | slice) -> "Patches":
        return Patches(self.features[pictures], self.surroundings[pictures], self.grid)
