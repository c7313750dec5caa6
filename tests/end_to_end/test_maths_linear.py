"""A linear Gaussian model, where every figure that the service gives has a closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import data
from tests.support.exact import (
    LinearGaussian,
    ask,
    assert_unbiased_and_covered,
    best_ppca,
    gaussian_kl,
    posterior,
)
from tests.support.models import fit_encoder, random_vae, saved, schema_of
from tests.support.servers import serving, serving_in_thread

UNITS = np.array([1, 2, 0.5, 3, 1, 1.5])
X = data.measurements(200) * UNITS + [0, -40, 7, 1e3, 0, 1]
ROWS = X[:12]


@pytest.fixture(scope="module", params=["unit-gaussian", "gaussian"])
def likelihood(request):
    return request.param


@pytest.fixture(scope="module", params=["diagonal", "full"])
def bundle(request, likelihood, tmp_path_factory):
    schema = schema_of(X, likelihood)
    vae = fit_encoder(random_vae(schema, X, 3, request.param), X, steps=40)
    return saved(vae, schema, X, tmp_path_factory.mktemp("linear") / "model")


@pytest.fixture(scope="module")
def http(bundle):
    with serving_in_thread(bundle) as (http, _):
        yield http


@pytest.fixture(scope="module")
def exact(http):
    return LinearGaussian(http)


def test_every_term_has_its_closed_form(http, exact, likelihood):
    q = posterior(http, ROWS)
    scores = ask(http, "/elbo", x=ROWS, samples=10_000, per_feature=True)

    assert np.allclose(exact.noise, 1) == (likelihood == "unit-gaussian")
    assert_allclose(scores["kl"], exact.kl(*q), rtol=1e-5, atol=1e-5)
    assert_allclose(scores["per_feature"], exact.reconstruction(ROWS, *q), atol=5e-3)
    assert_allclose(scores["per_feature"].sum(1), scores["reconstruction"], rtol=1e-5)
    assert_allclose(scores["elbo"], exact.elbo(ROWS, *q), atol=5e-3)


def test_log_var_is_the_diagonal_of_sigma(http):
    diagonal = posterior(http, ROWS)[1].diagonal(axis1=1, axis2=2)
    assert_allclose(ask(http, "/encode", x=ROWS)["log_var"], np.log(diagonal), atol=1e-5)


def test_the_gap_to_the_evidence_is_the_kl_to_the_true_posterior(http, exact):
    gap = gaussian_kl(*posterior(http, ROWS), *exact.true_posterior(ROWS))
    elbo = ask(http, "/elbo", x=ROWS, samples=10_000)["elbo"]

    assert gap.mean() > 0.05
    assert_allclose(exact.log_evidence(ROWS) - elbo, gap, atol=5e-3)


@pytest.mark.parametrize("temperature", [1, 0.5])
def test_samples_have_the_moments_of_the_model(http, exact, temperature):
    drawn = ask(http, "/sample", n=20_000, seed=1, temperature=temperature)
    covariance = temperature**2 * exact.weights @ exact.weights.T + np.diag(exact.noise**2)
    white = np.linalg.solve(np.linalg.cholesky(covariance), (drawn["x"] - exact.bias).T)

    assert_allclose(white.mean(1), 0, atol=0.03)
    assert_allclose(np.cov(white), np.eye(6), atol=0.04)
    assert_allclose(np.cov(drawn["z"].T) / temperature**2, np.eye(3), atol=0.04)


def test_a_sampled_mean_is_its_z_decoded(http, exact):
    drawn = ask(http, "/sample", n=5, seed=1, mean=True)
    assert_allclose(drawn["x"], drawn["z"] @ exact.weights.T + exact.bias, atol=1e-4)


@pytest.mark.parametrize("samples", [2, 4, 16, 64])
def test_the_estimate_is_unbiased_and_its_error_bar_covers(http, exact, samples):
    assert_unbiased_and_covered(http, exact, ROWS, samples, seeds=150)


def test_one_draw_has_no_error_bar(http):
    assert "std_error" not in ask(http, "/elbo", x=ROWS, samples=1)


@pytest.mark.parametrize("options", [{}, {"samples": 3, "seed": 7, "explain": True}, {"refine": 4}])
def test_a_row_scores_the_same_in_any_company(http, options):
    alone = ask(http, "/elbo", x=X[:1], **options)
    for batch, place in ((X[:2], 0), (X[::-1], -1), (np.tile(X, (20, 1)), 3800)):
        together = ask(http, "/elbo", x=batch, **options)
        for name in alone.keys() - {"columns", "reason"}:
            assert_allclose(together[name][place], alone[name][0], rtol=1e-5, atol=1e-5)


def test_a_row_scores_the_same_after_a_restart(numeric_bundle):
    body = {"x": data.measurements(5).tolist(), "refine": 2}
    with serving_in_thread(numeric_bundle) as (http, _), serving(numeric_bundle) as other:
        assert other.http.post("/elbo", json=body).json() == http.post("/elbo", json=body).json()


def test_rescaling_columns_shifts_scores_by_the_log_jacobian(trained):
    scales, scores = np.array([1e6, 1, 1, 1e-3, 1, 1]), []
    options = {"likelihood": "gaussian", "prior": "normal", "epochs": 5}
    for name, x in (("plain-units", X), ("other-units", X * scales)):
        with serving_in_thread(trained(name, x, **options)) as (http, _):
            scores.append(ask(http, "/elbo", x=x[:12], per_feature=True))
    plain, rescaled = scores

    for name in ("elbo", "log_likelihood"):
        assert_allclose(rescaled[name], plain[name] - np.log(scales).sum(), atol=1e-3)
    assert_allclose(rescaled["per_feature"], plain["per_feature"] - np.log(scales), atol=1e-3)


def test_training_reaches_probabilistic_pca(trained, likelihood):
    random = np.random.default_rng(0)
    x = 5 + random.normal(size=(2000, 2)) @ random.normal(0, 2, (2, 6))
    x += random.normal(size=x.shape)
    options = {"architecture": "linear", "likelihood": likelihood, "latent_dim": 2}
    options |= {"epochs": 150, "batch_size": 800, "learning_rate": 0.05}
    with serving_in_thread(trained(f"ppca-{likelihood}", x, **options)) as (http, _):
        elbo = LinearGaussian(http).elbo(x, *posterior(http, x)).mean()
        served = ask(http, "/elbo", x=x, samples=256)["elbo"].mean()

    assert served == pytest.approx(elbo, abs=0.01)
    assert elbo == pytest.approx(best_ppca(x, 2), abs=0.1)
