"""A table's rules, as they apply to rows that the model makes up."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from vaeserve_model.fields import Field
from vaeserve_model.rules import BlankTogether, Comparison, Dependency, OneOf, Rule
from vaeserve_model.rules.keeping.blanks import Blanks, linked
from vaeserve_model.rules.keeping.plans import Plan, plan_for
from vaeserve_model.rules.keeping.scales import Scale
from vaeserve_model.rules.keeping.solving import Solving
from vaeserve_model.types import Array

MOST_PLANS = 512  # that each group of rules remembers


class Solved(NamedTuple):
    x: Array
    log_fit: Array  # how well the drawn values of computed cells speak for their new ones
    strays: Array  # [rows, groups]: the computed cells that no sample could have


class Keeper:
    """Rows are matrices, and `known` marks the cells that must not change."""

    def __init__(self, fields: Sequence[Field], rules: Sequence[Rule]) -> None:
        self.rules, self.names = rules, [field.name for field in fields]
        self.scales = {field.name: Scale(field) for field in fields}
        self.blanks = Blanks(self.names, rules)
        self.of_blanks = np.array([_is_of_blanks(rule) for rule in rules])
        self.of_orders = np.array(
            [isinstance(own, Comparison) and own.sign != "==" for own in rules]
        )
        on_values = [rule for rule in rules if not _is_of_blanks(rule)]
        # Rules that share no column are kept apart. Labels come first, as they may guide amounts.
        groups = sorted(
            linked(rule.columns for rule in on_values),
            key=lambda names: not any(self.scales[name].field.labels for name in names),
        )
        self._places = [sorted(map(self.names.index, names)) for names in groups]
        self._planners = [
            lru_cache(MOST_PLANS)(
                partial(
                    plan_for, [own for own in on_values if own.columns[0] in names], self.scales
                )
            )
            for names in groups
        ]
        self._results = frozenset[str]().union(
            *(plan(frozenset()).computed for plan in self._planners)
        )
        self._guides = [rule.guide for rule in rules if isinstance(rule, OneOf) and rule.guide]
        # [groups, columns] and [rules, columns]: the cells to draw again, if one of them fails.
        self._group_cells = self._marked(groups)
        self._rule_cells = self._marked([self._tied_to(rule, groups) for rule in rules])
        self.named = np.asarray(self._marked([frozenset(rule.columns) for rule in rules]).any(0))

    @np.errstate(all="ignore")
    def solve(self, x: Array, known: Array, chance: Array | None = None) -> Solved:
        """With every cell that a rule can compute. `chance` is uniform noise for each row."""
        x, log_fit = x.copy(), np.zeros(len(x))
        strays = np.zeros((len(x), len(self._places)), int)
        for group, rows, plan in self._plans(known):
            names = [*(self.names[place] for place in self._places[group]), *self._guides]
            values = {name: x[rows, self.names.index(name)].copy() for name in names}
            own_chance = None if chance is None else chance[rows] * 101**group % 1
            fit, strays[rows, group] = Solving(
                values, self.scales, self._results, own_chance
            ).follow(plan)
            log_fit[rows] += fit
            for column in plan.computed:
                x[rows, self.names.index(column)] = values[column]
        return Solved(x, log_fit, strays)

    @np.errstate(all="ignore")
    def determined(self, rows: Array) -> Solved:
        """Rows with gaps, of which those are filled that the known cells leave no choice about."""
        x, known = rows.copy(), ~np.isnan(rows)
        strays = np.zeros((len(x), len(self._places)), int)
        for group, some, plan in self._plans(known):
            certain = Plan(
                tuple(step for step in plan.steps if not isinstance(step.rule, OneOf)), ()
            )
            values = {self.names[place]: x[some, place].copy() for place in self._places[group]}
            _, strays[some, group] = Solving(values, self.scales, self._results, None).follow(
                certain
            )
            for column in certain.computed:
                x[some, self.names.index(column)] = values[column]
        return Solved(np.where(self.blanks.in_fills(x, known), np.nan, x), np.zeros(len(x)), strays)

    def rounded(self, means: Array) -> Array:
        """The cells that rules relate are rounded as real ones are, or no sum could be exact."""
        x = means.copy()
        for place in np.flatnonzero(self._group_cells.any(0)).tolist():
            x[:, place] = self.scales[self.names[place]].nearest(x[:, place])
        return x

    def broken(self, x: Array) -> Array:
        """[rows, rules]"""
        values = dict(zip(self.names, x.T, strict=True))
        return np.column_stack([rule.breaks(values) for rule in self.rules])

    def broken_in_fills(self, x: Array, known: Array) -> Array:
        """The same, once the cells that are not to be filled are blank again."""
        return self.broken(np.where(self.blanks.in_fills(x, known), np.nan, x))

    def to_redraw(self, broken: Array, strays: Array) -> Array:
        """[rows, columns]: the cells that are tied by rules to something that went wrong."""
        failed = np.column_stack([broken, strays]).astype(np.float32)
        return np.asarray(failed @ np.r_[self._rule_cells, self._group_cells] > 0)

    def faults(self, solved: Solved, known: Array, are_gaps: bool = True) -> Array:
        """How far each filled row is from a good one. A broken rule outweighs all else.

        With `are_gaps` the unknown cells were blank in a real row, which is itself telling.
        """
        lesser = solved.strays.sum(1) + are_gaps * self.blanks.ignored(solved.x, known)
        return np.asarray(self.broken_in_fills(solved.x, known).sum(1) + lesser / (1 + lesser))

    def _plans(self, known: Array) -> Iterator[tuple[int, Array | slice, Plan]]:
        """For each group of rules, the rows in which the same cells are known, and their plan."""
        for group, places in enumerate(self._places):
            own = known[:, places]
            parts: list[Array | slice] = [slice(None)]
            if (own != own[:1]).any():
                packed = np.ascontiguousarray(np.packbits(own, 1))
                patterns = np.unique(packed.view(f"V{packed.shape[1]}"), return_inverse=True)[
                    1
                ].ravel()
                ends = np.bincount(patterns).cumsum()[:-1]
                parts = list(np.split(patterns.argsort(kind="stable"), ends))
            for rows in parts if len(own) else ():
                names = (self.names[place] for place in np.compress(own[rows][0], places))
                if (plan := self._planners[group](frozenset(names))).computed:
                    yield group, rows, plan

    def _tied_to(self, rule: Rule, groups: Sequence[frozenset[str]]) -> frozenset[str]:
        """Its own columns or, if one of them is computed, all that this may be computed from."""
        computed = self._results.intersection(rule.columns)
        return frozenset(rule.columns).union(*(group for group in groups if group & computed))

    def _marked(self, sets: Sequence[frozenset[str]]) -> Array:
        marks = [[name in names for name in self.names] for names in sets]
        return np.array(marks, np.float32).reshape(len(sets), len(self.names))


def _is_of_blanks(rule: Rule) -> bool:
    return isinstance(rule, BlankTogether) or (isinstance(rule, Dependency) and rule.of_blank)
