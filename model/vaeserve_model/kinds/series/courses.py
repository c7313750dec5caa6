"""What a bundle stores for the fills of a series. All times are in steps from its start."""

import numpy as np
from pydantic import Field

from vaeserve_model.cells.dates import DAY
from vaeserve_model.fields.calendar import THURSDAY
from vaeserve_model.fields.features import Described
from vaeserve_model.kinds.series.change import Total
from vaeserve_model.kinds.series.kernels import KERNELS, Kernel
from vaeserve_model.types import Array


class Profile(Described):
    """How far a column usually lies from its level, in each of the equal parts of a cycle."""

    period: float
    heights: tuple[float, ...]

    def at(self, clock: Array) -> Array:
        parts = len(self.heights)
        middles = clock / self.period % 1 * parts
        return np.asarray(np.interp(middles, np.arange(parts), self.heights, period=parts))


class Prior(Described):
    """What is believed of a gap before the values around it are seen."""

    partners: tuple[str, ...] = Field((), description="Columns that help, if the row has them.")
    gains: tuple[float, ...] = Field(description="The usual coefficient of each hint.")
    leeways: tuple[float, ...] = Field(description="How far each may be from that.")
    chances: tuple[float, ...] = Field(description="Of each kernel.")
    scales: tuple[float, ...] = Field(description="The usual variance under each kernel.")
    errors: tuple[tuple[float, ...], ...] = Field(
        (), description="In standard deviations: at each of the `reaches`, one for each score."
    )


class Course(Described):
    """How a column of numbers moves, or the flag of one label."""

    label: float | None = Field(None, description="The code of that label.")
    profiles: tuple[Profile, ...] = ()
    periods: tuple[float, ...] = Field((), description="After which it may repeat itself.")
    total: Total | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    priors: tuple[Prior, ...] = Field((), description="One with partners, if any; one without.")

    @property
    def direction(self) -> int:
        """1 or -1 for a running total, and otherwise 0."""
        return self.total.direction if self.total else 0

    def profile(self, clock: Array) -> Array:
        return sum((own.at(clock) for own in self.profiles), np.zeros(clock.shape))


class Schedule(Described):
    """When a series has rows at all."""

    months: int = Field(0, description="From a row to the next, if they go by the calendar.")
    closed_days: tuple[int, ...] = Field((), description="Weekdays with no rows. Monday is 0.")
    closed_hours: tuple[float, float] | None = Field(
        None, description="The seconds of the day from which, and until which, there are none."
    )

    def is_open(self, seconds: Array) -> Array:
        start, end = self.closed_hours or (0, 0)
        is_closed = np.isin((seconds // DAY + THURSDAY) % 7, self.closed_days)
        return np.asarray(~is_closed & ((seconds - start) % DAY >= (end - start) % DAY))


class Fills(Described):
    courses: dict[str, tuple[Course, ...]] = Field(default_factory=dict, description="By column.")
    schedule: Schedule = Schedule()
    kernels: tuple[Kernel, ...] = KERNELS
    ranks: tuple[int, ...] = Field(
        (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 25, 33, 45, 62, 88, 128),
        description="Which known values on each side of a gap are its anchors. The nearest is 1.",
    )
    echoes: int = Field(4, description="The neighbouring cycles whose median is a hint.")
    near: int = Field(6, description="The anchors on a side that limit how far a fill may bend.")
    trust: tuple[float, float] = Field(
        (0.6, 0.85), description="The share of its bend that a fill keeps, next to a side and afar."
    )
    hedge: float = Field(1, description="In standard deviations, the most that those two move it.")
    stray: float = Field(3, description="In usual differences, how far one echo may be from all.")
    evidence: float = Field(0.5, description="The likelihood's power, as no kernel is quite right.")
    belief: float = Field(2, description="In the usual scale, for a gap with a single anchor.")
    slack: float = Field(0.25, description="Within which a known value counts as being at a time.")
    bridged: float = Field(2.5, description="The steps across which an echo is interpolated.")
    fewest_shared: int = Field(8, description="Anchors that have the partners, for those to help.")
    slowest_wave: float = Field(1e-4, description="In a draw, in radians a step.")
    waves: int = Field(64, description="In a draw.")
    knots: int = Field(128, description="The most times in a gap at which a total is worked out.")
    reaches: tuple[float, ...] = Field(
        (1, 4, 16), description="The distances from a known value at which errors are stored."
    )
    scores: tuple[float, ...] = Field(
        (-3, -2.3, -1.645, -1, -0.5, 0, 0.5, 1, 1.645, 2.3, 3),
        description="The normal scores at which the quantiles of errors are stored.",
    )

    def shares(self, reach: Array) -> list[Array]:
        """How much each of the `reaches` counts for cells so far from a known value."""
        at, reaches = np.log(reach.clip(min=1)), np.log(self.reaches)
        return [np.interp(at, reaches, own) for own in np.eye(len(reaches))]
