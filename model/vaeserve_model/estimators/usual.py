"""From how improbable a value is to how surprising it is."""

import numpy as np

from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array


def beyond_usual(runtime: Runtime, x: Array, improbability: Array) -> Array:
    """The improbability less each column's held-out median, which removes its units."""
    if calibration := runtime.manifest.calibration:
        usual = np.array(calibration.usual_surprise, np.float32)
        improbability = improbability - usual * runtime.modelled.has_usual_surprise(x)
    return np.where(runtime.feature_map.share(~np.isnan(x)), improbability, 0)
