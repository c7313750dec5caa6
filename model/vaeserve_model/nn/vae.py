"""A variational autoencoder (Kingma and Welling, 2014), and the terms of its bounds."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vaeserve_model.nn.alarms.base import Alarm
from vaeserve_model.nn.gap_pattern import GapPattern
from vaeserve_model.nn.likelihoods import Noise
from vaeserve_model.nn.posteriors import Posterior
from vaeserve_model.nn.priors import Prior
from vaeserve_model.nn.proposal import Gaussians, Proposal
from vaeserve_model.nn.row import Observation, RowLikelihood


@dataclass(frozen=True)
class Terms:
    """What a set of draws z ~ q(z | x) says about each row."""

    q: Posterior
    raw: Tensor  # [rows, draws, outputs]: the decoder's output
    cells: Tensor  # [rows, draws, width]: ln p(x | z), feature by feature, in block order
    reconstruction: Tensor  # [rows, draws]: ln p(x | z)
    log_ratio: Tensor  # [rows, draws]: ln q(z | x) - ln p(z)
    kl: Tensor  # [rows, draws], or [rows, 1] in closed form

    def elbo(self, beta: float = 1.0) -> Tensor:
        """A lower bound on ln p(x) when `beta` is 1."""
        return self.reconstruction.mean(1) - beta * self.kl.mean(1)

    def iwae(self, beta: float = 1.0) -> Tensor:
        """The importance-weighted bound (Burda et al., 2016), a bound when `beta` is 1."""
        log_weight = self.reconstruction - beta * self.log_ratio
        return log_weight.logsumexp(1) - math.log(log_weight.shape[1])


class VAE(nn.Module):
    """`gap_encoder` corrects the encoder for rows with gaps, and leaves complete rows alone."""

    def __init__(
        self,
        latent: int,
        posterior: type[Posterior],
        prior: Prior,
        likelihood: RowLikelihood,
        encoder: nn.Module,
        decoder: nn.Module,
        gap_encoder: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.latent, self.posterior = latent, posterior
        self.prior, self.likelihood = prior, likelihood
        self.encoder, self.decoder, self.gap_encoder = encoder, decoder, gap_encoder
        # These come once the rest is fitted, and the first two only for a table.
        self.proposal: Proposal | None = None
        self.gap_pattern: GapPattern | None = None
        self.alarm: Alarm | None = None
        self.mixed_precision = False  # for the networks alone: the bound is always float32

    @property
    def global_latents(self) -> int:
        """How many of the first latents describe a whole row. The others lie in grids."""
        return getattr(self.decoder, "global_latents", self.latent)

    def encode(self, seen: Observation) -> Posterior:
        features = self.likelihood.features(seen)
        raw = self._run(self.encoder, features)
        if self.gap_encoder is not None and seen.known is not None:
            gaps = 1 - seen.known.float()
            correction = self._run(self.gap_encoder, torch.cat([features, gaps], 1))
            raw = raw + gaps.amax(1, keepdim=True) * correction
        return self.posterior.from_raw(raw, self.latent)

    def propose(self, seen: Observation) -> Gaussians:
        """Something that covers p(z | the known cells): the proposal, or else a widened q."""
        if self.proposal is not None:
            return self.proposal.forward(self.with_gaps(seen))
        q = self.encode(seen)
        mean, scale = q.mean.unsqueeze(1), 1.2 * q.variance().sqrt().unsqueeze(1)
        return Gaussians(torch.zeros_like(mean[..., 0]), mean, scale)

    def with_gaps(self, seen: Observation) -> Tensor:
        """A table's features, and then a 1 for each that is not known."""
        assert seen.known is not None
        return torch.cat([self.likelihood.features(seen), 1 - seen.known.float()], 1)

    def sample(self, noise: Noise, temperature: Tensor) -> tuple[Tensor, Tensor]:
        """x and z. In each row of the noise, the prior's comes before that of the features."""
        for_prior = Noise(noise.normal[:, : self.latent], noise.uniform[:, :1])
        for_features = Noise(noise.normal[:, self.latent :], noise.uniform[:, 1:])
        z = self.prior.sample(for_prior, temperature)
        return self.likelihood.sample(self.decode(z), for_features), z

    def fresh_samples(self, rows: int) -> tuple[Tensor, Tensor]:
        """`sample`, with noise from torch's own generator."""
        width = sum(self.likelihood.sizes)
        noise = Noise(torch.randn(rows, self.latent + width), torch.rand(rows, 1 + width))
        return self.sample(noise, torch.ones(1))

    def decode(self, z: Tensor) -> Tensor:
        """[..., latent] -> [..., outputs]"""
        raw = self._run(self.decoder, z.reshape(-1, self.latent))
        return raw.reshape(*z.shape[:-1], self.likelihood.outputs)

    def terms(self, seen: Observation, q: Posterior, eps: Tensor) -> Terms:
        z = q.draw(eps)
        raw = self.decode(z)
        cells = self.likelihood.log_prob(raw, seen)
        log_ratio = q.log_prob_of_draw(eps) - self.prior.log_prob(z)
        return Terms(q, raw, cells, cells.sum(-1), log_ratio, self.prior.kl(q, log_ratio))

    def forward(self, x: Tensor, eps: Tensor) -> Terms:
        seen = self.likelihood.observe(x)
        return self.terms(seen, self.encode(seen), eps)

    def log_joint(self, seen: Observation, z: Tensor) -> Tensor:
        """ln p(x, z) for z of [rows, draws, latent]."""
        cells = self.likelihood.log_prob(self.decode(z), seen)
        return cells.sum(-1) + self.prior.log_prob(z)

    def _run(self, network: nn.Module, inputs: Tensor) -> Tensor:
        if not self.mixed_precision:
            return network.forward(inputs)  # type: ignore[no-any-return]
        with torch.autocast(inputs.device.type, torch.bfloat16):
            output: Tensor = network(inputs)
        return output.float()
