"""The sizes and rates of a run. Each recipe adapts the usual ones to its kind of data."""

from collections.abc import Mapping
from typing import Any, Self

from vaeserve_model.frozen import Frozen
from vaeserve_model.nn.likelihoods.flexible import COMPONENTS
from vaeserve_training.parent import NETWORKS
from vaeserve_training.settings import Architecture, PriorName, Settings


class Patience(Frozen):
    least_gain: float  # in held-out nats a row, for a stage to count as still improving
    cuts: int  # of the learning rate, before a stage that no longer improves ends
    rounds: int = 4  # with no gain, before each cut and before the end


class Design(Frozen):
    """The settings, with a value from the data wherever the user gave none."""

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
    logistics: int = COMPONENTS  # of the flexible likelihood's mixture; 0 for a bell curve
    weight_decay: float = 0.0
    bounded_encoder: bool = False  # whether no input can take q far from the prior
    most_round_steps: int | None = None  # between two looks at the held-out rows
    most_steps: int | None = None  # of a run that is given neither epochs nor a time limit
    is_continued: bool = False  # whether it starts from trained weights

    @classmethod
    def of(
        cls,
        settings: Settings,
        architecture: Architecture,
        width: int,
        rows: int,
        *,
        latent_dim: int,
        hidden: tuple[int, ...],
        least_gain: float,
    ) -> Self:
        """For `rows` of `width` values. The keywords count where the settings leave them open."""
        patience = Patience(least_gain=least_gain, cuts=1)
        design = cls(
            architecture=architecture,
            likelihood=settings.likelihood,
            prior=settings.prior or "mixture",
            latent_dim=settings.latent_dim or latent_dim,
            hidden=settings.hidden or hidden,
            components=min(128, max(2, rows // 8)),
            batch_size=min(rows, settings.batch_size or (128 if rows < 2000 else 256)),
            learning_rate=settings.learning_rate or (1e-3 if width > 1024 else 3e-3),
            train_samples=settings.train_samples or (5 if settings.objective == "iwae" else 1),
            warm_up_steps=100,
            patience=patience,
            side_patience=patience,
        )
        if architecture == "linear":  # probabilistic PCA is cheap, and its optimum can be reached
            patience = Patience(least_gain=0.005, cuts=5)
            prior = settings.prior or "normal"
            return design.changed(prior=prior, hidden=(), patience=patience, side_patience=patience)
        if architecture == "deep":
            path = affordable(settings, width, 192, 256, 384) if rows > 2000 else 128
            return design.changed(
                hidden=settings.hidden or (path,) * 3,
                warm_up_steps=min(1000, max(100, rows // 50)),  # a short one leaves latents unused
            )
        return design

    def shaped_like(self, made: Mapping[str, Any]) -> Self:
        """With the networks of the model that was `made` so, and ready for its weights."""
        names = *NETWORKS, "components", "logistics"
        shape = {name: made[name] for name in names if name in made}
        bounded = made.get("bounded_encoder", False)
        return self.changed(**shape, bounded_encoder=bounded, is_continued=True, warm_up_steps=0)

    def with_more_cuts(self) -> Self:
        """For a fit that goes on gaining at low learning rates."""
        return self.changed(patience=self.patience.changed(cuts=max(self.patience.cuts, 3)))


def affordable(settings: Settings, width: int, narrow: int, usual: int, wide: int) -> int:
    """The network's width for the time limit: a wider one is better, but takes longer to learn."""
    if settings.time_limit is None:
        return usual
    seconds_a_value = settings.time_limit / width
    return narrow if seconds_a_value < 0.05 else usual if seconds_a_value < 0.5 else wide
