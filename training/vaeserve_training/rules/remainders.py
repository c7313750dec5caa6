"""Totals that exceed their parts by one of a few amounts, such as fees that the file lacks."""

import numpy as np

from vaeserve_model.rules import Comparison, OneOf
from vaeserve_model.rules.base import Values
from vaeserve_model.rules.expressions import Cell, Expression
from vaeserve_training.rules.dependencies import FEWEST_HOLDERS
from vaeserve_training.rules.evidence import is_confirmed
from vaeserve_training.rules.formulas import Formula
from vaeserve_training.rules.sample import Sample

MOST_AMOUNTS = 24
MOST_UNLISTED = 0.004  # of the rows; a rare amount is no error, so each is a false alarm


def remainder_of(total: Comparison, sample: Sample) -> OneOf | None:
    """For a rule such as `total >= fare + tip`, the rule about what is left over, if any."""
    parts = tuple((Cell(column=name), -1) for name in total.right.columns)
    left_over = Formula(((total.left, 1), *parts)).expression
    suggested = _listed(left_over, sample.searched, fewest=2)
    rule = _listed(left_over, sample.rows, FEWEST_HOLDERS)
    if not (suggested and rule and is_confirmed(suggested, sample)):
        return None
    unlisted = rule.breaks(sample.rows) & ~total.breaks(sample.rows)
    return rule if unlisted.sum() <= MOST_UNLISTED * rule.applies(sample.rows).sum() else None


def _listed(left_over: Expression, rows: Values, fewest: int) -> OneOf | None:
    """With the commonest amounts from zero up that `fewest` rows have."""
    values = left_over.value(rows).round(6) + 0.0  # no negative zero
    amounts, counts = np.unique(values[values >= 0], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: min(MOST_AMOUNTS, np.sum(counts >= fewest))]
    kept = np.sort(amounts[commonest]).tolist()
    return OneOf(expression=left_over, amounts=kept) if kept else None
