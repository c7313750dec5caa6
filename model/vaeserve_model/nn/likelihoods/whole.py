"""Whole numbers: a bell-shaped variable, rounded."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.formulas import bell_log_mass, bell_quantile
from vaeserve_model.nn.likelihoods.base import LearnedScale, Likelihood, Noise, Scaling
from vaeserve_model.nn.likelihoods.gaussian import Real


class Integer(Likelihood, names=("integer",)):
    prefix = "unrounded"

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        self.scaling = Scaling(x)
        self.scale = LearnedScale(x.shape[1], Real.floor)
        # The mean has no closed form, so it is taken over 32 equally likely values.
        self.nodes = nn.Buffer(bell_quantile((torch.arange(32) + 0.5) / 32).unsqueeze(-1))

    def warp(self, x: Tensor) -> Tensor:
        return x

    def unwarp(self, warped: Tensor) -> Tensor:
        return warped

    def open_below(self, x: Tensor) -> Tensor | None:
        return None

    def supports(self, x: Tensor) -> Tensor:
        return x == x.round()

    def features(self, x: Tensor) -> Tensor:
        return self.scaling.forward(self.warp(x))

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        lower, upper, scale = self.warp(x - 0.5), self.warp(x + 0.5), self.scale()
        # Past 2^53 the two edges are one number, and the row is so far out that any width will do.
        width = ((upper - lower) / self.scaling.spread).float().clamp(min=1e-30)
        return bell_log_mass((self.scaling(lower) - raw) / scale, width / scale, self.open_below(x))

    def value(self, raw: Tensor, deviation: Tensor) -> Tensor:
        return self.unwarp(self.scaling.restore(raw + self.scale() * deviation)).round()

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        return self.value(raw, bell_quantile(noise.uniform))

    def expectation(self, raw: Tensor) -> Tensor:
        return self.value(raw.unsqueeze(-2), self.nodes).mean(-2)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        return {
            f"{self.prefix}_mean": self.scaling.restore(raw),
            f"{self.prefix}_scale": self.scaling.stretch(self.scale()).expand_as(raw),
        }


class Count(Integer, names=("count",)):
    """Bell-shaped in ln(x + knee), and zero takes all the mass below it. See `Positive`."""

    prefix = "count_log"

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        self.knee = nn.Buffer(self.ordinary.maximum(self.scaling.spread).clamp(min=1.0))
        self.scaling = Scaling(self.warp(x))

    def warp(self, x: Tensor) -> Tensor:
        return (x + self.knee).log()

    def unwarp(self, warped: Tensor) -> Tensor:
        return (warped.exp() - self.knee).clamp(min=0.0)

    def open_below(self, x: Tensor) -> Tensor:
        return x == 0

    def supports(self, x: Tensor) -> Tensor:
        return super().supports(x) & (x >= 0)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        return {**super().describe(raw), "knee": self.knee.expand_as(raw)}
