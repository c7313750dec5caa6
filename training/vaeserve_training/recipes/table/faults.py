"""Faults to plant in a table's held-out rows, to see whether they alert."""

from collections.abc import Sequence

import numpy as np

from vaeserve_model.fields import Field, NumberField
from vaeserve_model.types import Array
from vaeserve_training.recipes.table.relations import clashes, groups_of, strengths, strong_pairs
from vaeserve_training.report.evidence import Fault

TRIES = 16  # for each row, to find a value that contradicts it


def wild_cells(columns: Sequence[Field], rows: Array, real: Array) -> Fault:
    """One number of each row lies beyond its column's range by the width of that range.

    A table with no numbers gets a new label instead.
    """
    random, rows = np.random.default_rng(0), rows.copy()
    low, high = np.fmin.reduce(real), np.fmax.reduce(real)
    unbounded = [p for p in _number_places(columns) if not columns[p].traits.unit_interval]
    if numbers := [p for p in unbounded if high[p] > low[p]]:
        places = random.choice(numbers, len(rows))
        rows[np.arange(len(rows)), places] = (2 * high - low)[places]
        return Fault("a number far outside its column's range", rows, is_gross=True)
    labels = [place for place, column in enumerate(columns) if column.categories]
    for row, place in zip(rows, random.choice(labels, len(rows)) if labels else (), strict=False):
        row[place] = min(columns[place].categories) - 1
    return Fault("a label that training never saw", rows if labels else rows[:0], is_gross=True)


def contradictions(columns: Sequence[Field], rows: Array, real: Array) -> Fault:
    """One cell of each row takes a real value that almost never goes with a related cell.

    Only a model that has learnt the relation can tell. Rows that allow no such fault are left out.
    """
    random, rows, is_planted = np.random.default_rng(0), rows.copy(), np.zeros(len(rows), bool)
    usual, own = groups_of(columns, real, real), groups_of(columns, rows, real)
    plain = [p for p, column in enumerate(columns) if column.categories] + _number_places(columns)
    pairs = [pair for pair in strong_pairs(strengths(usual)) if set(pair) <= set(plain)]
    turns = random.integers(max(1, len(pairs)), size=len(rows))
    for turn in np.unique(turns) if pairs else ():
        changed, kept = random.permutation(pairs[turn])
        some = np.flatnonzero(turns == turn)
        donors = random.integers(len(real), size=(len(some), TRIES))
        found = clashes(usual[changed], usual[kept])[usual[changed, donors], own[kept, some, None]]
        rows[some, changed] = real[donors[np.arange(len(some)), found.argmax(1)], changed]
        is_planted[some] = found.any(1)
    return Fault("a plausible value that contradicts a related column", rows[is_planted])


def _number_places(columns: Sequence[Field]) -> list[int]:
    return [place for place, column in enumerate(columns) if isinstance(column, NumberField)]
