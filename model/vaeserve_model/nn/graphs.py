"""The computations that a bundle holds, one ONNX graph each. Noise is always an input."""

import math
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
        x, z = self.vae.sample(Noise(normal, uniform), temperature)
        return {"x": x, "z": z}


class Gaps(Graph):
    """Which of a sample's columns to leave blank, of those that had gaps in training."""

    def forward(self, x: Tensor, chance: Tensor) -> Outputs:
        assert self.vae.gap_pattern is not None
        features = self.vae.likelihood.features(self.vae.likelihood.observe(x))
        return {"gaps": self.vae.gap_pattern.sample(features, chance)}


class Score(Graph):
    """Each row's statistics over the draws, in a form that merges across chunks of draws."""

    def forward(self, x: Tensor, eps: Tensor) -> Outputs:
        return _statistics(self.vae, self.vae(x, eps))


class Rescore(Graph):
    """`Score` for a q that the caller gives."""

    def forward(self, x: Tensor, mean: Tensor, scale: Tensor, eps: Tensor) -> Outputs:
        seen = self.vae.likelihood.observe(x)
        return _statistics(self.vae, self.vae.terms(seen, self.vae.posterior(mean, scale), eps))


class Anomaly(Graph):
    """It takes what `Score` gave for the same rows."""

    def forward(self, x: Tensor, per_feature: Tensor, kl: Tensor) -> Outputs:
        assert self.vae.alarm is not None
        outputs = {"anomaly_score": self.vae.alarm.forward(x, per_feature, kl)}
        if (likelihood := self.vae.likelihood).allows_gaps:
            outputs["bonus"] = likelihood.log_bonus(likelihood.observe(x))
        return outputs


class Elbo(Graph):
    """`Score` and then `Anomaly` in one run, which gives only a few numbers for each row."""

    def __init__(self, vae: VAE, unjudged: Tensor) -> None:
        """`unjudged` marks the features that the anomaly score treats as gaps."""
        super().__init__(vae)
        self.unjudged, self.judges_all = nn.Buffer(unjudged), not unjudged.any()

    def forward(self, x: Tensor, eps: Tensor) -> Outputs:
        assert self.vae.alarm is not None
        if self.judges_all:
            outputs = judged = _statistics(self.vae, self.vae(x, eps))
        else:  # each row is scored twice, as it is and with those gaps
            pairs = torch.stack([x, x.masked_fill(self.unjudged, torch.nan)], 1).flatten(0, 1)
            both, x = _statistics(self.vae, self.vae(pairs, eps)), pairs[1::2]
            outputs, judged = ({k: v[first::2] for k, v in both.items()} for first in (0, 1))
        outputs["anomaly_score"] = self.vae.alarm.forward(x, judged["per_feature"], judged["kl"])
        del outputs["per_feature"]
        return outputs


class Impute(Graph):
    """Candidates for each row's missing cells, weighted as draws from p(x | the known cells).

    The noise is `Sample`'s, for each of a row's candidates. A few of them take their z from the
    prior, which bounds every weight however wrong the proposal is (Hesterberg, 1995).
    """

    CANDIDATES, FROM_PRIOR = 32, 2

    def forward(self, x: Tensor, normals: Tensor, uniforms: Tensor, temperature: Tensor) -> Outputs:
        vae, latent, split = self.vae, self.vae.latent, self.FROM_PRIOR
        seen = vae.likelihood.observe(x)
        proposal = vae.propose(seen)
        normal, uniform = normals[..., :latent], uniforms[..., :1]
        for_prior = Noise(normal[:, :split].flatten(0, 1), uniform[:, :split].flatten(0, 1))
        from_prior = vae.prior.sample(for_prior, temperature).reshape(-1, split, latent)
        z = torch.cat([from_prior, proposal.sample(normal[:, split:], uniform[:, split:])], 1)

        prior, share = vae.prior.log_prob(z, temperature), split / self.CANDIDATES
        either = [prior + math.log(share), proposal.log_prob(z) + math.log(1 - share)]
        raw = vae.decode(z)
        joint = vae.likelihood.log_prob(raw, seen).sum(2) + prior
        noise = Noise(normals[..., latent:].flatten(0, 1), uniforms[..., 1:].flatten(0, 1))
        drawn = vae.likelihood.sample(raw.flatten(0, 1), noise)
        return {
            "candidates": drawn.reshape(-1, self.CANDIDATES, int(x.shape[1])),
            "latents": z,
            "log_weight": joint - torch.stack(either, 2).logsumexp(2),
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
