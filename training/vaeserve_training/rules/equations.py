"""Sums and products: from the terms of a likely equation to the one that the rows keep."""

from dataclasses import dataclass, replace

import numpy as np

from vaeserve_model.rules import Comparison
from vaeserve_model.rules.base import Values
from vaeserve_model.rules.expressions import Cell
from vaeserve_training.rules.evidence import allowance
from vaeserve_training.rules.formulas import Formula
from vaeserve_training.rules.relations import MOST_TERMS, formulas
from vaeserve_training.rules.rounding import with_rounding
from vaeserve_training.rules.sample import Sample

TRIED_ROWS = 1000  # on which constants are chosen
MOST_TRIED = 1000  # formulas
FEW_COUNTS = 30  # different values


@dataclass(frozen=True)
class _Trial:
    result: Cell
    formula: Formula
    rule: Comparison
    exceptions: int


def equations(sample: Sample) -> list[Comparison]:
    """Suggestions. Of several ways to say one thing, the most natural comes first."""
    if len(cells := sample.quantities()) < 2:
        return []
    search = _Search(sample, cells)
    with np.errstate(all="ignore"):
        likely = list(dict.fromkeys(formulas(cells, sample.searched)))[:MOST_TRIED]
        found = filter(None, (search.settled(*pair) for pair in likely))
        return [trial.rule for trial in sorted(found, key=search.awkwardness)]


class _Search:
    def __init__(self, sample: Sample, cells: list[Cell]) -> None:
        self._fields, self._rows, self._cells = sample.fields, sample.rows, cells
        self._few = {name: own[:TRIED_ROWS] for name, own in sample.searched.items()}
        self._values = np.array([cell.value(self._rows) for cell in cells])

    def settled(self, result: Cell, formula: Formula) -> _Trial | None:
        """With the plainest constants, and any rare terms, under which the fewest rows break it."""
        best = None
        for own in formula.with_constants(result, self._few):
            trial = self._tried(result, own, self._few)
            if best is None or trial.exceptions < best.exceptions:
                best = trial
            if not best.exceptions:
                break
        if best is None or best.exceptions > best.rule.applies(self._few).sum() / 2:
            return None
        best = self._tried(result, best.formula, self._rows)
        while best.exceptions and (longer := self._with_rare_term(best)):
            best = longer
        holds = best.exceptions <= 2 * allowance(best.rule.applies(self._rows).sum())
        return best if holds and not self._is_approximate(best) else None

    def awkwardness(self, trial: _Trial) -> tuple[int, ...]:
        """A column that was worked out from the others is the only one that needs rounding.

        Where that does not tell, the result is the one that needs no minus, or else the last.
        """
        formula, rule, result = trial.formula, trial.rule, trial.result
        own = {name: half * (name == result.column) for name, half in rule.rounding.items()}
        tight = rule.changed(rounding=own)
        return (
            formula.factor != 1 or formula.offset != 0,
            len(rule.columns),
            bool(tight.breaks(self._rows).sum() > 2 * trial.exceptions + 1),
            rule.right.text.count(" - ") + rule.right.text.count(" / "),
            -self._cells.index(result),
        )

    def _is_approximate(self, trial: _Trial) -> bool:
        """Whether it only holds because half a unit is much, as it is in a count of a few items."""
        name, rule = trial.result.column, trial.rule
        if not self._fields[name].is_whole or len(np.unique(self._few[name])) > FEW_COUNTS:
            return False
        exact = rule.changed(rounding=rule.rounding | {name: 0.0})
        return bool(exact.breaks(self._rows).sum() > 2 * trial.exceptions + 1)

    def _tried(self, result: Cell, formula: Formula, rows: Values) -> _Trial:
        rule = Comparison(left=result, sign="==", right=formula.expression)
        rule = with_rounding(rule, self._fields, rows)
        return _Trial(result, formula, rule, int(rule.breaks(rows).sum()))

    def _with_rare_term(self, trial: _Trial) -> _Trial | None:
        """A regression takes a term that is nearly always zero, such as a toll, for bad rows."""
        formula, rule = trial.formula, trial.rule
        if len(formula.terms) >= MOST_TERMS:
            return None
        if formula.is_product:
            formula = Formula(((formula.expression, 1),))
        broken = np.flatnonzero(rule.breaks(self._rows))[:TRIED_ROWS]
        misses = (rule.left.value(self._rows) - rule.right.value(self._rows))[broken]
        cells, slack = formula.factor * self._values[:, broken], 0.02 * np.abs(misses)
        mended = np.array([np.sum(np.abs(sign * cells - misses) < slack, 1) for sign in (1, -1)])
        is_taken_away, place = divmod(int(mended.argmax()), len(cells))
        if mended.max() < 2 or self._cells[place].column in rule.columns:
            return None
        terms = (*formula.terms, (self._cells[place], -1 if is_taken_away else 1))
        longer = self._tried(trial.result, replace(formula, terms=terms), self._rows)
        return longer if longer.exceptions < trial.exceptions else None
