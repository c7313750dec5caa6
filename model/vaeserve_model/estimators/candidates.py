"""Weighted completions of rows, by self-normalised importance sampling.

They tend to p(the missing cells | the known ones) as their number grows, for cells that are
missing at random (Mattei and Frellsen, 2019). Each row has draws of its own: shared ones would
make every row wrong in the same way.
"""

import math
from collections.abc import Sequence

import numpy as np

from vaeserve_model.rules.keeping import Keeper
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.draws import balanced_noise
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

Streams = Sequence[np.random.RandomState]  # one for each row


def candidates(
    runtime: Runtime, rows: Array, streams: Streams, count: int, temperature: float = 1.0
) -> Steps:
    """At least `count` for each row: `x` [rows, count, columns], `z` and `log_weight`."""
    group = runtime.sessions["impute"].row_shapes["normals"][0]  # what the graph gives for a row
    groups, features = math.ceil(count / group), runtime.feature_map.features(rows)
    count, width = groups * group, features.shape[1]
    noise = [balanced_noise(random, count, runtime.latent_dim, width) for random in streams]
    normals, uniforms = (
        np.stack(parts).reshape(len(rows) * groups, group, -1) for parts in zip(*noise, strict=True)
    )
    x, scale = features.repeat(groups, 0), np.array([temperature], np.float32)

    def run(some: slice) -> Fields:
        return runtime.run(
            "impute", x=x[some], normals=normals[some], uniforms=uniforms[some], temperature=scale
        )

    made = yield from runtime.in_chunks(len(x), group, run)
    known = rows.repeat(count, 0)
    cells = runtime.modelled.codec.tidy(
        runtime.feature_map.rows(made["candidates"].reshape(-1, width), known)
    )
    return {
        "x": np.where(np.isnan(known), cells, known).reshape(len(rows), count, -1),
        "z": made["latents"].reshape(len(rows), count, -1),
        "log_weight": made["log_weight"].reshape(len(rows), count).astype(np.float64),
    }


def weights_of(log_weight: Array) -> Array:
    weights: Array = np.exp(log_weight - log_weight.max(1, keepdims=True))
    weights /= weights.sum(1, keepdims=True)
    return weights


def keeping_rules(
    keeper: Keeper, rows: Array, streams: Streams, made: Fields, are_gaps: bool = True
) -> Fields:
    """The candidates, solved. Only those of a row that have its fewest `faults` keep a weight.

    `any_weight` is the logarithm of the weight that each would have had regardless.
    """
    shape = made["log_weight"].shape
    known = ~np.isnan(rows).repeat(shape[1], 0)
    chance = np.concatenate([random.random_sample(shape[1]) for random in streams])
    solved = keeper.solve(made["x"].reshape(known.shape), known, chance)
    faults = keeper.faults(solved, known, are_gaps).reshape(shape)
    log_weight = made["log_weight"] + solved.log_fit.reshape(shape)
    return made | {
        "x": solved.x.reshape(*shape, -1),
        "log_weight": np.where(faults > faults.min(1, keepdims=True), -np.inf, log_weight),
        "any_weight": log_weight,
        "faults": faults,
        "strays": solved.strays.reshape(*shape, solved.strays.shape[1]),
    }


def picked(made: Fields, streams: Streams, *beside: str) -> Fields:
    """One of each row's candidates, by its weight: its `x`, and the fields named `beside`."""
    totals = weights_of(made["log_weight"]).cumsum(1)
    chance = np.array([[random.random_sample()] for random in streams])
    places = np.arange(len(totals)), (totals[:, :-1] < chance).sum(1)
    # Weights that are not numbers would still pick the first candidate.
    x = np.where(np.isfinite(totals[:, -1:]), made["x"][places], np.nan)
    return {"x": x} | {name: made[name][places] for name in beside}


def completions(
    runtime: Runtime, rows: Array, streams: Streams, count: int, temperature: float = 1.0
) -> Steps:
    """One random completion of each row, `x`, and its `z`, with no regard to rules."""
    return picked((yield from candidates(runtime, rows, streams, count, temperature)), streams, "z")


def chunk_cost(count: int) -> int:
    """The draws by which to size a chunk of rows. `candidates` cuts it finer for the graph."""
    return math.ceil(count / 16)
