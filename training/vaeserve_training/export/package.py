"""From a trained VAE and held-out rows to a bundle that is checked and calibrated."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn

from vaeserve_model.bundle.folder import REFERENCE, Bundle
from vaeserve_model.bundle.manifest import Calibration, HeldOut, Latent, Manifest
from vaeserve_model.data.schema import ImageSchema, Schema
from vaeserve_model.errors import RowError, TrainingError
from vaeserve_model.inference import scoring
from vaeserve_model.inference.evaluation import Evaluation
from vaeserve_model.inference.operations import Elbo
from vaeserve_model.nn.posteriors import Full
from vaeserve_model.nn.priors import Mixture
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime import reference
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import DEFAULT_SAMPLES, Runtime
from vaeserve_model.types import Array
from vaeserve_training.export.graphs import Converter, require_agreement

logger = logging.getLogger("vaeserve")

SURPRISE_DRAWS = 500_000  # spent on finding each feature's usual surprise


def package(
    vae: VAE, schema: Schema, held_out: Array, settings: Mapping[str, Any], foreign: bool = False
) -> tuple[Bundle, Runtime]:
    """A `foreign` decoder is a user's own, and may have no gradient that exports."""
    vae.cpu().eval().requires_grad_(False)
    vae.mixed_precision = False
    converter = Converter(vae, schema)
    files, cases = converter.convert(converter.main_graphs())
    try:
        refinement, more = converter.convert(converter.refinement_graphs())
        files, cases = files | refinement, cases + more
    except Exception as error:  # the tracer and the exporter raise errors of every kind
        if not foreign:
            raise
        cause = type(error).__name__
        logger.warning(
            "`refine` is not available: the decoder's gradient does not export (%s)", cause
        )
    files[REFERENCE] = reference.pack(cases)
    files["weights.safetensors"] = save(
        {k: v.contiguous().clone() for k, v in vae.state_dict().items()}
    )

    manifest = Manifest(
        data=schema,
        latents=_latents(vae, held_out),
        posterior="full" if vae.posterior is Full else "diagonal",
        prior="mixture" if isinstance(vae.prior, Mixture) else "normal",
        parameters=_parameters(vae, schema),
        values_per_draw=_values_per_draw(vae, schema),
        settings=dict(settings),
    )
    bundle = Bundle(manifest, files)
    runtime = Runtime(bundle, DeviceSettings(device="cpu"))
    # The model's own samples are the reference; real rows may take other branches.
    require_agreement(runtime.sessions, [converter.case_of_rows(held_out[:64])])
    try:
        figures = {
            "held_out": _held_out(runtime, held_out),
            "calibration": _calibrate(runtime, held_out),
        }
    except RowError:
        raise TrainingError(
            "a held-out row is too extreme to score; is a marker such as 1e30 meant for --missing?"
        ) from None
    return replace(bundle, manifest=manifest.model_copy(update=figures)), runtime


@torch.no_grad()
def _latents(vae: VAE, rows: Array) -> tuple[Latent, ...]:
    posteriors = [
        vae.encode(vae.likelihood.observe(x)) for x in torch.tensor(rows[:2000]).split(100)
    ]
    mean = torch.cat([q.mean for q in posteriors]).double()
    variance = torch.cat([q.variance() for q in posteriors]).double()
    kl = 0.5 * (variance + mean.square() - 1 - variance.log())
    columns = zip(kl.mean(0).tolist(), mean.mean(0).tolist(), mean.std(0).tolist(), strict=True)
    return tuple(Latent(kl=kl, mean=mean, spread=spread) for kl, mean, spread in columns)


def _parameters(vae: VAE, schema: Schema) -> dict[str, tuple[str, ...]]:
    likelihood = vae.likelihood
    entries: dict[str, tuple[str, ...]] = {}
    for block, members, size in zip(
        likelihood.blocks, likelihood.members, likelihood.raw_sizes, strict=True
    ):
        names = []
        for column in (
            () if isinstance(schema, ImageSchema) else (schema.columns[i] for i in members)
        ):
            categories = column.labels or [f"{level:g}" for level in column.levels]
            names += [f"{column.name}={category}" for category in categories] or [column.name]
        for parameter in block.describe(torch.zeros(1, size)):
            entries[parameter] = (*entries.get(parameter, ()), *names)
    return entries


@torch.no_grad()
def _values_per_draw(vae: VAE, schema: Schema) -> int:
    sizes = [schema.width + vae.likelihood.outputs + vae.latent]
    if isinstance(vae.prior, Mixture):
        sizes.append(len(vae.prior.mean))
    if vae.posterior is Full:
        sizes.append(vae.latent**2)

    def count(module: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and not any(module.children()):
            sizes.append(output.numel())

    hooks = [module.register_forward_hook(count) for module in vae.decoder.modules()]
    vae.decode(torch.zeros(1, vae.latent))
    for hook in hooks:
        hook.remove()
    return sum(sizes)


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
    some = rows[:: len(rows) // min(256, 10 + SURPRISE_DRAWS // explain.draws(runtime)) + 1]
    surprise = np.ma.array(
        explain.run(runtime, some)["surprise"], mask=~scoring.has_usual_surprise(runtime, some)
    )
    usual = np.ma.median(surprise, axis=0).filled(0)  # type: ignore[no-untyped-call]
    return Calibration(scores=tuple(scores.tolist()), usual_surprise=tuple(usual.tolist()))
