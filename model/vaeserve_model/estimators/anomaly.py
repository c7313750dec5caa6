"""How unusual a row is. The formulas are in each kind's alarm."""

import numpy as np

from vaeserve_model.estimators.bounds import bounds
from vaeserve_model.runtime.bundle import Steps
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields


def anomaly(runtime: Runtime, x: Array, eps: Array, plain: Fields | None) -> Steps:
    """For one chunk of features. `plain` has their bounds, if the caller did not refine them.

    Refinement makes every row look likelier than the rows that calibrated the score.
    """
    judged = runtime.feature_map.judged(x)
    if plain is None or judged is not x:
        plain = yield from bounds(runtime, judged, eps)
    return (yield from alarm(runtime, judged, plain))


def with_allowances(runtime: Runtime, x: Array, eps: Array, score: Array) -> Steps:
    """The `anomaly_score` of modelled rows. Any that an allowance excuses is scored again."""
    excused = runtime.manifest.allowances.excused(x)
    if excused is x or not len(rows := np.flatnonzero(((excused != x) & ~np.isnan(x)).any(1))):
        return {"anomaly_score": score}
    features, score = runtime.feature_map.features(excused[rows]), score.copy()
    again = yield from runtime.in_chunks(
        len(rows), len(eps), lambda chunk: anomaly(runtime, features[chunk], eps, None)
    )
    score[rows] = again["anomaly_score"]
    return {"anomaly_score": score}


def with_flaws(runtime: Runtime, x: Array, score: Array) -> Array:
    """A modelled row scores no less than the floor of any flaw that it has."""
    calibration = runtime.manifest.calibration
    if not calibration or not calibration.floors or not (flaws := runtime.flaws(x)).any():
        return score
    floors = np.where(flaws, np.array(calibration.floors, score.dtype), -np.inf)
    lifted: Array = np.maximum(score, floors.max(1))
    return lifted


def alarm(runtime: Runtime, x: Array, scores: Fields) -> Steps:
    """The outputs of the `anomaly` graph, for features and their bounds."""
    inputs = {"x": x, "per_feature": scores["per_feature"], "kl": scores["kl"]}

    def run(chunk: slice) -> Fields:
        return runtime.run("anomaly", **{name: values[chunk] for name, values in inputs.items()})

    return runtime.in_chunks(len(x), runtime.draws_per_alarm, run)
