"""Where to look for z when only some of a row's cells are known.

The encoder's q keeps to one mode of p(z | the known cells), so importance weights from it have a
heavy tail, and one draw can take them all. This mixture is fitted to cover every mode instead, by
maximum likelihood on the model's own samples (Hinton et al., 1995; Le et al., 2017).
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vaeserve_model.nn.formulas import HALF_LOG_2PI
from vaeserve_model.nn.networks import Perceptron

COMPONENTS = 8
HIDDEN = 128, 128


@dataclass(frozen=True)
class Gaussians:
    """A mixture of diagonal Gaussians for each row."""

    log_weight: Tensor  # [rows, components]
    mean: Tensor  # [rows, components, latent]
    scale: Tensor

    def sample(self, normal: Tensor, uniform: Tensor) -> Tensor:
        """[rows, draws, latent] from noise of that shape and of [rows, draws, 1]."""
        passed = (self.log_weight.exp().cumsum(1).unsqueeze(1) < uniform).float().sum(2, True)
        chosen = passed.clamp(max=int(self.mean.shape[1]) - 1).long().expand_as(normal)
        return self.mean.gather(1, chosen) + self.scale.gather(1, chosen) * normal

    def log_prob(self, z: Tensor) -> Tensor:
        """[rows, draws, latent] -> [rows, draws]"""
        # About the mixture's own mean, the expanded square does not cancel badly in float32.
        centre = self.log_weight.exp().unsqueeze(1) @ self.mean
        z, mean, precision = z - centre, self.mean - centre, self.scale.square().reciprocal()
        constant = (0.5 * mean.square() * precision + self.scale.log() + HALF_LOG_2PI).sum(2)
        weights = torch.cat([-0.5 * precision, mean * precision], 2).transpose(1, 2)
        joint = torch.cat([z.square(), z], 2) @ weights + (self.log_weight - constant).unsqueeze(1)
        return joint.logsumexp(2)


class Proposal(nn.Module):
    """From a row's features and which of them are gaps to its `Gaussians`."""

    def __init__(self, inputs: int, latent: int) -> None:
        super().__init__()
        self.latent = latent
        self.network = Perceptron(inputs, HIDDEN, (1 + COMPONENTS) * (1 + 2 * latent), skip=False)

    def forward(self, inputs: Tensor) -> Gaussians:
        raw = self.network(inputs).reshape(-1, 1 + COMPONENTS, 1 + 2 * self.latent)
        shared, own = raw.split([1, COMPONENTS], 1)  # what the components agree on is learnt once
        logit, mean, log_scale = (shared + own).split([1, self.latent, self.latent], 2)
        scale = (2 * log_scale - 0.5).clamp(-7, 2).exp()
        return Gaussians(logit[..., 0].log_softmax(1), mean, scale)
