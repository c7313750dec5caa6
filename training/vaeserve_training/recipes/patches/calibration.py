"""What pictures that it has not learnt from say of a model of patches."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from vaeserve_model.fields.bins import Baseline, Bins
from vaeserve_model.kinds.picture.maps import scale_of
from vaeserve_model.manifest import Calibration, HeldOut
from vaeserve_model.operations import Elbo
from vaeserve_model.operations.evaluation import ACTIVE_VARIANCE
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.p_values import PValues
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

MEANS = ("elbo", "reconstruction", "kl", "log_likelihood")


def calibrated(
    bundle: Bundle, pictures: Iterable[Array], scores: Array, maps: Array, device: DeviceSettings
) -> tuple[Bundle, Runtime]:
    """The bundle, and a runtime that gives its p-values. Opening that runs the self-check.

    The ELBO is that of the `pictures` that validated. `scores` and `maps` are from the folds.
    """
    runtime, operation = Runtime(bundle, device, most_rows=1), Elbo()
    parts = [operation.finished(operation.figures(runtime, rows)) for rows in pictures]
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    elbo = found["elbo"].astype(float)
    calibration = Calibration(
        scores=np.sort(elbo).tolist(),
        usual_surprise=(),
        anomaly_scores=np.sort(scores).tolist(),
        surprise_scale=scale_of(maps),
    )
    held_out = HeldOut(
        rows=len(scores),
        elbo_std_error=elbo.std(ddof=1) / len(elbo) ** 0.5,
        active_latents=sum(own.spread**2 > ACTIVE_VARIANCE for own in bundle.manifest.latents),
        **{name: found[name].mean(dtype=float) for name in MEANS},
    )
    baseline = Baseline(columns=[], overall=Bins.by_quantile(PValues(calibration).of_held_out()))
    manifest = bundle.manifest.changed(
        held_out=held_out, calibration=calibration, baseline=baseline
    )
    return replace(bundle, manifest=manifest), runtime.calibrated(calibration)
