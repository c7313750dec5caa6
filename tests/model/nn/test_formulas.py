import numpy as np
import torch
from numpy.testing import assert_allclose
from scipy.stats import logistic

from vaeserve_model.nn.formulas import logistic_mass


def grid(*axes):
    return (torch.tensor(a.ravel(), dtype=torch.float32) for a in np.meshgrid(*axes))


def test_logistic_mass_in_float32_is_scipys_in_float64():
    start, width, scale = grid(np.linspace(-30, 30, 41), [1e-6, 1e-3, 0.3, 9], [0.003, 1, 40])
    lower, width = start * scale, width * scale
    a, w, s = (values.double().numpy() for values in (lower, width, scale))
    a = np.minimum(a, -a - w)  # the same mass by symmetry, on the side where nothing cancels
    exact = logistic.cdf(a + w, scale=s) - logistic.cdf(a, scale=s)
    assert_allclose(logistic_mass(lower, width, scale), exact, rtol=2e-5)


def test_its_logarithm_and_gradient_are_finite_far_out():
    inputs = [v.requires_grad_() for v in grid([-1e9, -200, 200, 1e9], [1e-9, 1, 1e3], [0.003, 40])]
    log_mass = logistic_mass(*inputs).log()
    assert log_mass.isfinite().all()
    assert (log_mass <= 0).all()
    assert all(slope.isfinite().all() for slope in torch.autograd.grad(log_mass.sum(), inputs))
