"""A series as a table: each row's window becomes one row of a wider table, which the VAE models.

The newest few steps stand in it whole, and the older ones as summaries. So a long window costs
the networks no more than a short one.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from vaeserve_model.fields import Field
from vaeserve_model.kinds.series.layout import layout, window_table
from vaeserve_model.kinds.series.timeline import PERIODS, Cycle, Series, Timeline
from vaeserve_model.kinds.series.window_table import Part
from vaeserve_model.types import Array

MOST_WINDOW_VALUES = 2**20  # of the windows that are held at once


class Windows:
    """Between the rows of a series and those of its wider `table`."""

    def __init__(self, columns: Sequence[Field], series: Series) -> None:
        self.series, self.columns = series, columns
        self.names = tuple(column.name for column in columns)
        self._time = self.names.index(series.time)
        self._key = self.names.index(series.key) if series.key else None
        self._changes = {self.names.index(name): own for name, own in series.changes.items()}
        self._parts = sorted(layout(self.names, series), key=lambda part: not part.is_own)
        self.table = window_table(self._parts, columns, series)

    def timeline(self, rows: Array) -> Timeline:
        return Timeline(rows, self.names, self.series)

    def at(self, timeline: Timeline, index: Array, ahead: int = 0) -> Array:
        """The wider row for each of some rows, from the window that ends `ahead` steps after it."""
        wider = np.empty((len(index), len(self._parts)))
        for some, steps in self._steps(timeline, index, ahead):
            for place, part in enumerate(self._parts):
                values = steps[part.column][part.of][:, part.steps.start : part.steps.stop]
                wider[some, place] = self._summary(part, values)
        return wider

    def judged(self, timeline: Timeline, index: Array) -> Array:
        """Some rows, with the newest change in place of each value that is judged by its change."""
        return self._newest(timeline, index, dict.fromkeys(self._changes, "changes"))

    def compared(self, timeline: Timeline, index: Array) -> Array:
        """Some rows as drift sees them. Only a wanderer has its recent past taken off."""
        figures = {
            column: "changes" if change.wanders else "readings"
            for column, change in self._changes.items()
            if change.wanders or change.total or change.floor
        }
        return self._newest(timeline, index, figures)

    def reaches(self, timeline: Timeline, index: Array) -> Array:
        """[rows, parts]: how many of the newest steps it takes to give each part its value."""
        reaches = np.tile([part.steps.stop for part in self._parts], (len(index), 1))
        for some, steps in self._steps(timeline, index):
            for place, part in enumerate(self._parts):
                if sign := {"highest": 1, "lowest": -1}.get(part.kind):
                    values = sign * steps[part.column][part.of][:, : part.steps.stop]
                    reaches[some, place] = 1 + np.nan_to_num(values, nan=-np.inf).argmax(1)
        return reaches

    def cells(self, wider: Array) -> Array:
        """The user's newest row. Its time is only a place in a cycle."""
        rows = np.empty((*wider.shape[:-1], len(self.names)))
        for place, part in enumerate(self._parts):
            is_cell = part.kind == "cell" and part.of == "values"
            if is_cell and part.steps.start == 0:
                rows[..., part.column] = wider[..., place]
        rows[..., self._time] = self._time_of(wider)
        return rows

    def at_own_levels(self, rows: Array) -> Array:
        """Made-up rows, with each value that lies beyond its series' range reflected into it.

        The networks cannot learn the level of each of many series.
        """
        for column, change in self._changes.items():
            if change.ranges and self._key is not None:
                ranges = [own or (None, None) for own in change.ranges]
                values, (low, high) = rows[:, column], self._by_series(ranges, rows[:, self._key]).T
                strays = np.isfinite(values) & ((values < low) | (values > high))
                reflected = _reflected(values[strays], low[strays], high[strays])
                values[strays] = self.columns[column].tidy(reflected)
        return rows

    def _newest(self, timeline: Timeline, index: Array, figures: dict[int, str]) -> Array:
        """Some rows, with the named figure of the newest step in place of some columns."""
        rows: Array = timeline.rows[index]
        for some, steps in self._steps(timeline, index) if figures else ():
            for column, figure in figures.items():
                rows[some, column] = steps[column][figure][:, 0]
        return rows

    def _steps(
        self, timeline: Timeline, index: Array, ahead: int = 0
    ) -> Iterator[tuple[slice, list[dict[str, Array]]]]:
        """For some of the rows at a time, and each column: all that its parts may be made `of`."""
        series = self.series
        size = max(1, MOST_WINDOW_VALUES // (series.window * len(self.names)))
        for start in range(0, len(index), size):
            some = index[start : start + size]
            windows = timeline.windows(some, ahead).transpose(2, 0, 1).copy()
            windows[self._time, :, 0] = timeline.times[some] + ahead * series.step
            keys, steps = timeline.keys[some], [{"values": values} for values in windows]
            if self._key is not None:  # a series that training never saw has a gap for its name
                known = np.isin(keys, self.columns[self._key].categories)
                windows[self._key, :, 0] = np.where(known, keys, np.nan)
            for column, change in self._changes.items():
                movement = change.of(windows[column], windows[self._time], series.step)
                steps[column] |= movement._asdict()
                if change.usual:
                    usual = self._by_series(change.usual, keys)[:, None]
                    steps[column]["offsets"] = movement.readings - usual
            yield slice(start, start + size), steps

    def _by_series(self, entries: Sequence[object], keys: Array) -> Array:
        """From an entry for each named series, that of each key. It is NaN for any other key."""
        assert self._key is not None
        named = np.array(self.columns[self._key].categories)
        places = named.searchsorted(keys).clip(max=len(named) - 1)
        found: Array = np.array(entries, float)[places]
        found[named[places] != keys] = np.nan
        return found

    def _summary(self, part: Part, values: Array) -> Array:
        """From [rows, steps]. It is a gap unless it has enough steps, and one of the oldest.

        A summary of fewer steps is noisier, and would make a request's first rows look unusual.
        """
        if part.kind == "cell":
            return values[:, 0]
        if part.kind in ("sine", "cosine"):
            angle = 2 * np.pi * values[:, 0] / self._period(part.cycle)
            return np.asarray(np.sin(angle) if part.kind == "sine" else np.cos(angle))
        reaches_back = ~np.isnan(values[:, -self.series.oldest_steps :]).all(1)
        if part.kind == "jitter":
            values = np.abs(np.diff(values)) / self.series.jitter[self.names[part.column]]
        known = (~np.isnan(values)).sum(1)
        if part.kind in ("highest", "lowest"):
            summary = (np.fmax if part.kind == "highest" else np.fmin).reduce(values, 1)
        else:
            summary = np.nansum(values, 1) / known.clip(min=1)
        summary = np.log(summary + self.series.stillness) if part.kind == "jitter" else summary
        has_enough = known >= self.series.least_known * values.shape[1]
        return np.where(reaches_back & has_enough, summary, np.nan)

    def _time_of(self, wider: Array) -> Array:
        """A time in the first cycle of training. Each shorter cycle corrects the longer ones."""
        series, time = self.series, np.full(wider.shape[:-1], self.series.start)
        for cycle in series.cycles:
            sine = self._parts.index(Part("sine", self._time, cycle=cycle))
            period = self._period(cycle)
            phase = np.arctan2(wider[..., sine], wider[..., sine + 1]) / (2 * np.pi) * period
            earliest = time if cycle == series.cycles[0] else time - period / 2
            time = earliest + (phase - earliest) % period
        steps: Array = np.round((time - series.start) / series.step)
        return series.start + steps * series.step

    def _period(self, cycle: Cycle) -> float:
        return PERIODS[cycle] * (self.series.second or 1)


def _reflected(values: Array, low: Array, high: Array) -> Array:
    span = np.maximum(high - low, 1e-300)
    reflected: Array = high - abs((values - low) % (2 * span) - span)
    return reflected
