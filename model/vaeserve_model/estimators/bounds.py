"""The ELBO (Kingma and Welling, 2014) and the importance-weighted bound (Burda et al., 2016).

In expectation both lie below ln p(x), for any q that was chosen without seeing the draws.
"""

import math

import numpy as np

from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.draws import error_factor
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields, surely_finite

# The worst score. Most of float32's range is spare, so subtracting two scores cannot overflow.
LOWEST = -1e38
_WORST = {"kl": -LOWEST, "std_error": -LOWEST, "log_effective_samples": 0.0}


def bounds(runtime: Runtime, x: Array, eps: Array, q: Fields | None = None) -> Steps:
    """The bounds for one chunk of features, under the encoder's q or the one given."""
    graph, inputs = ("score", {"x": x}) if q is None else ("rescore", {"x": x, **q})
    return estimates((yield from over_draws(runtime, graph, inputs, eps)), len(eps))


def over_draws(runtime: Runtime, graph: str, inputs: Fields, eps: Array) -> Steps:
    """A graph's statistics over all the draws, which may take several runs."""
    session, size, count = runtime.sessions[graph], runtime.chunk_draws, len(eps)
    total = session.run({**inputs, "eps": eps[:size]})
    for done in range(size, count, size):
        yield
        part = eps[done : done + size]
        total = _merge(total, session.run({**inputs, "eps": part}), len(part) / (done + len(part)))
    if count > size:
        total = {name: values.astype(np.float32) for name, values in total.items()}
    return total


def estimates(total: Fields, count: int) -> Fields:
    """The fields of a reply, from a graph's statistics over `count` draws."""
    reconstruction, kl = total["reconstruction"], total["kl"]
    fields = {"elbo": reconstruction - kl, "reconstruction": reconstruction, "kl": kl}
    if count > 1:
        fields["std_error"] = np.sqrt(total["variance"]) * error_factor(count)
    fields["log_likelihood"] = total["log_weight_sum"] - math.log(count)
    if "per_feature" in total:
        fields["per_feature"] = total["per_feature"]
    fields["log_effective_samples"] = 2 * total["log_weight_sum"] - total["log_squared_weight_sum"]
    if total["log_weight_sum"].ndim == 2:  # each patch of a picture has a bound of its own
        fields["log_likelihood"] = fields["log_likelihood"].sum(1)
        fields["log_effective_samples"] = fields["log_effective_samples"].mean(1)
    if not surely_finite(fields):
        fields = {
            name: saturated(values, _WORST.get(name, LOWEST)) for name, values in fields.items()
        }
    return fields


def saturated(values: Array, instead: float) -> Array:
    """A row so far out that float32 overflows has the worst score, and fails no other row."""
    return np.where(np.isfinite(values), values, np.float32(instead))


def _merge(first: Fields, second: Fields, share: float) -> Fields:
    """The statistics of two sets of draws together; the second has `share` of them."""
    first = {name: values.astype(np.float64) for name, values in first.items()}
    merged = {
        name: np.logaddexp(values, second[name])
        if name.startswith("log_")
        else values + share * (second[name] - values)
        for name, values in first.items()
    }
    gap = (second["reconstruction"] - second["kl"]) - (first["reconstruction"] - first["kl"])
    merged["variance"] += share * (1 - share) * gap**2
    return merged
