"""How much less likely each cell is than is usual for its column, given the rest of its row.

-ln p(cell | the rest) is ln p(the rest) - ln p(row). An importance-weighted bound (Burda et al.,
2016) stands for each side, which is far steadier than averaging a narrow p(cell | z) over z.
"""

import numpy as np

from vaeserve_model.estimators.anomaly import alarm
from vaeserve_model.estimators.bounds import bounds
from vaeserve_model.estimators.candidates import chunk_cost, completions
from vaeserve_model.estimators.usual import beyond_usual
from vaeserve_model.kinds.table.flaws import culprits
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array


def table_surprise(runtime: Runtime, x: Array, eps: Array, seed: int) -> Steps:
    """One wrong cell makes all others look wrong, so it is redrawn and they are judged again."""
    surprise = (yield from _given_the_rest(runtime, x, eps))["surprise"]
    constants = runtime.estimation
    if not runtime.manifest.calibration:
        return {"surprise": surprise}
    flaws = runtime.flaws(x)
    for row in np.flatnonzero(flaws.any(1)):
        places = list(culprits(runtime.modelled, x[row], flaws[row], surprise[row]))
        known = [place for place in places if not np.isnan(x[row, place])]
        surprise[row, known] = max(0, surprise[row].max()) + constants.certain
    x, redrawn, rows = x.copy(), np.zeros(surprise.shape, bool), np.arange(len(x))
    for _ in range(constants.redraws):
        left = np.where(redrawn[rows], 0, surprise[rows])
        blamed = left >= np.maximum(constants.notable, left.max(1, keepdims=True) - constants.tie)
        rows, blamed = rows[blamed.any(1)], blamed[blamed.any(1)]
        if not len(rows):
            break
        wrong = runtime.feature_map.cells_of(blamed) & ~np.isnan(x[rows])
        drawn = yield from _completed(runtime, np.where(wrong, np.nan, x[rows]), seed)
        x[rows], redrawn[rows] = np.where(wrong, drawn["x"], x[rows]), redrawn[rows] | blamed
        again = yield from _given_the_rest(runtime, x[rows], eps)
        surprise[rows] = np.where(redrawn[rows], surprise[rows], again["surprise"])
    return {"surprise": surprise}


def _given_the_rest(runtime: Runtime, x: Array, eps: Array) -> Steps:
    """Only the worst cells are hidden in turn. The others are judged by -ln p(cell | z).

    That is close enough, since in a wide row one cell hardly moves z.
    """
    features, width = _features(runtime, x), runtime.feature_map.width
    count = min(width, runtime.estimation.most_hidden)
    whole = yield from bounds(runtime, features, eps)
    # The bonus for frequent values is taken off, or every other value would seem surprising.
    bonus = (yield from alarm(runtime, features, whole))["bonus"]
    bonus = runtime.feature_map.by_column(np.where(np.isnan(features), 0, bonus))
    improbability = -runtime.feature_map.by_column(whole["per_feature"])
    rough = beyond_usual(runtime, x, improbability + bonus)
    suspects = np.argsort(-rough, 1, kind="stable")[:, :count]

    def score(chunk: slice) -> Steps:
        row, turn = np.divmod(np.arange(chunk.start, chunk.stop), count)
        hidden, feature_map = np.arange(width) == suspects[row, turn, None], runtime.feature_map
        if runtime.estimation.blames_lags:
            rest = _features(runtime, np.where(feature_map.cells_of(hidden), np.nan, x[row]))
        else:
            rest = np.where(feature_map.features_of(hidden), np.nan, features[row])
        return {"rest": (yield from bounds(runtime, rest, eps))["log_likelihood"]}

    # Without a calibration, the suspects are not yet known, and would bias the usual values.
    if runtime.manifest.calibration or count == width:
        rest = (yield from runtime.in_chunks(len(x) * count, len(eps), score))["rest"]
        differences = rest.reshape(len(x), count) - whole["log_likelihood"][:, None]
        np.put_along_axis(improbability, suspects, differences, 1)
    return {"surprise": beyond_usual(runtime, x, improbability + bonus)}


def _features(runtime: Runtime, rows: Array) -> Array:
    """As the anomaly score has them: a date is not to blame for being late."""
    excused = runtime.manifest.allowances.excused(rows)
    return runtime.feature_map.judged(runtime.feature_map.features(excused))


def _completed(runtime: Runtime, rows: Array, seed: int) -> Steps:
    """All rows get the same noise, so that each one's result depends on nothing but itself."""

    count = runtime.estimation.fewest_candidates

    def complete(chunk: slice) -> Steps:
        return completions(runtime, rows[chunk], [stream(seed, 7) for _ in rows[chunk]], count)

    return runtime.in_chunks(len(rows), chunk_cost(count), complete)
