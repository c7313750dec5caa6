"""The sizes of a model of patches."""

from vaeserve_model.data.kind import Kind
from vaeserve_model.nn.likelihoods.gaussian import Gaussian
from vaeserve_model.nn.vae import VAE
from vaeserve_model.types import Array
from vaeserve_training.fit.building import build, fully_connected
from vaeserve_training.fit.design import Design
from vaeserve_training.settings import Settings

DRAWS = 2  # of z for each patch, in a request that leaves `samples` out
LIKELIHOOD = "real"
MOST_STEPS = 1500  # more go on raising the ELBO, but it is a small part of the score
CONTINUED_STEPS = 400  # with --start-from
KEPT_VALUES = 2**25  # of the training pictures' features, however many pictures there are


def patch_design(channels: int, settings: Settings, rows: int) -> Design:
    """For so many `rows`, each of which is one patch."""
    design = Design.of(
        settings,
        settings.architecture or "mlp",
        channels,
        rows,
        latent_dim=min(32, max(2, channels // 2)),
        hidden=(min(128, 4 * channels),),
        least_gain=0.002 * channels,
    )
    return design.changed(
        prior=settings.prior or "normal",
        learning_rate=settings.learning_rate or 2e-3,
        most_round_steps=100,
        most_steps=MOST_STEPS,
    )


def patch_vae(schema: Kind, features: Array, design: Design, settings: Settings) -> VAE:
    """The untrained model of one patch. `features` are some training patches."""
    vae = build(schema, features, design, settings, fully_connected)
    # A feature that is nearly always 0 would otherwise be hundreds of its spreads out when not.
    [block] = vae.likelihood.blocks
    assert isinstance(block, Gaussian)
    spread = block.scaling.spread
    block.scaling.log_spread.copy_(spread.clamp_(min=spread.median()).log())
    return vae
