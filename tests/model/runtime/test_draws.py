import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from vaeserve_model.runtime.draws import SampleNoise, error_factor, even_draws, stream


def sets_of(count, latent, repeats):
    random = stream(0)
    return np.array([even_draws(count, np.arange(latent), random) for _ in range(repeats)], float)


@pytest.mark.parametrize(("count", "latent"), [(1, 2), (2, 3), (3, 5), (16, 4)])
def test_each_draw_alone_is_standard_normal(count, latent):
    sets = sets_of(count, latent, 2000)
    for eps in (sets[:, 0], sets[:, -1]):
        assert all(stats.kstest(column, "norm").pvalue > 1e-3 for column in eps.T)
        assert stats.kstest((eps**2).sum(1), stats.chi2(latent).cdf).pvalue > 1e-3
        assert_allclose(np.cov(eps.T), np.eye(latent), atol=0.12)


@pytest.mark.parametrize("latent", [8, 32])
@pytest.mark.parametrize(("count", "gain"), [(16, 3), (64, 5)])
def test_averages_vary_less_than_over_independent_draws(count, latent, gain):
    random = np.random.default_rng(0)
    weights = random.normal(size=(latent, 50)) * 0.6 * 0.9 ** np.arange(latent)[:, None]
    bias, x = random.normal(size=50), random.random(50) < 0.5

    def variance(eps):
        logits = eps @ weights / 2 + bias
        return (x * logits - np.logaddexp(0, logits)).sum(2).mean(1).var()

    even = sets_of(count, latent, 200)
    assert variance(random.normal(size=even.shape)) > gain * variance(even)


def test_draws_of_one_length_have_exact_moments_in_the_latents_that_matter():
    order = np.random.default_rng(0).permutation(20)
    eps = even_draws(16, order, stream(0), one_length=True)
    assert_allclose(eps.mean(0), 0, atol=1e-6)
    assert_allclose(np.cov(eps[:, order[:15]].T, bias=True), np.eye(15), atol=1e-6)


def test_two_error_bars_are_at_least_students_interval():
    counts = np.array([*range(2, 100), 1000, 10_000])
    needed = stats.t.ppf(0.975, counts - 1) / np.sqrt(counts - 1)
    ratio = np.array([2 * error_factor(count) for count in counts]) / needed
    assert 1 <= ratio.min() <= ratio.max() < 1.3


@given(cuts=st.lists(st.integers(1, 9), min_size=1, max_size=5), offset=st.integers(0, 20))
def test_sample_noise_does_not_depend_on_how_it_is_cut(cuts, offset):
    class ShortBlocks(SampleNoise):
        BLOCK_VALUES = 12

    whole, noise = ShortBlocks(5, 0, 2, 3).take(offset + sum(cuts)), ShortBlocks(5, offset, 2, 3)
    for side, pieces in zip(whole, zip(*map(noise.take, cuts), strict=True), strict=True):
        assert_array_equal(np.concatenate(pieces), side[offset:])
        assert len(np.unique(side, axis=0)) == len(side)


def test_sample_noise_is_independent_normal_and_uniform():
    normal, uniform = SampleNoise(0, 2**53, 1, 2).take(5000)
    assert stats.kstest(normal.ravel(), "norm").pvalue > 1e-3
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 1e-3
    assert_allclose(np.corrcoef(np.hstack([normal, uniform]).T), np.eye(6), atol=0.06)
