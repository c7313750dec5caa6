"""Convolutional networks between flat pictures and one vector of latents."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import pad, silu


class Residual(nn.Module):
    def __init__(self, channels: int, kernel: int = 3) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, kernel, padding=kernel // 2)
        self.second = nn.Conv2d(channels, channels, kernel, padding=kernel // 2)
        nn.init.zeros_(self.second.weight)  # deep stacks then train with no normalisation

    def forward(self, x: Tensor) -> Tensor:
        change: Tensor = self.second(silu(self.first(silu(x))))
        return x + change


def _coarsest(shape: Sequence[int], levels: int) -> tuple[int, int]:
    return math.ceil(shape[0] / 2**levels), math.ceil(shape[1] / 2**levels)


def _padding(shape: Sequence[int], levels: int) -> list[int]:
    """What the right and the bottom need, for the picture to halve `levels` times."""
    return [0, -shape[1] % 2**levels, 0, -shape[0] % 2**levels]


class ConvEncoder(nn.Module):
    """Halves the picture once for each entry of `channels`."""

    def __init__(self, shape: tuple[int, int, int], channels: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.shape = shape  # height, width, colours
        height, width = _coarsest(shape, len(channels))
        self.padding = _padding(shape, len(channels))
        self.body = nn.Sequential()
        for before, after in pairwise([shape[2], *channels]):
            self.body.extend([nn.Conv2d(before, after, 4, stride=2, padding=1), Residual(after)])
        self.head = nn.Linear(channels[-1] * height * width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        picture = pad(x.reshape(-1, *self.shape).permute(0, 3, 1, 2), self.padding)
        output: Tensor = self.head(silu(self.body(picture)).permute(0, 2, 3, 1).flatten(1))
        return output


class ConvDecoder(nn.Module):
    """The encoder's mirror, doubling by sub-pixel convolution (Shi et al., 2016)."""

    def __init__(
        self, latent: int, channels: Sequence[int], shape: tuple[int, int, int], per_value: int
    ) -> None:
        super().__init__()
        self.shape, self.per_value = shape, per_value
        self.start = (*_coarsest(shape, len(channels)), channels[-1])
        self.crop = [-side for side in _padding(shape, len(channels))]
        self.stem = nn.Linear(latent, math.prod(self.start))
        self.body = nn.Sequential(Residual(channels[-1]))
        for before, after in pairwise([*reversed(channels), shape[2] * per_value]):
            grow = nn.Conv2d(before, 4 * after, 3, padding=1)
            self.body.extend([Residual(before), nn.SiLU(), grow, nn.PixelShuffle(2)])

    def forward(self, z: Tensor) -> Tensor:
        height, width, colours = self.shape
        picture: Tensor = self.body(self.stem(z).reshape(-1, *self.start).permute(0, 3, 1, 2))
        if any(self.crop):
            picture = pad(picture, self.crop)
        picture = picture.reshape(-1, self.per_value, colours, height, width)
        return picture.permute(0, 1, 3, 4, 2).flatten(1)
