"""From a trained VAE and held-out rows to a bundle that is checked and calibrated."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from vaeserve_model.data.kind import Kind
from vaeserve_model.data.signature import DefaultSamples, Estimation
from vaeserve_model.manifest import REFERENCE, Manifest
from vaeserve_model.nn.posteriors import Full
from vaeserve_model.nn.priors import Mixture
from vaeserve_model.nn.vae import VAE
from vaeserve_model.runtime import reference
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_training.export.calibration import CalibrationRows, calibrated, latents_of
from vaeserve_training.export.graphs import Converter, require_agreement
from vaeserve_training.export.redraws import draws_a_sample
from vaeserve_training.export.weights import with_shared_weights

logger = logging.getLogger("vaeserve")


@dataclass(frozen=True)
class Constants:
    """The constants that a bundle stores for its estimators."""

    default_samples: DefaultSamples
    estimation: Estimation


def package(
    vae: VAE, schema: Kind, constants: Constants, rows: CalibrationRows, made: Mapping[str, Any]
) -> tuple[Bundle, Runtime]:
    """The bundle, and a runtime that gives its p-values. `made` says how the model was made."""
    assert vae.alarm
    vae.cpu().eval().requires_grad_(False)
    vae.mixed_precision = False
    modelled = schema.modelled
    converter = Converter(vae, modelled)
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
    files = with_shared_weights(vae, files)
    files[REFERENCE] = reference.pack(cases, schema, schema.example_request(converter.samples()))

    features = modelled.feature_map.features(rows.held_out)
    values = values_per_draw(vae, len(modelled.features))
    manifest = Manifest(
        data=schema,
        latents=latents_of(vae, features),
        global_latents=vae.global_latents if vae.global_latents < vae.latent else None,
        posterior="full" if vae.posterior is Full else "diagonal",
        prior="mixture" if isinstance(vae.prior, Mixture) else "normal",
        parameters=_parameters(vae, modelled),
        default_samples=constants.default_samples,
        estimation=constants.estimation,
        values_per_draw=values,
        products_per_draw=products_per_draw(vae),
        draws_per_alarm=1 + vae.alarm.values_per_row // values,
        settings=dict(made),
    )
    bundle = Bundle(manifest, files)
    runtime = Runtime(bundle, DeviceSettings(device="cpu"))
    # The model's own samples are the reference; real rows may take other branches.
    require_agreement(runtime.sessions, [converter.case_of_rows(features[:64])])
    runtime.estimation = constants.estimation.changed(draws_a_sample=draws_a_sample(runtime))
    runtime.manifest = manifest.changed(estimation=runtime.estimation)
    manifest = calibrated(runtime, rows)
    return replace(bundle, manifest=manifest), runtime.calibrated(manifest.calibration)


def _parameters(vae: VAE, schema: Kind) -> dict[str, tuple[str, ...]]:
    likelihood = vae.likelihood
    entries: dict[str, tuple[str, ...]] = {}
    for block, members, size in zip(
        likelihood.blocks, likelihood.members, likelihood.raw_sizes, strict=True
    ):
        for parameter in block.describe(torch.zeros(1, size)):
            owners = [schema.features[members[i]] for i in block.owners(parameter) if schema.fields]
            names = [
                f"{feature.name}={category}" if category else feature.name
                for feature in owners
                for category in feature.category_names or [""]
            ]
            entries[parameter] = (*entries.get(parameter, ()), *names)
    return entries


@torch.no_grad()
def products_per_draw(vae: VAE) -> int:
    with FlopCounterMode(display=False) as counter:
        vae.decode(torch.zeros(1, vae.latent))
    return int(counter.get_total_flops()) // 2


@torch.no_grad()
def values_per_draw(vae: VAE, features: int) -> int:
    sizes = [features + vae.likelihood.outputs + vae.latent]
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
