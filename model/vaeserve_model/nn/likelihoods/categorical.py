"""One of a few known values: x ~ Categorical(softmax(f(z)))."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.likelihoods.base import Likelihood, Noise


class Categorical(Likelihood, names=("categorical", "binary", "constant")):
    """All the columns of a block have the same number of categories."""

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        listed = [feature.categories for feature in features]
        categories = torch.tensor(listed, dtype=x.dtype).T.contiguous()
        self.inputs = self.outputs = len(categories)
        self.categories = nn.Buffer(categories)  # [count, n]
        self.ordinary = nn.Buffer(categories[0].clone())
        # A category is still itself after a trip through float32, unless a neighbour is as near.
        nearest = (categories[:, None] - categories).abs()
        nearest = nearest.where(nearest > 0, torch.inf).amin(1)
        self.tolerance = nn.Buffer((2e-7 * categories.abs()).minimum(nearest / 4))
        counts = self.one_hot(x).sum(0) + 0.5
        self.base_logit = nn.Buffer((counts / counts.sum(0)).log())

    def one_hot(self, x: Tensor) -> Tensor:
        return ((x.unsqueeze(-2) - self.categories).abs() <= self.tolerance).float()

    def by_category(self, flat: Tensor) -> Tensor:
        return flat.reshape(*flat.shape[:-1], *self.categories.shape)  # [..., count, n]

    def logits(self, raw: Tensor) -> Tensor:
        return self.by_category(raw) + self.base_logit

    def supports(self, x: Tensor) -> Tensor:
        return self.one_hot(x).sum(-2) > 0

    def prepare(self, x: Tensor) -> Tensor:
        return self.one_hot(x)

    def features(self, x: Tensor) -> Tensor:
        return (x - self.base_logit.exp()).flatten(-2)

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        return (self.logits(raw).log_softmax(-2) * x).sum(-2)

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        passed = self.logits(raw).softmax(-2).cumsum(-2) < noise.uniform.unsqueeze(-2)
        return self.categories.gather(0, passed.float().sum(-2).clamp(max=self.outputs - 1).long())

    def expectation(self, raw: Tensor) -> Tensor:
        return self.logits(raw).softmax(-2).flatten(-2)

    def point(self, expectation: Tensor) -> Tensor:
        likeliest = self.by_category(expectation).argmax(-2)
        return self.categories.gather(0, likeliest)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        by_column = self.logits(raw).softmax(-2).transpose(-1, -2)
        return {"probability": by_column.flatten(-2)}


class Ordinal(Categorical, names=("ordinal",)):
    """A few numbers whose order means something, so the one nearest their mean stands for them."""

    def point(self, expectation: Tensor) -> Tensor:
        chances = self.by_category(expectation).to(self.categories.dtype)
        mean = (chances * self.categories).sum(-2, keepdim=True)
        return self.categories.gather(0, (mean - self.categories).abs().float().argmin(-2))
