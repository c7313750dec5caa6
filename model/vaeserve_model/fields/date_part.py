"""A column that only repeats a part of its row's date, such as the month.

Each new month brings a new value, which is neither unusual nor drift. So such a cell is not judged
by training's values. It is wrong only if it does not go with its date.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import Field

from vaeserve_model.cells import dates
from vaeserve_model.cells.conventions import BadCell, Conventions
from vaeserve_model.fields.features import Described
from vaeserve_model.types import Array

Read = Callable[[Any, Conventions], float]  # a cell, as its column's matrix holds it

# As strftime has them, with %q for the quarter and %o for the weekday counted from Monday as 0.
SPELLINGS = {
    "year": ("%Y",),
    "quarter": ("%q", "Q%q", "%YQ%q", "%Y-Q%q", "%Y Q%q", "Q%q %Y"),
    "month": ("%m", "%B", "%b"),
    "week": ("%V",),
    "weekday": ("%A", "%a", "%u", "%w", "%o"),
    "day": ("%d",),
}
_PLAIN = Conventions()


class DatePart(Described):
    date: str = Field(description="The column of dates.")
    part: str = Field(description="Such as `month`.")
    spellings: tuple[str, ...] = Field(description="All that fit training, as both do for May.")
    dissent: float = Field(0, description="The share of training's rows that disagreed.")

    def cells_for(self, seconds: Array, read: Read) -> Array:
        """[dates, spellings]: what goes with each date. It is NaN if the column cannot hold it."""
        days = np.nan_to_num(seconds).clip(dates.FIRST, dates.LAST) // dates.DAY
        distinct, day_of = np.unique(days, return_inverse=True)
        right = np.array([[_cell(day, own, read) for own in self.spellings] for day in distinct])
        return right.reshape(-1, len(self.spellings))[day_of]

    def disagrees(self, cells: Array, seconds: Array, read: Read) -> Array:
        """Which cells do not go with their dates. A gap in either goes with anything."""
        is_right = np.abs(self.cells_for(seconds, read) - cells[:, None]) < 0.5
        wrong: Array = ~is_right.any(1) & ~np.isnan(cells + seconds)
        return wrong


@lru_cache(2**15)
def _cell(day: float, spelling: str, read: Read) -> float:
    date = dates.moment_at(day * dates.DAY)
    spelling = spelling.replace("%q", str((date.month + 2) // 3)).replace("%o", str(date.weekday()))
    with suppress(BadCell):
        return read(date.strftime(spelling), _PLAIN)
    return math.nan
