"""A column of numbers. A matrix holds each as it is."""

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pydantic

from vaeserve_model.cells.conventions import FLOAT32_MAX, Cells, Conventions
from vaeserve_model.cells.spelling import EXACT, spell
from vaeserve_model.errors import InputError, quote
from vaeserve_model.fields.base import Field, likeliest
from vaeserve_model.fields.features import Feature, Grid
from vaeserve_model.fields.notation import Notation
from vaeserve_model.types import Array, Json

if TYPE_CHECKING:
    import pyarrow as pa

FEWEST_FRACTIONS = 5  # with none above 1, in a column of percentages
MOST_PLACES = 20  # with which an amount is written


class Numeric(Field):
    """What all columns whose cells are numbers share."""

    decimals: int | None = pydantic.Field(None, description="Samples have this many places.")
    notation: Notation | None = pydantic.Field(None, description="If its cells are not plain.")
    bounds: tuple[float, float] | None = pydantic.Field(
        None, description="A number beyond them is wrong, and so is one between two `levels`."
    )
    flawed: float = pydantic.Field(0, description="The share of such numbers in training.")

    @property
    def is_text(self) -> bool:
        return self.notation is not None

    @property
    def is_whole(self) -> bool:
        return self.decimals == 0

    @property
    def is_flag(self) -> bool:
        """Whether true and false may stand for 1 and 0."""
        return self.traits.binary

    @property
    def possible(self) -> tuple[float, float]:
        return self.bounds or super().possible

    @property
    def is_never_negative(self) -> bool:
        return not self.levels and self.possible[0] == 0

    def impossible(self, values: Array) -> Array:
        if not (self.levels and self.bounds):
            return super().impossible(values)
        wrong = np.zeros(len(values), bool)
        if (unseen := self.unseen(values)) is not None:
            wrong[unseen] = True
        return wrong

    def read(self, cell: Any, conventions: Conventions) -> float:
        if self.notation and type(cell) is str:
            return self.notation.read(cell, conventions)
        return conventions.number(cell, self.is_flag)

    def read_all(self, cells: Cells, conventions: Conventions) -> Array:
        # Text with a decimal mark is for the notation to read, so none of it may count as plain.
        plain = replace(conventions, wary=True) if self.notation else conventions
        return plain.numbers(cells, partial(self.read, conventions=conventions))

    def write(self, values: Array) -> Array:
        if self.notation:
            return np.array(list(map(self.notation.write, values.tolist())), dtype=object)
        return values

    def unrounded(self) -> Self:
        """For writing a given amount with all its places, though the column's own have fewer."""
        if not (notation := self.notation):
            return self
        return self.changed(notation=notation.changed(places=(notation.places[0], MOST_PLACES)))

    def to_arrow(self, values: Array, like: "pa.DataType | None" = None) -> "pa.Array":
        import pyarrow as pa

        if self.notation and (like is None or pa.types.is_null(like)):
            return pa.array(self.write(values), pa.string())
        numbers, known = pa.array(values, from_pandas=True), values[~np.isnan(values)]
        all_whole = self.is_whole and (known == known.round()).all() and (abs(known) < EXACT).all()
        return numbers.cast(pa.int64()) if all_whole else numbers

    def json_schema(self) -> Json:
        types = ["number", "null", *["string"] * self.is_text]
        return {"type": types, "minimum": -FLOAT32_MAX, "maximum": FLOAT32_MAX}

    def shown(self, value: float, digits: int = 15) -> str:
        value = float(f"{value:.{digits if self.decimals is None else 15}g}")
        return (self.notation.write(value) if self.notation else spell(value)) or ""


class NumberField(Numeric):
    form: Literal["number"] = "number"
    minimum: float | None = pydantic.Field(None, description="Samples are not below this.")
    grid: Grid | None = None
    all_rounded: bool = pydantic.Field(False, description="No training cell had more `decimals`.")

    @property
    def features(self) -> tuple[Feature, ...]:
        return (Feature(self.name, self.type, grid=self.grid, protect=self.protect),)

    def read_all(self, cells: Cells, conventions: Conventions) -> Array:
        """A spreadsheet shows 12.5% and stores 0.125, which here would be 0.125%."""
        if self.notation and self.notation.unit == "%" and self.grid and self.grid.high > 1:
            bare = np.abs(conventions.plain_numbers(cells))
            if np.sum(bare > 0) >= FEWEST_FRACTIONS and not np.any(bare > 1):
                raise InputError(
                    f"column {quote(self.name)} was trained in %, and these numbers look like "
                    "fractions; write 0.125 as 12.5% or 12.5, or as 0.125% if you mean that"
                )
        return super().read_all(cells, conventions)

    def shown(self, value: float, digits: int = 15) -> str:
        if (grid := self.grid) and grid.high > grid.low:  # 1e9 ± 10 needs more digits than 0 ± 10
            digits += int(np.log10(1 + abs(value) / (grid.high - grid.low)))
        return super().shown(value, digits)

    def tidy(self, values: Array, whole_only: bool = False) -> Array:
        if self.grid:
            values = values.clip(self.grid.low, self.grid.high)
            if self.decimals is not None:
                values = self.grid.nearest(values).round(self.decimals) + 0.0
            return values
        if self.decimals is not None and not (whole_only and self.decimals):
            values = values.round(self.decimals) + 0.0  # no negative zero
        return values if self.minimum is None else np.maximum(values, self.minimum)

    def best_fill(self, candidates: Array, weights: Array) -> Array:
        """The mean, unless one value is likelier than all others together."""
        value, share = likeliest(candidates, weights)
        mean = self.tidy((weights * candidates).sum(1), whole_only=True)
        return np.where(share > 0.5, value, mean)

    def is_too_fine(self, value: float) -> bool:
        """Whether it has more decimals than any cell of training had."""
        if not self.all_rounded or self.decimals is None:
            return False
        rounded = round(value, self.decimals)
        forms = (rounded, float(np.float32(rounded)))  # it may have come as a float32
        return not any(math.isclose(value, form, rel_tol=1e-14) for form in forms)

    def outside_training(self, values: Array) -> Array:
        return self.grid.excludes(values) if self.grid else super().outside_training(values)

    def why_never(self, value: float) -> str | None:
        if self.type in ("integer", "count") and value != round(value):
            return "it holds whole numbers"
        if self.grid and not self.grid.reaches(value):
            low, high = self.shown(self.grid.low), self.shown(self.grid.high)
            return f"its values run from {low} to {high}"
        return None
