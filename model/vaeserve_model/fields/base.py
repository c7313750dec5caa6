"""One column of a user's table. It is learnt from the training cells, and converts all later ones.

Rows are held in a matrix of float64, with NaN for a gap. Each field says which number stands for
each of its cells there.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pydantic

from vaeserve_model.cells.conventions import Cells, Conventions, convert
from vaeserve_model.fields.bins import Bins
from vaeserve_model.fields.date_part import DatePart
from vaeserve_model.fields.features import Described, Feature, Traits
from vaeserve_model.types import Array, Json

if TYPE_CHECKING:
    import pyarrow as pa


class Field(Described, ABC):
    is_coded: ClassVar[bool] = False  # whether a matrix holds a code for each cell, not its number
    may_be_absent: ClassVar[bool] = False  # whether rows may leave it out, and then have gaps

    name: str
    type: str = pydantic.Field(description="Such as real, count, categorical or date.")
    labels: tuple[str, ...] = pydantic.Field((), description="Its categories, if they are text.")
    levels: tuple[float, ...] = pydantic.Field((), description="Its categories, if numbers.")
    traits: Traits = Traits()
    gaps: float | None = pydantic.Field(None, description="The share of gaps in training.")
    protect: int = pydantic.Field(1, description="It holds no value that fewer rows share or pass.")
    date_part: DatePart | None = pydantic.Field(None, description="Such as a date's month.")

    @cached_property
    def categories(self) -> tuple[float, ...]:
        """The numbers that stand for its categories in a matrix, if it has any."""
        return self.levels or tuple(map(float, range(len(self.labels))))

    @property
    def is_text(self) -> bool:
        """Whether its cells are written as text, and not as numbers."""
        return self.is_coded

    @property
    def is_whole(self) -> bool:
        """Whether its numbers are written without a decimal point."""
        return False

    @property
    def is_ordered(self) -> bool:
        """Whether one of its values can be said to lie between two others."""
        return True

    @property
    @abstractmethod
    def features(self) -> tuple[Feature, ...]:
        """What the networks see of it."""

    @abstractmethod
    def read(self, cell: Any, conventions: Conventions) -> float:
        """One cell, as a matrix holds it. A bad one raises `BadCell`."""

    def read_all(self, cells: Cells, conventions: Conventions) -> Array:
        """`read` for many cells. A bad one raises `RowError`."""
        return convert(cells, lambda cell: self.read(cell, conventions))

    @abstractmethod
    def write(self, values: Array) -> Array:
        """The reverse of `read_all`."""

    @abstractmethod
    def to_arrow(self, values: Array, like: "pa.DataType | None" = None) -> "pa.Array":
        """The values in the type that a data frame should hold them in, with nulls for gaps.

        `like` is the type of a column that they are to join.
        """

    @abstractmethod
    def json_schema(self) -> Json:
        """Of one cell in a request."""

    @abstractmethod
    def shown(self, value: float, digits: int = 15) -> str:
        """A value as it stands in a sentence. `digits` are for a number that is not rounded."""

    def tidy(self, values: Array, whole_only: bool = False) -> Array:
        """Made-up values, rounded and bounded as real ones are. A mean passes `whole_only`."""
        return values

    @abstractmethod
    def best_fill(self, candidates: Array, weights: Array) -> Array:
        """One value for each gap, from [gaps, count] candidates in rising order."""

    def bins(self, values: Array) -> Bins:
        """The training values, counted in the bins by which drift is measured."""
        return Bins.by_quantile(values, self.protect)

    def unseen(self, values: Array) -> Array | None:
        """The places of the values that are none of its categories, if there are any."""
        return None

    @property
    def possible(self) -> tuple[float, float]:
        """The least and the most that a matrix may hold for one of its cells, if that is sound."""
        return -math.inf, math.inf

    def impossible(self, values: Array) -> Array:
        """Which cells are wrong, whatever the rest of their rows may be."""
        low, high = self.possible
        wrong: Array = (values < low) | (values > high)
        return wrong

    def outside_training(self, values: Array) -> Array:
        """Which values lie beyond the range that training kept."""
        return np.zeros(values.shape, bool)

    def why_never(self, value: float) -> str | None:
        """Why no sample can have this value, if that is so."""
        return None


def likeliest(candidates: Array, weights: Array) -> tuple[Array, Array]:
    """For each row of sorted candidates, the value that has the most weight, and that weight."""
    through = weights.cumsum(1)
    is_first = np.diff(candidates, prepend=np.nan) != 0
    shares = through - np.maximum.accumulate(np.where(is_first, through - weights, 0), axis=1)
    return candidates[np.arange(len(candidates)), shares.argmax(1)], shares.max(1)
