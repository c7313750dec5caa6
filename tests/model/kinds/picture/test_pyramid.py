import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm

from tests.support import data
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.nn.levels import Layout
from vaeserve_model.kinds.picture.nn.pyramid import Forecast, PyramidDecoder, PyramidEncoder
from vaeserve_model.kinds.picture.nn.scales import Enlargement
from vaeserve_model.nn.likelihoods import Noise
from vaeserve_model.nn.posteriors import Diagonal
from vaeserve_model.nn.priors import GlobalMixture, StandardNormal
from vaeserve_model.nn.row import RowLikelihood
from vaeserve_model.nn.vae import VAE


@pytest.fixture(autouse=True)
def _no_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_an_enlarged_patch_keeps_the_mean_of_its_pixel():
    coarse = torch.randn(2, 3, 5, 2)
    fine = Enlargement((5, 2), (4, 2))(coarse)
    assert_allclose(fine.reshape(2, 3, 5, 4, 2, 2).mean((3, 5)), coarse, atol=1e-5)


def untrained(shape):
    x = torch.from_numpy(data.blobs(40, *shape[:2], colour=shape[2] == 3)).flatten(1) / 255
    likelihood = RowLikelihood(PictureKind(shape=shape, likelihood="pixel"), x)
    layout = Layout.of(shape)
    decoder = PyramidDecoder(layout, 8, likelihood.blocks[0], x)
    encoder = PyramidEncoder(decoder)
    return VAE(sum(layout.sizes), Diagonal, StandardNormal(), likelihood, encoder, decoder), x


@pytest.mark.parametrize("shape", [(32, 32, 3), (21, 37, 1), (3, 70, 3), (5, 5, 1)])
def test_an_untrained_pyramid_already_rebuilds_pictures_of_any_shape(shape):
    vae, x = untrained(shape)
    likelihood = vae.likelihood
    rebuilt = likelihood.expectation(vae.decode(vae.encode(likelihood.observe(x)).mean))
    assert (rebuilt - x).square().mean() < 0.1 * x.var(0).mean()


def test_a_spike_in_the_encoder_does_not_grow_from_level_to_level():
    vae, x = untrained((32, 32, 3))
    for level in vae.encoder.levels:
        level.look.weight *= 1e4
    terms = vae(x, torch.randn(len(x), 1, vae.latent))
    assert terms.q.mean.abs().max() < 100
    assert terms.elbo().isfinite().all()


def test_a_forecast_finds_the_latents_of_its_own_details_and_their_slope():
    mean, log_spread, tail, z = torch.randn(4, 50, dtype=torch.float64)
    forecast = Forecast(None, mean, log_spread, tail.abs())
    found, log_slope = forecast.latents(forecast.details(z))
    assert_allclose(found, z, atol=1e-9)
    slope = (forecast.details(z + 1e-6) - forecast.details(z - 1e-6)) / 2e-6
    assert_allclose(log_slope.exp(), slope, 1e-6)


def test_no_grid_has_cells_beyond_the_picture():
    grids = [level.grid for level in Layout.of((1, 65, 1)).levels]
    assert grids == [(1, 1), (1, 3), (1, 5), (1, 9), (1, 17)]


def test_a_mixture_over_the_global_latents_leaves_the_rest_standard():
    prior, z = GlobalMixture(3, 2), torch.randn(5, 4, 6)
    each = norm.logpdf(z[..., None, :2], prior.mean.detach(), prior.scale()).sum(-1)
    exact = logsumexp(each, -1) - np.log(3) + norm.logpdf(z[..., 2:]).sum(-1)
    assert_allclose(prior.log_prob(z), exact, rtol=1e-5)
    drawn = prior.sample(Noise(z[:, 0], torch.rand(5, 1)), torch.tensor([0.5]))
    assert_allclose(drawn[:, 2:], z[:, 0, 2:] / 2)
