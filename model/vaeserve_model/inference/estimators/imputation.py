"""The one best value for each missing cell."""

import zlib

import numpy as np

from vaeserve_model.data.column import Column
from vaeserve_model.data.schema import TableSchema
from vaeserve_model.data.windows import WindowSchema
from vaeserve_model.inference.estimators.candidates import candidates, weights_of
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array

FEWEST_EFFECTIVE, MOST_FLATTENINGS = 16, 20


def best_fills(runtime: Runtime, rows: Array, count: int, seed: int) -> Steps:
    """A row's draws follow from its cells, so its fill is the same in any batch."""
    assert isinstance(runtime.schema, TableSchema)
    filled, gaps = rows.copy(), np.isnan(rows)
    gappy = np.flatnonzero(gaps.any(1))
    if len(gappy):
        cells = np.where(gaps, np.inf, rows + 0.0).astype(np.float32)  # one spelling of each value
        streams = [stream(seed, 4, zlib.crc32(cells[row].tobytes())) for row in gappy]
        made = yield from candidates(runtime, rows[gappy], streams, count)
        weigh = _tempered if isinstance(runtime.schema, WindowSchema) else weights_of
        weights = weigh(made["log_weight"])
        for place in np.flatnonzero(gaps.any(0)):
            own = gaps[gappy, place]
            values = _summary(runtime.schema.columns[place], made["x"][own, :, place], weights[own])
            filled[gappy[own], place] = np.where(np.isfinite(weights[own, 0]), values, np.nan)
    return {"x": filled}


def _tempered(log_weight: Array) -> Array:
    """Flattened until several candidates count.

    A window says so much about z that one candidate would take all, and the fill would be a draw.
    """
    log_weight, wanted = log_weight.copy(), min(FEWEST_EFFECTIVE, log_weight.shape[1] / 8)
    for _ in range(MOST_FLATTENINGS):
        weights = weights_of(log_weight)
        log_weight[1 / np.square(weights).sum(1) < wanted] *= 0.7
    return weights


def _summary(column: Column, values: Array, weights: Array) -> Array:
    """The likeliest label, the median date, or the mean number unless one is likelier than not.

    `values` and `weights` are [cells, candidates].
    """
    order, cells = values.argsort(1), np.arange(len(values))
    values, weights = (np.take_along_axis(array, order, 1) for array in (values, weights))
    through = weights.cumsum(1)
    if column.calendar:
        median: Array = values[cells, (through >= 0.5).argmax(1)]
        return median
    is_first = np.diff(values, prepend=np.nan) != 0
    shares = through - np.maximum.accumulate(np.where(is_first, through - weights, 0), axis=1)
    likeliest: Array = values[cells, shares.argmax(1)]
    if column.categories and column.type != "ordinal":
        return likeliest
    mean = (weights * values).sum(1)
    if column.levels:
        nearest: Array = np.take(column.levels, np.abs(mean[:, None] - column.levels).argmin(1))
        return nearest
    return np.where(shares.max(1) > 0.5, likeliest, column.tidy(mean, whole_only=True))
