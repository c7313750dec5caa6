"""The part of a column's range that gives no row away."""

import math

import numpy as np

from vaeserve_model.types import Array


def shared_range(values: Array, protect: int) -> tuple[float, float] | None:
    """The widest range whose ends `protect` values each share or pass. Too few have none."""
    known = values[~np.isnan(values)]
    if len(known) < protect:
        return None
    low, high = np.partition(known, [protect - 1, -protect])[[protect - 1, -protect]].tolist()
    return (low, high) if low <= high else None


def without_extremes(values: Array, protect: int) -> Array:
    """Each value beyond the `shared_range` moves to its end. With no such range, all are gaps."""
    clipped: Array = values.clip(*(shared_range(values, protect) or (math.nan, math.nan)))
    return clipped
