"""What a model's rows look like: the columns of a table, or the shape of an image."""

import math
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from vaeserve_model.data.column import Column
from vaeserve_model.data.features import Described, Feature, Traits
from vaeserve_model.data.series import Series
from vaeserve_model.types import Array


class TableSchema(Described):
    has_gaps: ClassVar[bool] = True  # whether a cell may be missing

    kind: Literal["table"] = "table"
    columns: tuple[Column, ...] = Field(min_length=1)
    ignored: tuple[str, ...] = Field((), description="Columns that training left out.")
    missing: tuple[str, ...] = Field((), description="The user's own markers of a missing cell.")
    keep: tuple[str, ...] = Field((), description="Labels that only look like such markers.")
    series: Series | None = Field(None, description="For rows that follow each other in time.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def width(self) -> int:
        """The values in one of the user's rows."""
        return len(self.columns)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for column in self.columns for feature in column.features)

    @cached_property
    def traits(self) -> Traits:
        """Those that all its columns share."""
        each = [column.traits.model_dump() for column in self.columns]
        return Traits(**{name: all(traits[name] for traits in each) for name in each[0]})

    @cached_property
    def hurdles(self) -> Array:
        """Which values of a row have a probability at 0, and a density elsewhere."""
        return np.array([column.traits.hurdle for column in self.columns])

    @cached_property
    def gappy(self) -> list[int]:
        """The places of the columns that had gaps in training."""
        return [place for place, column in enumerate(self.columns) if column.gaps]

    @property
    def usual_gaps(self) -> Array | None:
        """[patterns, features] that requests often have, beside gaps at random."""
        return None

    @property
    def summary(self) -> str:
        columns = f"{self.width:,} column{'s' * (self.width > 1)}"
        if self.series:
            return f"a series of {columns}, in windows of {self.series.window:,}"
        return f"a table of {columns}"

    @property
    def dtype(self) -> type[np.floating[Any]]:
        # float32 cannot tell apart the values of a column such as 1e9 ± 10 until it is centred.
        return np.float64

    @property
    def likelihood(self) -> str:
        types = {column.type for column in self.columns}
        return types.pop() if len(types) == 1 else "mixed"


class ImageSchema(Described):
    """In a matrix of rows, an image is its pixels in [0, 1], flattened from `shape`."""

    has_gaps: ClassVar[bool] = False
    hurdles: ClassVar[bool] = False
    series: ClassVar[None] = None
    usual_gaps: ClassVar[None] = None

    kind: Literal["image"] = "image"
    shape: tuple[int, ...] = Field(
        min_length=2, max_length=3, description="Height, width and, for colour, channels."
    )
    likelihood: str
    coupled: bool = Field(False, description="Whether green and blue depend on the colours before.")
    traits: Traits = Traits()
    resize: Literal["none", "cover"] = Field(
        "none",
        description="`cover` scales a picture to cover the shape and crops its centre; "
        "`none` takes only pictures of the model's size.",
    )
    grey_range: tuple[int, int] | None = Field(
        None,
        description="The 16-bit values that are black and white, if not 0 and 65,535.",
        exclude_if=lambda value: value is None,  # older bundles and checkpoints keep their hashes
    )

    @cached_property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.width)))

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return (Feature("", "colour" if self.coupled else self.likelihood),) * self.width

    @property
    def summary(self) -> str:
        return f"images of shape {' × '.join(map(str, self.shape))}"

    @property
    def channels(self) -> int:
        return self.shape[2] if len(self.shape) == 3 else 1

    @property
    def dtype(self) -> type[np.floating[Any]]:
        return np.float32


Schema = Annotated[TableSchema | ImageSchema, Field(discriminator="kind")]
