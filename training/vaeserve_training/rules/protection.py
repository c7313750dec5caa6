"""What a stored rule may hold under `--protect`: nothing that too few rows share."""

from collections.abc import Mapping

import numpy as np

from vaeserve_model.fields import Field
from vaeserve_model.rules import Dependency, OneOf
from vaeserve_model.rules.base import Values
from vaeserve_model.types import Array


def of_known_categories(
    rule: Dependency, fields: Mapping[str, Field], values: Values
) -> Dependency:
    """Without withheld keys and outcomes. The pool of rare labels fixes one only if all agree."""
    determinant, dependent = fields[rule.determinant], fields[rule.dependent]
    keys, outcomes = np.array(rule.keys), np.array(rule.outcomes)
    kept = _is_known(determinant, keys) & (rule.of_blank or _is_known(dependent, outcomes))
    if (pool := getattr(determinant, "pool", None)) is not None:
        kept &= (keys != pool) | ~(rule.breaks(values) & (values[rule.determinant] == pool)).any()
    return rule.changed(keys=keys[kept].tolist(), outcomes=outcomes[kept].tolist())


def of_common_amounts(rule: OneOf, values: Values, protect: int) -> OneOf | None:
    left_over = rule.expression.value(values)
    amounts = [own for own in rule.amounts if np.sum(abs(left_over - own) <= rule.slack) >= protect]
    return rule.changed(amounts=amounts) if amounts else None


def _is_known(field: Field, cells: Array) -> Array:
    return np.isin(cells, field.categories) if field.categories else np.ones(len(cells), bool)
