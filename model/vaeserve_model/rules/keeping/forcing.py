"""The last resort for a fill, when nothing that the model drew keeps a rule."""

from collections.abc import Iterator

import numpy as np

from vaeserve_model.rules import Comparison, Dependency, Rule
from vaeserve_model.rules.base import Values
from vaeserve_model.rules.keeping.keeper import Keeper
from vaeserve_model.rules.keeping.scales import Scale
from vaeserve_model.types import Array

SWEEPS = 24  # through all the rules


@np.errstate(all="ignore")
def forced(keeper: Keeper, x: Array, known: Array) -> Array:
    """The rows, with cells that are not `known` moved to the edge of the rules that they break.

    A move may break the next rule of a chain. So the cell that has waited longest moves next, and
    each row ends as it was when it broke the fewest.
    """
    broken = keeper.broken_in_fills(x, known)
    best, fewest, x = x.copy(), broken.sum(1), x.copy()
    last_moved = np.where(known, np.inf, 0)
    for turn, at in enumerate(list(range(len(keeper.rules))) * SWEEPS, 1):
        if not broken[:, at].any():
            continue
        rule = keeper.rules[at]
        places = np.array([keeper.names.index(column) for column in rule.columns])
        movers = np.where(broken[:, at], places[last_moved[:, places].argmin(1)], -1)
        for place in places.tolist():
            if not (some := np.flatnonzero((movers == place) & ~known[:, place])).size:
                continue
            last_moved[some, place] = turn
            values = dict(zip(keeper.names, x[some].T, strict=True))
            for cells in _remedies(rule, keeper.scales[keeper.names[place]], values):
                moved, pinned = x[some], known[some]
                moved[:, place], pinned[:, place] = cells, True
                moved = keeper.solve(moved, pinned).x
                still = keeper.broken_in_fills(moved, known[some])
                mends = np.isfinite(cells) & broken[some, at] & ~still[:, at]
                x[some[mends]], broken[some[mends]] = moved[mends], still[mends]
                if not broken[some, at].any():
                    break
        is_better = broken.sum(1) < fewest
        best[is_better], fewest[is_better] = x[is_better], broken[is_better].sum(1)
    return best


def _remedies(rule: Rule, scale: Scale, values: Values) -> Iterator[Array]:
    """Values of a column with which rows might keep a rule, or NaN."""
    column = scale.field.name
    if isinstance(rule, Dependency) and column == rule.determinant:
        keys, fits = np.array(rule.keys), np.array(rule.outcomes) == rule.actual(values)[:, None]
        distances = np.where(fits, np.abs(keys - values[column][:, None]), np.inf)
        yield np.where(fits.any(1), keys[distances.argmin(1)], np.nan)
    elif isinstance(rule, Comparison) and rule.names_once(column):
        edge = rule.boundary(column, values)
        step = scale.step or 1e-6 * (1 + np.abs(edge))
        for cells in (scale.rounded(edge + turn * step) for turn in (0, 1, -1)):
            yield np.where(scale.is_absurd(cells), np.nan, cells)
