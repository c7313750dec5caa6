"""Columns that are judged by how they change: totals, wanderers, and those of unlike machines.

All arrays here are [rows, steps] of one column's windows, with the newest step first.
"""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from vaeserve_model.fields import AnyField
from vaeserve_model.fields.features import Described
from vaeserve_model.types import Array


class Total(Described):
    """A column that only moves one way, except when it starts again."""

    direction: Literal[1, -1] = Field(description="1 if it counts up, and -1 if it counts down.")
    by_time: bool = Field(True, description="It grows with time, and not with each row.")
    reset: float = Field(0.5, description="A step back that leaves at most this share is a reset.")
    refill: float | None = Field(None, description="So is any step back of this size or more.")

    def restarts(self, before: Array, after: Array) -> Array:
        """Which steps are a reset, a wrap or a refill. Any other step back is a fault."""
        before, after = self.direction * before, self.direction * after
        is_reset = (before > 0) & (after <= self.reset * before)
        restarts: Array = is_reset | (before - after >= (self.refill or np.inf))
        return restarts


class Movement(NamedTuple):
    readings: Array  # a total's increments, or else the values; as logarithms with a `floor`
    changes: Array  # what is judged of each step
    rises: Array  # the same, and also the mean over each long gap, for the window's highest
    falls: Array  # and for its lowest


class Change(Described):
    """A total becomes its increments. With a `memory`, the recent past is then taken off."""

    total: Total | None = None
    memory: float | None = Field(
        None, description="In the recent past, each step weighs this share of the next newer one."
    )
    wanders: bool = Field(False, description="Even within one series, it has no lasting level.")
    floor: float | None = Field(
        None, description="With it, readings are compared by ratio: as asinh(reading / floor)."
    )
    reach: int = Field(1, description="A change over more steps counts only towards extremes.")
    rests: bool = Field(False, description="Within that reach, it moves only when it is read.")
    decimals: int | None = Field(None, description="To which a change is rounded.")
    column: AnyField | None = Field(None, description="What training's changes were like.")
    usual: tuple[float | None, ...] = Field(
        (), description="For each named series, its mean reading, if the series are steady."
    )
    ranges: tuple[tuple[float, float] | None, ...] = Field(
        (), description="For each named series, where its samples lie."
    )

    @property
    def lag(self) -> int:
        """The oldest steps of a window, which have nothing to be compared with."""
        return (self.total is not None) + (self.memory is not None)

    def name_of_readings(self, column: str) -> str:
        return f"the increment of {column}" if self.total else column

    def name_of_changes(self, column: str) -> str:
        readings = self.name_of_readings(column)
        return readings if self.memory is None else f"the change in {readings}"

    def of(self, values: Array, times: Array, step: float) -> Movement:
        if self.total:
            movement = self._increments(self.total, values, times, step)
            if self.memory is None:
                return movement
            values = movement.readings
        readings = np.arcsinh(values / self.floor) if self.floor else values
        earlier, steps = _earlier(readings)
        past = np.take_along_axis(_smoothed(readings, self.memory or 0.0), earlier, 1)
        # A trend moves in proportion to the steps, and nothing that wanders moves further.
        is_near = steps <= self.reach
        changes = self._rounded((readings - past) / np.where(is_near & self.rests, 1, steps))
        return Movement(readings, np.where(is_near, changes, np.nan), changes, changes)

    def _increments(self, total: Total, values: Array, times: Array, step: float) -> Movement:
        earlier, steps = _earlier(values)
        before, is_near = np.take_along_axis(values, earlier, 1), steps <= self.reach
        is_unknown = np.isnan(steps) | total.restarts(before, values)
        increments = np.where(is_unknown, np.nan, values - before)
        if total.by_time:
            elapsed = (times - np.take_along_axis(times, earlier, 1)) / step
            increments /= np.where(elapsed > 0, elapsed, steps)
        increments = self._rounded(increments)
        near = np.where(is_near, increments, np.nan)
        # Over a long gap a total may well have rested, so only too much of an increment counts.
        far = increments if total.by_time else near
        return Movement(near, near, *(far, near)[:: total.direction])

    def _rounded(self, changes: Array) -> Array:
        return changes if self.decimals is None else changes.round(self.decimals) + 0.0


def _earlier(values: Array) -> tuple[Array, Array]:
    """For each step, the place of the last known one before it, and how many steps back that is.

    The number of steps is NaN where there is none.
    """
    count = values.shape[1]
    places = np.where(np.isnan(values), count, np.arange(count))
    earlier = np.full(values.shape, count)
    earlier[:, :-1] = np.minimum.accumulate(places[:, :0:-1], axis=1)[:, ::-1]
    steps = np.where(earlier < count, earlier - np.arange(count), np.nan)
    return earlier.clip(max=count - 1), steps


def _smoothed(values: Array, memory: float) -> Array:
    """At each known step, the exponentially weighted mean of it and all the older ones."""
    known = ~np.isnan(values)
    sums, span = np.stack([np.where(known, values, 0.0), known]), 1
    while memory and span < values.shape[1]:  # each pass doubles the steps that a sum covers
        sums[..., :-span] += memory**span * sums[..., span:]
        span *= 2
    means: Array = sums[0] / np.where(known, sums[1], np.nan)
    return means
