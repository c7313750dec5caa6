"""Computing the cells that a plan names, in rows that were drawn without regard to the rules."""

from dataclasses import dataclass

import numpy as np

from vaeserve_model.rules import Comparison, Dependency, OneOf
from vaeserve_model.rules.expressions import solved_for
from vaeserve_model.rules.keeping.plans import Plan, Scales, Step
from vaeserve_model.rules.keeping.scales import EXACT_PLACES
from vaeserve_model.types import Array

NEWTON_STEPS = 6
LAST_RESORT = 1e-30  # the weight of an amount that would give a value unlike the column's own
GOLDEN = (5**0.5 - 1) / 2


@dataclass
class Solving:
    """It changes `values`. A cell that cannot be computed, as from a new label, stays as drawn."""

    values: dict[str, Array]  # by column
    scales: Scales
    results: frozenset[str]  # the columns that are computed when nothing is known
    chance: Array | None  # uniform, for each row's pick among amounts; else the likeliest is taken

    def follow(self, plan: Plan) -> tuple[Array, Array]:
        """For each row: how well what was drawn speaks for what was computed, as a logarithm, and
        how many computed cells are unlike any that a sample could have.
        """
        drawn = dict(self.values)
        if plan.loops:
            self._close_loops(plan)
        count = len(next(iter(drawn.values())))
        log_fit, strays = np.zeros(count), np.zeros(count, int)
        for rule, column in plan.steps:
            if isinstance(rule, OneOf):
                log_fit += self._pick(rule, column)
            else:
                self._set(column, self._computed(Step(rule, column), self.values))
                if isinstance(rule, Comparison):
                    self._round(rule, column)
        picked = {column for rule, column in plan.steps if isinstance(rule, OneOf)}
        looked_up = {column for rule, column in plan.steps if isinstance(rule, Dependency)}
        for column in sorted(plan.computed - looked_up):
            scale, cells = self.scales[column], self.values[column]
            strays += ~scale.holds(cells) & (cells != drawn[column]) & ~np.isnan(cells)
            if column not in self.results | picked:
                log_fit += np.log(scale.closeness(drawn[column], cells))
        return log_fit, strays

    def _set(self, column: str, cells: Array) -> None:
        self.values[column] = np.where(np.isfinite(cells), cells, self.values[column])

    @staticmethod
    def _computed(step: Step, values: dict[str, Array]) -> Array:
        rule, column = step
        if isinstance(rule, Dependency):
            return rule.expected(values)
        return rule.boundary(column, values) if isinstance(rule, Comparison) else values[column]

    def _round(self, rule: Comparison, column: str) -> None:
        """As the column is rounded, unless that breaks the rule and it could have more places."""
        scale, exact = self.scales[column], self.values[column]
        self.values[column] = rounded = scale.rounded(exact)
        if scale.step and not scale.is_coarse:
            longer = exact.round(EXACT_PLACES)
            self.values[column] = np.where(rule.breaks(self.values), longer, rounded)

    def _pick(self, rule: OneOf, column: str) -> Array:
        """One of the rule's amounts for each row, and the logarithm of the weight of them all."""
        scale, drawn = self.scales[column], self.values[column]
        upright = {name: self.values[name][:, None] for name in rule.columns}
        weights = rule.chances(self.values)
        exact = solved_for(column, rule.expression, np.array([rule.amounts]), upright)
        exact = np.broadcast_to(exact, weights.shape)
        cells = scale.rounded(exact)
        breaks = rule.breaks(upright | {column: cells})
        if not scale.is_coarse:
            cells = np.where(breaks, exact.round(EXACT_PLACES), cells)
        is_inverse = column not in self.results
        weights = weights * scale.closeness(drawn[:, None], cells)
        weights = weights * np.where(breaks | ~scale.holds(cells), LAST_RESORT, 1)
        is_possible = np.isfinite(cells) & ~scale.is_absurd(cells)
        weights = np.where(is_possible, np.nan_to_num(weights), 0)
        through = weights.cumsum(1)
        if self.chance is None:
            places = weights.argmax(1)
        else:
            places = (through[:, :-1] <= self.chance[:, None] * through[:, -1:]).sum(1)
            self.chance = self.chance * 997 / GOLDEN % 1  # as good as new, for the next such rule
        changes = (through[:, -1] > 0) & (is_inverse or rule.breaks(self.values))
        self._set(column, np.where(changes, cells[np.arange(len(cells)), places], np.nan))
        return np.asarray(np.log(through[:, -1] + LAST_RESORT) * is_inverse)

    def _close_loops(self, plan: Plan) -> None:
        """Newton's method, on the columns that the loops vary."""
        columns = [column for _, column in plan.loops]

        def followed(guess: Array) -> dict[str, Array]:
            values = self.values | dict(zip(columns, guess.T, strict=True))
            for step in plan.steps:
                cells = self._computed(step, values)
                values[step.column] = np.where(np.isfinite(cells), cells, values[step.column])
            return values

        def residuals(guess: Array) -> Array:
            values = followed(guess)
            sides = [(rule.left.value(values), rule.right.value(values)) for rule, _ in plan.loops]
            return np.column_stack([left - right for left, right in sides])

        guess = np.column_stack([self.values[column] for column in columns])
        # An equation that follows from the others holds already, and its slope is only noise.
        start = followed(guess)
        is_open = np.any([rule.breaks(start) for rule, _ in plan.loops], axis=0)
        if not is_open.any():
            return
        for _ in range(NEWTON_STEPS):
            here, nudges = residuals(guess), 1e-6 * (1 + np.abs(guess))
            moved = [residuals(guess + nudges * axis) - here for axis in np.eye(len(columns))]
            slopes = np.nan_to_num(np.stack(moved, 2) / nudges[:, None], posinf=0, neginf=0)
            guess = guess - (np.linalg.pinv(slopes) @ np.nan_to_num(here)[..., None])[..., 0]
        for column, cells in zip(columns, guess.T, strict=True):
            self._set(column, np.where(is_open, self.scales[column].rounded(cells), np.nan))
