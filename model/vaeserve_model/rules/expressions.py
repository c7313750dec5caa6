"""Arithmetic on a row's cells, as a small tree. Dates count in days, so `end - start` is days."""

import operator
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Discriminator

from vaeserve_model.cells.dates import DAY, moment_at
from vaeserve_model.fields.features import Described
from vaeserve_model.rules.base import written

Operator = Literal["+", "-", "*", "/"]
Amount = Any  # an array with a number for each row, or one number for all
Amounts = Mapping[str, Amount]  # by column
ErrorOf = Callable[["Cell", Amount], Amount]  # how far a cell's value may be from the truth

_APPLY = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_UNDO = {"+": np.subtract, "-": np.add, "*": np.divide, "/": np.multiply}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2}


class Cell(Described):
    form: Literal["cell"] = "cell"
    column: str
    is_date: bool = False

    @property
    def text(self) -> str:
        return written(self.column)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def value(self, values: Amounts) -> Amount:
        return values[self.column] / DAY if self.is_date else values[self.column]

    def with_error(self, values: Amounts, error_of: ErrorOf) -> tuple[Amount, Amount]:
        value = self.value(values)
        return value, error_of(self, value)


class Constant(Described):
    form: Literal["constant"] = "constant"
    number: float
    is_date: bool = False

    @property
    def text(self) -> str:
        if self.is_date:
            return moment_at(self.number * DAY).isoformat().removesuffix("T00:00:00")
        return repr(self.number).removesuffix(".0")

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def value(self, values: Amounts) -> Amount:
        return self.number

    def with_error(self, values: Amounts, error_of: ErrorOf) -> tuple[Amount, Amount]:
        return self.value(values), 0.0


class Arithmetic(Described):
    form: Literal["arithmetic"] = "arithmetic"
    left: "Expression"
    operator: Operator
    right: "Expression"

    @property
    def text(self) -> str:
        binding = _BINDING[self.operator]
        return f"{_within(self.left, binding)} {self.operator} {_within(self.right, binding + 1)}"

    @property
    def columns(self) -> tuple[str, ...]:
        return self.left.columns + self.right.columns

    def value(self, values: Amounts) -> Amount:
        return _APPLY[self.operator](self.left.value(values), self.right.value(values))

    def with_error(self, values: Amounts, error_of: ErrorOf) -> tuple[Amount, Amount]:
        """Its value, and the most by which the errors of its cells could move it."""
        left, left_error = self.left.with_error(values, error_of)
        right, right_error = self.right.with_error(values, error_of)
        value = _APPLY[self.operator](left, right)
        if self.operator == "*":
            return value, abs(left) * right_error + (abs(right) + right_error) * left_error
        if self.operator == "/":
            least_divisor = np.maximum(abs(right) - right_error, 0)
            return value, (left_error + abs(value) * right_error) / least_divisor
        return value, left_error + right_error


Expression = Annotated[Cell | Constant | Arithmetic, Discriminator("form")]
Arithmetic.model_rebuild()


def solved_for(column: str, part: Expression, target: Amount, values: Amounts) -> Amount:
    """The value that a column must have for `part`, which names it once, to be `target`."""
    while isinstance(part, Arithmetic):
        is_left = column in part.left.columns
        other = (part.right if is_left else part.left).value(values)
        if is_left or part.operator in "+*":
            target = _UNDO[part.operator](target, other)
        else:
            target = (np.subtract if part.operator == "-" else np.divide)(other, target)
        part = part.left if is_left else part.right
    return target * DAY if part.is_date else target


def is_sum(part: Expression) -> bool:
    """Whether it only adds and takes away."""
    if not isinstance(part, Arithmetic):
        return True
    return part.operator in "+-" and is_sum(part.left) and is_sum(part.right)


def _within(part: Expression, binding: int) -> str:
    """In parentheses, if it binds more loosely than its place needs."""
    is_loose = isinstance(part, Arithmetic) and _BINDING[part.operator] < binding
    return f"({part.text})" if is_loose else part.text
