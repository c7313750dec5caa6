"""`refine`, on a linear Gaussian model whose best q is known and on trained models."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import vaeserve
from tests.support import data
from tests.support.exact import LinearGaussian, ask, gaussian_kl, posterior
from tests.support.marks import long
from tests.support.models import random_vae, saved, schema_of
from tests.support.servers import serving_in_thread
from vaeserve_model.bundle.folder import read_bundle
from vaeserve_model.operations.evaluation import inference_gaps
from vaeserve_model.runtime.runtime import Runtime

STEPS = 300
# The encoder reads the ln of q's scale off the last column, which the decoder leaves alone.
X = np.random.default_rng(0).normal(0, 20, (15, 9))
X[:, -1] = np.tile([-11, -6, -3, 0, 3], 3)


@pytest.fixture(
    scope="module",
    params=[(4, "diagonal"), pytest.param((20, "diagonal"), marks=long), (20, "full")],
    ids=str,
)
def design(request):
    """Fewer latents, and more, than one simplex of a step's draws spans."""
    return request.param


@pytest.fixture(scope="module")
def bundle(design, tmp_path_factory):
    """Its latents nearly repeat each other."""
    (latent, family), schema = design, schema_of(X, "unit-gaussian")
    vae = random_vae(schema, X, latent, family)
    with torch.no_grad():
        vae.decoder[0].weight.copy_(torch.randn(9, 1) + 0.15 * torch.randn(9, latent))
        vae.decoder[0].weight *= 0.5 / latent**0.5
        vae.decoder[0].weight[-1] = 0
        vae.encoder.weight[:latent] *= 5
        vae.encoder.weight[latent : 2 * latent] = torch.eye(9)[-1] * X[:, -1].std()
        vae.encoder.bias[latent : 2 * latent] = X[:, -1].mean()
    return saved(vae, schema, X, tmp_path_factory.mktemp("poor") / "model")


@pytest.fixture(scope="module")
def http(bundle):
    with serving_in_thread(bundle) as (http, _):
        yield http


@pytest.fixture(scope="module")
def exact(http):
    return LinearGaussian(http)


@pytest.fixture(scope="module")
def best(exact, design):
    """The best diagonal q has the posterior's mean and the diagonal of its precision."""
    mean, covariance = exact.true_posterior(X)
    return mean, covariance if "full" in design else np.diag(1 / exact.precision.diagonal())


def test_the_encoder_is_poor_and_the_posterior_correlated(http, exact, best):
    mean, covariance = posterior(http, X)
    widths = np.sqrt(covariance[:, 0, 0] / best[1][0, 0])

    assert widths.min() < 1e-3 < 20 < widths.max()
    assert np.sqrt(2 * gaussian_kl(mean, best[1], *best)).max() > 100  # in standard deviations
    assert np.linalg.cond(exact.precision) > 100


def test_refinement_reaches_the_best_q_of_its_family(http, exact, best, design):
    q = posterior(http, X, refine=STEPS)
    # Only a diagonal q wider than the simplex keeps some noise in its scale's gradient at the top.
    allowed = 0.15 if design == (20, "diagonal") else 1e-4
    assert (exact.elbo(X, best[0], best[1][None]) - exact.elbo(X, *q)).max() < allowed


def test_the_refined_score_is_the_elbo_of_the_refined_q(http, exact):
    q = posterior(http, X, refine=STEPS, seed=3)
    scores = ask(http, "/elbo", x=X, refine=STEPS, seed=3, samples=2000)

    assert_allclose(scores["kl"], exact.kl(*q), rtol=1e-3)
    assert (np.abs(scores["elbo"] - exact.elbo(X, *q)) < 2 * scores["std_error"] + 1e-3).all()


def test_the_gap_splits_into_its_two_parts(bundle, http, exact, best):
    x, best = X[2::5], exact.elbo(X, best[0], best[1][None])[2::5]
    gaps = inference_gaps(Runtime(read_bundle(bundle)), x, STEPS, samples=2000)
    amortisation = (best - exact.elbo(x, *posterior(http, x))).mean()
    approximation = (exact.log_evidence(x) - best).mean()

    assert gaps["amortisation_gap"].mean == pytest.approx(amortisation, rel=1e-3)
    # The importance-weighted bound falls short of ln p(x), and the gap with it.
    assert approximation / 5 - 0.02 < gaps["approximation_gap"].mean < approximation + 0.02


@pytest.mark.parametrize("name", ["table_bundle", "numeric_bundle", "image_bundle"])
def test_a_few_steps_do_a_trained_model_no_harm(request, name):
    rows = {"table": data.customers, "numeric": data.measurements, "image": data.blobs}
    x, model = rows[name.split("_")[0]](60, seed=1), vaeserve.load(request.getfixturevalue(name))
    before, *after = (model.elbo(x, samples=256, refine=n).elbo.mean() for n in (0, 1, 5, 10, 50))

    assert min(after) > before
    assert after[-1] > after[0]
