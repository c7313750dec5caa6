"""Skewed amounts, alone or beside a chance of exactly zero."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.likelihoods.base import Likelihood, Noise, Scaling, are_too_few
from vaeserve_model.nn.likelihoods.gaussian import Real


class Positive(Likelihood, names=("positive",)):
    """ln(1 + x / knee) = |t| with t ~ N(f(z), scale²), and a knee at the column's spread.

    Above the knee this is a log-normal. Below it, it is linear: a plain logarithm would treat the
    step from 0.01 to 0.02 as it does that from 100 to 200, and find anomalies among the crumbs.
    """

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        self.knee = nn.Buffer(self.ordinary.maximum(Scaling(x).spread))
        self.normal = Real(self.warp(x), features)

    def warp(self, x: Tensor) -> Tensor:
        return (1 + x / self.knee).log()

    def supports(self, x: Tensor) -> Tensor:
        return x > 0

    def features(self, x: Tensor) -> Tensor:
        return self.normal.features(self.warp(x))

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        t = self.warp(x)
        upper, lower = self.normal.log_prob(raw, t), self.normal.log_prob(raw, -t)
        return (
            upper.maximum(lower) + softplus(-(upper - lower).abs()) - (x + self.knee).log().float()
        )

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        return self.knee * (self.normal.sample(raw, noise).abs().exp() - 1)

    def expectation(self, raw: Tensor) -> Tensor:
        mean, scale = self.normal.describe(raw).values()

        def half(m: Tensor) -> Tensor:  # E[exp(t); t > 0] for t ~ N(m, scale²)
            share = 1 + ((m / scale + scale).float() / math.sqrt(2)).erf()
            return (m + scale.square() / 2).exp() * share / 2

        return self.knee * (half(mean) + half(-mean) - 1)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        normal = {f"warped_{name}": value for name, value in self.normal.describe(raw).items()}
        return {**normal, "knee": self.knee.expand_as(raw)}


class ZeroInflated(Likelihood, names=("zero-inflated",)):
    """A hurdle: a probability for zero, and a positive density for the rest."""

    inputs = outputs = 2

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        amounts = x.where(x > 0, torch.nan)
        rough = amounts.log2().round().exp2()  # a few amounts may show only their size
        self.amount = Positive(rough.where(are_too_few(amounts, features), amounts), features)
        share = ((x == 0).sum(0) + 0.5) / (x.isfinite().sum(0) + 1)
        self.base_logit = nn.Buffer(share.logit().float())

    def split(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        zero, amount = raw.chunk(2, -1)
        return zero + self.base_logit, amount

    def supports(self, x: Tensor) -> Tensor:
        return x >= 0

    def features(self, x: Tensor) -> Tensor:
        some = (x > 0).float()
        amount = self.amount.features(x.where(x > 0, self.amount.ordinary))
        return torch.cat([some - (-self.base_logit).sigmoid(), some * amount], -1)

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        zero_logit, amount = self.split(raw)
        density = self.amount.log_prob(amount, x.where(x > 0, self.amount.ordinary))
        return torch.where(x > 0, density, zero_logit) - softplus(zero_logit)

    def log_bonus(self, x: Tensor) -> Tensor:
        return (x > 0).float() * -self.amount.knee.log().float()

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        zero_logit, amount = self.split(raw)
        return self.amount.sample(amount, noise) * (noise.uniform >= zero_logit.sigmoid())

    def expectation(self, raw: Tensor) -> Tensor:
        zero_logit, amount = self.split(raw)
        return self.amount.expectation(amount) * (-zero_logit).sigmoid()

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        zero_logit, amount = self.split(raw)
        return {"probability_of_zero": zero_logit.sigmoid(), **self.amount.describe(amount)}
