"""Fixed linear maps between a picture and its coarser versions, each [n, channels, h, w]."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Sides = tuple[int, int]  # height and width


class Enlargement(nn.Module):
    """Bicubic, and corrected so that each patch of the result has the mean of its coarse pixel."""

    def __init__(self, grid: Sides, patch: Sides) -> None:
        super().__init__()
        self.down, self.across = (
            nn.Buffer(self._along(cells, factor)) for cells, factor in zip(grid, patch, strict=True)
        )

    def forward(self, coarse: Tensor) -> Tensor:
        wide = functional.linear(coarse, self.across)
        return functional.linear(wide.transpose(2, 3), self.down).transpose(2, 3)

    @staticmethod
    def _along(cells: int, factor: int) -> Tensor:
        """[cells * factor, cells]"""
        impulses, size = torch.eye(cells)[None, None], (cells * factor, cells)
        bicubic = functional.interpolate(impulses, size, mode="bicubic")[0, 0]
        matrix: Tensor = bicubic @ bicubic.reshape(cells, factor, cells).mean(1).inverse()
        return matrix


class PatchAxes(nn.Module):
    """The principal axes of some pictures' patches, each in units of its standard deviation."""

    def __init__(self, pictures: Tensor, patch: Sides, count: int, least_unit: float) -> None:
        super().__init__()
        self.patch = patch
        patches = functional.unfold(pictures, patch, stride=patch).transpose(1, 2).flatten(0, 1)
        variances, axes = torch.linalg.eigh((patches.T @ patches).double() / len(patches))
        # With few pictures, new ones vary along axes on which these do not.
        least = least_unit**2 + float(variances.sum()) / len(patches)
        units = variances.flip(0)[:count].clamp(min=least).sqrt().float()
        self.units = nn.Buffer(units[:, None, None])
        self.axes = nn.Buffer(axes.T.flip(0)[:count].float().reshape(count, -1, *patch))

    def coordinates(self, picture: Tensor) -> Tensor:
        """[n, count, patches down, patches across]"""
        return functional.conv2d(picture, self.axes, stride=self.patch) / self.units

    def picture(self, coordinates: Tensor) -> Tensor:
        return functional.conv_transpose2d(coordinates * self.units, self.axes, stride=self.patch)
