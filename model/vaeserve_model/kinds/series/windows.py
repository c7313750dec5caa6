"""A series as a table: each row's window becomes one row of a wider table, which the VAE models.

The newest few steps stand in it whole, and the older ones as summaries. So a long window costs
the networks no more than a short one.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from vaeserve_model.fields import Field, NumberField
from vaeserve_model.kinds.series.timeline import PERIODS, Cycle, Series, Timeline
from vaeserve_model.kinds.series.window_table import Part, WindowTable
from vaeserve_model.types import Array

MOST_WINDOW_VALUES = 2**20  # of the windows that are held at once


class Windows:
    """Between the rows of a series and those of its wider `table`."""

    def __init__(self, columns: Sequence[Field], series: Series) -> None:
        self.series, self._columns = series, columns
        self.names = tuple(column.name for column in columns)
        self._time = self.names.index(series.time)
        self._parts = sorted(self._layout(), key=lambda part: not part.is_own)
        self.table = WindowTable(
            columns=[_column(part, columns[part.column]) for part in self._parts],
            parts=self._parts,
            series_columns=self.names,
            unblamed=[name for name in (series.time, series.key) if name],
        )
        # The middle one of the newest steps, which are kept whole and not summarised.
        self.middle = (min(series.whole_steps, series.window) - 1) // 2

    def timeline(self, rows: Array) -> Timeline:
        return Timeline(rows, self.names, self.series)

    def at(self, timeline: Timeline, index: Array, ahead: int = 0) -> Array:
        """The wider row for each of some rows, from the window that ends `ahead` steps after it."""
        wider = np.empty((len(index), len(self._parts)))
        size = max(1, MOST_WINDOW_VALUES // (self.series.window * len(self.names)))
        for start in range(0, len(index), size):
            some = index[start : start + size]
            windows = timeline.windows(some, ahead).transpose(2, 0, 1).copy()
            windows[self._time, :, 0] = timeline.times[some] + ahead * self.series.step
            if self.series.key:  # a series that training never saw is judged as any of them
                key = self.names.index(self.series.key)
                known = np.isin(timeline.keys[some], self._columns[key].categories)
                windows[key, :, 0] = np.where(known, timeline.keys[some], np.nan)
            for place, part in enumerate(self._parts):
                values = windows[part.column, :, part.steps.start : part.steps.stop]
                wider[start : start + size, place] = self._summary(part, values)
        return wider

    def cells(self, wider: Array, before: int = 0) -> Array:
        """The user's row `before` steps from the newest. Its time is only a place in a cycle."""
        rows = np.empty((*wider.shape[:-1], len(self.names)))
        for place, part in enumerate(self._parts):
            is_key = self.names[part.column] == self.series.key
            if part.kind == "cell" and (part.steps.start == before or is_key):
                rows[..., part.column] = wider[..., place]
        rows[..., self._time] = self._time_of(wider) - before * self.series.step
        return rows

    def _layout(self) -> Iterator[Part]:
        series, window = self.series, self.series.window
        ends = np.linspace(series.whole_steps, window, series.blocks + 1)
        older = np.unique(ends.round().astype(int)).tolist()
        for column, name in enumerate(self.names):
            if name == series.time:
                for cycle in series.cycles:
                    yield Part("sine", column, cycle=cycle)
                    yield Part("cosine", column, cycle=cycle)
                continue
            for step in range(1 if name == series.key else min(series.whole_steps, window)):
                yield Part("cell", column, range(step, step + 1))
            if name in series.jitter and window > series.whole_steps:
                yield from (Part("mean", column, range(*block)) for block in pairwise(older))
                yield Part("highest", column, range(window))
                yield Part("lowest", column, range(window))
                recent = min(window, max(series.fewest_jitter_steps, window // 4))
                yield Part("jitter", column, range(recent))

    def _summary(self, part: Part, values: Array) -> Array:
        """From [rows, steps]. It is a gap unless it has half its steps, and one of the oldest two.

        A summary of fewer steps is noisier, and would make a request's first rows look unusual.
        """
        if part.kind == "cell":
            return values[:, 0]
        if part.kind in ("sine", "cosine"):
            angle = 2 * np.pi * values[:, 0] / self._period(part.cycle)
            return np.asarray(np.sin(angle) if part.kind == "sine" else np.cos(angle))
        reaches_back = ~np.isnan(values[:, -2:]).all(1)
        if part.kind == "jitter":
            values = np.abs(np.diff(values)) / self.series.jitter[self.names[part.column]]
        known = (~np.isnan(values)).sum(1)
        if part.kind in ("highest", "lowest"):
            summary = (np.fmax if part.kind == "highest" else np.fmin).reduce(values, 1)
        else:
            summary = np.nansum(values, 1) / known.clip(min=1)
        summary = np.log(summary + self.series.stillness) if part.kind == "jitter" else summary
        return np.where(reaches_back & (2 * known >= values.shape[1]), summary, np.nan)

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


def _column(part: Part, own: Field) -> Field:
    name = part.name(own.name)
    if part.kind == "cell":
        return own.changed(name=name, gaps=None) if part.steps.start else own
    return NumberField(name=name, type="real")
