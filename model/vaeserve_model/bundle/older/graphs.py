"""Stand-ins for the graphs that older bundles lack, made of those that they have."""

import numpy as np

from vaeserve_model.bundle.older.fills import averaged_fills, middle_row, window_around
from vaeserve_model.runtime.bundle import Adapter, Capability
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields


def adapter_for(format_version: int) -> Adapter:
    return {1: _FORMAT_1, 2: _FORMAT_2}.get(format_version, Adapter())


def _score_then_anomaly(runtime: Runtime, x: Array, eps: Array) -> Fields:
    scores, judged = runtime.run("score", x=x, eps=eps), runtime.feature_map.judged(x)
    terms = scores if judged is x else runtime.run("score", x=judged, eps=eps)
    alarm = runtime.run("anomaly", x=judged, per_feature=terms["per_feature"], kl=terms["kl"])
    del scores["per_feature"]
    return scores | {"anomaly_score": alarm["anomaly_score"]}


def _score_alone(runtime: Runtime, x: Array, eps: Array) -> Fields:
    scores = runtime.run("score", x=x, eps=eps)
    del scores["per_feature"]
    return scores


def _no_anomaly_score(runtime: Runtime, x: Array, per_feature: Array, kl: Array) -> Fields:
    return {"bonus": np.zeros_like(per_feature)}


def _surprise_by_pixel(runtime: Runtime, x: Array, per_feature: Array) -> Fields:
    return {"improbability": -per_feature}


_FORMAT_1 = Adapter(
    stand_ins={"elbo": _score_alone, "anomaly": _no_anomaly_score, "surprise": _surprise_by_pixel},
    scoring_graphs=("score",),
    best_fills=averaged_fills,
    lacks=frozenset({Capability.COMPLETE}),
)
_FORMAT_2 = Adapter(
    stand_ins={"elbo": _score_then_anomaly},
    scoring_graphs=("score", "anomaly"),
    around=window_around,
    centre=middle_row,
)
