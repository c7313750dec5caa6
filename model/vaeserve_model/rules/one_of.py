"""Arithmetic that gives one of a few amounts, as a total less its parts gives one of a few fees."""

from typing import Literal

import numpy as np
import pydantic

from vaeserve_model.rules.base import Rule, Values
from vaeserve_model.rules.expressions import Constant, Expression
from vaeserve_model.types import Array


class OneOf(Rule):
    form: Literal["one of"] = "one of"
    expression: Expression
    amounts: tuple[float, ...] = pydantic.Field(min_length=1)
    slack: float = pydantic.Field(1e-6, description="How far from an amount a row may be.")
    shares: tuple[float, ...] = pydantic.Field((), description="How often each amount comes.")
    guide: str | None = pydantic.Field(None, description="The column that tells most about it.")
    guided: tuple[tuple[float, tuple[float, ...]], ...] = pydantic.Field(
        (), description="That column's common categories, in rising order, with their own shares."
    )

    @property
    def text(self) -> str:
        listed = ", ".join(Constant(number=amount).text for amount in self.amounts)
        return f"{self.expression.text} in ({listed})"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.expression.columns))

    def nearest(self, value: Array) -> Array:
        """The amount that each value of its expression lies nearest to."""
        amounts = np.array(sorted(self.amounts))
        return amounts[np.searchsorted(amounts[1:] + amounts[:-1], 2 * value)]

    def chances(self, values: Values) -> Array:
        """[rows, amounts]: how likely each amount is."""
        overall = self.shares or (1 / len(self.amounts),) * len(self.amounts)
        table = np.array([*(shares for _, shares in self.guided), overall])
        keys = np.array([*(key for key, _ in self.guided), np.nan])  # NaN sorts last
        given = values[self.guide or self.columns[0]]
        places = keys.searchsorted(given)
        return table[np.where(keys[places] == given, places, -1)]

    def breaks(self, values: Values) -> Array:
        with np.errstate(all="ignore"):
            value = self.expression.value(values)
        return np.asarray((np.abs(value - self.nearest(value)) > self.slack) & np.isfinite(value))
