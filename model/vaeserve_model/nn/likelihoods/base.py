"""The interface of a likelihood, and the two pieces of state that several kinds share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vaeserve_model.fields.features import Feature

LIKELIHOODS: dict[str, type["Likelihood"]] = {}


@dataclass(frozen=True)
class Noise:
    """One independent N(0, 1) and one U(0, 1) draw for each value to be sampled."""

    normal: Tensor
    uniform: Tensor


class Likelihood(nn.Module, ABC):
    """p(x | z) for a block of n features of one type. But for colours, they are independent.

    `x` is [..., n], in the user's own units and dtype. `raw` is the decoder's float32 output for
    the block, [..., outputs * n]. The leading axes broadcast.
    """

    inputs = 1  # values for the encoder, for each feature
    outputs = 1  # values from the decoder, for each feature
    gain = 1.0  # about how far the first of these must move, to move the first input by one
    ordinary: Tensor  # [n] values inside the support, which stand in for gaps

    def __init_subclass__(cls, names: tuple[str, ...] = ()) -> None:
        LIKELIHOODS.update(dict.fromkeys(names, cls))

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        """Fit the scaling to `x`, [rows, n] with NaN for gaps."""
        super().__init__()
        middle = x.nanmedian(0).values
        if (is_exposed := are_too_few(x, features)).any():
            middle = x.nanmean(0).where(is_exposed, middle)
        self.ordinary = nn.Buffer(middle.nan_to_num(1.0))

    def supports(self, x: Tensor) -> Tensor | None:
        """Where `x` has any probability; None if it has everywhere."""
        return None

    def prepare(self, x: Tensor) -> Tensor:
        """The work that `features` and `log_prob` share. They are given its result as `x`."""
        return x

    @abstractmethod
    def features(self, x: Tensor) -> Tensor:
        """What the encoder sees: float32 values of order one, [..., inputs * n]."""

    @abstractmethod
    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        """ln p(x | z) of each feature, with every constant and the Jacobian of any scaling."""

    @abstractmethod
    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        """A draw of x."""

    @abstractmethod
    def expectation(self, raw: Tensor) -> Tensor:
        """A statistic that may be averaged over z: the mean of x, or category probabilities."""

    @abstractmethod
    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        """The distribution's parameters, by name and in the user's units."""

    def log_bonus(self, x: Tensor) -> Tensor:
        """The part of `log_prob` that a value owes to the column's units or to being frequent.

        The anomaly score leaves it out. A part that all values have alike need not be given.
        """
        return 0 * self.features(x)[..., : len(self.ordinary)]

    def owners(self, parameter: str) -> Sequence[int]:
        """Which of the block's features have one of `describe`'s parameters."""
        return range(len(self.ordinary))

    def point(self, expectation: Tensor) -> Tensor:
        """The one value of x that stands for an `expectation`."""
        return expectation


def are_too_few(x: Tensor, features: Sequence[Feature]) -> Tensor:
    """Which features have so few values that even their median is one to withhold."""
    fewest = 2 * max((feature.protect for feature in features), default=1) - 1
    return (~x.isnan()).sum(0) < fewest


class Scaling(nn.Module):
    """The affine map from a block's values to about zero mean and unit variance."""

    def __init__(self, x: Tensor) -> None:
        super().__init__()
        wide = x.double()
        center = wide.nanmean(0).nan_to_num(0.0)
        spread = (wide - center).square().nanmean(0).sqrt().nan_to_num(0.0)
        # A constant column takes its own size as its unit, so that it rescales like any other.
        unit = center.abs().where(center != 0, 1.0)
        spread = spread.where(spread > 1e-13 * center.abs(), unit)
        self.center = nn.Buffer(center.to(x.dtype))
        self.spread = nn.Buffer(spread.to(x.dtype))
        self.log_spread = nn.Buffer(spread.log().float())

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.center) / self.spread).float()

    def restore(self, standard: Tensor) -> Tensor:
        return self.center + self.stretch(standard)

    def stretch(self, length: Tensor) -> Tensor:
        return self.spread * length.to(self.spread.dtype)


class LearnedScale(nn.Module):
    """One positive scale for each feature. The floor stops a density from becoming a spike."""

    # Adam moves a weight by about the learning rate a step; a log-scale has much further to go.
    GAIN = 4.0

    def __init__(self, width: int, floor: float, start: float = 0.5) -> None:
        super().__init__()
        self.floor, self.start = floor, start
        self.exponent = nn.Parameter(torch.zeros(width))

    def forward(self) -> Tensor:
        return self.floor + self.start * (self.GAIN * self.exponent).exp()
