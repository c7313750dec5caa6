"""Whole numbers: a logistic variable, rounded. Counts are logistic in ln(x + their median)."""

import torch
from torch import Tensor, nn

from vaeserve_model.nn.formulas import logistic_log_mass, logistic_quantile, logistic_nodes
from vaeserve_model.nn.likelihoods.base import LearnedScale, Likelihood, Noise, Scaling


class Integer(Likelihood, names=("integer",)):
    """In a column that is never negative, zero takes all the mass below it."""

    prefix = ""

    def __init__(self, x: Tensor, categories: Tensor) -> None:
        super().__init__(x, categories)
        self.knee = nn.Buffer(self.ordinary.clamp(min=1.0))
        self.scaling = Scaling(self.warp(x))
        self.scale = LearnedScale(x.shape[1], floor=0.02, start=0.3)
        self.lowest = nn.Buffer(torch.where((x < 0).any(0), -torch.inf, 0.0).to(x.dtype))
        self.nodes = nn.Buffer(logistic_nodes())

    def warp(self, x: Tensor) -> Tensor:
        return x

    def unwarp(self, warped: Tensor) -> Tensor:
        return warped

    def supports(self, x: Tensor) -> Tensor:
        return (x == x.round()) & (x >= self.lowest)

    def features(self, x: Tensor) -> Tensor:
        return self.scaling.forward(self.warp(x))

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        lower, upper = self.warp(x - 0.5), self.warp(x + 0.5)
        # Past 2^53 the two edges are one number, and the row is so far out that any width will do.
        width = ((upper - lower) / self.scaling.spread).float().clamp(min=1e-30)
        scale = self.scale()
        return logistic_log_mass(
            (self.scaling(lower) - raw) / scale, width / scale, open_below=x == self.lowest
        )

    def value(self, raw: Tensor, logistic: Tensor) -> Tensor:
        warped = self.scaling.restore(raw + self.scale() * logistic)
        return self.unwarp(warped).round().maximum(self.lowest)

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        return self.value(raw, logistic_quantile(noise.uniform))

    def expectation(self, raw: Tensor) -> Tensor:
        return self.value(raw.unsqueeze(-2), self.nodes).mean(-2)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        return {
            f"{self.prefix}location": self.scaling.restore(raw),
            f"{self.prefix}logistic_scale": self.scaling.stretch(self.scale()).expand_as(raw),
        }


class Count(Integer, names=("count",)):
    prefix = "log_"

    def warp(self, x: Tensor) -> Tensor:
        return (x + self.knee).log()

    def unwarp(self, warped: Tensor) -> Tensor:
        return warped.exp() - self.knee
