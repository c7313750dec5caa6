"""What a user may choose about a run."""

from typing import Literal

from pydantic import ConfigDict, Field, PositiveInt

from vaeserve_model.types import Frozen

Architecture = Literal["linear", "mlp", "deep", "conv", "pyramid"]
PriorName = Literal["normal", "mixture"]


class Settings(Frozen):
    """None means that the value follows from the data."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # as in missing=[-200]

    latent_dim: int | None = Field(None, ge=1, le=1024)
    hidden: tuple[PositiveInt, ...] | None = Field(None, min_length=1)
    architecture: Architecture | None = None
    likelihood: str = "auto"
    posterior: Literal["diagonal", "full"] = "diagonal"
    prior: PriorName | None = None
    contamination: float = Field(0.0, ge=0, le=0.5)
    objective: Literal["elbo", "iwae"] = "elbo"
    train_samples: int | None = Field(None, ge=1, le=1000)
    beta: float = Field(1.0, ge=0, allow_inf_nan=False)
    epochs: PositiveInt | None = None
    time_limit: float | None = Field(None, gt=0, allow_inf_nan=False)
    batch_size: PositiveInt | None = None
    learning_rate: float | None = Field(None, gt=0, allow_inf_nan=False)
    precision: Literal["auto", "float32", "mixed"] = "auto"
    seed: int = Field(0, ge=0, lt=2**63)
    device: Literal["auto", "cuda", "cpu"] = "auto"
    ignore: tuple[str, ...] = ()
    column: dict[str, str] = Field(default_factory=dict)
    missing: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    date_order: Literal["dmy", "mdy"] | None = None
    time: str | None = None
    window: int | None = Field(None, ge=1, le=10_000)
    series: str | None = None

    @property
    def is_flexible(self) -> bool:
        """Whether a table's numbers get the flexible likelihood, and its dates are modelled."""
        return self.likelihood == "auto" and self.architecture != "linear"
