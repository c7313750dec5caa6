"""What a user may choose about a run.

Each field is declared only here. It is a flag of `vaeserve train`, with its description as the
help, and a keyword of `vaeserve.train` and of `Detector`.
"""

import os
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveInt, PrivateAttr, field_validator

from vaeserve_model.errors import InputError
from vaeserve_model.frozen import Frozen

if TYPE_CHECKING:
    from vaeserve_training.parent import ParentModel

Architecture = Literal["linear", "mlp", "deep", "conv", "pyramid"]
PriorName = Literal["normal", "mixture"]

FEWEST_ROWS = 10  # that any run needs
BACKBONES = ("resnet18", "dinov2-small")


def _option(default: Any, meaning: str, placeholder: str | None = None, **limits: Any) -> Any:
    """The `placeholder` stands for its value in the command's help."""
    return Field(default, description=meaning, title=placeholder, **limits)


class Settings(Frozen):
    """None means that the value follows from the data."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)  # missing=[-200]

    latent_dim: int | None = _option(None, "Default: follows from the data.", ge=1, le=1024)
    hidden: tuple[PositiveInt, ...] | None = _option(
        None, "Layer widths or conv channels, such as 128,128.", min_length=1
    )
    architecture: Architecture | None = _option(None, "Default: follows from the data.")
    likelihood: str = _option(
        "auto",
        "auto (default), simple, unit-gaussian, gaussian, bernoulli, pixel or a column type.",
    )
    posterior: Literal["diagonal", "full"] = _option("diagonal", "Default: diagonal.")
    prior: PriorName | None = _option(
        None, "Default: mixture, but normal for a pyramid or a linear model."
    )
    contamination: float = _option(
        0.0, "Leave this share of the most unusual rows out. Default: 0.", "SHARE", ge=0, le=0.5
    )
    objective: Literal["elbo", "iwae"] = _option("elbo", "Default: elbo.")
    train_samples: int | None = _option(
        None, "Draws a row. Default: 1, or 5 for iwae.", ge=1, le=1000
    )
    beta: float = _option(1.0, "The KL's weight in training. Default: 1.", ge=0)
    epochs: int | None = _option(None, "Default: until the held-out ELBO stops rising.", gt=0)
    time_limit: float | None = _option(None, "Seconds of training, at most.", gt=0)
    batch_size: int | None = _option(None, "Rows a step, over all processes.", gt=0)
    learning_rate: float | None = _option(None, "Adam's, at its peak.", gt=0)
    precision: Literal["auto", "float32", "mixed"] = _option(
        "auto", "Default: mixed where it pays and the hardware has bfloat16."
    )
    seed: int = _option(0, "Default: 0.", ge=0, lt=2**63)
    device: Literal["auto", "cuda", "cpu"] = _option("auto", "Default: CUDA if it works.")
    ignore: tuple[str, ...] = _option((), "A column to leave out. Repeatable.", "COLUMN")
    column: dict[str, str] = _option(
        {},
        "real, positive, zero-inflated, integer, count, ordinal, binary, categorical or date. "
        "Repeatable.",
        "NAME=TYPE",
    )
    missing: tuple[str, ...] = _option((), "A value that marks a gap, such as -200. Repeatable.")
    keep: tuple[str, ...] = _option(
        (), "A label that looks like a gap, such as NA. Repeatable.", "LABEL"
    )
    date_order: Literal["dmy", "mdy"] | None = _option(
        None, "Whether 01/02/2024 has its day or its month first."
    )
    two_digit_years: Literal["past", "future"] | None = _option(
        None, "Whether 31/12/45 is in 1945 or in 2045, where a column's years fit both."
    )
    rule: tuple[str, ...] = _option(
        (), "What every good row keeps, such as 'total >= fare + tip'. Repeatable.", "TEXT"
    )
    find_rules: bool = _option(True, "Look for the rules that a table keeps. Default: yes.")
    protect: int = _option(
        5,
        "Keep no label, and no end of a range, that fewer rows share or pass. "
        "Default: 5; 1 switches it off.",
        "N",
        ge=1,
    )
    time: str | None = _option(None, "The rows are a series, in this column's order.", "COLUMN")
    window: int | None = _option(
        None,
        "The steps that a row is judged with, its own too. Default: 32 to 64.",
        ge=1,
        le=10_000,
    )
    series: str | None = _option(None, "Tells apart several series in one file.", "COLUMN")
    backbone: str | None = _option(
        None,
        "To find defects in photographs: model the patch features of this pretrained network. "
        f"{', '.join(BACKBONES)}, or the path of an ONNX file.",
        "NAME",
        min_length=1,
    )
    start_from: str | None = _option(
        None, "Go on from that bundle's columns, options and weights.", "MODEL", min_length=1
    )

    _parent: "ParentModel | None" = PrivateAttr(None)

    @property
    def parent(self) -> "ParentModel | None":
        """The model of `start_from`."""
        return self._parent

    def going_on_from(self, parent: "ParentModel") -> Self:
        """From here on, `start_from` is the parent's id, and no longer a path."""
        settings = self.changed(start_from=parent.manifest.id)
        settings._parent = parent
        return settings

    def changed(self, **fields: Any) -> Self:
        settings = super().changed(**fields)
        settings._parent = self._parent
        return settings

    @field_validator("backbone", mode="before")
    @classmethod
    def _spell_path(cls, name: object) -> object:
        return os.fspath(name) if isinstance(name, os.PathLike) else name

    @field_validator("hidden", mode="before")
    @classmethod
    def _split_widths(cls, widths: object) -> object:
        return widths.split(",") if isinstance(widths, str) else widths

    @field_validator("rule", mode="before")
    @classmethod
    def _list_lone_rule(cls, rules: object) -> object:
        return [rules] if isinstance(rules, str) else rules

    def require_consistent(self) -> None:
        if (self.window or self.series) and not self.time:
            raise InputError("--window and --series need --time, the column that orders the rows")
        if self.rule and self.time:
            raise InputError("--rule is for tables, and --time makes this a series")

    @property
    def is_flexible(self) -> bool:
        """Whether a table's numbers get the flexible likelihood, and its dates are modelled."""
        return self.likelihood == "auto" and self.architecture != "linear"
