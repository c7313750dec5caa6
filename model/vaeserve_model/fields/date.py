"""A column of dates. A matrix holds each as its seconds since 1970 began."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pydantic

from vaeserve_model.cells.conventions import Conventions, NumberCells, convert
from vaeserve_model.cells.dates import DAY
from vaeserve_model.cells.spelling import spell, tidy
from vaeserve_model.fields.base import Field
from vaeserve_model.fields.bins import Bins
from vaeserve_model.fields.calendar import TIME, Calendar
from vaeserve_model.fields.features import Feature, Grid
from vaeserve_model.types import Array, Json

if TYPE_CHECKING:
    import pyarrow as pa


class DateField(Field):
    is_coded: ClassVar[bool] = True
    may_be_absent: ClassVar[bool] = True

    form: Literal["date"] = "date"
    type: str = "date"
    calendar: Calendar
    grid: Grid | None = None  # the span of training; the time of a series has none
    bounds: tuple[float, float] | None = pydantic.Field(None, description="Beyond, it is wrong.")

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(
            replace(own, protect=self.protect) for own in self.calendar.features(self.name)
        )

    def read(self, cell: Any, conventions: Conventions) -> float:
        text = tidy(spell(cell) or "")
        is_gap = conventions.is_gap_among_numbers(text)
        return math.nan if is_gap else self.calendar.read(text, conventions.day_first)

    def from_numbers(self, values: Array, conventions: Conventions) -> Array:
        """For dates such as 20241231, which an array may hold as they are or as seconds."""
        century = values // 10 ** (len(self.shown(0)) - 2)
        may_be_seconds = (values % DAY == 0) & (values < 1e10)
        is_written = (century >= 16) & (century <= 21) & ~may_be_seconds
        rows, seconds = np.flatnonzero(is_written | conventions.marked(values)), values.copy()
        seconds[rows] = convert(NumberCells(values), lambda c: self.read(c, conventions), rows)
        return seconds

    def write(self, values: Array) -> Array:
        return self.calendar.write_all(values)

    def to_arrow(self, values: Array, like: "pa.DataType | None" = None) -> "pa.Array":
        import pyarrow as pa

        moments = pa.array(np.round(1000 * values), from_pandas=True).cast(pa.int64())
        return moments.cast(pa.timestamp("ms", "UTC" if self.calendar.zoned else None))

    def json_schema(self) -> Json:
        types = ["string", "null", *["integer"] * self.calendar.is_digits]
        return {"type": types, "description": "A date."}

    def shown(self, value: float, digits: int = 15) -> str:
        return str(self.calendar.write(float(value)))

    def best_fill(self, candidates: Array, weights: Array) -> Array:
        """The median, which unlike the mean is a date that the column could hold."""
        median: Array = candidates[np.arange(len(candidates)), (weights.cumsum(1) >= 0.5).argmax(1)]
        return median

    def bins(self, values: Array) -> Bins:
        """Later rows are bound to have later dates, which is no drift. Impossible dates are."""
        return Bins.within(values, *self.bounds) if self.bounds else Bins.of_gaps(values)

    @property
    def possible(self) -> tuple[float, float]:
        return self.bounds or super().possible

    def outside_training(self, values: Array) -> Array:
        return self.grid.excludes(values) if self.grid else super().outside_training(values)

    def why_never(self, value: float) -> str | None:
        if self.grid and not self.grid.reaches(value):
            low, high = self.shown(self.grid.low), self.shown(self.grid.high)
            return f"its values run from {low} to {high}"
        calendar = self.calendar
        if self.grid and not calendar.after and TIME not in calendar.parts and value % DAY:
            return "it holds whole days, with no time of day"
        if calendar.spelling and calendar.read(written := self.shown(value)) != value:
            return f"its dates are less exact, so this one would become {written}"
        return None
