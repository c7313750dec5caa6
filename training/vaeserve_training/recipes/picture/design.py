"""Which networks suit some pictures, and how large they are."""

import math

from torch import Tensor

from vaeserve_model.errors import InputError
from vaeserve_model.kinds import PictureKind
from vaeserve_model.kinds.picture.nn.convolutions import ConvDecoder, ConvEncoder
from vaeserve_model.kinds.picture.nn.levels import Layout
from vaeserve_model.kinds.picture.nn.pyramid import PyramidDecoder, PyramidEncoder
from vaeserve_model.nn.row import RowLikelihood
from vaeserve_training.fit.building import Networks, fully_connected
from vaeserve_training.fit.design import Design, Patience, affordable
from vaeserve_training.settings import Architecture, Settings

TINY, SMALL = 256, 1024  # the values of a picture, counting each colour
LARGEST_SIDE = 128
AXES_PICTURES = 1000  # from which a pyramid takes the axes of its details


def picture_design(schema: PictureKind, settings: Settings, rows: int) -> Design:
    architecture, width = settings.architecture or _architecture(schema), schema.width
    design = Design.of(
        settings,
        architecture,
        width,
        rows,
        latent_dim=8 if width <= TINY else 32 if width <= SMALL else 64,
        hidden=(128, 128) if width <= TINY else (512, 256),
        least_gain=0.1,
    )
    if architecture == "pyramid":
        return _for_pyramid(design, schema, settings, rows)
    design = design.changed(bounded_encoder=architecture != "linear")
    if architecture == "conv":
        # One level for each halving that brings the picture to 8 pixels a side or fewer.
        levels = max(1, math.ceil(math.log2(max(_shape(schema)[:2]) / 8)))
        design = design.changed(
            hidden=settings.hidden or (16, 32, 64, 64)[:levels],
            batch_size=min(rows, settings.batch_size or (32 if width > SMALL else 128)),
        )
    return design.with_more_cuts() if settings.time_limit else design


def networks(
    schema: PictureKind, pictures: Tensor, design: Design, likelihood: RowLikelihood, code: int
) -> Networks:
    if design.architecture == "conv":
        shape, per_value = _shape(schema), likelihood.outputs // schema.width
        encoder = ConvEncoder(shape, design.hidden, code)
        return encoder, ConvDecoder(design.latent_dim, design.hidden, shape, per_value)
    if design.architecture == "pyramid":
        layout, [block] = Layout.of(_shape(schema)), likelihood.blocks
        decoder = PyramidDecoder(layout, design.hidden[0], block, pictures[:AXES_PICTURES])
        return PyramidEncoder(decoder), decoder
    return fully_connected(design, likelihood, code)


def _architecture(schema: PictureKind) -> Architecture:
    if schema.width <= TINY:
        return "mlp"
    if not schema.traits.binary and max(schema.shape[:2]) <= LARGEST_SIDE:
        return "pyramid"
    # Black and white pixels leave no detail for grids of latents to carry.
    return "conv" if schema.width > SMALL else "deep"


def _for_pyramid(design: Design, schema: PictureKind, settings: Settings, rows: int) -> Design:
    if settings.latent_dim or settings.posterior == "full" or len(settings.hidden or ()) > 1:
        raise InputError(
            "a pyramid's latents follow from the pictures' size: it takes no --latent-dim, no "
            "--posterior full, and one number for --hidden; "
            "for those, add --architecture mlp or conv"
        )
    patience = Patience(least_gain=0.002 * schema.width, cuts=3 if settings.time_limit else 1)
    return design.changed(
        prior=settings.prior or "normal",  # its latents are mostly fine detail, with no clusters
        latent_dim=sum(Layout.of(_shape(schema)).sizes),
        hidden=settings.hidden or (affordable(settings, schema.width, 32, 64, 96),),
        batch_size=min(rows, settings.batch_size or (32 if schema.width <= 4096 else 8)),
        learning_rate=settings.learning_rate or 3e-3,
        warm_up_steps=0,
        patience=patience,
        side_patience=patience.changed(cuts=0),
        most_round_steps=300,
    )


def _shape(schema: PictureKind) -> tuple[int, int, int]:
    """For the architectures that have convolutions."""
    if max(schema.shape[:2]) > LARGEST_SIDE:
        raise InputError(
            f"the networks for pictures take up to {LARGEST_SIDE} pixels a side; "
            "scale the array down, or train on a folder of pictures, "
            "which are scaled as they are read"
        )
    return schema.shape[0], schema.shape[1], schema.channels
