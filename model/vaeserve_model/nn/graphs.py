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
        return {"x": likelihood.point(likelihood.expectation(raw)), **parameters}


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
    """E[x | observed cells], by self-normalised importance sampling (Mattei and Frellsen, 2019).

    Earlier chunks of draws enter as one more draw, with their `average` and their summed weight.
    """

    def forward(self, x: Tensor, eps: Tensor, average: Tensor, log_weight_sum: Tensor) -> Outputs:
        terms, likelihood = self.vae(x, eps), self.vae.likelihood
        log_weight = torch.cat([log_weight_sum[:, None], terms.reconstruction - terms.log_ratio], 1)
        values = torch.cat([average[:, None], likelihood.expectation(terms.raw)], 1)
        average = (log_weight.softmax(1)[..., None].to(values.dtype) * values).sum(1)
        return {
            "filled": likelihood.point(average),
            "next_average": average,
            "next_log_weight_sum": log_weight.logsumexp(1),
        }


class Refine(Graph):
    """One natural-gradient step of each row's own q up its ELBO.

    Steps are measured in q's own standard deviations, so one size suits every latent. A diagonal
    q leaves correlations in, so the mean also gathers Nesterov momentum, `heading`, which fades at
    a falling `rate` and restarts when it points downhill (O'Donoghue and Candès, 2015).
    `cooling` lets the noise die.
    """

    MEAN_STEP, SCALE_STEP = 0.5, 0.25  # a Newton step is 1 and 0.5
    RADIUS = 3.0  # the longest first step; it grows with the momentum
    FLATTEST = 0.25  # the least curvature that is believed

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
        varying = whitened - uphill.unsqueeze(1)
        # The slope along `uphill` varies over the draws as much as the ELBO curves that way.
        slopes = (varying * (uphill / _norm(uphill)).unsqueeze(1)).sum(2)
        curvature = slopes.square().mean(1, keepdim=True).sqrt().clamp(min=self.FLATTEST)
        push = cooling * self.MEAN_STEP * uphill / curvature
        agrees = (uphill * heading).sum(1, keepdim=True) > 0
        rate = torch.where(agrees, 3 * rate / (3 + rate), 1.0)
        kept = (1 - rate) * heading
        heading = kept + _at_most(push, self.RADIUS + _norm(kept))
        step = (2 - rate) * heading - kept
        growth = _at_most(cooling.square() * self.SCALE_STEP * q.scale_gradient(varying, eps), 1.0)
        return {
            "next_mean": mean + q.stretch(step.unsqueeze(1))[:, 0],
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
        "per_feature": vae.likelihood.in_feature_order(terms.cells.mean(1)),
    }


def _norm(rows: Tensor) -> Tensor:
    axes = list(range(1, rows.dim()))
    return (torch.sum(rows.square(), axes, keepdim=True) + 1e-12).sqrt()


def _at_most(rows: Tensor, length: Tensor | float) -> Tensor:
    return rows * (length / _norm(rows)).clamp(max=1.0)
