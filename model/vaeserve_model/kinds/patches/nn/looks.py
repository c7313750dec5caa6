"""How far a patch lies from the nearest *look*: one of the ways in which good patches appear.

This is PatchCore's distance (Roth et al., 2022), with three changes. Only the direction of a
patch's features counts, since their length follows the lighting. A look is the mean of patches
from two pictures, so no real patch is kept. And the looks lie in the space of a few principal
axes, which makes measuring against thousands of them cheap.
"""

from functools import reduce

import torch
from torch import Tensor, nn

NEAREST = 0.01  # a distance below which patches are as good as equal
ACROSS = 0.25  # the weight of the squared distance from the axes' space, which is mostly grain
BLOCK = 512  # looks in one product, so that its result stays in the processor's cache


class Looks(nn.Module):
    """Look i is the point `centre + points[i] @ axes`. The rows of `axes` are orthonormal."""

    def __init__(self, centre: Tensor, axes: Tensor, points: Tensor) -> None:
        super().__init__()
        self.centre, self.axes = nn.Buffer(centre), nn.Buffer(axes)
        # |x - p|² = |x|² - 2 x·p + |p|², so that one matrix product measures against them all.
        self.slopes, self.squares = nn.Buffer(-2 * points), nn.Buffer(points.square().sum(1))

    def forward(self, patches: Tensor) -> Tensor:
        """[patches, depth] -> [patches]"""
        offset = direction(patches) - self.centre
        point = nn.functional.linear(offset, self.axes)
        square = (point * point).sum(1)
        blocks = zip(self.slopes.split(BLOCK), self.squares.split(BLOCK), strict=True)
        nearest = (nn.functional.linear(point, *block).amin(1) for block in blocks)
        along = reduce(torch.minimum, nearest) + square
        across = (offset * offset).sum(1) - square
        # The floor keeps rounding, which differs between devices, from growing under the root.
        return (along + ACROSS * across).clamp(min=NEAREST**2).sqrt()


def direction(patches: Tensor) -> Tensor:
    return patches * ((patches * patches).sum(1, keepdim=True) + 1e-20).rsqrt()


def rows_of(maps: Tensor) -> Tensor:
    """[pictures, depth, *grid] -> [pictures × patches, depth]"""
    depth, rows, columns = map(int, maps.shape[1:])
    return maps.reshape(-1, depth, rows * columns).transpose(1, 2).reshape(-1, depth)


def surroundings_of(maps: Tensor) -> Tensor:
    """The mean of the three by three patches around each one, as rows."""
    return rows_of(nn.functional.avg_pool2d(maps, 3, 1, 1, count_include_pad=False))
