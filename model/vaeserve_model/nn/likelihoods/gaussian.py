"""Real numbers: x ~ N(f(z), scale²)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.formulas import normal_log_density
from vaeserve_model.nn.likelihoods.base import LearnedScale, Likelihood, Noise, Scaling


class Gaussian(Likelihood, names=("gaussian",)):
    """Each feature has a learned scale."""

    floor = 1e-3  # the least scale, in standard deviations of the column

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        self.scaling = Scaling(x)
        self.scale = self.make_scale(x.shape[1])

    def make_scale(self, width: int) -> torch.nn.Module:
        return LearnedScale(width, self.floor)

    def features(self, x: Tensor) -> Tensor:
        return self.scaling.forward(x)

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        return normal_log_density(self.scaling(x) - raw, self.scale(), self.scaling.log_spread)

    def log_bonus(self, x: Tensor) -> Tensor:
        return super().log_bonus(x) - self.scaling.log_spread

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        return self.scaling.restore(raw + self.scale() * noise.normal)

    def expectation(self, raw: Tensor) -> Tensor:
        return self.scaling.restore(raw)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        scale = self.scaling.stretch(self.scale())
        return {"mean": self.scaling.restore(raw), "scale": scale.expand_as(raw)}


class Real(Gaussian, names=("real",)):
    """What `auto` picks. Its higher floor keeps one near-duplicate column from ruling a score."""

    floor = 0.03


class FixedScale(torch.nn.Module):
    def __init__(self, scale: Tensor) -> None:
        super().__init__()
        self.value = torch.nn.Buffer(scale.float())

    def forward(self) -> Tensor:
        return self.value


class UnitGaussian(Gaussian, names=("unit-gaussian",)):
    """The textbook N(f(z), I), in the data's own units."""

    def make_scale(self, width: int) -> torch.nn.Module:
        return FixedScale(1 / self.scaling.spread)
