"""8-bit pixels: a logistic variable rounded to one of 256 levels (Kingma et al., 2016)."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import softplus

from vaeserve_model.fields.features import Feature
from vaeserve_model.nn.formulas import logistic_log_mass, logistic_quantile
from vaeserve_model.nn.likelihoods.base import Likelihood, Noise

TOP = 255


class Pixel(Likelihood, names=("pixel",)):
    """A true probability: black and white take the tails, and x counts as its nearest level."""

    outputs, gain = 2, 2.0
    least_scale = 0.25 / TOP

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        self.base = nn.Buffer(x.nanmean(0).float())

    def split(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        location, spread, *_ = raw.chunk(self.outputs, -1)
        return self.base + location / 4, softplus(spread) / 8 + self.least_scale

    def features(self, x: Tensor) -> Tensor:
        return 2 * (x.float() - self.base)

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        return log_mass(*self.split(raw), x)

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        return drawn(*self.split(raw), noise.uniform).to(self.ordinary.dtype)

    def expectation(self, raw: Tensor) -> Tensor:
        return mean(*self.split(raw)).to(self.ordinary.dtype)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        location, scale = self.split(raw)
        return {"location": location, "logistic_scale": scale}


def log_mass(location: Tensor, scale: Tensor, x: Tensor) -> Tensor:
    level = (x.float() * TOP).round()
    lower = ((level - 0.5) / TOP - location) / scale
    return logistic_log_mass(lower, 1 / (TOP * scale), level == 0, level == TOP)


def drawn(location: Tensor, scale: Tensor, uniform: Tensor) -> Tensor:
    return ((location + scale * logistic_quantile(uniform)).clamp(0, 1) * TOP).round() / TOP


def mean(location: Tensor, scale: Tensor) -> Tensor:
    """That of a logistic variable clipped to [0, 1]; rounding moves it by under a level."""
    return (scale * (softplus(location / scale) - softplus((location - 1) / scale))).clamp(0, 1)
