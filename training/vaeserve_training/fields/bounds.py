"""Which numbers are wrong in a column, whatever the rest of their rows may be."""

import math

import numpy as np

from vaeserve_model.cells.conventions import FLOAT32_MAX
from vaeserve_model.fields import LevelField, NumberField
from vaeserve_model.types import Array
from vaeserve_training.fields.column import Column
from vaeserve_training.fields.pooling import MOST_WITHHELD

FEWEST_VALUES = 50  # from which to conclude anything
FEWEST_PASSING = 5  # values that share or pass each one that a bound is computed from
RARER = 100  # by the shape of its tail, a bound is passed this many times less often than those
FEWEST_ZEROS = 10  # which show that a column stops at zero


def bounded(
    field: LevelField | NumberField, column: Column, usual: Array
) -> LevelField | NumberField:
    """With its `bounds`, if it can have any. The `usual` values are no outliers, and are sorted."""
    held = column.held(column.values)
    if column.settings.time or len(held) < FEWEST_VALUES:  # the level of a series wanders
        return field
    if isinstance(field, LevelField):
        bounds = _of_levels(field, held)
    else:
        inliers = np.sort(held[(held >= usual[0]) & (held <= usual[-1])])
        bounds = _of_numbers(field, inliers, max(FEWEST_PASSING, column.settings.protect))
    field = field.changed(bounds=bounds)
    return field.changed(flawed=float(field.impossible(column.values).mean()))


def _of_levels(field: LevelField, held: Array) -> tuple[float, float] | None:
    """By Good and Turing's rule, new levels will come about as often as rare ones did."""
    levels, counts = np.unique(held, return_counts=True)
    rare = counts[(counts == 1) | ~np.isin(levels, field.levels)].sum()
    return (min(field.levels), max(field.levels)) if rare <= MOST_WITHHELD * len(held) else None


def _of_numbers(field: NumberField, values: Array, passing: int) -> tuple[float, float] | None:
    """`values` are sorted. Only those that enough others pass count, so no extreme is told."""
    if len(values) < 2 * passing or values[passing - 1] == values[-passing]:
        return None
    low, middle, high = values[[passing - 1, len(values) // 2, -passing]].tolist()
    above, below = values[values > middle][::-1] - middle, middle - values[values < middle]
    least = min(2 * low - high, middle - _reach(below, passing))
    most = max(2 * high - low, middle + _reach(above, passing))
    if _is_never_negative(values, middle, high):
        least = max(least, 0)
    if field.grid:
        least, most = min(least, field.grid.low), max(most, field.grid.high)
    return max(least, -FLOAT32_MAX), min(most, FLOAT32_MAX)


def _reach(distances: Array, passing: int) -> float:
    """How far from the median a tail may go, if it is as heavy as a power law.

    `distances` are those of the values on one side, the furthest first.
    """
    inner = min(10 * passing, len(distances) // 2)
    if inner < 2 * passing:  # too few to show a shape
        return math.inf if len(distances) else 0
    far, near = distances[passing - 1], distances[inner - 1]
    with np.errstate(over="ignore"):
        return float(far * (far / near) ** math.log(RARER, inner / passing))


def _is_never_negative(values: Array, middle: float, high: float) -> bool:
    """Not if they merely happen to end a little above zero, as temperatures may."""
    stops_at_zero = np.sum(values == 0) >= FEWEST_ZEROS
    crowds_towards_zero = high >= 3 * middle
    keeps_clear_of_zero = values[0] >= middle / 4
    return bool(values[0] >= 0 and (stops_at_zero or crowds_towards_zero or keeps_clear_of_zero))
