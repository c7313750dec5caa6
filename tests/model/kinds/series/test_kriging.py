"""The conditioning behind a series' fills, against a dense Gaussian that is built another way."""

import numpy as np
import pytest
from scipy.integrate import trapezoid

from vaeserve_model.kinds.series.courses import Fills, Prior
from vaeserve_model.kinds.series.fills.kriging import Layout, conditioned
from vaeserve_model.kinds.series.fills.paths import Dice, unit_errors
from vaeserve_model.kinds.series.kernels import KERNELS, Kernel

ANCHORS = np.array([0, -1, -2, -3.5, -9, -30, 13, 14, 16, 21, 60])
TARGETS = np.array([1, 2, 6.5, 12])
TIMES, COUNT = np.r_[ANCHORS, TARGETS], len(ANCHORS)
LEVEL = 1e7  # the variance of a level of which nothing is known


def covariance(kernel):
    """By the textbook's formulas, with a random walk that starts long before."""
    apart = np.abs(TIMES[:, None] - TIMES) / kernel.span
    walk = 2 * kernel.walk * np.minimum.outer(TIMES + 100, TIMES + 100)
    forgetting = (kernel.rough + kernel.smooth * (1 + apart)) * np.exp(-apart)
    return kernel.noise * np.eye(len(TIMES)) + walk + forgetting


def given_anchors(joint, values):
    weights = np.linalg.solve(joint[:COUNT, :COUNT], joint[:COUNT, COUNT:]).T
    return weights @ values, joint[COUNT:, COUNT:] - weights @ joint[:COUNT, COUNT:]


@pytest.mark.parametrize("lacking", [0, 3])
def test_the_posterior_is_that_of_a_mixture_of_dense_gaussians(lacking):
    random, kernels = np.random.default_rng(0), [KERNELS[i] for i in (0, 2, 4, 6)]
    hints, gains, leeways = random.normal(size=(len(TIMES), 2)), [1, -0.5], np.array([0.3, 2])
    values = 50 + hints[:COUNT] @ [1.2, 1] + np.sin(ANCHORS / 5) + random.normal(0, 0.3, COUNT)
    prior = Prior(gains=gains, leeways=leeways, chances=[1, 2, 3, 4], scales=[1] * 4)
    layout = Layout(kernels, np.r_[ANCHORS, [np.nan] * lacking][None], TARGETS[None])
    padded = np.insert(hints, [COUNT] * lacking, 99, 0)
    found = conditioned(layout, np.r_[values, [-99] * lacking][None], padded[None], prior, Fills())

    usual, means, variances, chances = 50 + hints @ gains, [], [], []
    for kernel, scale, chance in zip(kernels, found.scales[0], prior.chances, strict=True):
        joint = scale * covariance(kernel) + (hints * leeways**2) @ hints.T + LEVEL
        mean, left = given_anchors(joint, values - usual[:COUNT])
        means.append(usual[COUNT:] + mean)
        variances.append(left.diagonal())
        root = np.linalg.cholesky(joint[:COUNT, :COUNT])
        white = np.linalg.solve(root, values - usual[:COUNT])
        density = -white @ white / 2 - np.log(root.diagonal()).sum()
        chances.append(chance * np.exp(Fills().evidence * density))
    chances = np.array(chances) / sum(chances)
    mean = chances @ means
    np.testing.assert_allclose(found.chances[0], chances, atol=1e-4)
    np.testing.assert_allclose(found.mean[0], mean, atol=1e-4)
    variance = chances @ (variances + np.square(means - mean))
    np.testing.assert_allclose(found.spread[0] ** 2, variance, rtol=1e-3)


def test_a_random_walk_is_filled_by_the_straight_line():
    [[weights]] = Layout(KERNELS[:1], ANCHORS[None], TARGETS[None]).weights
    np.testing.assert_allclose(weights, np.outer(TARGETS / 13, ANCHORS == 13), atol=1e-6)


def test_the_spectrum_is_that_of_the_variogram():
    kernel = Kernel(walk=0.2, rough=0.7, smooth=1.5, span=6)
    frequencies = np.geomspace(1e-6, 1e5, 10**5)
    integral = trapezoid(kernel.spectrum(frequencies) * (1 - np.cos(4 * frequencies)), frequencies)
    assert integral == pytest.approx(kernel.variogram(np.array(4.0)), 1e-4)


@pytest.mark.parametrize("place", [0, 3, 5, 7])
def test_draws_hang_together_as_the_posterior_does(place):
    layout, names = Layout(KERNELS, ANCHORS[None], TARGETS[None]), np.arange(5, dtype=np.uint64)
    edges, dice = np.geomspace(1e-4, np.pi, 65), Dice(0, 1, range(3000))
    parts = unit_errors(
        layout, KERNELS, np.array([place]), edges, dice, (names[:1], names[None, 1:])
    )
    [errors] = np.dstack([scores for _, scores in parts])
    _, exact = given_anchors(covariance(KERNELS[place]) + LEVEL, np.zeros(COUNT))
    spreads = exact.diagonal() ** 0.5
    np.testing.assert_allclose(np.cov(errors), exact / np.outer(spreads, spreads), atol=0.1)
