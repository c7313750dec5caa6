"""The estimators behind the operations: bounds, refinement, imputation, surprise."""

import math

import numpy as np

from vaeserve_model.data.schema import TableSchema
from vaeserve_model.runtime.draws import error_factor, even_draws, stream
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array, Fields

REFINE_DRAWS = 16  # for each step
REFINE_STEP_SECONDS = 5e-4  # about what a step costs however few its rows
NO_WEIGHT = np.finfo(np.float32).min  # with a -inf in it, onnxruntime's log-sum-exp underflows


def bounds(runtime: Runtime, x: Array, eps: Array, q: Fields | None = None) -> Steps:
    """The bounds for one chunk of rows, under the encoder's q or the one given."""
    graph, inputs = ("score", {"x": x}) if q is None else ("rescore", {"x": x, **q})
    session, size, count = runtime.sessions[graph], runtime.chunk_draws, len(eps)
    total = session.run({**inputs, "eps": eps[:size]})
    for done in range(size, count, size):
        yield
        part = eps[done : done + size]
        total = _merge(total, session.run({**inputs, "eps": part}), len(part) / (done + len(part)))
    if count > size:
        total = {name: values.astype(np.float32) for name, values in total.items()}

    reconstruction, kl = total["reconstruction"], total["kl"]
    fields = {"elbo": reconstruction - kl, "reconstruction": reconstruction, "kl": kl}
    if count > 1:
        fields["std_error"] = np.sqrt(total["variance"]) * error_factor(count)
    fields["log_likelihood"] = total["log_weight_sum"] - math.log(count)
    fields["per_feature"] = total["per_feature"]
    fields["log_effective_samples"] = 2 * total["log_weight_sum"] - total["log_squared_weight_sum"]
    return fields


def refined(runtime: Runtime, x: Array, steps: int, seed: int) -> Steps:
    """Each row's `mean` and `scale` after `steps` steps. Their draws are never used to score."""
    q = runtime.sessions["encode"].run({"x": x})
    if not steps:
        return q
    random = stream(seed, 1)
    rate = np.ones((len(x), 1), np.float32)
    state = {**q, "heading": np.zeros_like(q["mean"]), "rate": rate}
    for step in range(steps):
        yield
        cooling = np.array([min(1, 2 * (1 - step / steps))], np.float32)
        eps = even_draws(REFINE_DRAWS, runtime.latent_order, random, one_length=True)
        moved = runtime.sessions["refine"].run({"x": x, **state, "eps": eps, "cooling": cooling})
        state = {name: moved[f"next_{name}"] for name in state}
    return {name: state[name] for name in q}


def imputation(runtime: Runtime, x: Array, eps: Array) -> Steps:
    """Every cell of one chunk of rows as the observed ones predict it."""
    session, size = runtime.sessions["impute"], runtime.chunk_draws
    state = {
        "average": np.zeros((len(x), *session.row_shapes["average"])),
        "log_weight_sum": np.full(len(x), NO_WEIGHT, np.float32),
    }
    for done in range(0, len(eps), size):
        if done:
            yield
        moved = session.run({"x": x, **state, "eps": eps[done : done + size]})
        state = {name: moved[f"next_{name}"] for name in state}
    # Weights that are not numbers would still elect a likeliest category.
    weighed = state["log_weight_sum"][:, None] > NO_WEIGHT
    return {"filled": np.where(weighed, moved["filled"], np.nan)}


def improbability(runtime: Runtime, x: Array, eps: Array) -> Steps:
    """-ln p(cell | the rest of its row) = ln p(the rest) - ln p(row), for every cell of a table.

    A bound on each side is far steadier than averaging a narrow p(cell | z) over draws of z.
    """
    variants = x.shape[1] + 1  # each cell hidden in turn, and then none

    def score(chunk: slice) -> Steps:
        row, hidden = np.divmod(np.arange(chunk.start, chunk.stop), variants)
        masked = np.where(np.arange(x.shape[1]) == hidden[:, None], np.nan, x[row])
        return {"score": (yield from bounds(runtime, masked, eps))["log_likelihood"]}

    scores = (yield from runtime.in_chunks(len(x) * variants, len(eps), score))["score"]
    scores = scores.reshape(len(x), variants)
    return {"surprise": scores[:, :-1] - scores[:, -1:]}


def has_usual_surprise(runtime: Runtime, x: Array) -> Array:
    """Cells whose improbability depends on units: a gap has none, and a zero's is a chance."""
    applies: Array = ~np.isnan(x)
    if isinstance(runtime.schema, TableSchema):
        hurdle = np.array([column.type == "zero-inflated" for column in runtime.schema.columns])
        applies &= ~(hurdle & (x == 0))
    return applies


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
