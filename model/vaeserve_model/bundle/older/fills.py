"""Fills as older bundles made them.

The graph of format 1 averages over draws from q that all rows share. In format 2, the VAE fills a
series from a window that has the row in the middle of the steps kept whole.
"""

import numpy as np

from vaeserve_model.data.batch import Batch
from vaeserve_model.data.kind import Kind
from vaeserve_model.kinds import SeriesKind
from vaeserve_model.kinds.series.batches import SeriesBatch
from vaeserve_model.kinds.series.timeline import Series
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

NO_WEIGHT = np.finfo(np.float32).min  # with a -inf in it, onnxruntime's log-sum-exp underflows


def averaged_fills(runtime: Runtime, rows: Array, count: int, seed: int) -> Steps:
    """The rows, with each missing cell as the observed ones predict it."""
    eps = runtime.draws(count, seed)
    return runtime.in_chunks(len(rows), count, lambda chunk: _fill(runtime, rows[chunk], eps))


def _fill(runtime: Runtime, x: Array, eps: Array) -> Steps:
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
    filled = runtime.rows.tidy(np.where(weighed, moved["filled"], np.nan), whole_only=True)
    return {"x": np.where(np.isnan(x), filled, x)}


def window_around(batch: Batch, some: Array) -> Array:
    if not isinstance(batch, SeriesBatch):
        return batch.modelled(some)
    return batch.windows.at(batch.timeline, batch.index[some], _middle(batch.windows.series))


def middle_row(schema: Kind, modelled: Array) -> Array:
    if not isinstance(schema, SeriesKind):
        return modelled
    rows = schema.restored(modelled)
    for place, part in enumerate(schema.modelled.parts):
        if part.kind == "cell" and part.steps.start == _middle(schema.series):
            rows[:, part.column] = modelled[:, place]
    return rows


def _middle(series: Series) -> int:
    return (min(series.whole_steps, series.window) - 1) // 2
