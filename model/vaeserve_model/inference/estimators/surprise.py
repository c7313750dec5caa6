"""How unlikely each cell is, given the rest of its row.

It is a difference of two importance-weighted bounds (Burda et al., 2016), and no bound itself.
"""

import numpy as np

from vaeserve_model.inference.estimators.bounds import bounds
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array


def improbability(runtime: Runtime, x: Array, eps: Array) -> Steps:
    """-ln p(cell | the rest of its row) = ln p(the rest) - ln p(row), for every cell of a table.

    A bound on each side is far steadier than averaging a narrow p(cell | z) over draws of z.
    """
    variants = x.shape[1] + 1  # each cell hidden in turn, and then none

    def score(chunk: slice) -> Steps:
        row, hidden = np.divmod(np.arange(chunk.start, chunk.stop), variants)
        masked = np.where(np.arange(x.shape[1]) == hidden[:, None], np.nan, x[row])
        features = runtime.feature_map.features(masked)
        return {"score": (yield from bounds(runtime, features, eps))["log_likelihood"]}

    scores = (yield from runtime.in_chunks(len(x) * variants, len(eps), score))["score"]
    scores = scores.reshape(len(x), variants)
    return {"surprise": scores[:, :-1] - scores[:, -1:]}


def has_usual_surprise(runtime: Runtime, x: Array) -> Array:
    """Cells whose improbability depends on units: a gap has none, and a zero's is a chance."""
    applies: Array = ~np.isnan(x) & ~(runtime.schema.hurdles & (x == 0))
    return applies
