"""How a pyramid cuts a picture into levels, and where each level's latents lie in z."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from vaeserve_model.kinds.picture.nn.scales import Sides

FINEST_PATCH, LARGEST_THUMBNAIL = 4, 4  # pixels a side
FREE_GLOBALS = 16  # latents that stand for no detail, and steer the networks


@dataclass(frozen=True)
class Level:
    """A grid of cells, each of which grows into a patch of the next level's."""

    sides: Sides  # of the picture that it makes
    patch: Sides
    stride: int  # the side of one pixel of such a patch, in the whole picture's pixels
    details: int  # latents in a cell, one for each principal axis of the patches

    @property
    def grid(self) -> Sides:
        return math.ceil(self.sides[0] / self.patch[0]), math.ceil(self.sides[1] / self.patch[1])

    @property
    def latents(self) -> int:
        return self.details * math.prod(self.grid)

    def padded(self, picture: Tensor) -> Tensor:
        """To whole patches, on the right and at the bottom."""
        return self._resized(picture, 1)

    def cropped(self, picture: Tensor) -> Tensor:
        return self._resized(picture, -1)

    def _resized(self, picture: Tensor, sign: int) -> Tensor:
        down, across = (
            sign * (-n % patch) for n, patch in zip(self.sides, self.patch, strict=True)
        )
        return pad(picture, [0, across, 0, down]) if down or across else picture


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, int, int]  # height, width, colours
    levels: tuple[Level, ...]  # from the one cell that makes the thumbnail, to the pixels

    @classmethod
    def of(cls, shape: tuple[int, int, int]) -> Self:
        height, width, colours = shape

        def sides(stride: int) -> Sides:
            return math.ceil(height / stride), math.ceil(width / stride)

        stride = FINEST_PATCH
        while max(sides(stride)) > LARGEST_THUMBNAIL:
            stride *= 2
        thumbnail = sides(stride)
        levels = [Level(thumbnail, thumbnail, stride, colours * math.prod(thumbnail))]
        while stride > FINEST_PATCH:
            stride //= 2
            levels.append(Level(sides(stride), (2, 2), stride, 3 * colours))
        # Most of a patch's brightness, and a little of its colour. The likelihood has the rest.
        levels.append(Level(sides(1), (stride, stride), 1, 12 + 2 * colours))
        return cls(shape, tuple(levels))

    @property
    def sizes(self) -> list[int]:
        """Of the parts of z: the free global latents, and then each level's."""
        return [FREE_GLOBALS, *(level.latents for level in self.levels)]

    @property
    def global_latents(self) -> int:
        return sum(self.sizes[:2])

    def grids(self, z: Tensor) -> list[Tensor]:
        """The parts of z, each as [n, latents in a cell, *grid]."""
        free, *parts = z.split(self.sizes, 1)
        return [free.reshape(-1, FREE_GLOBALS, 1, 1)] + [
            part.reshape(-1, *level.grid, level.details).permute(0, 3, 1, 2)
            for part, level in zip(parts, self.levels, strict=True)
        ]

    @staticmethod
    def flat(grids: list[Tensor]) -> Tensor:
        return torch.cat([grid.permute(0, 2, 3, 1).flatten(1) for grid in grids], 1)

    def pictures(self, rows: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Flat rows as each level takes them, and as it makes them in whole patches."""
        coarse, pairs = rows.reshape(-1, *self.shape).permute(0, 3, 1, 2), []
        for level in self.levels[::-1]:
            fine = level.padded(coarse)
            coarse = avg_pool2d(fine, level.patch)
            pairs.append((0 * coarse if level is self.levels[0] else coarse, fine))
        return pairs[::-1]
