"""A bundle of one graph, which goes from pixels through the backbone to every answer."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import torch

from vaeserve_model.kinds import PatchKind
from vaeserve_model.kinds.patches.nn.head import Head
from vaeserve_model.manifest import REFERENCE, WEIGHTS, Manifest
from vaeserve_model.nn.priors import Mixture
from vaeserve_model.runtime import cost, reference
from vaeserve_model.runtime.bundle import Bundle
from vaeserve_model.runtime.devices import DeviceSettings
from vaeserve_model.types import Array
from vaeserve_training.backbones import Backbone
from vaeserve_training.export.calibration import latents_of
from vaeserve_training.export.graphs import export_graph
from vaeserve_training.export.package import Constants, products_per_draw, values_per_draw
from vaeserve_training.export.weights import apart_from_weights
from vaeserve_training.recipes.patches.features import Extractor
from vaeserve_training.recipes.patches.joining import GRAPH, joined, size_of

# Pictures and draws of the checks, which are few since every start of the service repeats them.
CHECK_SIZES, TRACE_SIZE = ((1, 4), (2, 1)), (3, 2)
MANY_PIXELS = 512 * 512  # larger pictures get only the first check
BLOCKS = 12  # a side, in a made-up picture
FEWEST_DRAWS_A_ROW = 4  # of room in a chunk, so that a chunk of pictures is brief on a CPU


@torch.no_grad()
def uncalibrated(
    head: Head,
    backbone: Backbone,
    schema: PatchKind,
    constants: Constants,
    patches: Array,
    made: Mapping[str, Any],
) -> Bundle:
    """`patches` are held-out ones, from which the latents are described."""
    vae, random = head.eval().vae, np.random.default_rng(0)
    rows, draws = TRACE_SIZE
    traced = {
        "features": torch.zeros(rows, schema.depth, *schema.grid),
        "eps": torch.zeros(draws, vae.latent),
    }
    model = joined(backbone, onnx.load_from_string(export_graph(head, traced)), schema.shape)
    one_draw = {"x": np.zeros((1, schema.width), np.float32), "eps": traced["eps"][:1].numpy()}
    products, widest = size_of(model, one_draw)
    graph, weights = apart_from_weights(vae, model)
    extractor = Extractor(backbone, DeviceSettings(device="cpu"))
    sizes = CHECK_SIZES[: 1 if math.prod(backbone.size) > MANY_PIXELS else None]
    cases = [_case(head, extractor, schema, *size, random) for size in sizes]
    del extractor

    values = head.count * values_per_draw(vae, schema.depth)
    decoding = head.count * products_per_draw(vae)
    manifest = Manifest(
        data=schema,
        latents=latents_of(vae, patches),
        posterior="diagonal",
        prior="mixture" if isinstance(vae.prior, Mixture) else "normal",
        parameters={},
        default_samples=constants.default_samples,
        estimation=constants.estimation,
        values_per_draw=values,
        products_per_draw=decoding,
        draws_per_alarm=max(FEWEST_DRAWS_A_ROW, math.ceil(widest / values)),
        settings=dict(made),
    )
    passes = math.ceil((products - decoding) / cost.PRODUCTS_A_UNIT / cost.work_per_pass(manifest))
    schema = schema.changed(backbone_passes=passes)
    files = {GRAPH: graph, WEIGHTS: weights, REFERENCE: reference.pack(cases, schema, None)}
    return Bundle(manifest.changed(data=schema), files)


def _case(
    head: Head,
    extractor: Extractor,
    schema: PatchKind,
    rows: int,
    draws: int,
    random: np.random.Generator,
) -> reference.Case:
    """Made-up pictures, and what the backbone alone and then torch make of them.

    They are blocks of plain colour, which take little room in the bundle.
    """
    down, across = (np.arange(side) * BLOCKS // side for side in schema.shape[:2])
    blocks = random.random((rows, BLOCKS, BLOCKS, *schema.shape[2:]), np.float32)
    pictures = blocks[:, down][:, :, across]
    eps = random.standard_normal((draws, head.vae.latent), np.float32)
    features = np.stack([extractor.features(picture) for picture in pictures])
    answers = head.forward(torch.from_numpy(features), torch.from_numpy(eps))
    inputs = {"x": pictures.reshape(rows, -1), "eps": eps}
    return reference.Case("elbo", inputs, {name: own.numpy() for name, own in answers.items()})
