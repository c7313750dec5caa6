"""Finding what has become ordinary in recent rows, in a way that a few bad rows do not sway."""

import numpy as np

from vaeserve_model.estimators.excess import chance_of_as_many
from vaeserve_model.fields import Field, LabelField, NumberField
from vaeserve_model.fields.allowances import (
    FEWEST_COMMON,
    Allowances,
    NewValues,
    WiderRange,
    is_common,
)
from vaeserve_model.fields.extremes import shared_range
from vaeserve_model.operations.validation.flaws import Flaw, flaws_of
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array

BY_CHANCE = 0.001  # what is likelier than this is no change
NOTABLE = 0.002  # a smaller share of the rows hardly moves the threshold of an alert


def allowances_of(runtime: Runtime, modelled: Array, flaws: Array, rows: int) -> Allowances:
    """`flaws` has, for each check, how many of so many `rows` fail it."""
    before = runtime.manifest.allowances.waived
    waived = [
        flaw.place
        for flaw in flaws_of(runtime)
        if is_common(flaws[flaw.place] / rows, rows)
        and (flaw.place in before or has_risen(runtime, flaw, flaws[flaw.place], rows))
    ]
    if not runtime.has_anomaly_score:
        return Allowances(waived=waived)
    ranges, labels, rounded = [], [], []
    for place, column in enumerate(runtime.modelled.fields):
        if column.date_part:  # the score does not see it
            continue
        cells = modelled[~np.isnan(modelled[:, place]), place]
        passing = column.protect * (1 + runtime.schema.lookback)  # a reading is in many windows
        if wider := _wider_range(place, column, cells, passing):
            ranges.append(wider)
        if new := _new_values(runtime, column, cells, passing):
            labels.append(NewValues(place=place, values=new))
        fractions = np.count_nonzero(cells % 1) if column.type in ("integer", "count") else 0
        if fractions and is_common(fractions / len(cells), len(cells)):
            rounded.append(place)
    return Allowances(waived=waived, ranges=ranges, labels=labels, rounded=rounded)


def has_risen(runtime: Runtime, flaw: Flaw, count: int, rows: int) -> bool:
    """Whether a flaw is more common than it was, by more than chance."""
    assert runtime.baseline
    earlier = flaw.earlier_rows or sum(runtime.baseline.columns[0].counts)
    chance = chance_of_as_many(count, rows, flaw.before, earlier)
    return count >= NOTABLE * rows and chance <= BY_CHANCE


def _wider_range(place: int, column: Field, cells: Array, passing: int) -> WiderRange | None:
    """It goes at most twice as far from the median as the cells' 5% and 95% quantiles do."""
    if not (isinstance(column, NumberField) and column.grid and len(cells)):
        return None
    low, middle, high = np.quantile(cells, [0.05, 0.5, 0.95])
    ends = shared_range(cells[(cells >= 2 * low - middle) & (cells <= 2 * high - middle)], passing)
    trained = column.grid.low, column.grid.high
    now = (min(trained[0], ends[0]), max(trained[1], ends[1])) if ends else trained
    return WiderRange(place=place, trained=trained, now=now) if now != trained else None


def _new_values(runtime: Runtime, column: Field, cells: Array, passing: int) -> list[float]:
    """A label that is a flaw need not be common, since the flaw's floor goes on ranking it."""
    is_key = isinstance(column, LabelField) and column.is_key
    if is_key or (unseen := column.unseen(cells)) is None:
        return []
    values, counts = np.unique(cells[unseen], return_counts=True)
    has_floor = column.impossible(values) & column.is_coded & runtime.schema.rows_stand_alone
    return [
        value
        for value, count, is_ranked in zip(values.tolist(), counts, has_floor, strict=True)
        if count >= max(FEWEST_COMMON, passing, NOTABLE * len(cells))
        and (is_ranked or is_common(count / len(cells), len(cells)))
    ]
