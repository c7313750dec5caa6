"""The one best value for each missing cell."""

import zlib

import numpy as np

from vaeserve_model.estimators.candidates import candidates, chunk_cost, weights_of
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

MOST_FLATTENINGS = 20


def best_fills(runtime: Runtime, rows: Array, count: int, seed: int) -> Steps:
    """From `count` candidates for each row."""
    cost = chunk_cost(max(count, runtime.estimation.fewest_candidates))
    return runtime.in_chunks(len(rows), cost, lambda some: _fill(runtime, rows[some], count, seed))


def _fill(runtime: Runtime, rows: Array, count: int, seed: int) -> Steps:
    """A row's draws follow from its cells, so its fill is the same in any batch."""
    filled, gaps = rows.copy(), np.isnan(rows)
    cells = np.where(gaps, np.inf, rows + 0.0).astype(np.float32)  # one spelling of each value
    streams = [stream(seed, 4, zlib.crc32(row.tobytes())) for row in cells]
    made = yield from candidates(runtime, rows, streams, count)
    weights = _flattened(made["log_weight"], runtime.estimation.fewest_effective)
    for place in np.flatnonzero(gaps.any(0)).tolist():
        own = gaps[:, place]
        values = made["x"][own, :, place]
        order = values.argsort(1)
        values, chances = (np.take_along_axis(a, order, 1) for a in (values, weights[own]))
        best = runtime.modelled.fields[place].best_fill(values, chances)
        filled[own, place] = np.where(np.isfinite(chances[:, 0]), best, np.nan)
    return {"x": filled}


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
