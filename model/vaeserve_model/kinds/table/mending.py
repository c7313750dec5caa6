"""What the rules say that one cell of a row should be, given the others."""

from collections.abc import Sequence

import numpy as np

from vaeserve_model.data.kind import Kind
from vaeserve_model.fields.number import Numeric
from vaeserve_model.rules import Comparison, Dependency, OneOf, Rule
from vaeserve_model.rules.base import Values
from vaeserve_model.rules.expressions import solved_for
from vaeserve_model.types import Array


def confirming(schema: Kind, row: Array, flaws: Array, place: int) -> Rule | None:
    """A rule that allows the cell only one value, and that the row keeps."""
    name, values = schema.names[place], _by_name(schema, row)
    for rule, is_broken in zip(schema.rules, flaws[schema.width :], strict=True):
        is_strict = not is_broken and len(_solutions(rule, name, values)) == 1
        if is_strict and not rule.breaks(values)[0]:  # `flaws` lacks those that are waived
            return rule
    return None


def mends(schema: Kind, row: Array, flaws: Array, place: int) -> tuple[Array, int]:
    """The values for one cell that leave the row the fewest flaws, and how many those are.

    A cell that no rule gives a value may take any, and so is taken to mend all of its rules.
    """
    column, values = schema.fields[place], _by_name(schema, row)
    tried = np.concatenate([[], *(_solutions(rule, column.name, values) for rule in schema.rules)])
    if not len(tried):
        is_own = [column.name in rule.columns for rule in schema.rules]
        return tried, int(flaws.sum() - flaws[place] - flaws[schema.width :][is_own].sum())
    if isinstance(column, Numeric) and column.decimals is not None:
        tried = tried.round(column.decimals) + 0.0  # no negative zero
    rows = np.tile(row, (len(tried := np.unique(tried)), 1))
    rows[:, place] = tried
    left = schema.flaws(rows).sum(1)
    return tried[left == left.min()], int(left.min())


def keeps(schema: Kind, row: Array, place: int, value: float, rules: Sequence[Rule]) -> bool:
    """Whether the row would keep these rules, with that value in one cell."""
    values = {**_by_name(schema, row), schema.names[place]: np.array([value])}
    return not any(rule.breaks(values)[0] for rule in rules)


def _by_name(schema: Kind, row: Array) -> Values:
    return dict(zip(schema.names, row[:, None], strict=False))


def _solutions(rule: Rule, name: str, values: Values) -> Array:
    """The values of one row's cell that keep the rule, if those are few."""
    found = np.empty(0)
    if name not in rule.columns or np.isnan(values[name][0]):
        return found
    with np.errstate(all="ignore"):
        if isinstance(rule, Comparison) and rule.sign == "==" and rule.names_once(name):
            found = rule.boundary(name, values)
        elif isinstance(rule, OneOf) and rule.expression.columns.count(name) == 1:
            found = solved_for(name, rule.expression, np.array(rule.amounts), values)
        elif isinstance(rule, Dependency) and name == rule.dependent and not rule.of_blank:
            found = rule.expected(values)
    return found[np.isfinite(found)]
