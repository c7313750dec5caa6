"""p(z): the standard normal, or a learned mixture of Gaussians."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from vaeserve_model.nn.formulas import HALF_LOG_2PI, bounded_exp, standard_log_density
from vaeserve_model.nn.likelihoods import Noise
from vaeserve_model.nn.posteriors import Posterior


class Prior(nn.Module, ABC):
    @abstractmethod
    def log_prob(self, z: Tensor, temperature: Tensor | None = None) -> Tensor:
        """ln p(z), over the last axis."""

    @abstractmethod
    def sample(self, noise: Noise, temperature: Tensor) -> Tensor:
        """z from [rows, latent] normal and [rows, 1] uniform noise."""

    def kl(self, q: Posterior, log_ratio: Tensor) -> Tensor:
        """Unbiased estimates of KL(q || p), [rows, draws or 1], given ln q(z) - ln p(z)."""
        return log_ratio


class StandardNormal(Prior):
    def log_prob(self, z: Tensor, temperature: Tensor | None = None) -> Tensor:
        if temperature is None:
            return standard_log_density(z)
        return standard_log_density(z / temperature) - int(z.shape[-1]) * temperature.log()

    def sample(self, noise: Noise, temperature: Tensor) -> Tensor:
        return temperature * noise.normal

    def kl(self, q: Posterior, log_ratio: Tensor) -> Tensor:
        return q.kl_to_standard().unsqueeze(1)


class Mixture(Prior):
    """Diagonal Gaussians. Temperature scales the spread within each, and leaves their weights."""

    # Below this scale, the expanded square in `log_prob` would cancel badly in float32.
    FLOOR = 0.05

    def __init__(self, components: int, latent: int) -> None:
        super().__init__()
        self.logit = nn.Parameter(torch.zeros(components))
        self.mean = nn.Parameter(torch.randn(components, latent))
        self.log_scale = nn.Parameter(torch.zeros(components, latent))

    @torch.no_grad()
    def start_from(self, weight: Tensor, mean: Tensor, scale: Tensor) -> None:
        self.logit.copy_(weight.log())
        self.mean.copy_(mean)
        self.log_scale.copy_((scale - self.FLOOR).clamp(min=self.FLOOR / 4).log())

    def scale(self) -> Tensor:
        return self.FLOOR + self.log_scale.exp()

    def log_prob(self, z: Tensor, temperature: Tensor | None = None) -> Tensor:
        # One matrix product, where the differences would be [rows, draws, components, latent].
        scale = self.scale() if temperature is None else temperature * self.scale()
        precision = scale.square().reciprocal()
        constant = (0.5 * self.mean.square() * precision + scale.log() + HALF_LOG_2PI).sum(-1)
        weights = torch.cat([-0.5 * precision, self.mean * precision], -1)
        powers = torch.cat([z.square(), z], -1)
        joint = nn.functional.linear(powers, weights, self.logit.log_softmax(0) - constant)
        # logsumexp, but with a floor: an `exp` that underflows is ten times as slow.
        peak = joint.detach().amax(-1, keepdim=True)
        return bounded_exp(joint - peak).sum(-1).log() + peak[..., 0]

    def sample(self, noise: Noise, temperature: Tensor) -> Tensor:
        passed = (self.logit.softmax(0).cumsum(0) < noise.uniform).float().sum(-1)
        chosen = passed.clamp(max=len(self.logit) - 1).long()
        return self.mean[chosen] + temperature * self.scale()[chosen] * noise.normal


class GlobalMixture(Mixture):
    """A mixture over the first latents, and N(0, I) over the rest."""

    def log_prob(self, z: Tensor, temperature: Tensor | None = None) -> Tensor:
        first, rest = self._parts(z)
        return super().log_prob(first, temperature) + StandardNormal().log_prob(rest, temperature)

    def sample(self, noise: Noise, temperature: Tensor) -> Tensor:
        first, rest = self._parts(noise.normal)
        mixed = super().sample(Noise(first, noise.uniform), temperature)
        return torch.cat([mixed, temperature * rest], 1)

    def _parts(self, z: Tensor) -> tuple[Tensor, ...]:
        count = int(self.mean.shape[1])
        return tuple(z.split([count, int(z.shape[-1]) - count], -1))
