"""Fills for missing cells: the one best value for each, or random ones. Both keep the rules."""

import zlib

import numpy as np

from vaeserve_model.estimators.candidates import (
    Streams,
    candidates,
    chunk_cost,
    keeping_rules,
    picked,
    weights_of,
)
from vaeserve_model.rules.keeping import Keeper
from vaeserve_model.rules.keeping.forcing import forced
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

MOST_FLATTENINGS = 20


def best_fills(runtime: Runtime, rows: Array, count: int, seed: int) -> Steps:
    """From `count` candidates for each row."""
    cost = chunk_cost(max(count, runtime.estimation.fewest_candidates))
    return runtime.in_chunks(len(rows), cost, lambda some: _fill(runtime, rows[some], count, seed))


def random_fills(runtime: Runtime, rows: Array, streams: Streams, count: int) -> Steps:
    """One for each row, picked from `count` candidates."""
    filled = picked((yield from _candidates(runtime, rows, streams, count)), streams)
    if keeper := runtime.modelled.keeper:
        filled["x"] = forced(keeper, filled["x"], ~np.isnan(rows))
    return filled


def _candidates(runtime: Runtime, rows: Array, streams: Streams, count: int) -> Steps:
    if not (keeper := runtime.modelled.keeper):
        return (yield from candidates(runtime, rows, streams, count))
    # A cell that a rule determines tells as much about the others as a known one.
    made = yield from candidates(runtime, keeper.determined(rows).x, streams, count)
    return keeping_rules(keeper, rows, streams, made)


def _fill(runtime: Runtime, rows: Array, count: int, seed: int) -> Steps:
    """A row's draws follow from its cells, so its fill is the same in any batch."""
    filled, gaps = rows.copy(), np.isnan(rows)
    cells = np.where(gaps, np.inf, rows + 0.0).astype(np.float32)  # one spelling of each value
    streams = [stream(seed, 4, zlib.crc32(row.tobytes())) for row in cells]
    made = yield from _candidates(runtime, rows, streams, count)
    weights = _flattened(made["log_weight"], runtime.estimation.fewest_effective)
    for place in np.flatnonzero(gaps.any(0)).tolist():
        own = gaps[:, place]
        values = made["x"][own, :, place]
        order = values.argsort(1)
        values, chances = (np.take_along_axis(a, order, 1) for a in (values, weights[own]))
        best = runtime.modelled.fields[place].best_fill(values, chances)
        filled[own, place] = np.where(np.isfinite(chances[:, 0]), best, np.nan)
    if keeper := runtime.modelled.keeper:
        filled = _together(keeper, filled, ~gaps, made, weights)
    return {"x": filled}


def _together(keeper: Keeper, best: Array, known: Array, made: Fields, weights: Array) -> Array:
    """Values that are each the best may not go together. Then the nearest candidate's are taken."""
    solved = keeper.solve(np.where(known, best, keeper.rounded(best)), known)
    fails = np.flatnonzero(keeper.faults(solved, known) > made["faults"].min(1))
    x, options = solved.x, made["x"][fails]
    spread = options.std(1, keepdims=True) + 1e-300
    distances = (np.abs(options - best[fails, None]) / spread)[..., keeper.named].sum(2)
    nearest = (np.log(weights[fails]) - distances).argmax(1)
    x[fails] = np.where(keeper.named, options[np.arange(len(fails)), nearest], x[fails])
    return np.where(np.isnan(best), np.nan, forced(keeper, x, known))


def _flattened(log_weight: Array, fewest_effective: int) -> Array:
    """The weights, flattened until so many candidates count.

    Where a row says much about z, one candidate would take all, and the fill would be a draw.
    """
    log_weight, wanted = log_weight.copy(), min(fewest_effective, log_weight.shape[1] / 8)
    for _ in range(MOST_FLATTENINGS):
        weights = weights_of(log_weight)
        if not (too_sharp := 1 / np.square(weights).sum(1) < wanted).any():
            break
        log_weight[too_sharp] *= 0.7
    return weights
