"""Zeros and ones: x ~ Bernoulli(sigmoid(f(z)))."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import softplus

from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.likelihoods.base import Likelihood, Noise


class Bernoulli(Likelihood, names=("bernoulli",)):
    """For a grey value, `log_prob` is its expectation over a random binarisation."""

    gain = 4.0

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        self.base_logit = nn.Buffer(x.nanmean(0).nan_to_num(0.5).logit(eps=1e-3).float())

    def features(self, x: Tensor) -> Tensor:
        return x.float() - self.base_logit.sigmoid()

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        logit = raw + self.base_logit
        return x.float() * logit - softplus(logit)

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        return (noise.uniform < self.expectation(raw)).to(self.ordinary.dtype)

    def expectation(self, raw: Tensor) -> Tensor:
        return (raw + self.base_logit).sigmoid().to(self.ordinary.dtype)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        return {"probability": self.expectation(raw)}
