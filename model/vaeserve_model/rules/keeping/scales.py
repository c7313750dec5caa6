"""The values that a column can have, for numbers that are computed and not drawn."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vaeserve_model.cells.dates import DAY
from vaeserve_model.fields import DateField, Field
from vaeserve_model.fields.calendar import LAG, TIME
from vaeserve_model.fields.number import Numeric
from vaeserve_model.types import Array

REACH = 0.02  # of a column's range: beyond it, a drawn value says little for a computed one
EXACT_PLACES = 9


@dataclass(frozen=True)
class Scale:
    field: Field

    @cached_property
    def ends(self) -> tuple[float, float]:
        if categories := self.field.categories:
            return min(categories), max(categories)
        if grid := getattr(self.field, "grid", None):
            return grid.low, grid.high
        least = getattr(self.field, "minimum", None)
        return -math.inf if least is None else least, math.inf

    @cached_property
    def width(self) -> float:
        return self.ends[1] - self.ends[0]

    @cached_property
    def step(self) -> float:
        """The unit of its last place, or 0 if it is not rounded."""
        field = self.field
        if isinstance(field, DateField):
            clock = field.calendar.parts.get(TIME) or field.calendar.parts.get(LAG)
            # A date that follows another by whole days still has that one's time of day.
            moments = [DAY, clock.step if clock else DAY, *filter(math.isfinite, self.ends)]
            return math.gcd(*(round(1000 * own) for own in moments)) / 1000
        if isinstance(field, Numeric):
            return 0.0 if field.decimals is None else 10.0**-field.decimals
        return 1.0

    @cached_property
    def is_coarse(self) -> bool:
        """Whether no value can lie between two of its steps."""
        return bool(self.field.categories) or self.field.is_whole or self.field.is_coded

    def rounded(self, values: Array) -> Array:
        if not self.step:
            return values
        return ((values / self.step).round() * self.step).round(EXACT_PLACES) + 0.0

    def nearest(self, means: Array) -> Array:
        """Values that the column could have. A mean may lie between two of its levels."""
        if not self.field.levels:
            return self.rounded(means)
        levels = np.sort(self.field.levels)
        return levels[np.searchsorted(levels[1:] + levels[:-1], 2 * means)]

    def holds(self, values: Array) -> Array:
        """Which of them a sample could have."""
        if self.field.categories:
            return np.isin(values, self.field.categories)
        low, high = self.ends
        usual = np.abs(self.field.tidy(self.rounded(values)) - values) <= self.step / 1000
        return np.asarray(usual & (values >= low) & (values <= high))

    def is_absurd(self, values: Array) -> Array:
        """Which of them are below zero, in a column of numbers that never were."""
        return (values < 0) & (self.ends[0] >= 0 and isinstance(self.field, Numeric))

    def closeness(self, drawn: Array, computed: Array) -> Array:
        """How much a drawn value speaks for a computed one, as a kernel of a density estimate.

        It is sharp at zero, so that frequent values such as a tip of 0 count for what they are.
        """
        reach = max(REACH * self.width, self.step) or 1.0
        sharpness = max(self.step, reach / 1000) if reach < math.inf else self.step or 1.0
        distance = np.abs(drawn - computed)
        return np.asarray(1 / (1 + distance / sharpness) / (1 + np.square(distance / reach)))
