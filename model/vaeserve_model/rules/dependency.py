"""One column that fixes another, as a zone fixes its borough."""

from functools import cached_property
from typing import Literal

import numpy as np
import pydantic

from vaeserve_model.rules.base import Rule, Values, written
from vaeserve_model.types import Array


class Dependency(Rule):
    """Its keys and outcomes are as a matrix holds them. Any other key breaks nothing."""

    form: Literal["dependency"] = "dependency"
    determinant: str
    dependent: str
    of_blank: bool = pydantic.Field(False, description="It only fixes whether the cell is blank.")
    keys: tuple[float, ...] = pydantic.Field((), description="Determinants, in rising order.")
    outcomes: tuple[float, ...] = pydantic.Field((), description="What each one fixes.")
    precision: float = pydantic.Field(2e-7, description="The relative error of a fraction.")

    @property
    def text(self) -> str:
        dependent = written(self.dependent)
        outcome = f"blank({dependent})" if self.of_blank else dependent
        return f"{written(self.determinant)} -> {outcome}"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.determinant, self.dependent

    @cached_property
    def mapping(self) -> dict[float, float]:
        return dict(zip(self.keys, self.outcomes, strict=True))

    def actual(self, values: Values) -> Array:
        """Each row's outcome: its dependent cell or, with `of_blank`, 1 for a blank and else 0."""
        cells = values[self.dependent]
        return np.isnan(cells).astype(float) if self.of_blank else cells

    def expected(self, values: Values) -> Array:
        """The outcome that each row's determinant fixes, or NaN if it is none of the keys."""
        keys, outcomes, _ = self._table
        given = values[self.determinant]
        places = keys.searchsorted(given)
        return np.where(keys[places] == given, outcomes[places], np.nan)

    def breaks(self, values: Values) -> Array:
        given = values[self.determinant]
        if len(given) == 1 and self.mapping.get(given.item()) == self.actual(values).item():
            return np.zeros(1, bool)  # NumPy's cost for each call would rule a small request
        keys, outcomes, slack = self._table
        places = keys.searchsorted(given)
        differs = np.abs(self.actual(values) - outcomes[places]) > slack[places]
        broken: Array = differs & (keys[places] == given)
        return broken

    def applies(self, values: Values) -> Array:
        return np.asarray(~np.isnan(self.expected(values) + self.actual(values)))

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        """Keys, outcomes and their slack. NaN sorts last, so every search ends inside them."""
        keys, outcomes = np.array([*self.keys, np.nan]), np.array([*self.outcomes, np.nan])
        return keys, outcomes, self.precision * np.abs(outcomes) * (outcomes % 1 != 0)

    def __eq__(self, other: object) -> bool:
        """pydantic's own would compare the cached arrays too, which NumPy refuses."""
        return isinstance(other, Dependency) and self.model_dump() == other.model_dump()

    def __hash__(self) -> int:
        return hash(self.columns)
