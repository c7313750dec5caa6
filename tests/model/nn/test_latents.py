"""One suite for the posteriors and one for the priors, and the gradients that training follows."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from tests.support import data
from tests.support.exact import gaussian_kl
from tests.support.models import random_vae, schema_of
from vaeserve_model.nn.likelihoods import Noise
from vaeserve_model.nn.posteriors import POSTERIORS, Full
from vaeserve_model.nn.priors import Mixture, StandardNormal

ROWS, LATENT = 4, 3


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(params=POSTERIORS.values())
def q(request):
    family = request.param
    return family.from_raw(0.7 * torch.randn(ROWS, family.size(LATENT)), LATENT)


def factor(scale):
    return (scale if scale.dim() == 3 else scale.diag_embed()).detach().double().numpy()


def covariance(q):
    return factor(q.scale) @ factor(q.scale).transpose(0, 2, 1)


def test_a_posterior_draws_from_the_gaussian_whose_density_it_gives(q):
    eps = torch.randn(20_000, LATENT)
    z, log_q = q.draw(eps), q.log_prob_of_draw(eps)

    for row, sigma in enumerate(covariance(q)):
        expected = stats.multivariate_normal(q.mean[row], sigma).logpdf(z[row])
        assert_allclose(log_q[row], expected, atol=1e-4)
        assert_allclose(np.cov(z[row].T), sigma, atol=0.04 * sigma.max())
        assert_allclose(q.variance()[row], sigma.diagonal(), rtol=1e-5)


def test_a_posterior_takes_shared_noise_or_each_rows_own(q):
    eps = torch.randn(5, LATENT)
    assert_allclose(q.draw(eps), q.draw(eps.expand(ROWS, -1, -1)), atol=1e-6)


def test_a_posteriors_kl_is_the_closed_form(q):
    expected = gaussian_kl(q.mean.numpy(), covariance(q), 0, np.eye(LATENT))
    assert_allclose(q.kl_to_standard(), expected, rtol=1e-5)


@pytest.mark.parametrize("size", [-1e6, 1e6])
def test_a_posterior_is_proper_whatever_the_encoder_says(q, size):
    wild = q.from_raw(torch.full((1, q.size(LATENT)), size), LATENT)
    assert wild.kl_to_standard().isfinite().all()
    assert (factor(wild.scale)[0].diagonal() > 0).all()
    assert not np.triu(factor(wild.scale)[0], 1).any()


def test_a_posteriors_scale_gradient_is_that_of_the_elbo_under_rescaling(q):
    eps = torch.cat([torch.eye(LATENT), -torch.eye(LATENT)]) * LATENT**0.5  # exact for quadratics
    mixing, step = torch.randn(LATENT, LATENT), torch.zeros_like(q.scale, requires_grad=True)
    moved = type(q)(q.mean, q.rescaled(step))
    z = moved.draw(eps)
    log_joint = -(z @ mixing).square().sum()
    slope = torch.autograd.grad(log_joint, z, retain_graph=True)[0]
    (log_joint / len(eps) + moved.log_det().sum()).backward()

    assert_allclose(q.scale_gradient(q.whiten(slope), eps), step.grad, rtol=1e-4, atol=1e-4)


@pytest.fixture(params=[StandardNormal, lambda: Mixture(4, 2)], ids=["normal", "mixture"])
def prior(request):
    prior = request.param().requires_grad_(False)
    for weight in prior.parameters():
        weight += 0.4 * torch.randn_like(weight)
    return prior


def masses(prior):
    """Of squares of side 0.1, from -12 to 12."""
    axis = torch.arange(-119.5, 120) / 10
    return prior.log_prob(torch.stack(torch.meshgrid(axis, axis, indexing="ij"), -1)).exp() / 100


def test_a_prior_normalises(prior):
    assert masses(prior).sum().item() == pytest.approx(1, abs=1e-4)


def test_a_priors_draws_follow_its_density(prior):
    z = prior.sample(Noise(torch.randn(50_000, 2), torch.rand(50_000, 1)), torch.ones(1))
    seen = np.histogram2d(*z.T.numpy(), 240, [(-12, 12)] * 2)[0] / len(z)
    assert np.abs((seen - masses(prior).numpy()).cumsum(0).cumsum(1)).max() < 0.01


def test_temperature_scales_a_priors_spread(prior):
    noise = Noise(torch.randn(3, 2), torch.tensor([[0.0], [0.5], [1.0]]))
    cold, warm, hot = (prior.sample(noise, torch.tensor([t])) for t in (0.0, 1.0, 3.0))
    assert (warm != cold).all()
    assert_allclose(hot - cold, 3 * (warm - cold), atol=1e-5)


def test_a_priors_kl_is_the_mean_log_ratio(prior):
    q, eps = Full.from_raw(0.4 * torch.randn(ROWS, Full.size(2)), 2), torch.randn(50_000, 2)
    log_ratio = q.log_prob_of_draw(eps) - prior.log_prob(q.draw(eps))
    assert_allclose(prior.kl(q, log_ratio).mean(1), log_ratio.mean(1), rtol=0.03, atol=0.02)


def test_the_narrowest_mixture_keeps_its_accuracy_far_from_the_origin():
    prior = Mixture(1, 16).requires_grad_(False)
    prior.mean *= 2
    prior.log_scale.fill_(-30)
    z = prior.mean + prior.scale() * torch.randn(200, 16)
    expected = stats.norm.logpdf(z.double(), prior.mean.double(), prior.scale().double()).sum(1)
    assert_allclose(prior.log_prob(z), expected, atol=0.02)


class TestGradients:
    """x ~ N(W z + b, I) and z = m + L eps, so that ln p(x | z) has the slope Wᵀ (x - W z - b)."""

    @pytest.fixture(autouse=True)
    def _model(self, q):
        x = data.measurements(ROWS)
        vae = random_vae(schema_of(x, "unit-gaussian"), x, LATENT)
        with torch.no_grad():
            corners = vae.decode(torch.eye(LATENT + 1, LATENT).roll(1, 0))
            corners = vae.likelihood.expectation(corners).numpy()
        weights, eps = (corners[1:] - corners[0]).T, torch.randn(ROWS, 5, LATENT)
        q.mean.requires_grad_(), q.scale.requires_grad_()
        self.q, self.terms = q, vae.terms(vae.likelihood.observe(torch.tensor(x)), q, eps)

        self.mean, self.factor, self.eps = q.mean.detach().numpy(), factor(q.scale), eps.numpy()
        self.z = self.mean[:, None] + self.eps @ self.factor.transpose(0, 2, 1)
        self.residual = x[:, None] - self.z @ weights.T - corners[0]
        self.slope = self.residual @ weights
        self.entropy_slope = np.eye(LATENT) / self.factor.diagonal(0, 1, 2)[:, None]

    def check(self, bound, by_mean, by_factor):
        bound.sum().backward()
        free = np.tri(LATENT) if isinstance(self.q, Full) else np.eye(LATENT)
        assert_allclose(self.q.mean.grad, by_mean, rtol=1e-4, atol=1e-4)
        assert_allclose(factor(self.q.scale.grad) * free, by_factor * free, rtol=1e-4, atol=1e-4)

    @pytest.mark.parametrize("beta", [1, 0.3])
    def test_of_the_elbo(self, beta):
        outer = np.einsum("nki,nkj->nij", self.slope, self.eps) / self.eps.shape[1]
        by_factor = outer - beta * (self.factor - self.entropy_slope)
        self.check(self.terms.elbo(beta), self.slope.mean(1) - beta * self.mean, by_factor)

    def test_of_the_importance_weighted_bound(self):
        squares = (self.residual**2).sum(2) + (self.z**2).sum(2) - (self.eps**2).sum(2)
        weighted = softmax(-squares / 2, 1)[..., None] * (self.slope - self.z)
        by_factor = np.einsum("nki,nkj->nij", weighted, self.eps) + self.entropy_slope
        self.check(self.terms.iwae(), weighted.sum(1), by_factor)
