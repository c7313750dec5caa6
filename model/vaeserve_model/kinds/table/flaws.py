"""What is wrong with a row whatever the networks say, and which of its cells to blame."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from vaeserve_model.data.kind import Kind
from vaeserve_model.fields import Field
from vaeserve_model.kinds.table.dates import date_parts_of
from vaeserve_model.kinds.table.mending import mends
from vaeserve_model.rules import Comparison, OneOf, Rule
from vaeserve_model.types import Array

RESULT_LEAD = 3.0  # in nats; a total is likelier to be worked out wrongly than a part to be wrong


class Checks:
    """One for each column, that its cell is possible, and then one for each rule."""

    def __init__(self, columns: Sequence[Field], rules: Sequence[Rule]) -> None:
        self._low, self._high = np.array([column.possible for column in columns]).T.copy()
        self._levelled = [(place, own) for place, own in enumerate(columns) if own.levels]
        self._date_parts = date_parts_of(columns)
        self._rules, ruled = rules, {name for rule in rules for name in rule.columns}
        self._places = {own.name: place for place, own in enumerate(columns) if own.name in ruled}

    def failed(self, x: Array) -> Array:
        """[rows, checks]"""
        impossible: Array = (x < self._low) | (x > self._high)
        for place, column in self._levelled:
            impossible[:, place] = column.impossible(x[:, place])
        for place, date, part, read in self._date_parts:
            impossible[:, place] = part.disagrees(x[:, place], x[:, date], read)
        if not self._rules:
            return impossible
        values = {name: x[:, place] for name, place in self._places.items()}
        broken = np.array([rule.breaks(values) for rule in self._rules])
        return np.concatenate([impossible, broken.T], 1)


def culprits(schema: Kind, row: Array, flaws: Array, surprise: Array) -> dict[int, list[Rule]]:
    """The places of as few cells as account for a row's `flaws`, each with the rules it breaks.

    An impossible cell comes first. Of a rule's other cells, the one whose change would leave the
    fewest flaws is to blame, and then the most surprising.
    """
    if not flaws.any():
        return {}
    found: dict[int, list[Rule]] = {}
    impossible = np.flatnonzero(flaws[: schema.width]).tolist()
    broken = list(compress(schema.rules, flaws[schema.width :]))

    def suspicion(place: int) -> tuple[int, bool, float]:
        column, is_gap = schema.fields[place], bool(np.isnan(row[place]))
        is_lost = is_gap and (column.gaps or 0) < 0.5  # a gap has no surprise, but may be rare
        _, flaws_left = mends(schema, row, flaws, place)
        lead = RESULT_LEAD * any(_result_of(rule) == column.name for rule in broken)
        return -flaws_left, is_lost, -np.inf if is_gap else surprise[place] + lead

    while impossible or broken:
        suspects = impossible or [schema.names.index(name) for name in broken[0].columns]
        place = max(suspects, key=suspicion)
        found[place] = [rule for rule in broken if schema.names[place] in rule.columns]
        impossible = [other for other in impossible if other != place]
        broken = [rule for rule in broken if schema.names[place] not in rule.columns]
    return found


def _result_of(rule: Rule) -> str | None:
    """The column that a rule works out from the others, which is the first that it names."""
    is_equation = isinstance(rule, OneOf) or (isinstance(rule, Comparison) and rule.sign == "==")
    return rule.columns[0] if is_equation else None
