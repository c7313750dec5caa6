"""The sizes and rates of a run that the user left open."""

import math
from typing import Self

from vaeserve_model.data.schema import ImageSchema, Schema
from vaeserve_model.data.signature import DefaultSamples
from vaeserve_model.errors import InputError
from vaeserve_model.nn.levels import Layout
from vaeserve_model.types import Frozen
from vaeserve_training.settings import Architecture, PriorName, Settings

LARGEST_SIDE = 128


class Patience(Frozen):
    least_gain: float  # in held-out nats a row, for a stage to count as still improving
    cuts: int  # of the learning rate, before a stage that no longer improves ends
    rounds: int = 4  # with no gain, before each cut and before the end


class Design(Frozen):
    """The settings that follow from the data where the user gave none."""

    architecture: Architecture
    likelihood: str
    prior: PriorName
    latent_dim: int
    hidden: tuple[int, ...]
    components: int  # of the mixture prior
    batch_size: int
    learning_rate: float
    train_samples: int
    warm_up_steps: int  # over which the KL's weight rises to 1
    patience: Patience  # of the stage that ends the fit
    side_patience: Patience  # of the stage that only prepares it
    weight_decay: float = 0.0
    most_round_steps: int | None = None  # between two looks at the held-out rows

    @classmethod
    def of(cls, settings: Settings, schema: Schema, rows: int) -> Self:
        image, width = isinstance(schema, ImageSchema), schema.width
        architecture = settings.architecture or _architecture(settings, schema)
        if image:
            latent = 8 if width <= 256 else 32 if width <= 1024 else 64
            least_gain = 0.1
        else:
            latent = min(width, 16 if width <= 256 else 32)
            least_gain = min(0.5, 0.01 * width)
        linear = architecture == "linear"  # it is cheap, and has an optimum that can be reached
        if architecture == "conv":
            batch_size = 32 if width > 1024 else 128
        else:
            batch_size = 128 if rows < 2000 else 256
        patience = Patience(least_gain=0.005 if linear else least_gain, cuts=5 if linear else 1)
        design = cls(
            architecture=architecture,
            likelihood=settings.likelihood,
            # A linear model is probabilistic PCA, and a pyramid's latents are mostly fine detail.
            prior=settings.prior
            or ("normal" if linear or architecture == "pyramid" else "mixture"),
            latent_dim=settings.latent_dim or latent,
            hidden=() if linear else settings.hidden or _hidden(architecture, schema, rows),
            components=min(128, max(2, rows // 8)),
            batch_size=min(rows, settings.batch_size or batch_size),
            learning_rate=settings.learning_rate or (1e-3 if width > 1024 else 3e-3),
            train_samples=settings.train_samples or (5 if settings.objective == "iwae" else 1),
            warm_up_steps=100,
            patience=patience,
            side_patience=patience,
        )
        if architecture == "pyramid":
            design = design._for_pyramid(settings, schema, rows)
        elif architecture == "deep":
            design = design._for_deep(settings, schema, rows)
        elif image:
            design = design._unhurried(settings)
        if settings.is_flexible and not image:
            design = design._for_flexible(settings, width, rows)
        if settings.time and rows < 2000:  # so few windows are soon overfitted, at any rate
            design = design.changed(patience=design.patience.changed(cuts=0))
        return design

    def _for_pyramid(self, settings: Settings, schema: Schema, rows: int) -> Self:
        layout = Layout.of(picture_shape(schema))
        if settings.latent_dim or settings.posterior == "full" or len(settings.hidden or ()) > 1:
            raise InputError(
                "a pyramid's latents follow from the pictures' size: it takes no --latent-dim, "
                "no --posterior full, and one number for --hidden"
            )
        patience = Patience(least_gain=0.002 * schema.width, cuts=3 if settings.time_limit else 1)
        return self.changed(
            latent_dim=sum(layout.sizes),
            hidden=settings.hidden or (_affordable(settings, schema, 32, 64, 96),),
            batch_size=min(rows, settings.batch_size or (32 if schema.width <= 4096 else 8)),
            learning_rate=settings.learning_rate or 3e-3,
            warm_up_steps=0,
            patience=patience,
            side_patience=patience.changed(cuts=0),
            most_round_steps=300,
        )

    def _for_deep(self, settings: Settings, schema: Schema, rows: int) -> Self:
        width = _affordable(settings, schema, 192, 256, 384) if rows > 2000 else 128
        return self._unhurried(settings).changed(
            hidden=settings.hidden or (width,) * 3,
            warm_up_steps=min(1000, max(100, rows // 50)),  # a short one leaves latents unused
        )

    def _unhurried(self, settings: Settings) -> Self:
        """Pictures go on gaining at lower rates, so with time granted it is cut more often."""
        cuts = max(self.patience.cuts, 3) if settings.time_limit else self.patience.cuts
        return self.changed(patience=self.patience.changed(cuts=cuts))

    def _for_flexible(self, settings: Settings, width: int, rows: int) -> Self:
        """This likelihood has more to learn from each row, and takes a higher rate."""
        narrow = width <= 256
        return self.changed(
            hidden=settings.hidden or ((128, 128, 128) if narrow and rows > 2000 else self.hidden),
            learning_rate=settings.learning_rate or (8e-3 if narrow else self.learning_rate),
            weight_decay=0.1,
            warm_up_steps=min(400, max(50, rows // 2)),  # a small table overfits in a long one
            patience=Patience(least_gain=max(0.05, self.patience.least_gain / 3), cuts=2, rounds=3),
            side_patience=self.patience.changed(cuts=0, rounds=2),
        )


def default_samples(schema: Schema) -> DefaultSamples:
    """A table's draws differ so little that four of them find anomalies as well as many."""
    return DefaultSamples(elbo=16 if isinstance(schema, ImageSchema) else 4, impute=128)


def picture_shape(schema: Schema) -> tuple[int, int, int]:
    """For the architectures that have convolutions."""
    if not isinstance(schema, ImageSchema):
        raise InputError("--architecture conv or pyramid is for images, and this data is a table")
    if max(schema.shape[:2]) > LARGEST_SIDE:
        raise InputError(
            f"the networks for pictures take up to {LARGEST_SIDE} pixels a side; "
            "scale the array down, or train on a folder of pictures, "
            "which are scaled as they are read"
        )
    return schema.shape[0], schema.shape[1], schema.channels


def _architecture(settings: Settings, schema: Schema) -> Architecture:
    if not isinstance(schema, ImageSchema) or schema.width <= 256:
        return "mlp"
    # These flags describe a network with one vector of latents, so they ask for one.
    has_flags = settings.latent_dim or settings.hidden or settings.posterior == "full"
    if has_flags:
        return "conv" if schema.width > 1024 else "mlp"
    if not schema.traits.binary and max(schema.shape[:2]) <= LARGEST_SIDE:
        return "pyramid"
    # Black and white pixels leave no detail for grids of latents to carry.
    return "conv" if schema.width > 1024 else "deep"


def _affordable(settings: Settings, schema: Schema, narrow: int, usual: int, wide: int) -> int:
    """The width of network that has the time to learn: a wider one is better only in the end."""
    if settings.time_limit is None:
        return usual
    seconds_a_value = settings.time_limit / schema.width
    return narrow if seconds_a_value < 0.05 else usual if seconds_a_value < 0.5 else wide


def _hidden(architecture: Architecture, schema: Schema, rows: int) -> tuple[int, ...]:
    if architecture == "conv":
        # One level for each halving that brings the picture to 8 pixels a side or fewer.
        levels = max(1, math.ceil(math.log2(max(picture_shape(schema)[:2]) / 8)))
        return (16, 32, 64, 64)[:levels]
    if schema.width > 256:
        return 512, 256
    return (128, 128) if schema.kind == "image" or rows > 2000 else (64, 64)
