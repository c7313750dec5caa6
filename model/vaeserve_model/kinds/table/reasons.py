"""Why a row is unusual, in plain words."""

from collections.abc import Mapping

import numpy as np

from vaeserve_model.errors import quote
from vaeserve_model.estimators.candidates import candidates, weights_of
from vaeserve_model.fields import Field
from vaeserve_model.runtime.bundle import Capability
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime, finish
from vaeserve_model.types import Array

MOST_CELLS = MOST_LABELS = 3  # that one reason names
FEW_VALUES = 6  # which are named, where more are given as a range
EXPECTATION_DRAWS = 512
EXPECTED = 0.9  # the chance that what is called expected covers


def blamed_columns(surprise: Array, notable: float) -> list[int]:
    """The places of the few notable columns or, if none is, of the most surprising one."""
    worst = np.argsort(-np.where(surprise == 0, -np.inf, surprise))[:MOST_CELLS].tolist()
    return [place for place in worst if surprise[place] >= notable] or worst[:1]


@np.errstate(all="ignore")
def reason_for(runtime: Runtime, row: Array, surprise: Array, given: Mapping[str, object]) -> str:
    """`given` has the cells as they came, since a matrix does not keep an unseen label."""
    worst = [place for place in np.argsort(-surprise) if not np.isnan(row[place])][:MOST_CELLS]
    if not worst:
        return "every cell is a gap"
    blamed = [place for place in worst if surprise[place] >= runtime.estimation.notable]
    named, clauses = blamed or worst[:1], []
    expected = expectation(runtime, row, named)
    for place in named:
        column, value = runtime.modelled.fields[place], row[place]
        if column.unseen(row[[place]]) is not None:
            cell = quote(given[column.name]) if column.name in given else "a value"
            clause = f"{column.name} is {cell}, which training never saw"
        else:
            clause = f"{column.name} is {column.shown(value)}"
            if expected:
                clause += beside_expected(column, value, expected[0][:, place], expected[1])
        clauses.append(clause)
    return "; ".join(clauses) if blamed else f"no one cell stands out, but {clauses[0]}"


def expectation(runtime: Runtime, row: Array, places: list[int]) -> tuple[Array, Array] | None:
    """Rows like this one but for those cells, and their weights, if the bundle can draw them."""
    if Capability.COMPLETE not in runtime.capabilities:
        return None
    rest = row[None].copy()
    rest[:, places] = np.nan
    made = finish(candidates(runtime, rest, [stream(0)], EXPECTATION_DRAWS))
    weights = weights_of(made["log_weight"])[0]
    return (made["x"][0], weights) if np.isfinite(weights).all() else None


def beside_expected(
    column: Field, value: float, drawn: Array, weights: Array, rest: str = "the rest of the row"
) -> str:
    levels, level_of = np.unique(drawn, return_inverse=True)
    chances = np.bincount(level_of, weights)
    if column.categories or len(levels) <= FEW_VALUES:
        likeliest = np.argsort(-chances)
        likely = levels[likeliest[: 1 + chances[likeliest].cumsum().searchsorted(EXPECTED)]]
        others = [column.shown(level, 4) for level in likely if level != value][:MOST_LABELS]
        return f", where {rest} suggests {' or '.join(others)}" if others else ""
    low, high = levels[chances.cumsum().searchsorted([(1 - EXPECTED) / 2, (1 + EXPECTED) / 2])]
    expected = " to ".join(dict.fromkeys(column.shown(end, 4) for end in (low, high)))
    if low <= value <= high:
        return f", a rare value, though within the expected {expected}"
    return f", where {rest} suggests {expected}"
