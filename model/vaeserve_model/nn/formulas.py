"""Densities as pure functions, in forms that stay finite after export to ONNX.

`logsigmoid`, `log1p` and `expm1` export to naive formulas that overflow; `softplus` does not.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import softplus

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


def normal_log_density(residual: Tensor, scale: Tensor, log_unit: Tensor) -> Tensor:
    """ln N(residual; 0, scale²), for a variable that was divided by exp(`log_unit`)."""
    return residual.square() * (-0.5 / scale.square()) - (scale.log() + log_unit + HALF_LOG_2PI)


def standard_log_density(z: Tensor) -> Tensor:
    """ln N(z; 0, I), over the last axis."""
    return -0.5 * z.square().sum(-1) - z.shape[-1] * HALF_LOG_2PI


def log_one_minus_exp(width: Tensor) -> Tensor:
    """ln(1 - exp(-width)) for a positive width, by its series where the subtraction cancels."""
    series = width.log() - width * (0.5 - width / 24)
    return torch.where(width < 0.2, series, (1 - (-width.clamp(min=0.2)).exp()).log())


def logistic_log_mass(
    lower: Tensor, width: Tensor, open_below: Tensor, open_above: Tensor | None = None
) -> Tensor:
    """ln P(lower < t < lower + width) for a standard logistic t. An open end has no limit.

    s(b) - s(a) = s(b) s(-a) (1 - exp(a - b)) for the sigmoid s, so no tail underflows.
    """
    closed_below = 1 - open_below.float()
    above = softplus(-width - lower)
    closed = closed_below
    if open_above is not None:
        above = above * (1 - open_above.float())
        closed = closed - open_above.float()
    return closed * log_one_minus_exp(width) - closed_below * softplus(lower) - above


def logistic_quantile(uniform: Tensor) -> Tensor:
    uniform = uniform.clamp(1e-6, 1 - 1e-6)
    return uniform.log() - (1 - uniform).log()


def logistic_nodes(count: int = 32) -> Tensor:
    """Equally likely values, [count, 1], for means that have no closed form."""
    return logistic_quantile((torch.arange(count) + 0.5) / count).unsqueeze(-1)
