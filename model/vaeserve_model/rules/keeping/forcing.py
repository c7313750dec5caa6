"""The last resort for a fill, when nothing that the model drew keeps a rule."""

from collections.abc import Iterator

import numpy as np

from vaeserve_model.rules import Comparison, Dependency, Rule
from vaeserve_model.rules.base import Values
from vaeserve_model.rules.keeping.keeper import Keeper
from vaeserve_model.rules.keeping.scales import Scale
from vaeserve_model.types import Array


@np.errstate(all="ignore")
def forced(keeper: Keeper, x: Array, known: Array) -> Array:
    """The rows, with cells that are not `known` moved as little as it takes to keep more rules."""
    broken = keeper.broken_in_fills(x, known)
    x, fixed = x.copy(), known.copy()
    for at in np.flatnonzero(broken.any(0)).tolist():
        rule = keeper.rules[at]
        for column in rule.columns:
            place = keeper.names.index(column)
            if not (some := np.flatnonzero(broken[:, at] & ~known[:, place])).size:
                continue
            values = dict(zip(keeper.names, x[some].T, strict=True))
            for cells in _remedies(rule, keeper.scales[column], values):
                moved, pinned = x[some], fixed[some]
                moved[:, place], pinned[:, place] = cells, True
                moved = keeper.solve(moved, pinned).x
                still = keeper.broken_in_fills(moved, known[some])
                helps = np.isfinite(cells) & (still.sum(1) < broken[some].sum(1))
                rows = some[helps]
                x[rows], fixed[rows], broken[rows] = moved[helps], pinned[helps], still[helps]
    return x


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
