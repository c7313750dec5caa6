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
        self.rules, self._names = rules, [field.name for field in fields]
        self._scales = {field.name: Scale(field) for field in fields}
        self.blanks = Blanks(self._names, rules)
        self.of_blanks = np.array([_is_of_blanks(rule) for rule in rules])
        on_values = [rule for rule in rules if not _is_of_blanks(rule)]
        # Rules that share no column are kept apart. Labels come first, as they may guide amounts.
        groups = sorted(
            linked(rule.columns for rule in on_values),
            key=lambda names: not any(self._scales[name].field.labels for name in names),
        )
        self._places = [sorted(map(self._names.index, names)) for names in groups]
        self._planners = [
            lru_cache(MOST_PLANS)(
                partial(plan_for, [own for own in on_values if own.columns[0] in names], self._scales)
            )
            for names in groups
        ]
        self._results = frozenset[str]().union(*(plan(frozenset()).computed for plan in self._planners))
        self._guides = [rule.guide for rule in rules if isinstance(rule, OneOf) and rule.guide]
        # [groups, columns] and [rules, columns]: the cells to draw again, if one of them fails.
        self._group_cells = self._marked(groups)
        self._rule_cells = self._marked(
            [next((g for g in groups if rule.columns[0] in g), frozenset(rule.columns)) for rule in rules]
        )
        self.related: Array = self._group_cells.any(0)  # the columns whose values rules are about

    @np.errstate(all="ignore")
    def solve(self, x: Array, known: Array, chance: Array | None = None) -> Solved:
        """With every cell that a rule can compute. `chance` is uniform, with a value for each row."""
        x, log_fit = x.copy(), np.zeros(len(x))
        strays = np.zeros((len(x), len(self._places)), int)
        for group, rows, plan in self._plans(known):
            names = [*(self._names[place] for place in self._places[group]), *self._guides]
            values = {name: x[rows, self._names.index(name)].copy() for name in names}
            own_chance = None if chance is None else chance[rows] * 101**group % 1
            fit, strays[rows, group] = Solving(values, self._scales, self._results, own_chance).follow(plan)
            log_fit[rows] += fit
            for column in plan.computed:
                x[rows, self._names.index(column)] = values[column]
        return Solved(x, log_fit, strays)

    @np.errstate(all="ignore")
    def determined(self, rows: Array) -> Solved:
        """Rows with gaps, of which those are filled that the known cells leave no choice about."""
        x, known = rows.copy(), ~np.isnan(rows)
        strays = np.zeros((len(x), len(self._places)), int)
        for group, some, plan in self._plans(known):
            certain = Plan(tuple(step for step in plan.steps if not isinstance(step.rule, OneOf)), ())
            values = {self._names[place]: x[some, place].copy() for place in self._places[group]}
            _, strays[some, group] = Solving(values, self._scales, self._results, None).follow(certain)
            for column in certain.computed:
                x[some, self._names.index(column)] = values[column]
        return Solved(np.where(self.blanks.in_fills(x, known), np.nan, x), np.zeros(len(x)), strays)

    def broken(self, x: Array) -> Array:
        """[rows, rules]"""
        values = dict(zip(self._names, x.T, strict=True))
        return np.column_stack([rule.breaks(values) for rule in self.rules])

    def to_redraw(self, broken: Array, strays: Array) -> Array:
        """[rows, columns]: the cells that are tied by rules to something that went wrong."""
        failed = np.column_stack([broken, strays]).astype(np.float32)
        return np.asarray(failed @ np.r_[self._rule_cells, self._group_cells] > 0)

    def faults(self, solved: Solved, known: Array) -> Array:
        """How far each filled row is from a good one. A broken rule outweighs all else."""
        x = np.where(self.blanks.in_fills(solved.x, known), np.nan, solved.x)
        lesser = solved.strays.sum(1) + self.blanks.ignored(solved.x, known)
        return np.asarray(self.broken(x).sum(1) + lesser / (1 + lesser))

    @np.errstate(all="ignore")
    def forced(self, x: Array, known: Array) -> Array:
        """The last resort for fills: unknown cells move as little as it takes to keep a rule."""
        x, fixed = x.copy(), known.copy()

        def broken(rows: Array, some: Array) -> Array:
            return self.broken(np.where(self.blanks.in_fills(rows, known[some]), np.nan, rows))

        if not (failing := np.flatnonzero(broken(x, np.arange(len(x))).any(1))).size:
            return x
        for at, rule in enumerate(self.rules):
            for place in map(self._names.index, rule.columns):
                some = failing[broken(x[failing], failing)[:, at] & ~known[failing, place]]
                for cells in self._remedies(rule, self._names[place], x[some]):
                    moved, pinned = x[some], fixed[some]
                    moved[:, place], pinned[:, place] = cells, True
                    moved = self.solve(moved, pinned).x
                    helps = broken(moved, some).sum(1) < broken(x[some], some).sum(1)
                    helps &= np.isfinite(cells)
                    x[some[helps]], fixed[some[helps]] = moved[helps], pinned[helps]
        return x

    def _remedies(self, rule: Rule, column: str, x: Array) -> Iterator[Array]:
        """Values of a column with which rows might keep a rule."""
        if not len(x):
            return
        values, scale = dict(zip(self._names, x.T, strict=True)), self._scales[column]
        if isinstance(rule, Dependency) and column == rule.determinant:
            distances = np.abs(np.array(rule.keys) - values[column][:, None])
            fits = np.array(rule.outcomes) == rule.actual(values)[:, None]
            nearest = np.array(rule.keys)[np.where(fits, distances, np.inf).argmin(1)]
            yield np.where(fits.any(1), nearest, np.nan)
        elif isinstance(rule, Comparison) and rule.names_once(column):
            edge = rule.boundary(column, values)
            step = scale.step or 1e-6 * (1 + np.abs(edge))
            for cells in (scale.rounded(edge + turn * step) for turn in (0, 1, -1)):
                yield np.where(scale.is_absurd(cells), np.nan, cells)

    def _plans(self, known: Array) -> Iterator[tuple[int, Array | slice, Plan]]:
        """For each group of rules, the rows in which the same cells are known, and their plan."""
        for group, places in enumerate(self._places):
            own = known[:, places]
            parts: list[Array | slice] = [slice(None)]
            if (own != own[:1]).any():
                packed = np.ascontiguousarray(np.packbits(own, 1))
                patterns = np.unique(packed.view(f"V{packed.shape[1]}"), return_inverse=True)[1].ravel()
                ends = np.bincount(patterns).cumsum()[:-1]
                parts = list(np.split(patterns.argsort(kind="stable"), ends))
            for rows in parts if len(own) else ():
                names = (self._names[place] for place in np.compress(own[rows][0], places))
                if (plan := self._planners[group](frozenset(names))).computed:
                    yield group, rows, plan

    def _marked(self, sets: Sequence[frozenset[str]]) -> Array:
        marks = [[name in names for name in self._names] for names in sets]
        return np.array(marks, np.float32).reshape(len(sets), len(self._names))


def _is_of_blanks(rule: Rule) -> bool:
    return isinstance(rule, BlankTogether) or (isinstance(rule, Dependency) and rule.of_blank)
