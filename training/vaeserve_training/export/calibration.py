"""What held-out rows say of a model: its latents, its figures and the scale of its scores."""

import numpy as np
import torch

from vaeserve_model.bundle.manifest import Calibration, HeldOut, Latent, Manifest
from vaeserve_model.data.bins import Baseline, Bins
from vaeserve_model.data.schema import Schema, TableSchema
from vaeserve_model.errors import TrainingError
from vaeserve_model.inference.estimators.bounds import LOWEST
from vaeserve_model.inference.estimators.surprise import has_usual_surprise
from vaeserve_model.inference.evaluation import EVALUATION_SAMPLES, Evaluation
from vaeserve_model.inference.operations import Elbo
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime.p_values import PValues
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import MOST_TYPICAL_ROWS
from vaeserve_training.data.series import SeriesDataset

SURPRISE_DRAWS = 500_000  # spent on finding each feature's usual surprise


def calibrated(runtime: Runtime, rows: Array, fresh: Array, typical: Array) -> Manifest:
    """The runtime's manifest, with all that it learns from rows.

    `fresh` are the held-out `rows` as new ones would be, and `typical` any of the whole file's.
    """
    calibration = _calibrate(runtime, rows, fresh)
    return runtime.manifest.changed(
        held_out=_held_out(runtime, rows),
        calibration=calibration,
        baseline=_baseline(runtime.schema, typical, calibration),
    )


def of_series(manifest: Manifest, dataset: SeriesDataset) -> Manifest:
    """The manifest of a series' wider table, with the series' own columns in its place."""
    assert manifest.calibration
    typical = _random_part(dataset.timeline.rows, MOST_TYPICAL_ROWS)
    baseline = _baseline(dataset.source, typical, manifest.calibration)
    return manifest.changed(data=dataset.source, baseline=baseline)


@torch.no_grad()
def latents_of(vae: VAE, rows: Array) -> tuple[Latent, ...]:
    posteriors = [
        vae.encode(vae.likelihood.observe(x))
        for x in torch.tensor(_random_part(rows, 2000)).split(100)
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


def _calibrate(runtime: Runtime, rows: Array, fresh: Array) -> Calibration:
    """Scores come from the served graphs with the default options, exactly as a request's do."""
    scores = Elbo().run(runtime, fresh)
    if scores["elbo"].min() <= LOWEST:
        raise TrainingError(
            "a held-out row is too extreme to score; is a marker such as 1e30 meant for --missing?"
        )
    explain = Elbo(explain=True)
    some = _random_part(rows, min(256, 10 + SURPRISE_DRAWS // explain.passes(runtime)))
    surprise = np.ma.array(
        explain.run(runtime, some)["surprise"], mask=has_usual_surprise(runtime, some) == 0
    )
    return Calibration(
        scores=np.sort(scores["elbo"]).tolist(),
        usual_surprise=np.ma.median(surprise, axis=0).filled(0).tolist(),  # type: ignore[no-untyped-call]
        anomaly_scores=np.sort(scores.get("anomaly_score", [])).tolist(),
    )


def _baseline(schema: Schema, typical: Array, calibration: Calibration) -> Baseline:
    columns = schema.columns if isinstance(schema, TableSchema) else ()
    time = schema.series and schema.series.time
    return Baseline(
        columns=[Bins.of(v, c, c.name == time) for v, c in zip(typical.T, columns, strict=False)],
        overall=Bins.of(PValues(calibration).of_held_out()),
    )


def _random_part(rows: Array, count: int) -> Array:
    """Held-out rows stand in the file's order, which may be sorted or go in a cycle."""
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]
