"""A column's daily or weekly cycle, and each series' own level. Neither is drift."""

import numpy as np

from vaeserve_model.fields.stretches import Usual, slots_of
from vaeserve_model.kinds.series.timeline import PERIODS, Series
from vaeserve_model.types import Array

MOST_SLOTS = {"day": 96, "week": 336, "year": 73}
FEWEST_LEVEL_ROWS = 50  # of a series, for it to have a level of its own
WORTHWHILE = 0.9  # a cycle or levels must leave less than this share of the mean deviation


def usual_of(
    values: Array, times: Array, keys: Array, series: Series, protect: int
) -> tuple[Usual | None, Array]:
    """What is usual, if that is worth knowing, and how far from it new rows like these would be.

    Each figure is a mean of at least `protect` values. NaN stands for a value that is not known.
    """
    usual, rest = Usual(), values
    if series.key and (found := _levels(values, keys, protect)):
        usual, rest = found, values - found.at(times, keys)
    best, levelled = rest, rest
    for cycle in reversed(series.cycles):
        period = PERIODS[cycle] * (series.second or 1)
        slots = min(MOST_SLOTS[cycle], round(period / series.step))
        means, left = _cycle(levelled, times, period, slots, protect)
        if means and _deviation(left) < WORTHWHILE * _deviation(best):
            usual, best = usual.changed(period=period, cycle=means), left
    return (usual if usual.keys or usual.period else None), best


def _levels(values: Array, keys: Array, protect: int) -> Usual | None:
    is_known = ~np.isnan(values) & np.isfinite(keys)
    names, series, counts = np.unique(keys[is_known], return_inverse=True, return_counts=True)
    is_long = counts >= max(FEWEST_LEVEL_ROWS, protect)
    if is_long.sum() < 2 or counts[is_long].sum() < len(series) / 2:
        return None
    means = np.bincount(series, values[is_known]) / counts
    if _deviation(values[is_known] - means[series]) >= WORTHWHILE * _deviation(values):
        return None
    return Usual(keys=names[is_long].tolist(), levels=means[is_long].tolist())


def _cycle(
    values: Array, times: Array, period: float, count: int, protect: int
) -> tuple[list[float], Array]:
    """The mean in each part of a period, and each value less that mean over the other periods."""
    is_known = ~np.isnan(values + times)
    known, times = values[is_known], times[is_known]
    while count > 1:
        slots = slots_of(times, period, count)
        rows = np.bincount(slots, minlength=count)
        if (rows[slots] >= protect).all():
            break
        count //= 2
    if count < 2 or not len(known):
        return [], values
    sums = np.bincount(slots, known, count)
    visits = np.unique((times / period * count).round(), return_inverse=True)[1]
    others = rows[slots] - np.bincount(visits)[visits]
    expected = (sums[slots] - np.bincount(visits, known)[visits]) / others.clip(min=1)
    left = np.full(len(values), np.nan)
    left[is_known] = known - np.where(others > 0, expected, known.mean())
    return np.where(rows > 0, sums / rows.clip(min=1), known.mean()).tolist(), left


def _deviation(values: Array) -> float:
    known = values[~np.isnan(values)]
    return float(np.abs(known - np.median(known)).mean()) if len(known) else np.inf
