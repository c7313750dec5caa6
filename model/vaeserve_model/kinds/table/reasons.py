"""Why a row is unusual, in plain words."""

from collections.abc import Callable, Generator

import numpy as np

from vaeserve_model.data.cause import NEW_LABEL, Cause
from vaeserve_model.estimators.candidates import candidates, weights_of
from vaeserve_model.fields import Field
from vaeserve_model.runtime.bundle import Capability
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

MOST_CELLS = MOST_LABELS = 3  # that one reason names
FEW_VALUES = 6  # which are named, where more are given as a range
EXPECTED = 0.9  # the chance that what is called expected covers
ORDINARY = 0.05  # the p_value above which a row is worth no draws, unless a cell stands out

Expected = tuple[Array, Array]  # rows, and their weights


def blamed(runtime: Runtime, row: Array, scores: Fields) -> tuple[list[int], bool]:
    """The places of the few columns that stand out, and True; or else of the worst, and False."""
    surprise, constants = scores["surprise"], runtime.estimation
    stands_out, order = surprise >= constants.notable, -surprise
    if constants.rare_cell:
        order = scores["cell_p_value"]
        stands_out &= order <= constants.rare_cell
    known = runtime.feature_map.share(~np.isnan(row[None]))[0]
    worst = [place for place in np.lexsort((-surprise, order)).tolist() if known[place]]
    outstanding = [place for place in worst if stands_out[place]][:MOST_CELLS]
    return outstanding or worst[:1], bool(outstanding)


def causes_of(
    runtime: Runtime,
    row: Array,
    scores: Fields,
    clause: Callable[[Array, int, Expected | None], str],
) -> Generator[None, None, list[Cause]]:
    """`scores` has this row's entry of each field."""
    places, stand_out = blamed(runtime, row, scores)
    if not places:
        return [Cause(None, None, "every cell is a gap")]
    expected = None
    if stand_out or scores["p_value"] <= ORDINARY:
        expected = yield from _expectation(runtime, row, places)
    lead = "" if stand_out else "no one cell stands out, but "
    return [
        Cause(
            runtime.schema.names[place],
            float(scores["cell_p_value"][place]) if "cell_p_value" in scores else None,
            lead + clause(row, place, expected),
        )
        for place in places
    ]


def _expectation(
    runtime: Runtime, row: Array, places: list[int]
) -> Generator[None, None, Expected | None]:
    """Rows like this one but for those columns, if the bundle can draw them."""
    if Capability.COMPLETE not in runtime.capabilities:
        return None
    yield
    hidden = runtime.feature_map.cells_of(np.isin(range(runtime.schema.width), places)[None])
    rest = np.where(hidden, np.nan, row)
    made = yield from candidates(runtime, rest, [stream(0)], runtime.default_samples.impute)
    weights = weights_of(made["log_weight"])[0]
    return (made["x"][0], weights) if np.isfinite(weights).all() else None


def unseen_clause(column: Field, value: float) -> str | None:
    if column.unseen(np.array([value])) is None:
        return None
    shown = NEW_LABEL if column.is_coded else column.shown(value)
    return f"{column.name} is {shown}, which training never saw"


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
