"""The computations that a bundle holds, one ONNX graph each. Noise is always an input."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from vaeserve_model.nn.likelihoods import Noise
from vaeserve_model.nn.vae import VAE, Terms

Outputs = dict[str, Tensor]


class Graph(nn.Module):
    def __init__(self, vae: VAE) -> None:
        super().__init__()
        self.vae = vae


class Encode(Graph):
    def forward(self, x: Tensor) -> Outputs:
        q = self.vae.encode(self.vae.likelihood.observe(x))
        return {"mean": q.mean, "scale": q.scale}


class Decode(Graph):
    def forward(self, z: Tensor) -> Outputs:
        raw, likelihood = self.vae.decode(z), self.vae.likelihood
        parameters = {f"parameters.{name}": p for name, p in likelihood.describe(raw).items()}
        return {"x": likelihood.mean(raw), **parameters}


class Sample(Graph):
    def forward(self, normal: Tensor, uniform: Tensor, temperature: Tensor) -> Outputs:
        latent = self.vae.latent  # the prior's noise comes first in each row
        z = self.vae.prior.sample(Noise(normal[:, :latent], uniform[:, :1]), temperature)
        noise = Noise(normal[:, latent:], uniform[:, 1:])
        return {"x": self.vae.likelihood.sample(self.vae.decode(z), noise), "z": z}


class Score(Graph):
    """Each row's statistics over the draws, in a form that merges across chunks of draws."""

    def forward(self, x: Tensor, eps: Tensor) -> Outputs:
        return _statistics(self.vae, self.vae(x, eps))


class Rescore(Graph):
    """`Score` for a q that the caller gives."""

    def forward(self, x: Tensor, mean: Tensor, scale: Tensor, eps: Tensor) -> Outputs:
        seen = self.vae.likelihood.observe(x)
        return _statistics(self.vae, self.vae.terms(seen, self.vae.posterior(mean, scale), eps))


class Impute(Graph):
    """E[x | observed cells], by self-normalised importance sampling (Mattei and Frellsen, 2019)."""

    def forward(self, x: Tensor, eps: Tensor) -> Outputs:
        terms: Terms = self.vae(x, eps)
        weights = (terms.reconstruction - terms.log_ratio).softmax(1)
        return {"filled": self.vae.likelihood.mean(terms.raw, weights)}


class Refine(Graph):
    """One natural-gradient step of each row's own q up its ELBO.

    Steps are measured in q's own standard deviations, so one rate suits every latent. A row's
    rate falls when its steps reverse and rises while they agree; `cooling` lets the noise die.
    """

    RADIUS = 3.0

    def __init__(self, vae: VAE, gradient: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__(vae)
        self.gradient = gradient  # of ln p(x, z) in z

    def forward(
        self,
        x: Tensor,
        mean: Tensor,
        scale: Tensor,
        heading: Tensor,
        rate: Tensor,
        eps: Tensor,
        cooling: Tensor,
    ) -> Outputs:
        q = self.vae.posterior(mean, scale)
        whitened = q.whiten(self.gradient(x, q.draw(eps)))
        uphill = whitened.mean(1)
        agreement = (uphill * heading).sum(1, keepdim=True) / (_norm(uphill) * _norm(heading))
        rate = (rate * (0.3 * agreement).exp()).clamp(max=1.0)
        heading = uphill + 0.9 * agreement.clamp(min=0).sqrt() * heading
        step = _at_most(cooling * rate * heading, self.RADIUS)
        growth = _at_most(cooling * 0.2 * q.scale_gradient(whitened, eps), 1.0)
        return {
            "next_mean": mean + q.stretch(step.unsqueeze(1)).squeeze(1),
            "next_scale": q.rescaled(growth),
            "next_heading": heading,
            "next_rate": rate,
        }


def _statistics(vae: VAE, terms: Terms) -> Outputs:
    elbo = terms.reconstruction - terms.kl
    log_weight = terms.reconstruction - terms.log_ratio
    return {
        "reconstruction": terms.reconstruction.mean(1),
        "kl": terms.kl.mean(1),
        "variance": (elbo - elbo.mean(1, keepdim=True)).square().mean(1),
        "log_weight_sum": log_weight.logsumexp(1),
        "log_squared_weight_sum": (2 * log_weight).logsumexp(1),
        "per_feature": vae.likelihood.in_column_order(terms.cells.mean(1)),
    }


def _norm(rows: Tensor) -> Tensor:
    axes = list(range(1, rows.dim()))
    return (torch.sum(rows.square(), axes, keepdim=True) + 1e-12).sqrt()


def _at_most(rows: Tensor, length: float) -> Tensor:
    return rows * (length / _norm(rows)).clamp(max=1.0)
