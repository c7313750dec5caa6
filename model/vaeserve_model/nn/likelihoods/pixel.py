"""8-bit pixels: a logistic variable rounded to one of 256 levels (Kingma et al., 2016)."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import softplus

from vaeserve_model.data.features import Feature, Traits
from vaeserve_model.nn.formulas import logistic_log_mass, logistic_quantile
from vaeserve_model.nn.likelihoods.base import Likelihood, Noise

TOP = 255


class Pixel(Likelihood, names=("pixel",)):
    """A true probability: black and white take the tails, and x counts as its nearest level."""

    outputs = 2
    traits = Traits(unit_interval=True, discrete=True)
    needs, suits_pixels, rounded = "within [0, 1]", True, False

    def __init__(self, x: Tensor, features: Sequence[Feature]) -> None:
        super().__init__(x, features)
        self.base = nn.Buffer(x.nanmean(0).float())

    def split(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        location, spread = raw.chunk(2, -1)
        return self.base + location / 4, softplus(spread) / 8 + 0.25 / TOP

    def features(self, x: Tensor) -> Tensor:
        return 2 * (x.float() - self.base)

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        location, scale = self.split(raw)
        level = (x.float() * TOP).round()
        lower = ((level - 0.5) / TOP - location) / scale
        return logistic_log_mass(lower, 1 / (TOP * scale), level == 0, level == TOP)

    def value(self, raw: Tensor, logistic: Tensor) -> Tensor:
        location, scale = self.split(raw)
        level = ((location + scale * logistic).clamp(0, 1) * TOP).round()
        return (level / TOP).to(self.ordinary.dtype)

    def sample(self, raw: Tensor, noise: Noise) -> Tensor:
        return self.value(raw, logistic_quantile(noise.uniform))

    def expectation(self, raw: Tensor) -> Tensor:
        # The mean of a logistic variable clipped to [0, 1]; rounding moves it by under a level.
        location, scale = self.split(raw)
        mean = scale * (softplus(location / scale) - softplus((location - 1) / scale))
        return mean.clamp(0, 1).to(self.ordinary.dtype)

    def describe(self, raw: Tensor) -> dict[str, Tensor]:
        location, scale = self.split(raw)
        return {"location": location, "logistic_scale": scale}
