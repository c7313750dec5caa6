"""From a design to an untrained VAE."""

from collections.abc import Callable

import torch
from torch import nn

from vaeserve_model.data.kind import Kind
from vaeserve_model.nn.networks import BoundedEncoder, DeepPerceptron, Perceptron
from vaeserve_model.nn.posteriors import POSTERIORS
from vaeserve_model.nn.priors import GlobalMixture, Mixture, StandardNormal
from vaeserve_model.nn.row import RowLikelihood
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.fit.design import Design
from vaeserve_training.settings import Settings

Networks = tuple[nn.Module, nn.Module]  # the encoder and the decoder


def build(
    schema: Kind,
    features: Array,
    design: Design,
    settings: Settings,
    networks: Callable[[Design, RowLikelihood, int], Networks],
) -> VAE:
    """The likelihood takes its scaling from the `features` of some training rows."""
    likelihood = RowLikelihood(schema, torch.from_numpy(features), design.logistics)
    posterior, latent = POSTERIORS[settings.posterior], design.latent_dim
    code = posterior.size(latent)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        vae = VAE(
            latent, posterior, StandardNormal(), likelihood, *networks(design, likelihood, code)
        )
        if design.bounded_encoder:
            vae.encoder = BoundedEncoder(vae.encoder, latent)
        if schema.allows_gaps:
            inputs = likelihood.inputs + len(schema.features)
            vae.gap_encoder = Perceptron(inputs, (128, 128), code, skip=True)
            nn.init.zeros_(vae.gap_encoder.get_parameter("skip.weight"))  # no correction at first
        if design.prior == "mixture":
            mixture = Mixture if vae.global_latents == latent else GlobalMixture
            vae.prior = mixture(design.components, vae.global_latents)
    return vae


def fully_connected(design: Design, likelihood: RowLikelihood, code: int) -> Networks:
    """`code` is how many numbers the encoder gives for each row."""
    inputs, latent, outputs = likelihood.inputs, design.latent_dim, likelihood.outputs
    hidden, skip = design.hidden, likelihood.allows_gaps  # columns are often nearly linear in z
    if design.architecture == "linear":
        return nn.Linear(inputs, code), nn.Linear(latent, outputs)
    if design.architecture == "deep":
        encoder = DeepPerceptron(inputs, hidden[:2], code, normalised=design.bounded_encoder)
        return encoder, DeepPerceptron(latent, hidden, outputs)
    return Perceptron(inputs, hidden, code, skip), Perceptron(latent, hidden[::-1], outputs, skip)
