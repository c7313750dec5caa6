"""Exact answers in float64, from nothing but what a server says. No code of the product is used."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax


def ask(http, route, **body):
    """The reply's fields as arrays. NaN in a row is sent as a missing cell."""
    for name in body.keys() & {"x", "z"}:
        body[name] = np.where(np.isnan(body[name]), None, body[name]).tolist()
    reply = http.get(route, params=body) if route == "/sample" else http.post(route, json=body)
    assert reply.status_code == 200, reply.text
    fields = reply.json()
    return {
        name: np.array(value) for name, value in (fields.pop("parameters", {}) | fields).items()
    }


def assert_unbiased_and_covered(http, exact, x, samples, seeds):
    """Over seeds, `elbo` averages to the exact value, and ± 2 `std_error` mostly holds it."""
    replies = [ask(http, "/elbo", x=x, samples=samples, seed=seed) for seed in range(seeds)]
    errors = np.array([r["elbo"] for r in replies]) - exact.elbo(x, *posterior(http, x))
    covered = np.abs(errors) <= 2 * np.array([r["std_error"] for r in replies])

    assert (np.abs(errors.mean(0)) < 4 * errors.std(0) / len(errors) ** 0.5).all()
    assert covered.mean() >= 0.9


def posterior(http, x, **options):
    """Each row's mean and Sigma."""
    q = ask(http, "/encode", x=x, **options)
    if "scale_tril" in q:
        return q["mean"], q["scale_tril"] @ q["scale_tril"].transpose(0, 2, 1)
    return q["mean"], np.exp(q["log_var"])[:, None] * np.eye(q["mean"].shape[1])


def gaussian_kl(mean, covariance, other_mean, other_covariance):
    precision, shift = np.linalg.inv(other_covariance), mean - other_mean
    ratio = precision @ covariance
    distance = np.einsum("ni,ij,nj->n", shift, precision, shift)
    trace = np.trace(ratio, axis1=-2, axis2=-1)
    return (trace + distance - len(precision) - np.linalg.slogdet(ratio)[1]) / 2


class LinearGaussian:
    """z ~ N(0, I), x ~ N(W z + b, diag(noise²))"""

    def __init__(self, http):
        self.latent = latent = http.get("/model").json()["latent_dim"]
        corners = ask(http, "/decode", z=np.eye(latent + 1, latent, -1), parameters=True)
        self.bias, self.noise = corners["x"][0], corners["scale"][0]
        self.weights = (corners["x"][1:] - self.bias).T
        self.covariance = self.weights @ self.weights.T + np.diag(self.noise**2)
        self.precision = np.eye(latent) + (self.weights.T / self.noise**2) @ self.weights

    def log_evidence(self, x):
        return stats.multivariate_normal(self.bias, self.covariance).logpdf(x)

    def true_posterior(self, x):
        covariance = np.linalg.inv(self.precision)
        return (x - self.bias) / self.noise**2 @ self.weights @ covariance, covariance

    def reconstruction(self, x, mean, covariance):
        """Feature by feature."""
        spread = np.einsum("di,nij,dj->nd", self.weights, covariance, self.weights)
        at_mean = stats.norm.logpdf(x, mean @ self.weights.T + self.bias, self.noise)
        return at_mean - spread / (2 * self.noise**2)

    def kl(self, mean, covariance):
        return gaussian_kl(mean, covariance, 0, np.eye(self.latent))

    def elbo(self, x, mean, covariance):
        return self.reconstruction(x, mean, covariance).sum(1) - self.kl(mean, covariance)


def best_ppca(x, latent, noise_variance=None):
    """The greatest mean log-likelihood of probabilistic PCA (Tipping and Bishop, 1999)."""
    spectrum = np.linalg.eigvalsh(np.cov(x.T, bias=True))[::-1]
    fitted = np.full(len(spectrum), noise_variance or spectrum[latent:].mean(), float)
    fitted[:latent] = np.maximum(spectrum[:latent], fitted[:latent])
    return -(np.log(2 * np.pi * fitted) + spectrum / fitted).sum() / 2


class Quadrature:
    """Any model with two latents and Gaussian columns, summed over a grid of z."""

    def __init__(self, http, log_prior, reach=7.0, points=241):
        axis, step = np.linspace(-reach, reach, points, retstep=True)
        self.z = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
        decoded = ask(http, "/decode", z=self.z, parameters=True)
        self.mean, self.noise = decoded["x"], decoded["scale"]
        self.log_prior, self.log_area = log_prior(self.z), 2 * np.log(step)

    def log_joint(self, x):
        """[rows, grid], with missing cells left out."""
        cells = stats.norm.logpdf(x[:, None], self.mean, self.noise)
        return np.nansum(cells, 2) + self.log_prior

    def log_evidence(self, x):
        return logsumexp(self.log_joint(x), 1) + self.log_area

    def elbo(self, x, mean, covariance):
        pairs = zip(mean, covariance, strict=True)
        log_q = np.array([stats.multivariate_normal(*q).logpdf(self.z) for q in pairs])
        q = np.exp(log_q + self.log_area)
        assert np.allclose(q.sum(1), 1, atol=1e-4), "the grid does not hold q"
        return (q * (self.log_joint(x) - log_q)).sum(1)

    def conditional_mean(self, x):
        return np.exp(self.log_joint(x) + self.log_area - self.log_evidence(x)[:, None]) @ self.mean

    def conditional_cdf(self, row, place):
        """Of one cell, given the cells that the row has."""
        weights = softmax(self.log_joint(row[None])[0])
        heavy = weights > 1e-9
        bells = stats.norm(self.mean[heavy, place], self.noise[heavy, place])
        return lambda values: bells.cdf(values[:, None]) @ weights[heavy]
