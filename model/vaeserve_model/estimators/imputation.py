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
NATS_A_FAULT = 3.0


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
    log_weight = made["log_weight"]
    if "faults" in made:  # too few may keep every rule for their mean to be any good
        log_weight = made["any_weight"] - NATS_A_FAULT * np.ceil(made["faults"])
    weights = _flattened(log_weight, runtime.estimation.fewest_effective)
    for place in np.flatnonzero(gaps.any(0)).tolist():
        own = gaps[:, place]
        values = made["x"][own, :, place]
        order = values.argsort(1)
        values, chances = (np.take_along_axis(a, order, 1) for a in (values, weights[own]))
        best = runtime.modelled.fields[place].best_fill(values, chances)
        filled[own, place] = np.where(np.isfinite(chances[:, 0]), best, np.nan)
    if keeper := runtime.modelled.keeper:
        filled = _together(keeper, filled, ~gaps, made)
    return {"x": filled}


def _together(keeper: Keeper, best: Array, known: Array, made: Fields) -> Array:
    """Values that are each the best may not go together. Then the nearest candidate's are taken.

    An order is mended more cheaply, by moving a value to its edge.
    """
    x, _, strays = solved = keeper.solve(np.where(known, best, keeper.rounded(best)), known)
    wrong = keeper.to_redraw(keeper.broken_in_fills(x, known) & ~keeper.of_orders, strays)
    wrong |= (keeper.blanks.ignored(x, known) > 0)[:, None] & keeper.named
    fails = np.flatnonzero(wrong.any(1) & (keeper.faults(solved, known) > made["faults"].min(1)))
    options, wrong = made["x"][fails], wrong[fails]
    distances = np.abs(options - best[fails, None]) / (options.std(1, keepdims=True) + 1e-300)
    nearest = (made["log_weight"][fails] - distances.sum(2, where=wrong[:, None])).argmax(1)
    x[fails] = np.where(wrong, options[np.arange(len(fails)), nearest], x[fails])
    if len(fails):  # other cells may have been computed from those that were replaced
        x[fails] = keeper.solve(x[fails], known[fails]).x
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
