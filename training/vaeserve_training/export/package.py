"""From a trained VAE and held-out rows to a bundle that is checked and calibrated."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn

from vaeserve_model.bundle.folder import REFERENCE, WEIGHTS, Bundle
from vaeserve_model.bundle.manifest import Manifest
from vaeserve_model.data.feature_map import feature_map_of
from vaeserve_model.data.schema import Schema
from vaeserve_model.nn.alarms import TableAlarm
from vaeserve_model.nn.posteriors import Full
from vaeserve_model.nn.priors import Mixture
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime import reference
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array
from vaeserve_training.data.dataset import Dataset
from vaeserve_training.export.calibration import calibrated, latents_of
from vaeserve_training.export.graphs import Converter, require_agreement
from vaeserve_training.fit.defaults import default_samples

logger = logging.getLogger("vaeserve")


def package(
    vae: VAE,
    schema: Schema,
    held_out: Array,
    settings: Mapping[str, Any],
    dataset: Dataset | None = None,
) -> tuple[Bundle, Runtime]:
    """Without the `dataset` that trained it, the held-out rows stand for that too."""
    vae.cpu().eval().requires_grad_(False)
    vae.mixed_precision = False
    converter = Converter(vae, schema)
    files, cases = converter.convert(converter.main_graphs())
    try:
        refinement, more = converter.convert(converter.refinement_graphs())
        files, cases = files | refinement, cases + more
    except Exception as error:  # the tracer and the exporter raise errors of every kind
        logger.warning(
            "`refine` is not available: the decoder's gradient does not export (%s). "
            "The bundle does everything else",
            type(error).__name__,
        )
    files[REFERENCE] = reference.pack(cases)
    files[WEIGHTS] = save({k: v.contiguous().clone() for k, v in vae.state_dict().items()})

    features = feature_map_of(schema).features(held_out)
    values_per_draw = _values_per_draw(vae, schema)
    compared = (
        sum(vae.alarm.neighbourhoods.moments.shape) if isinstance(vae.alarm, TableAlarm) else 0
    )
    manifest = Manifest(
        data=schema,
        latents=latents_of(vae, features),
        global_latents=vae.global_latents if vae.global_latents < vae.latent else None,
        posterior="full" if vae.posterior is Full else "diagonal",
        prior="mixture" if isinstance(vae.prior, Mixture) else "normal",
        parameters=_parameters(vae, schema),
        default_samples=default_samples(schema),
        values_per_draw=values_per_draw,
        draws_per_alarm=1 + compared // values_per_draw,
        settings=dict(settings),
    )
    bundle = Bundle(manifest, files)
    runtime = Runtime(bundle, DeviceSettings(device="cpu"))
    # The model's own samples are the reference; real rows may take other branches.
    require_agreement(runtime.sessions, [converter.case_of_rows(features[:64])])
    fresh = dataset.as_fresh(held_out) if dataset else held_out
    typical = dataset.typical_rows() if dataset else held_out
    bundle = replace(bundle, manifest=calibrated(runtime, held_out, fresh, typical))
    return bundle, runtime


def _parameters(vae: VAE, schema: Schema) -> dict[str, tuple[str, ...]]:
    likelihood = vae.likelihood
    entries: dict[str, tuple[str, ...]] = {}
    for block, members, size in zip(
        likelihood.blocks, likelihood.members, likelihood.raw_sizes, strict=True
    ):
        for parameter in block.describe(torch.zeros(1, size)):
            owners = [
                schema.features[members[i]] for i in block.owners(parameter) if schema.has_gaps
            ]
            names = [
                f"{feature.name}={category}" if category else feature.name
                for feature in owners
                for category in feature.category_names or [""]
            ]
            entries[parameter] = (*entries.get(parameter, ()), *names)
    return entries


@torch.no_grad()
def _values_per_draw(vae: VAE, schema: Schema) -> int:
    sizes = [len(schema.features) + vae.likelihood.outputs + vae.latent]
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
