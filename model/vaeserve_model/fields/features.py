"""What the networks see. A column of the user's, or a pixel, becomes one feature or several."""

from dataclasses import dataclass

import numpy as np
from pydantic import ConfigDict, Field

from vaeserve_model.frozen import Frozen
from vaeserve_model.types import Array


class Described(Frozen):
    """Unknown fields are ignored, since a client may read these from a newer service."""

    model_config = ConfigDict(extra="ignore")


class Grid(Described):
    """Where a column's numbers lie. A column that has one gets the flexible likelihood."""

    low: float = Field(description="The least training value that is no outlier and no secret.")
    high: float = Field(description="The greatest.")
    step: float = Field(gt=0, description="A value stands for an interval this wide around it.")
    protect: int = Field(1, description="At least so many training rows share or pass each end.")

    def excludes(self, values: Array) -> Array:
        outside: Array = (values < self.low) | (values > self.high)
        return outside

    def reaches(self, value: float) -> bool:
        """Whether a value of the range could be rounded to this one."""
        return self.low - self.step / 2 <= value <= self.high + self.step / 2

    def nearest(self, values: Array) -> Array:
        """Within the range, and in whole steps."""
        nearest: Array = np.round(values.clip(self.low, self.high) / self.step) * self.step
        return nearest


@dataclass(frozen=True)
class Feature:
    name: str
    type: str
    categories: tuple[float, ...] = ()  # the numbers that stand for them
    category_names: tuple[str, ...] = ()
    grid: Grid | None = None
    protect: int = 1  # no weight may be a value that fewer rows share or pass

    @property
    def likelihood(self) -> str:
        return "flexible" if self.grid else self.type


class Traits(Described):
    """What serving must know of a likelihood. The bundle records it, as serving has no torch."""

    unit_interval: bool = Field(False, description="It takes only values from 0 to 1.")
    binary: bool = Field(False, description="Only 0 and 1 have a probability.")
    discrete: bool = Field(False, description="It gives pixels a probability, not a density.")
    hurdle: bool = Field(False, description="0 has a probability, and other values a density.")
