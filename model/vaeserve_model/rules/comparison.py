"""An equation or an order between numbers or dates, such as `total >= fare + tip`."""

from functools import cached_property
from typing import Literal

import numpy as np
import pydantic

from vaeserve_model.rules.base import Rule, Values
from vaeserve_model.rules.expressions import Amount, Cell, Expression, solved_for
from vaeserve_model.types import Array

Sign = Literal["==", "<=", ">=", "<", ">"]

FLOAT_ERROR = 1e-14  # relative: what float64 loses in a few steps of arithmetic


class Comparison(Rule):
    form: Literal["comparison"] = "comparison"
    left: Expression
    sign: Sign
    right: Expression
    rounding: dict[str, float] = pydantic.Field(
        {}, description="How far each column's cells may be from their true values."
    )
    precision: float = pydantic.Field(
        5e-6, description="The same for any other column, as a share of the cell's value."
    )

    @cached_property
    def text(self) -> str:
        return f"{self.left.text} {self.sign} {self.right.text}"

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.left.columns + self.right.columns))

    def margin(self, values: Values) -> Array:
        """How far each row is on the right side of it. For an equation, that is zero at best."""
        with np.errstate(all="ignore"):
            return np.asarray(self._margin(self.left.value(values), self.right.value(values)))

    def names_once(self, column: str) -> bool:
        return (self.left.columns + self.right.columns).count(column) == 1

    def boundary(self, column: str, values: Values) -> Array:
        """The value at which a column that it names once makes its two sides equal."""
        own, other = self.left, self.right
        if column not in own.columns:
            own, other = other, own
        target = np.broadcast_to(other.value(values), values[column].shape)
        return np.asarray(solved_for(column, own, target, values))

    def breaks(self, values: Values) -> Array:
        if len(values[self.columns[0]]) == 1 and self._plainly_keeps(values):
            return np.zeros(1, bool)
        with np.errstate(all="ignore"):
            left, left_error = self.left.with_error(values, self._error_of)
            right, right_error = self.right.with_error(values, self._error_of)
            margin, slack = self._margin(left, right), left_error + right_error
            broken = margin <= slack if self._is_strict else margin < -slack
        return np.asarray(broken & np.isfinite(margin))

    @property
    def _is_strict(self) -> bool:
        return "=" not in self.sign

    def _plainly_keeps(self, one_row: Values) -> bool:
        """In Python's own floats, since NumPy's cost for each call would rule a small request."""
        cells = {name: one_row[name].item() for name in self.columns}
        try:
            margin = self._margin(self.left.value(cells), self.right.value(cells))
        except ZeroDivisionError:
            return False
        return not self._is_strict and margin >= -self._least_slack

    def _margin(self, left: Amount, right: Amount) -> Amount:
        if self.sign == "==":
            return -abs(left - right)
        return left - right if ">" in self.sign else right - left

    def _error_of(self, cell: Cell, value: Amount) -> Amount:
        if cell.column in self.rounding:
            return self.rounding[cell.column] + FLOAT_ERROR * abs(value)
        return self.precision * abs(value)

    @cached_property
    def _least_slack(self) -> float:
        lone = (side.column for side in (self.left, self.right) if isinstance(side, Cell))
        return sum(self.rounding.get(column, 0.0) for column in lone)
