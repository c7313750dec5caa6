"""A nonlinear model with two latents, against numerical integration."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from tests.support import data
from tests.support.exact import Quadrature, ask, assert_unbiased_and_covered, posterior
from tests.support.models import fit_encoder, random_vae, saved, schema_of
from tests.support.servers import serving_in_thread
from vaeserve_model.nn.graphs import Sample

WEIGHTS = np.array([0.6, 0.3, 0.1])
MEANS = np.array([[-0.5, 0.3], [0.8, -0.2], [0.0, 1.2]])
SCALES = np.array([[0.7, 1.0], [0.6, 0.8], [1.0, 0.6]])
LOG_PRIORS = {
    "normal": lambda z: stats.norm.logpdf(z).sum(1),
    "mixture": lambda z: logsumexp(
        stats.norm.logpdf(z[:, None], MEANS, SCALES).sum(2), 1, b=WEIGHTS
    ),
}


@pytest.fixture(scope="module", params=[("normal", "full"), ("mixture", "diagonal")], ids=str)
def model(request, tmp_path_factory):
    """A client, the quadrature, and rows of the model's own, half of which have a gap."""
    prior, family = request.param
    x = data.measurements(200, 5)
    schema = schema_of(x, "gaussian")
    vae = random_vae(schema, x, 2, family, prior, hidden=8)
    with torch.no_grad():
        for layer in vae.decoder[::2]:
            layer.weight *= 2
        if prior == "mixture":
            vae.prior.start_from(*map(torch.tensor, (WEIGHTS, MEANS, SCALES)))
        x = Sample(vae)(torch.randn(200, 7), torch.rand(200, 6), torch.ones(1))["x"].numpy()
    x[1::2, 3] = np.nan
    folder = saved(fit_encoder(vae, x), schema, x, tmp_path_factory.mktemp("curved") / "model")
    with serving_in_thread(folder) as (http, _):
        yield http, Quadrature(http, LOG_PRIORS[prior], points=161), x[:12]


def test_the_elbo_is_its_integral(model):
    http, exact, x = model
    scores = ask(http, "/elbo", x=x, samples=10_000, per_feature=True)
    error = scores["elbo"] - exact.elbo(x, *posterior(http, x))

    assert (np.abs(error) < 3 * scores["std_error"]).all()
    assert np.abs(error).max() < 0.03
    assert (scores["per_feature"][np.isnan(x)] == 0).all()


def test_the_log_likelihood_rises_to_the_evidence(model):
    http, exact, x = model
    evidence = exact.log_evidence(x)

    def shortfall(samples, seeds):
        replies = (ask(http, "/elbo", x=x, samples=samples, seed=seed) for seed in range(seeds))
        return evidence - np.mean([reply["log_likelihood"] for reply in replies], 0)

    one, few, many = shortfall(1, 200), shortfall(8, 100), shortfall(10_000, 8)
    assert one.mean() > few.mean() > abs(many.mean())
    assert abs(many.mean()) < 0.03
    assert -0.02 < many.min() <= many.max() < 0.15


@pytest.mark.parametrize("samples", [2, 4, 16, 64])
def test_the_estimate_is_unbiased_and_its_error_bar_covers(model, samples):
    http, exact, x = model
    assert_unbiased_and_covered(http, exact, x, samples, seeds=200)


def test_a_row_of_gaps_has_probability_one(model):
    http, _, _ = model
    scores = ask(http, "/elbo", x=np.full((1, 5), np.nan), samples=10_000, refine=50)
    assert scores["reconstruction"] == 0
    assert scores["log_likelihood"] == pytest.approx(0, abs=0.03)


def test_a_gap_is_filled_with_its_conditional_mean(model):
    http, exact, x = model
    filled, gaps = ask(http, "/impute", x=x, samples=10_000)["x"], np.isnan(x)

    assert (filled[~gaps] == x[~gaps]).all()
    assert_allclose(filled[gaps], exact.conditional_mean(x)[gaps], atol=0.1 * exact.noise[0, 3])


def test_no_seed_makes_every_fill_wrong_in_the_same_way(model):
    http, exact, x = model
    x = np.where([True, False, False, True, False], np.nan, x)
    truth = exact.conditional_mean(x)[:, 0]
    for seed in range(8):
        errors = ask(http, "/impute", x=x, seed=seed)["x"][:, 0] - truth
        assert abs(errors.mean()) < 0.1 * exact.noise[0, 0]


def test_draws_and_conditioned_samples_follow_the_conditional_distribution(model):
    http, exact, x = model
    row = np.where([True, False, False, True, True], np.nan, x[0])
    given = {"x1": row[1], "x2": row[2]}
    samples = http.post("/sample", json={"given": given, "n": 600, "seed": 0}).json()["x"]
    # This encoder never learnt these gaps, so its candidates must be more than the default few.
    draws = ask(http, "/impute", x=row[None], draws=600, samples=512)["x"][0]
    for rows in (np.array(samples), draws):
        assert (rows[:, 1:3] == row[1:3]).all()
        for place in (0, 3):
            assert stats.kstest(rows[:, place], exact.conditional_cdf(row, place)).pvalue > 0.001


def test_surprise_is_a_cell_given_the_rest_less_a_constant(model):
    http, exact, x = model
    x = x[::2]
    rests = [np.where(np.arange(5) == place, np.nan, x) for place in range(5)]
    expected = np.transpose([exact.log_evidence(rest) - exact.log_evidence(x) for rest in rests])
    usual = expected - ask(http, "/elbo", x=x, samples=10_000, explain=True)["surprise"]

    assert usual.std(0).mean() < 0.1 < expected.std(0).mean() / 3


def test_samples_have_the_moments_of_the_model(model):
    http, exact, _ = model
    drawn, prior = ask(http, "/sample", n=20_000, seed=0), np.exp(exact.log_prior + exact.log_area)
    both = np.hstack([exact.z, exact.mean])
    covariance = np.cov(both.T, aweights=prior, bias=True) + np.diag([0, 0, *exact.noise[0] ** 2])
    shifted = np.hstack([drawn["z"], drawn["x"]]) - prior @ both
    white = np.linalg.solve(np.linalg.cholesky(covariance), shifted.T)

    assert_allclose(white.mean(1), 0, atol=0.03)
    assert_allclose(np.cov(white), np.eye(7), atol=0.06)
