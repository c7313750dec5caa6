"""Which cells the rules on blanks leave blank."""

from collections.abc import Iterable, Sequence

import numpy as np

from vaeserve_model.rules import BlankTogether, Dependency, Rule
from vaeserve_model.types import Array


class Blanks:
    def __init__(self, names: Sequence[str], rules: Sequence[Rule]) -> None:
        self._names = names
        pairs = [rule.columns for rule in rules if isinstance(rule, BlankTogether)]
        self._telling = [rule for rule in rules if isinstance(rule, Dependency) and rule.of_blank]
        groups = linked([*pairs, *((rule.dependent,) for rule in self._telling)])
        self._groups = [sorted(map(names.index, group)) for group in groups]
        self._group_of = {names[place]: group for group in self._groups for place in group}

    def in_samples(self, x: Array, drawn: Array, known: Array) -> Array:
        """The gaps that were `drawn`, set right. Cells that go together follow the first."""
        gaps = drawn & ~known
        for group in self._groups:
            gaps[:, group] = (gaps[:, group[0]] & ~known[:, group].any(1))[:, None]
        return self._as_told(x, gaps, known)

    def in_fills(self, x: Array, known: Array) -> Array:
        """The unknown cells that a fill would make break a rule."""
        return self._as_told(x, np.zeros(x.shape, bool), known)

    def ignored(self, x: Array, known: Array) -> Array:
        """How many blanks each filled row fails to explain, though a filled cell could have.

        A row with no `end` and no `status` is taken to have a status that goes with no end.
        """
        values, count = dict(zip(self._names, x.T, strict=True)), np.zeros(len(x), int)
        for rule in self._telling:
            places = [self._names.index(rule.determinant), *self._group_of[rule.dependent]]
            count += (rule.expected(values) == 0) & ~known[:, places].any(1)
        return count

    def _as_told(self, x: Array, gaps: Array, known: Array) -> Array:
        for rule in self._telling:
            place, group = self._names.index(rule.determinant), self._group_of[rule.dependent]
            told = rule.expected({rule.determinant: np.where(gaps[:, place], np.nan, x[:, place])})
            is_blank = np.where(np.isnan(told), gaps[:, group[0]], told == 1)
            gaps[:, group] = (is_blank & ~known[:, group].any(1))[:, None]
        return gaps


def linked(sets: Iterable[Iterable[str]]) -> list[frozenset[str]]:
    """The sets, with all that share a name joined into one."""
    groups: list[frozenset[str]] = []
    for names in map(frozenset, sets):
        touched = [group for group in groups if group & names]
        groups = [*(group for group in groups if not group & names), names.union(*touched)]
    return groups
