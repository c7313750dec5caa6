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

    def breaks(self, values: Values) -> Array:
        with np.errstate(all="ignore"):
            value = self.expression.value(values)
        return np.asarray((np.abs(value - self.nearest(value)) > self.slack) & np.isfinite(value))
