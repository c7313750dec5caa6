"""What held-out pictures say of a model of patches. Each passes the served graph once."""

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
from vaeserve_training.recipes.patches.alarm import ordinary_scores

MEANS = ("elbo", "reconstruction", "kl", "log_likelihood")


def calibrated(
    bundle: Bundle, pictures: Iterable[Array], device: DeviceSettings
) -> tuple[Bundle, Runtime]:
    """The bundle, and a runtime that gives its p-values. Opening that runs the self-check."""
    runtime, explain = Runtime(bundle, device, most_rows=1), Elbo(explain=True)
    parts = [explain.finished(explain.figures(runtime, rows)) for rows in pictures]
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    elbo = found["elbo"].astype(float)
    calibration = Calibration(
        scores=np.sort(elbo).tolist(),
        usual_surprise=(),
        anomaly_scores=ordinary_scores(found["anomaly_score"]).tolist(),
        surprise_scale=scale_of(found["surprise"]),
    )
    held_out = HeldOut(
        rows=len(elbo),
        elbo_std_error=elbo.std(ddof=1) / len(elbo) ** 0.5,
        active_latents=sum(own.spread**2 > ACTIVE_VARIANCE for own in bundle.manifest.latents),
        **{name: found[name].mean(dtype=float) for name in MEANS},
    )
    baseline = Baseline(columns=[], overall=Bins.by_quantile(PValues(calibration).of_held_out()))
    manifest = bundle.manifest.changed(
        held_out=held_out, calibration=calibration, baseline=baseline
    )
    return replace(bundle, manifest=manifest), runtime.calibrated(calibration)
