"""What a model's rows look like: the columns of a table, or the shape of an image."""

import math
import unicodedata
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from vaeserve_model.types import Frozen

# Texts that mean "no value" in a column of numbers, in any letter case.
GAP_MARKERS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"})


def fold(name: str) -> str:
    """The form in which column names and labels are compared when no exact match exists."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


class Column(Frozen):
    """One feature of a table.

    In a matrix of rows, a cell with `labels` holds its label's index (-1 for one that training
    never saw), any other cell holds its number, and a missing cell holds NaN.
    """

    name: str
    type: str = Field(description="The name of its likelihood.")
    labels: tuple[str, ...] = Field((), description="The categories of a column of text.")
    levels: tuple[float, ...] = Field((), description="The categories of a column of numbers.")
    decimals: int | None = Field(None, description="Samples are rounded to this many places.")
    minimum: float | None = Field(None, description="Samples are not below this.")

    @property
    def categories(self) -> tuple[float, ...]:
        """The numbers that stand for its categories in a matrix of rows."""
        return self.levels or tuple(map(float, range(len(self.labels))))


class TableSchema(Frozen):
    kind: Literal["table"] = "table"
    columns: tuple[Column, ...] = Field(min_length=1)
    ignored: tuple[str, ...] = Field((), description="Columns that training left out.")
    missing: tuple[str, ...] = Field((), description="The user's own markers of a missing cell.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def width(self) -> int:
        return len(self.columns)

    @property
    def dtype(self) -> type[np.floating[Any]]:
        # float32 cannot tell apart the values of a column such as 1e9 ± 10 until it is centred.
        return np.float64

    @property
    def likelihood(self) -> str:
        types = {column.type for column in self.columns}
        return types.pop() if len(types) == 1 else "mixed"


class ImageSchema(Frozen):
    """In a matrix of rows, an image is its pixels in [0, 1], flattened from `shape`."""

    kind: Literal["image"] = "image"
    shape: tuple[int, ...] = Field(
        min_length=2, max_length=3, description="Height, width and, for colour, channels."
    )
    likelihood: str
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
    def channels(self) -> int:
        return self.shape[2] if len(self.shape) == 3 else 1

    @property
    def dtype(self) -> type[np.floating[Any]]:
        return np.float32


Schema = Annotated[TableSchema | ImageSchema, Field(discriminator="kind")]
