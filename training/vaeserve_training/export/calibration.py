"""What held-out rows say of a model: its latents, its figures and the scale of its scores."""

import numpy as np
import torch

from vaeserve_model.bundle.manifest import AnomalyScale, Calibration, HeldOut, Latent, Manifest
from vaeserve_model.errors import RowError, TrainingError
from vaeserve_model.inference.estimators.anomaly import anomaly_parts, combined
from vaeserve_model.inference.estimators.surprise import has_usual_surprise
from vaeserve_model.inference.evaluation import Evaluation
from vaeserve_model.inference.operations import Elbo
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.runtime import DEFAULT_SAMPLES, Runtime, finish
from vaeserve_model.types import Array, Fields

SURPRISE_DRAWS = 500_000  # spent on finding each feature's usual surprise
LEAST_SPREAD = {"improbability": 0.5, "distance": 0.1}  # where most rows are alike


def calibrated(runtime: Runtime, rows: Array, validation: Array | None) -> Manifest:
    """The runtime's manifest, with the held-out figures and the calibration filled in."""
    try:
        figures = {"held_out": _held_out(runtime, rows), "calibration": _calibrate(runtime, rows)}
        if validation is not None and "anomaly" in runtime.sessions:
            figures["anomaly"] = _anomaly_scale(runtime, rows, validation)
    except RowError:
        raise TrainingError(
            "a held-out row is too extreme to score; is a marker such as 1e30 meant for --missing?"
        ) from None
    return runtime.manifest.model_copy(update=figures)


@torch.no_grad()
def latents_of(vae: VAE, rows: Array) -> tuple[Latent, ...]:
    posteriors = [
        vae.encode(vae.likelihood.observe(x)) for x in torch.tensor(rows[:2000]).split(100)
    ]
    mean = torch.cat([q.mean for q in posteriors]).double()
    variance = torch.cat([q.variance() for q in posteriors]).double()
    kl = 0.5 * (variance + mean.square() - 1 - variance.log())
    columns = zip(kl.mean(0).tolist(), mean.mean(0).tolist(), mean.std(0).tolist(), strict=True)
    return tuple(Latent(kl=kl, mean=mean, spread=spread) for kl, mean, spread in columns)


def _held_out(runtime: Runtime, rows: Array) -> HeldOut:
    evaluation = Evaluation(runtime, DEFAULT_SAMPLES)
    evaluation.add(rows)
    means = {name: estimate.mean for name, estimate in evaluation.estimates.items()}
    return HeldOut(
        rows=len(rows),
        elbo_std_error=evaluation.estimates["elbo"].std_error,
        active_latents=evaluation.active_latents,
        bits_per_dim=evaluation.bits_per_dim("elbo"),
        **{name: means[name] for name in ("elbo", "reconstruction", "kl", "log_likelihood")},
    )


def _calibrate(runtime: Runtime, rows: Array) -> Calibration:
    """Scores come from the served graphs with the default options, exactly as a request's do."""
    scores = np.sort(Elbo().run(runtime, rows)["elbo"])
    explain = Elbo(explain=True)
    some = rows[:: len(rows) // min(256, 10 + SURPRISE_DRAWS // explain.passes(runtime)) + 1]
    surprise = np.ma.array(
        explain.run(runtime, some)["surprise"], mask=~has_usual_surprise(runtime, some)
    )
    usual = np.ma.median(surprise, axis=0).filled(0)  # type: ignore[no-untyped-call]
    return Calibration(scores=tuple(scores.tolist()), usual_surprise=tuple(usual.tolist()))


def _anomaly_scale(runtime: Runtime, rows: Array, validation: Array) -> AnomalyScale:
    """Other rows set the parts' scales, so that those that calibrate are like any fresh ones."""

    def parts_of(rows: Array) -> Fields:
        x, eps = runtime.feature_map.features(rows), runtime.draws(DEFAULT_SAMPLES, 0)
        return finish(
            runtime.in_chunks(len(x), len(eps), lambda some: anomaly_parts(runtime, x[some], eps))
        )

    scales = {}
    for name, values in parts_of(validation).items():
        usual, high = np.quantile(values, [0.5, 0.9]).tolist()
        scales[name] = usual, max(high - usual, LEAST_SPREAD[name])
    return AnomalyScale(parts=scales, scores=np.sort(combined(parts_of(rows), scales)).tolist())
