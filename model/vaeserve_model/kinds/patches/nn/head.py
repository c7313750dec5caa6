"""All that a bundle computes from a backbone's features. It is joined to the backbone in ONNX."""

import math

import torch
from torch import Tensor, nn

from vaeserve_model.kinds.patches.nn.alarm import PatchAlarm, misfit_of
from vaeserve_model.kinds.patches.nn.looks import rows_of, surroundings_of
from vaeserve_model.nn.graphs import Graph, Outputs
from vaeserve_model.nn.vae import VAE


class Head(Graph):
    """Each patch is a row of the VAE, so a picture's bounds are the sums of its patches' bounds."""

    def __init__(self, vae: VAE, alarm: PatchAlarm) -> None:
        super().__init__(vae)
        self.patch_alarm, self.count = alarm, math.prod(alarm.grid)
        # Each patch gives the draws signs of its own, so that the patches' errors cancel.
        generator = torch.Generator().manual_seed(0)
        coins = torch.randint(2, (self.count, 1, vae.latent), generator=generator)
        self.signs = nn.Buffer(2.0 * coins - 1)

    def forward(self, features: Tensor, eps: Tensor) -> Outputs:
        """`features` is [pictures, depth, *grid]."""
        vae, count = self.vae, self.count
        patches = rows_of(features)
        seen = vae.likelihood.observe(patches)
        q = vae.encode(seen)
        means = q.mean.reshape(-1, count, vae.latent)
        noise = 0 * means.unsqueeze(2) + self.signs * eps
        terms = vae.terms(seen, q, noise.flatten(0, 1))
        misfit = misfit_of(vae, seen, q)
        score, surprise = self.patch_alarm.forward(patches, surroundings_of(features), misfit)

        elbo = terms.reconstruction - terms.kl
        errors = (elbo - elbo.mean(1, keepdim=True)).reshape(-1, count, eps.shape[0]).sum(1)
        log_weight = terms.reconstruction - terms.log_ratio
        # The embedding is the mean and spread of z over all the patches' posteriors together.
        mean = means.mean(1, keepdim=True)
        variance = q.variance().reshape(-1, count, vae.latent) + (means - mean).square()
        return {
            "reconstruction": terms.reconstruction.mean(1).reshape(-1, count).sum(1),
            "kl": terms.kl.mean(1).reshape(-1, count).sum(1),
            "variance": errors.square().mean(1),
            "log_weight_sum": log_weight.logsumexp(1).reshape(-1, count),
            "log_squared_weight_sum": (2 * log_weight).logsumexp(1).reshape(-1, count),
            "anomaly_score": score,
            "surprise": surprise,
            "mean": mean.reshape(-1, vae.latent),
            "scale": variance.mean(1).sqrt(),
        }
