"""What held-out rows say of a model: its latents, its figures and the scale of its scores."""

from dataclasses import dataclass

import torch

from vaeserve_model.data.rows import random_part
from vaeserve_model.manifest import HeldOut, Latent, Manifest
from vaeserve_model.nn.vae import VAE
from vaeserve_model.operations.calibration import calibration_of, drift_baseline
from vaeserve_model.operations.evaluation import EVALUATION_SAMPLES, Evaluation
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array


@dataclass(frozen=True)
class CalibrationRows:
    held_out: Array  # modelled rows that neither trained the model nor stopped its training
    fresh: Array  # the same rows, as they would be read had the training file lacked them
    typical: Array  # any of the user's own rows, against which drift is measured
    places: Array | None = None  # of `fresh` among `typical`, if that is a whole series


def calibrated(runtime: Runtime, rows: CalibrationRows) -> Manifest:
    """The runtime's manifest, with all that it learns from rows."""
    calibration = calibration_of(runtime, rows.held_out, rows.fresh)
    baseline = drift_baseline(runtime.calibrated(calibration), rows.typical, rows.places)
    return runtime.manifest.changed(
        held_out=_held_out(runtime, rows.held_out),
        calibration=calibration,
        baseline=baseline,
    )


@torch.no_grad()
def latents_of(vae: VAE, rows: Array) -> tuple[Latent, ...]:
    posteriors = [
        vae.encode(vae.likelihood.observe(x))
        for x in torch.tensor(random_part(rows, 2000)).split(100)
    ]
    mean = torch.cat([q.mean for q in posteriors]).double()
    variance = torch.cat([q.variance() for q in posteriors]).double()
    kl = 0.5 * (variance + mean.square() - 1 - variance.log())
    columns = zip(kl.mean(0).tolist(), mean.mean(0).tolist(), mean.std(0).tolist(), strict=True)
    return tuple(Latent(kl=kl, mean=mean, spread=spread) for kl, mean, spread in columns)


def _held_out(runtime: Runtime, rows: Array) -> HeldOut:
    evaluation = Evaluation(runtime, EVALUATION_SAMPLES)
    evaluation.add(rows)
    means = {name: estimate.mean for name, estimate in evaluation.estimates.items()}
    return HeldOut(
        rows=len(rows),
        elbo_std_error=evaluation.estimates["elbo"].std_error,
        active_latents=evaluation.active_latents,
        bits_per_dim=evaluation.bits_per_dim("elbo"),
        **{name: means[name] for name in ("elbo", "reconstruction", "kl", "log_likelihood")},
    )
