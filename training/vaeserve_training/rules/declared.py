"""Which found rules the declared ones make needless. Declaring a rule takes no other away."""

from collections.abc import Iterable, Sequence

import numpy as np

from vaeserve_model.cells.dates import DAY
from vaeserve_model.rules import Comparison, OneOf, Rule
from vaeserve_model.rules.expressions import is_sum
from vaeserve_training.rules.implication import Known


def beyond(declared: Sequence[Rule], found: Iterable[Rule]) -> list[Rule]:
    """The found rules, less those that follow once the declared ones are added."""
    kept = list(declared)
    for rule in found:
        if not _follows(rule, kept):
            kept.append(rule)
    return kept[len(declared) :]


def _follows(rule: Rule, others: Sequence[Rule]) -> bool:
    alike = [own for own in others if set(own.columns) == set(rule.columns)]
    if isinstance(rule, OneOf):
        return any(isinstance(o, OneOf) and set(o.amounts) <= set(rule.amounts) for o in alike)
    if not isinstance(rule, Comparison):
        return Known(others).implies(rule)
    if rule.sign == "==":  # a mapping says nothing of a new key, so it implies no equation
        return Known(own for own in others if isinstance(own, Comparison)).implies(rule)
    return any(isinstance(own, Comparison) and _is_as_tight(own, rule) for own in alike)


def _is_as_tight(rule: Comparison, order: Comparison) -> bool:
    """As `end - start >= 2` is for `start <= end`: the same sum, with no more room."""
    if rule.sign == "==" or not all(map(is_sum, (rule.left, rule.right, order.left, order.right))):
        return False
    # A sum is known from its value where all cells are zero, and with each cell raised in turn.
    count = len(order.columns)
    rows = dict(zip(order.columns, DAY * np.eye(count, count + 1, k=1), strict=True))
    room = order.margin(rows) - rule.margin(rows)
    return bool(room[0] >= 0 and np.ptp(room) < 0.5)  # weights that differ do so by 1 or more
