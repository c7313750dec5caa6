"""A column of dates: how it is written, and the features that each of its cells becomes.

The parts of a date determine it, so their joint probability is the date's own.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np
from pydantic import Field

from vaeserve_model.cells import dates
from vaeserve_model.cells.conventions import BadCell
from vaeserve_model.cells.dates import DAY
from vaeserve_model.fields.features import Described, Feature, Grid
from vaeserve_model.types import Array

BY_WEEK = ("week", "weekday")
BY_SEASON = ("year", "week of year", "weekday")
BY_MONTH = ("year", "month", "day")
POSITIONS = ("week", "year")  # the parts that never come round again
TIME, LAG = "time of day", "lag"  # in seconds
MONTH_AND_YEAR = "%b-%y"  # a spreadsheet's Mar-24, which is not the 24th of March
THURSDAY = 3  # the weekday on which 1970 began
_ISO_UNITS = {"%Y-%m-%d": "D", "%Y-%m-%d %H:%M": "m", "%Y-%m-%d %H:%M:%S": "s"}
_USUAL_SECONDS = 1e10  # from 1970, within which a year has four digits


class Calendar(Described):
    spelling: str = Field("", description="The strftime format of its samples. Empty: ISO 8601.")
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is in February.")
    last_year: int = Field(dates.LAST_YEAR, description="The latest that two digits stand for.")
    zoned: bool = Field(False, description="Its times have a zone, and are held in UTC.")
    parts: dict[str, Grid] = Field(default_factory=dict, description="Its features, in order.")
    after: str | None = Field(None, description="The column that its one part, `lag`, counts from.")
    usual_lag: float = 0.0
    positions: tuple[str, ...] = Field(POSITIONS, description="The parts that are not judged.")

    @property
    def is_digits(self) -> bool:
        """Whether its dates look like whole numbers, as 20241231 does."""
        return self.spelling in dates.DIGITS.values()

    def parse(self, text: str, day_first: bool | None = None) -> datetime:
        if self.spelling == MONTH_AND_YEAR and re.fullmatch(r"(?i)[a-z]{3}-\d\d", text):
            text = f"01-{text}"
        return dates.parse(text, self.day_first if day_first is None else day_first, self.last_year)

    def read(self, text: str, day_first: bool | None = None) -> float:
        moment = self.parse(text, day_first)
        if bool(moment.tzinfo) != self.zoned:
            unlike = "no time zone, unlike" if self.zoned else "a time zone, unlike"
            raise BadCell(text, f"has {unlike} the column's other times; write them alike")
        return dates.seconds_of(moment)

    def write(self, seconds: float) -> str | None:
        if seconds != seconds:
            return None
        moment = dates.moment_at(seconds)
        if self.spelling:
            return moment.strftime(self.spelling)
        return moment.isoformat() + "Z" * self.zoned

    def write_all(self, seconds: Array) -> Array:
        """`write` for many. NumPy spells the usual forms ten times as fast as Python does."""
        unit = _ISO_UNITS.get(self.spelling.replace("T", " ") or "%Y-%m-%d %H:%M:%S")
        is_usual = (seconds % 1 == 0) & (np.abs(seconds) < _USUAL_SECONDS) & bool(unit)
        cells = np.empty(len(seconds), object)
        if is_usual.any():
            moments = seconds[is_usual].astype(np.int64).astype("M8[s]").astype(f"M8[{unit}]")
            between, zone = "T "[" " in self.spelling], "Z" * (self.zoned and not self.spelling)
            cells[is_usual] = [
                own.replace("T", between) + zone for own in moments.astype(str).tolist()
            ]
        others, places = np.unique(seconds[~is_usual], return_inverse=True)
        cells[~is_usual] = np.array(list(map(self.write, others.tolist())), object)[places]
        return cells

    def features(self, column: str) -> tuple[Feature, ...]:
        return tuple(
            Feature(f"{column}.{part}", "real" if part in (TIME, LAG) else "integer", grid=grid)
            for part, grid in self.parts.items()
        )

    def joined(self, features: Sequence[Array], span: Grid) -> Array:
        """The dates that made-up parts stand for, within the column's `span`."""
        pairs = zip(self.parts.items(), features, strict=True)
        parts = {name: grid.nearest(values) for (name, grid), values in pairs}
        if self.after:
            return parts[LAG]
        seconds: Array = _days(parts) * DAY + parts.get(TIME, 0)
        # The first and last week or year are only partly in the span, so move to the next one.
        period = DAY * (7 if "week" in parts else 364 if "week of year" in parts else 0)
        seconds = seconds + period * ((seconds < span.low) * 1 - (seconds > span.high))
        return np.asarray(seconds.clip(span.low, span.high))


def split(seconds: Array) -> dict[str, Array]:
    """Every part that a date may be given as."""
    day, time = np.divmod(np.nan_to_num(seconds).clip(dates.FIRST, dates.LAST), DAY)
    date = day.astype(np.int64).astype("M8[D]")
    year, month = date.astype("M8[Y]"), date.astype("M8[M]")
    parts = {
        "year": year.astype(int) + 1970,
        "month": (month - year).astype(int) + 1,
        "day": (date - month).astype(int) + 1,
        "week of year": (date - year).astype(int) // 7,
        "week": (day + THURSDAY) // 7,
        "weekday": (day + THURSDAY) % 7,
        TIME: time.round(3),
    }
    return {name: np.where(np.isnan(seconds), np.nan, part) for name, part in parts.items()}


def _days(parts: Mapping[str, Array]) -> Array:
    def first_of(months: Array) -> Array:
        return np.nan_to_num(months).astype(np.int64).astype("M8[M]").astype("M8[D]").astype(float)

    if "week" in parts:
        days = 7 * parts["week"] + parts["weekday"] - THURSDAY
    elif "month" in parts:
        month = 12 * (parts["year"] - 1970) + parts["month"] - 1
        days = np.minimum(first_of(month) + parts["day"], first_of(month + 1)) - 1
    else:
        start = first_of(12 * (parts["year"] - 1970)) + 7 * parts["week of year"]
        days = start + (parts["weekday"] - start - THURSDAY) % 7
    return np.asarray(days)
