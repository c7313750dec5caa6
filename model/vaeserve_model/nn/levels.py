"""How a pyramid cuts a picture into levels, and where each level's latents lie in z."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from vaeserve_model.nn.scales import Sides

FINEST_PATCH, LARGEST_THUMBNAIL = 4, 4  # pixels a side
FREE_GLOBALS, FREE_IN_A_CELL = 16, 4  # latents that stand for no detail, and steer the networks


@dataclass(frozen=True)
class Level:
    """A grid of cells, each of which grows into a patch of the next level's."""

    grid: Sides
    patch: Sides
    stride: int  # the side of one pixel of such a patch, in the picture's own pixels
    details: int  # latents in a cell, one for each principal axis of the patches
    free: int = 0

    @property
    def latents(self) -> int:
        return (self.details + self.free) * math.prod(self.grid)


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, int, int]  # height, width, colours
    levels: tuple[Level, ...]  # from the one cell that makes the thumbnail, to the pixels

    @classmethod
    def of(cls, shape: tuple[int, int, int]) -> Self:
        height, width, colours = shape
        stride = FINEST_PATCH
        while max(height, width) > stride * LARGEST_THUMBNAIL:
            stride *= 2
        grid = math.ceil(height / stride), math.ceil(width / stride)
        levels = [Level((1, 1), grid, stride, colours * math.prod(grid))]
        while stride > FINEST_PATCH:
            stride //= 2
            levels.append(Level(grid, (2, 2), stride, 3 * colours, FREE_IN_A_CELL))
            grid = 2 * grid[0], 2 * grid[1]
        # Most of a patch's brightness, and a little of its colour. The likelihood has the rest.
        levels.append(Level(grid, (stride, stride), 1, 12 + 2 * colours))
        return cls(shape, tuple(levels))

    @property
    def sizes(self) -> list[int]:
        """Of the parts of z: the free global latents, and then each level's."""
        return [FREE_GLOBALS, *(level.latents for level in self.levels)]

    @property
    def global_latents(self) -> int:
        return sum(self.sizes[:2])

    @property
    def padding(self) -> list[int]:
        """What the right and the bottom need, to fill the finest grid."""
        down, across = (cells * FINEST_PATCH for cells in self.levels[-1].grid)
        return [0, across - self.shape[1], 0, down - self.shape[0]]

    def grids(self, z: Tensor) -> list[Tensor]:
        """The parts of z, each as [n, latents in a cell, *grid]."""
        free, *parts = z.split(self.sizes, 1)
        return [free.reshape(-1, FREE_GLOBALS, 1, 1)] + [
            part.reshape(-1, *level.grid, level.details + level.free).permute(0, 3, 1, 2)
            for part, level in zip(parts, self.levels, strict=True)
        ]

    @staticmethod
    def flat(grids: list[Tensor]) -> Tensor:
        return torch.cat([grid.permute(0, 2, 3, 1).flatten(1) for grid in grids], 1)

    def pictures(self, rows: Tensor) -> list[Tensor]:
        """Flat rows at every scale: one blank pixel, and then the picture that each level makes."""
        pictures = [pad(rows.reshape(-1, *self.shape).permute(0, 3, 1, 2), self.padding)]
        for level in self.levels[::-1]:
            pictures.insert(0, avg_pool2d(pictures[0], level.patch))
        return [0 * pictures[0], *pictures[1:]]

    def cropped(self, picture: Tensor) -> Tensor:
        return pad(picture, [-side for side in self.padding]) if any(self.padding) else picture

    def over_pixels(self, amounts: Tensor) -> Tensor:
        """[n, latent] -> [n, values]: each grid latent's amount, shared among its cell's values."""
        total = torch.zeros((), device=amounts.device)
        for grid, level in zip(self.grids(amounts)[2:], self.levels[1:], strict=True):
            side = level.patch[0] * level.stride
            even = torch.full((1, self.shape[2], side, side), 1 / (self.shape[2] * side**2))
            cells = grid.sum(1, keepdim=True)
            total = total + torch.conv_transpose2d(cells, even.to(cells.device), stride=side)
        return self.flat([self.cropped(total)])
