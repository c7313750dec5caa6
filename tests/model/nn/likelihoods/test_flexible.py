"""The flexible likelihood, against sums that use nothing of it but its knots."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

from tests.support.fields import field
from tests.support.models import fit_encoder, random_vae
from vaeserve_model.fields.features import Grid
from vaeserve_model.kinds import TableKind
from vaeserve_model.nn.histogram import adaptive_histogram
from vaeserve_model.nn.likelihoods import Noise
from vaeserve_model.nn.likelihoods.flexible import COMPONENTS

STEPS = {"count": 5, "real": 0.1, "zero-inflated": 0.5, "positive": 0.01, "integer": 1}


@pytest.fixture(scope="module")
def x():
    random = np.random.default_rng(0)
    size = random.normal(size=400)
    columns = [
        5 * random.poisson(np.exp(size)),
        (20 + 4 * size + random.normal(size=400)).round(1),
        (size > 0) * (2 * np.exp(1 + size)).round() / 2,
        np.exp(size + random.normal(size=400)).round(2) + 0.01,
        np.where(size > 0, 40, random.integers(0, 80, 400)),
    ]
    return np.column_stack(columns)


@pytest.fixture(scope="module")
def vae(x):
    columns = [
        field(name=kind, type=kind, grid=Grid(low=values.min(), high=values.max(), step=step))
        for (kind, step), values in zip(STEPS.items(), x.T, strict=True)
    ]
    vae = random_vae(TableKind(columns=columns), x, latent=1, hidden=8)
    return fit_encoder(vae, x, steps=100).requires_grad_(False)


def exact_evidence(vae, x):
    z, dz = np.linspace(-7, 7, 1401, retstep=True)
    [block] = vae.likelihood.blocks
    weight, centre, scale = (
        p.double().numpy() for p in block.split(vae.decode(torch.tensor(z[:, None]).float()))
    )
    log_joint = stats.norm.logpdf(z) + np.zeros((len(x), 1))
    edges, scores = (t.reshape(len(STEPS), -1).numpy() for t in (block.warp.edge, block.warp.score))
    for place, (kind, step) in enumerate(STEPS.items()):
        knots = (
            np.r_[edges[place], block.warp.high[place]],
            np.r_[scores[place], block.warp.highest[place]],
        )
        lower, upper = (np.interp(x[:, place] + side * step / 2, *knots) for side in (-1, 1))
        logistic = stats.logistic(centre[..., place], scale[..., place])
        masses = logistic.cdf(upper[:, None, None]) - logistic.cdf(lower[:, None, None])
        mass = (weight[..., place] * masses).sum(2)
        is_probability = (kind == "zero-inflated") & (x[:, [place]] == 0)
        log_joint += np.log(mass / np.where(is_probability, 1, step))
    return logsumexp(log_joint, 1) + np.log(dz)


def test_the_elbo_lies_below_the_evidence_and_the_weighted_bound_reaches_it(vae, x):
    torch.manual_seed(0)
    terms, evidence = vae(torch.tensor(x[:12]), torch.randn(4000, 1)), exact_evidence(vae, x[:12])
    assert (terms.elbo().numpy() < evidence + 0.01).all()
    assert_allclose(terms.iwae(), evidence, atol=0.03)


def test_its_parameters_are_the_moments_that_their_names_say(vae):
    torch.manual_seed(0)
    [block], draws = vae.likelihood.blocks, 200_000
    raw = -torch.ones(1, 3 * COMPONENTS * len(STEPS)) / 4
    drawn = block.sample(raw.expand(draws, -1), Noise(torch.randn(draws, 5), torch.rand(draws, 5)))
    drawn = drawn.clamp(block.warp.low, block.warp.high)
    said = {name: values[0].tolist() for name, values in block.describe(raw).items()}
    assert said.keys() == {"mean", "scale", "probability_of_zero"}
    assert said["mean"] == pytest.approx(drawn.mean(0).tolist(), rel=0.08)
    assert said["scale"] == pytest.approx(drawn.std(0).tolist(), rel=0.2)  # for the long tail
    assert said["probability_of_zero"] == pytest.approx(
        [(drawn[:, 2].abs() <= 0.25).float().mean().item()], abs=0.005
    )


def test_a_frequent_value_gets_a_bin_of_its_own_and_a_smooth_column_few_bins():
    smooth = np.random.default_rng(0).normal(size=2000).round(3)
    assert 5 <= len(adaptive_histogram(smooth, 0.001).counts) <= 20
    spiked = adaptive_histogram(np.r_[smooth, np.full(100, 0.5)], 0.001)
    place = spiked.edges.searchsorted(0.5)
    assert_allclose(spiked.edges[place - 1 : place + 1], [0.4995, 0.5005])
    assert spiked.counts.sum() == 2100
