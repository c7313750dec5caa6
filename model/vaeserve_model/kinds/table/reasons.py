"""Why a row is unusual: which of its columns to blame, and what was expected of them."""

from collections.abc import Callable, Generator, Sequence

import numpy as np

from vaeserve_model.data.cause import Cause
from vaeserve_model.data.kind import Kind
from vaeserve_model.data.signature import Estimation
from vaeserve_model.estimators.candidates import candidates, weights_of
from vaeserve_model.kinds.table.clauses import MOST_LABELS, Expected, expected_range
from vaeserve_model.kinds.table.flaws import culprits
from vaeserve_model.kinds.table.mending import confirming, keeps, mends
from vaeserve_model.rules import Rule
from vaeserve_model.runtime.bundle import Capability
from vaeserve_model.runtime.draws import stream
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields

MOST_CELLS = MOST_RULES = 3  # that one reason names
ORDINARY = 0.05  # the p_value above which a row is worth no draws, unless a cell stands out

Clause = Callable[[Array, int, Expected | None], str]  # of a row, and the place of one column


def causes_of(
    runtime: Runtime, row: Array, scores: Fields, clause: Clause, most: int = MOST_CELLS
) -> Generator[None, None, list[Cause]]:
    """`scores` has this row's entry of each field."""
    schema, surprise, p_values = runtime.modelled, scores["surprise"], scores.get("cell_p_value")
    order = np.argsort(-surprise) if p_values is None else np.lexsort((-surprise, p_values))
    worst = order[runtime.feature_map.share(~np.isnan(row[None]))[0, order] > 0]
    if not len(worst):
        return [Cause(None, "every cell is a gap")]
    is_notable = notable_cells(runtime.estimation, scores)
    flaws, notable = scores["flaws"], worst[is_notable[worst]].tolist()
    if flawed := culprits(schema, row, flaws, surprise):
        notable = [place for place in notable if not confirming(schema, row, flaws, place)]
    outstanding = list(dict.fromkeys([*flawed, *notable]))
    places, expected = outstanding[:most] or [int(worst[0])], None
    if outstanding or scores["p_value"] <= ORDINARY:
        expected = yield from _expectation(runtime, row, places)
    lead = "" if outstanding else "no one cell stands out, but "
    causes = []
    for place in places:
        said, trusted = what_rules_say(schema, row, flaws, place, flawed.get(place, ()), expected)
        causes.append(Cause(runtime.schema.names[place], lead + clause(row, place, trusted) + said))
    return causes


def notable_cells(constants: Estimation, scores: Fields) -> Array:
    """Which of a row's cells stand out."""
    is_notable: Array = scores["surprise"] >= constants.notable
    if "cell_p_value" in scores:
        is_notable &= scores["cell_p_value"] <= constants.rare_cell
    return is_notable


def what_rules_say(
    schema: Kind,
    row: Array,
    flaws: Array,
    place: int,
    broken: Sequence[Rule],
    expected: Expected | None,
) -> tuple[str, Expected | None]:
    """The end of a cell's clause, and the model's expectation unless the rules know better."""
    if not broken:
        if expected and (rule := confirming(schema, row, flaws, place)):
            return f", which is unusual here, though the rule {rule.text} confirms it", None
        return "", expected
    column, texts = schema.fields[place], " and ".join(rule.text for rule in broken[:MOST_RULES])
    breaking = f", and breaks the rule{'s' * (len(broken) > 1)} {texts}"
    best, _ = mends(schema, row, flaws, place)
    right = [column.shown(value, 7) for value in best if keeps(schema, row, place, value, broken)]
    if 1 <= len(right) <= MOST_LABELS:
        return f", where the other cells make it {' or '.join(right)}{breaking}", None
    if expected and not column.categories:
        low, high = expected_range(expected[0][:, place], expected[1])
        expected = None if low <= row[place] <= high else expected
    return breaking, expected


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
