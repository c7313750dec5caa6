"""From settings and data to an untrained VAE."""

import torch
from torch import nn

from vaeserve_model.data.schema import ImageSchema
from vaeserve_model.nn.levels import Layout
from vaeserve_model.nn.networks import ConvDecoder, ConvEncoder, DeepPerceptron, Perceptron
from vaeserve_model.nn.posteriors import POSTERIORS
from vaeserve_model.nn.priors import GlobalMixture, Mixture, Prior, StandardNormal
from vaeserve_model.nn.pyramid import PyramidDecoder, PyramidEncoder
from vaeserve_model.nn.row import RowLikelihood
from vaeserve_model.nn.vae import VAE
from vaeserve_training.data.dataset import CHUNK_VALUES, Dataset
from vaeserve_training.fit.defaults import Design, picture_shape
from vaeserve_training.settings import Settings

AXES_PICTURES = 1000  # from which a pyramid takes the axes of its details


def build(dataset: Dataset, design: Design, settings: Settings) -> VAE:
    schema, latent = dataset.schema, design.latent_dim
    enough = max(200, 4 * CHUNK_VALUES // schema.width)
    x = pictures = torch.from_numpy(dataset.features(dataset.split.training[:enough]))
    if isinstance(schema, ImageSchema) and "gaussian" in schema.likelihood:
        # Pixels share one scaling: a corner that is nearly always black must not be magnified.
        x = x.flatten()[:: x.numel() // min(4096, enough) | 1].unsqueeze(1).expand(-1, schema.width)
    likelihood = RowLikelihood(schema, x)
    posterior = POSTERIORS[settings.posterior]
    inputs, code, outputs = likelihood.inputs, posterior.size(latent), likelihood.outputs

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        encoder: nn.Module
        decoder: nn.Module
        if design.architecture == "linear":
            encoder, decoder = nn.Linear(inputs, code), nn.Linear(latent, outputs)
        elif design.architecture == "deep":
            encoder = DeepPerceptron(inputs, design.hidden[:2], code)
            decoder = DeepPerceptron(latent, design.hidden, outputs)
        elif design.architecture == "conv":
            shape = picture_shape(schema)
            encoder = ConvEncoder(shape, design.hidden, code)
            decoder = ConvDecoder(latent, design.hidden, shape, outputs // schema.width)
        elif design.architecture == "pyramid":
            layout, [block] = Layout.of(picture_shape(schema)), likelihood.blocks
            decoder = PyramidDecoder(layout, design.hidden[0], block, pictures[:AXES_PICTURES])
            encoder = PyramidEncoder(decoder)
        else:
            skip = likelihood.has_gaps
            encoder = Perceptron(inputs, design.hidden, code, skip)
            decoder = Perceptron(latent, design.hidden[::-1], outputs, skip)
        gap_encoder = None
        if likelihood.has_gaps:
            gap_encoder = Perceptron(inputs + len(schema.features), (128, 128), code, skip=True)
            nn.init.zeros_(gap_encoder.get_parameter("skip.weight"))  # it starts as no correction
        prior: Prior = StandardNormal()
        if design.prior == "mixture" and isinstance(decoder, PyramidDecoder):
            prior = GlobalMixture(design.components, decoder.layout.global_latents)
        elif design.prior == "mixture":
            prior = Mixture(design.components, latent)
    return VAE(latent, posterior, prior, likelihood, encoder, decoder, gap_encoder)
