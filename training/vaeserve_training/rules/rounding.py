"""How exactly an equation can be expected to hold, given how its columns are rounded."""

from collections.abc import Mapping

import numpy as np

from vaeserve_model.cells.dates import DAY
from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.number import Numeric
from vaeserve_model.rules import Comparison
from vaeserve_model.rules.base import Values
from vaeserve_model.rules.expressions import Cell
from vaeserve_model.types import Array

LARGE = 100  # whole numbers that are mostly smaller are counts, and so exact


def with_rounding(rule: Comparison, fields: Mapping[str, Field], values: Values) -> Comparison:
    """Only an equation's result counts as rounded, unless some rows need its inputs to be too."""
    exact = dict.fromkeys(rule.columns, 0.0)
    if rule.sign in ("<", ">") or (rule.sign != "==" and len(rule.columns) < 3):
        return rule.changed(rounding=exact)
    halves = {
        name: step / 2 for name in rule.columns if (step := _step(fields[name], values[name]))
    }
    lone = [side.column for side in (rule.left, rule.right) if isinstance(side, Cell)]
    results = lone[:1] if rule.sign == "==" else []
    rounded = [name for name in halves if not _is_count(fields[name], values[name])]
    tight, loose = (
        rule.changed(rounding={name: half * (name in names) for name, half in halves.items()})
        for names in (results, results + rounded)
    )
    exceptions = tight.breaks(values).sum()
    return loose if exceptions and loose.breaks(values).sum() < exceptions else tight


def _step(field: Field, cells: Array) -> float | None:
    """The unit of its last place, which for dates is in days. None if it is not rounded."""
    if isinstance(field, DateField):
        known = cells[:1000][~np.isnan(cells[:1000])]
        return next((unit for unit in (DAY, 60, 1) if not (known % unit).any()), 0.001) / DAY
    assert isinstance(field, Numeric)
    return None if field.decimals is None else 10.0**-field.decimals


def _is_count(field: Field, cells: Array) -> bool:
    """Such a column is exact. A date with no time of day counts whole days."""
    if isinstance(field, DateField):
        return _step(field, cells) == 1
    return field.is_whole and bool(np.sum(np.abs(cells) < LARGE) > np.sum(np.abs(cells) >= LARGE))
