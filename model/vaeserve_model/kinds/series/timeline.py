"""Rows in time: what a bundle records of a series, and where each of some rows stands in it."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from vaeserve_model.cells.dates import DAY
from vaeserve_model.fields.features import Described
from vaeserve_model.kinds.series.change import Change
from vaeserve_model.kinds.series.courses import Fills
from vaeserve_model.types import Array

HOUR = 3600
Cycle = Literal["year", "week", "day"]
PERIODS: dict[Cycle, float] = {"year": 365.2425 * DAY, "week": 7 * DAY, "day": DAY}


class Series(Described):
    time: str = Field(description="The column that orders the rows.")
    key: str | None = Field(None, description="The column that tells several series apart.")
    window: int = Field(description="The steps that a row is judged with, its own among them.")
    step: float = Field(gt=0, description="The usual time from a row to the next.")
    second: float | None = Field(None, description="One second in the times' units, if known.")
    start: float = Field(0.0, description="A time at the start of training.")
    cycles: tuple[Cycle, ...] = Field((), description="The rhythms it sees, the longest first.")
    hurried: float = Field(0.0, description="The share of training rows that came early.")
    jitter: dict[str, float] = Field(
        default_factory=dict, description="For each column of numbers, its mean change in a step."
    )
    changes: dict[str, Change] = Field(
        default_factory=dict, description="The columns that are judged by how they change."
    )
    fills: Fills | None = Field(None, description="Without it, the VAE fills every gap.")
    judges_key: bool = Field(True, description="Scores allow for which series a row is of.")
    whole_steps: int = Field(5, description="The newest steps, which the model sees whole.")
    blocks: int = Field(4, description="Into which the older steps are cut, each seen as its mean.")
    fewest_jitter_steps: int = Field(8, description="Over which a window's jitter is measured.")
    recent: int = Field(4, description="Or over one in this many of the window's, if that is more.")
    least_known: float = Field(0.5, description="The share of its steps that a summary needs.")
    oldest_steps: int = Field(2, description="Of which it also needs one.")
    stillness: float = Field(0.05, description="The share of usual jitter that is as good as none.")


class Timeline:
    """Rows by series and then by time, each a whole number of steps after the one before.

    That number is the time between them in usual steps, but at least one. It depends on the two
    rows alone, so a row has the same window however a long series is cut.
    """

    def __init__(self, rows: Array, names: tuple[str, ...], series: Series) -> None:
        self.rows, self.series, self.time = rows, series, names.index(series.time)
        self.times = rows[:, self.time]
        self.keys = rows[:, names.index(series.key)] if series.key else np.zeros(len(rows))
        self.keys = np.nan_to_num(self.keys, nan=np.inf)  # rows with no key are a series too
        self.order = self.keys.argsort(kind="stable")
        changes = self.keys[self.order[1:]] != self.keys[self.order[:-1]]
        self._starts, self._ends = np.r_[True, changes], np.r_[changes, True]  # of each series

        self.waits = self._waits()  # the time since the row before, in `order`
        self.was_sorted = not (self.waits < 0).any()
        if not self.was_sorted:
            self.order = self.order[np.lexsort((self._known_times(), self._starts.cumsum()))]
            self.waits = self._waits()
        steps = np.nan_to_num(self.waits / series.step).round().clip(1, series.window)
        # In steps, and in `order`. Series lie a whole window apart, so that none sees another.
        self.positions: Array = np.where(self._starts, series.window, steps).astype(int).cumsum()

    @cached_property
    def ranks(self) -> Array:
        """Each row's place in `order`."""
        return self.order.argsort()

    @property
    def hurried(self) -> float:
        """The share of rows that come less than half a step after the one before."""
        return float(np.mean(self.waits < self.series.step / 2))

    def warnings(self) -> Iterator[str]:
        if self.hurried > self.series.hurried + 0.25:
            yield (
                f"{self.hurried:.0%} of the rows repeat a time or come much sooner than in "
                "training, and each still counts as a step; resample them, or if several series "
                "are mixed, train with --series"
            )

    @property
    def longest(self) -> int:
        """The rows of its longest series."""
        return int(np.bincount(self._starts.cumsum()).max())

    def cut(self, ranks: Array) -> None:
        """Let no window reach back past the rows at these places in `order`."""
        cuts = np.isin(np.arange(len(self.rows)), ranks)
        self.positions = self.positions + self.series.window * cuts.cumsum()

    def windows(self, index: Array, ahead: int = 0) -> Array:
        """[rows, steps, columns], the newest step first, with gaps for steps that have no row.

        Each window ends `ahead` steps after its row.
        """
        ends = self.positions[self.ranks[index]] + ahead
        wanted = ends[:, None] - np.arange(self.series.window)
        found = self.positions.searchsorted(wanted).clip(max=len(self.rows) - 1)
        exists = self.positions[found] == wanted
        return np.where(exists[..., None], self.rows[self.order[found]], np.nan)

    def history(self, index: Array) -> Array:
        """For some rows, how many earlier steps of their windows have a row."""
        ranks = self.ranks[index]
        oldest = self.positions.searchsorted(self.positions[ranks] - self.series.window, "right")
        return np.asarray(ranks - oldest, np.int32)

    def tail(self) -> Array:
        """The last rows of each series: all that the windows of later rows can reach."""
        lasts = np.flatnonzero(self._ends)
        from_last = lasts[self._starts.cumsum() - 1] - np.arange(len(self.rows))
        kept: Array = self.order[from_last < self.series.window - 1]
        return self.rows[kept]

    def timed(self, index: Array) -> Array:
        """Some rows, with each missing time counted in steps from a known one of its series."""
        rows = self.rows[index]
        if np.isnan(rows[:, self.time]).any():
            rows[:, self.time] = self._counted_times[self.ranks[index]]
        return rows

    @cached_property
    def _counted_times(self) -> Array:
        """In `order`. It is kept, since each piece of a long file may ask for it."""
        times = self.times[self.order]
        before = _latest(self._starts | ~np.isnan(times))
        after = len(times) - 1 - _latest((self._ends | ~np.isnan(times))[::-1])[::-1]
        known = np.where(np.isnan(times[before]) & ~np.isnan(times[after]), after, before)
        steps = self.positions - self.positions[known]
        origins = np.nan_to_num(times[known], nan=self.series.start)
        return np.asarray(origins + steps * self.series.step)

    def identities(self, index: Array, offset: int) -> Array:
        """A number for each row, however the job is split: from its time, or else its position."""
        bits = self.times[index].view(np.uint64) ^ (self.keys[index].view(np.uint64) >> 20)
        return np.where(np.isnan(self.times[index]), (offset + index).astype(np.uint64), bits)

    def _known_times(self) -> Array:
        """In `order`. A row with no time stays next to the row before it."""
        times = self.times[self.order]
        return np.nan_to_num(times[_latest(self._starts | ~np.isnan(times))], nan=-1e300)

    def _waits(self) -> Array:
        times, step = self._known_times(), self.series.step
        waits = np.where(self._starts, np.nan, np.diff(times, prepend=0))
        if self.series.second == 1:  # one night in autumn, local time goes back by an hour
            is_night, goes_on = times % DAY < 4 * HOUR, np.r_[True, ~(waits[:-1] < 0)]
            waits[is_night & goes_on & (waits < 0) & (abs(waits + HOUR - step) < step / 2)] = step
        untimed = np.isnan(self.times[self.order])
        return np.where((untimed | np.roll(untimed, 1)) & (waits >= 0), np.nan, waits)


def _latest(marked: Array) -> Array:
    """For each place, the last marked one up to it."""
    return np.maximum.accumulate(np.arange(len(marked)) * marked)
