"""Densities as pure functions, in forms that stay finite after export to ONNX.

`logsigmoid`, `log1p` and `expm1` export to naive formulas that overflow; `softplus` does not.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, softplus

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
BELL = 8 / math.pi
LARGEST_EXPONENT = 40.0


def normal_log_density(residual: Tensor, scale: Tensor, log_unit: Tensor) -> Tensor:
    """ln N(residual; 0, scale²), for a variable that was divided by exp(`log_unit`)."""
    return residual.square() * (-0.5 / scale.square()) - (scale.log() + log_unit + HALF_LOG_2PI)


def standard_log_density(z: Tensor) -> Tensor:
    """ln N(z; 0, I), over the last axis."""
    # A traced size is computed on the CPU, and the copy to the GPU would rule out CUDA graphs.
    return -0.5 * z.square().sum(-1) - int(z.shape[-1]) * HALF_LOG_2PI


def log_one_minus_exp(width: Tensor) -> Tensor:
    """ln(1 - exp(-width)) for a positive width, by its series where the subtraction cancels."""
    series = width.log() - width * (0.5 - width / 24)
    return torch.where(width < 0.2, series, (1 - (-width.clamp(min=0.2)).exp()).log())


def logistic_log_mass(
    lower: Tensor, width: Tensor, open_below: Tensor | None, open_above: Tensor | None = None
) -> Tensor:
    """ln P(lower < t < lower + width) for a standard logistic t. An open end has no limit.

    s(b) - s(a) = s(b) s(-a) (1 - exp(a - b)) for the sigmoid s, so no tail underflows.
    """
    terms = [log_one_minus_exp(width), -softplus(lower), -softplus(-width - lower)]
    for end, opened in ((1, open_below), (2, open_above)):
        if opened is not None:
            closed = 1 - opened.float()
            terms[0], terms[end] = closed * terms[0], closed * terms[end]
    return terms[0] + terms[1] + terms[2]


def bounded(x: Tensor, limit: float) -> Tensor:
    """x clamped to ±`limit`. The gradient of `hardtanh` is several times as quick as `clamp`'s."""
    return hardtanh(x, -limit, limit)


def bounded_exp(x: Tensor) -> Tensor:
    """exp(x), kept so far inside float32's range that a few of them can be multiplied."""
    return bounded(x, LARGEST_EXPONENT).exp()


def logistic_mass(lower: Tensor, width: Tensor, scale: Tensor) -> Tensor:
    """P(lower < t < lower + width) for a logistic t of that scale, centred on 0.

    It is the product in `logistic_log_mass`, with 1 - exp(-w) as 2 tanh(w / 2) / (1 + tanh(w / 2)),
    so nothing cancels. More than 40 scales out, the density stays at exp(-40) and never reaches 0.
    Over all the scores that a float64 can have, that adds less than 1e-11 to the total mass.
    """
    inverse = scale.reciprocal()
    tails = (1 + bounded_exp(lower * inverse)) * (1 + bounded_exp((-width - lower) * inverse))
    slope = (width / 2 * inverse).tanh()
    return slope / (tails * (0.5 + 0.5 * slope))


def logistic_quantile(uniform: Tensor) -> Tensor:
    uniform = uniform.clamp(1e-6, 1 - 1e-6)
    return uniform.log() - (1 - uniform).log()


def bell_log_mass(lower: Tensor, width: Tensor, open_below: Tensor | None) -> Tensor:
    """The same for a bell-shaped t, whose CDF is sigmoid(t sqrt(8 / pi + t² / 4)).

    That is within 0.001 of the normal CDF and has its tails, while differences of the normal CDF
    itself underflow a few standard deviations out.
    """
    upper = lower + width
    root_lower, root_upper = ((BELL + t.square() / 4).sqrt() for t in (lower, upper))
    slope = root_upper + lower * (lower + upper) / (4 * (root_lower + root_upper))
    return logistic_log_mass(lower * root_lower, width * slope, open_below)


def bell_quantile(uniform: Tensor) -> Tensor:
    logit = logistic_quantile(uniform)
    return logit * (2 / (BELL + (BELL**2 + logit.square()).sqrt())).sqrt()
