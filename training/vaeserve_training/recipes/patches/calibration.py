"""What pictures that it has not learnt from say of a model of patches."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from vaeserve_model.operations.calibration import (
    calibration_from_maps,
    drift_baseline,
    held_out_of,
    plain_scores,
)
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array


def calibrated(
    bundle: Bundle, pictures: Iterable[Array], scores: Array, maps: Array, device: DeviceSettings
) -> tuple[Bundle, Runtime]:
    """The bundle, and a runtime that gives its p-values. Opening that runs the self-check.

    The ELBO is that of the `pictures` that validated. `scores` and `maps` are from the folds.
    """
    runtime = Runtime(bundle, device, most_rows=1)
    parts = [plain_scores(runtime, rows) for rows in pictures]
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    found |= {"anomaly_score": scores, "surprise": maps}
    runtime = runtime.calibrated(calibration_from_maps(found))
    manifest = runtime.manifest.changed(
        held_out=held_out_of(runtime, found), baseline=drift_baseline(runtime, np.empty((0, 0)))
    )
    return replace(bundle, manifest=manifest), runtime
