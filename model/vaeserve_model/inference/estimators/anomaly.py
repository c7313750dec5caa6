"""How unusual a row of a table is: its cells do not go together, or it lies far from the crowd.

The ELBO of a close fit is a poor alarm, since it mostly says whether cells hit frequent values.
"""

from collections.abc import Mapping

import numpy as np

from vaeserve_model.inference.estimators.bounds import bounds
from vaeserve_model.runtime.runtime import Runtime, Steps
from vaeserve_model.types import Array, Fields


def anomaly_parts(runtime: Runtime, x: Array, eps: Array, elbo: Array | None = None) -> Steps:
    """For one chunk of features, whose `elbo` the caller may have already."""
    timeless = runtime.feature_map.timeless(x)
    if elbo is None or timeless is not x:
        elbo = (yield from bounds(runtime, timeless, eps))["elbo"]
    found = runtime.run("anomaly", x=timeless)
    return {"improbability": found["log_jacobian"] - elbo, "distance": found["distance"]}


def combined(parts: Fields, scales: Mapping[str, tuple[float, float]]) -> Array:
    """The larger part, where each is 0 at its median on ordinary rows and 1 at its 90th centile."""
    scaled = [(parts[name] - usual) / spread for name, (usual, spread) in scales.items()]
    score: Array = np.maximum(*scaled)
    return score
