"""What makes a row wrong whatever its `p_value`, which a model of few rows cannot bring low."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from vaeserve_model.data.kind import Kind
from vaeserve_model.fields.number import NumberField
from vaeserve_model.rules import Rule
from vaeserve_model.types import Array


@dataclass(frozen=True)
class Flaw:
    what: str  # as in "... in 5 of 100 rows"
    finds: Callable[[Array], Array]  # which rows of a matrix have it
    columns: tuple[str, ...]
    before: int = 0  # the training rows that had it
    earlier_rows: int | None = None  # of how many, if not of all


def flaws_of(schema: Kind) -> list[Flaw]:
    return [
        Flaw(
            f"the rule {rule.text} is broken",
            partial(_breaking, rule, schema.names),
            rule.columns,
            before=rule.exceptions,
            earlier_rows=rule.rows or None,
        )
        for rule in schema.rules
    ]


def is_wild(schema: Kind, rows: Array) -> Array:
    """Which rows have a number that is further from the range of training than that is wide."""
    wild = np.zeros(len(rows), bool)
    for column, values in zip(schema.fields, rows.T, strict=False):
        if isinstance(column, NumberField) and (grid := column.grid):
            width = grid.high - grid.low
            wild |= (values < grid.low - width) | (values > grid.high + width)
    return wild


def _breaking(rule: Rule, names: tuple[str, ...], rows: Array) -> Array:
    return rule.breaks(dict(zip(names, rows.T, strict=True)))
