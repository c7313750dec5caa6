"""How much less likely each cell is than is usual for its column, given the rest of its row.

-ln p(cell | the rest) is ln p(the rest) - ln p(row). An importance-weighted bound (Burda et al.,
2016) stands for each side, which is far steadier than averaging a narrow p(cell | z) over z.
"""

import numpy as np

from vaeserve_model.inference.estimators.anomaly import alarm
from vaeserve_model.inference.estimators.bounds import bounds
from vaeserve_model.inference.estimators.candidates import chunk_cost, completions
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array

MOST_SUSPECTS = 32  # the cells of a row that each get a pass with that cell hidden
NOTABLE = 4.0  # nats, from which a cell is taken to be wrong
TIE = 1.5  # nats, within which two cells are equally to blame
MENDINGS, CANDIDATES = 3, 32


def table_surprise(runtime: Runtime, x: Array, eps: Array, seed: int) -> Steps:
    """Beside one wrong cell, all others look wrong. So it is mended, and they are judged again."""
    surprise = (yield from _given_the_rest(runtime, x, eps))["surprise"]
    if runtime.manifest.format_version == 1 or not runtime.manifest.calibration:
        return {"surprise": surprise}
    x, mended, rows = x.copy(), np.zeros(surprise.shape, bool), np.arange(len(x))
    for _ in range(MENDINGS):
        left = np.where(mended[rows], 0, surprise[rows])
        blamed = left >= np.maximum(NOTABLE, left.max(1, keepdims=True) - TIE)
        rows, blamed = rows[blamed.any(1)], blamed[blamed.any(1)]
        if not len(rows):
            break
        wrong = runtime.feature_map.cells_of(blamed) & ~np.isnan(x[rows])
        drawn = yield from _completed(runtime, np.where(wrong, np.nan, x[rows]), seed)
        x[rows], mended[rows] = np.where(wrong, drawn["x"], x[rows]), mended[rows] | blamed
        again = yield from _given_the_rest(runtime, x[rows], eps)
        surprise[rows] = np.where(mended[rows], surprise[rows], again["surprise"])
    return {"surprise": surprise}


def suspects_of(runtime: Runtime) -> int:
    width = runtime.feature_map.width
    return width if runtime.manifest.format_version == 1 else min(width, MOST_SUSPECTS)


def picture_surprise(runtime: Runtime, x: Array, per_feature: Array) -> Array:
    if "surprise" not in runtime.sessions:  # a bundle of format 1
        return beyond_usual(runtime, x, -per_feature)
    found = runtime.run("surprise", x=x, per_feature=per_feature)
    return beyond_usual(runtime, x, found["improbability"])


def beyond_usual(runtime: Runtime, x: Array, improbability: Array) -> Array:
    """Less each column's held-out median, which removes its units."""
    if calibration := runtime.manifest.calibration:
        usual = np.array(calibration.usual_surprise, np.float32)
        improbability = improbability - usual * has_usual_surprise(runtime, x)
    return np.where(runtime.feature_map.share(~np.isnan(x)), improbability, 0)


def has_usual_surprise(runtime: Runtime, x: Array) -> Array:
    """Cells whose improbability depends on units: a gap has none, and a zero's is a chance."""
    return runtime.feature_map.share(~np.isnan(x) & ~(runtime.schema.hurdles & (x == 0)))


def _given_the_rest(runtime: Runtime, x: Array, eps: Array) -> Steps:
    """In a wide row one cell hardly moves z, so all but the worst go by -ln p(cell | z)."""
    features, count = _features(runtime, x), suspects_of(runtime)
    whole, width = (yield from bounds(runtime, features, eps)), runtime.feature_map.width
    bonus = np.zeros((len(x), width), np.float32)
    if "anomaly" in runtime.sessions:  # to miss a frequent value is no surprise in itself
        bonuses = (yield from alarm(runtime, features, whole))["bonus"]
        bonus += runtime.feature_map.by_column(np.where(np.isnan(features), 0, bonuses))
    improbability = -runtime.feature_map.by_column(whole["per_feature"])
    rough = beyond_usual(runtime, x, improbability + bonus)
    suspects = np.argsort(-rough, 1, kind="stable")[:, :count]

    def score(chunk: slice) -> Steps:
        row, turn = np.divmod(np.arange(chunk.start, chunk.stop), count)
        hidden = runtime.feature_map.cells_of(np.arange(width) == suspects[row, turn, None])
        features = _features(runtime, np.where(hidden, np.nan, x[row]))
        return {"rest": (yield from bounds(runtime, features, eps))["log_likelihood"]}

    # Without a calibration, the suspects are not yet known, and would bias the usual values.
    if runtime.manifest.calibration or count == width:
        rest = (yield from runtime.in_chunks(len(x) * count, len(eps), score))["rest"]
        differences = rest.reshape(len(x), count) - whole["log_likelihood"][:, None]
        np.put_along_axis(improbability, suspects, differences, 1)
    return {"surprise": beyond_usual(runtime, x, improbability + bonus)}


def _features(runtime: Runtime, rows: Array) -> Array:
    """As the anomaly score has them: a date is not to blame for being late."""
    return runtime.feature_map.timeless(runtime.feature_map.features(rows))


def _completed(runtime: Runtime, rows: Array, seed: int) -> Steps:
    """All rows get the same noise, so that each one's result depends on nothing but itself."""

    def complete(chunk: slice) -> Steps:
        return completions(runtime, rows[chunk], [stream(seed, 7) for _ in rows[chunk]], CANDIDATES)

    return runtime.in_chunks(len(rows), chunk_cost(CANDIDATES), complete)
