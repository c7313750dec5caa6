"""A series as a table: each row's window becomes one row of a wider table, which the VAE models.

The newest few steps stand in it whole, and the older ones as summaries. So a long window costs
the networks no more than a short one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import InstanceOf

from vaeserve_model.data.column import Column
from vaeserve_model.data.schema import TableSchema
from vaeserve_model.data.series import PERIODS, Cycle, Series, Timeline
from vaeserve_model.types import Array

WHOLE_STEPS = 5
MOST_AHEAD = WHOLE_STEPS // 2  # the later rows that a fill looks at
BLOCKS = 4  # into which the older steps are cut
FEWEST_JITTER_STEPS = 8
STILL = 0.05  # of a column's usual jitter, below which it is as good as stuck
MOST_VALUES = 2**20  # of the windows that are held at once


@dataclass(frozen=True)
class Part:
    """A column of the wider table."""

    kind: Literal["cell", "mean", "highest", "lowest", "jitter", "sine", "cosine"]
    column: int  # the user's column that it tells of
    steps: range = range(1)  # how far back from the newest it looks
    cycle: Cycle = "day"

    @property
    def is_own(self) -> bool:
        return self.kind == "cell" and not self.steps.start

    def name(self, column: str) -> str:
        first, last = self.steps[0], self.steps[-1]
        if self.kind == "cell":
            return f"{column} {first} step{'s' * (first > 1)} before" if first else column
        if self.kind == "mean":
            return f"the mean of {column} {first} to {last} steps before"
        if self.kind in ("sine", "cosine"):
            return f"the {self.kind} of {column} in the {self.cycle}"
        return f"the {self.kind} {'of ' * (self.kind == 'jitter')}{column} in {last + 1} steps"


class WindowSchema(TableSchema):
    """The wider table. It follows from the series' own schema, and is never stored."""

    parts: tuple[InstanceOf[Part], ...]
    source: TableSchema

    @cached_property
    def owners(self) -> Array:
        return np.array([part.column for part in self.parts])

    @cached_property
    def own(self) -> int:
        """How many of its first columns are the newest row's own cells."""
        return sum(part.is_own for part in self.parts)

    @cached_property
    def usual_gaps(self) -> Array:
        """Those of a request's first rows, and those that `explain` makes."""
        needed = np.array([part.steps[-2:][0] for part in self.parts])  # steps of history
        short = needed > np.unique(needed)[:-1, None]
        return np.concatenate([short, self.owners == np.unique(self.owners)[:, None]])


class Windows:
    """Between the rows of a series and those of its wider `table`."""

    def __init__(self, schema: TableSchema, series: Series) -> None:
        self.series, self._names = series, schema.names
        self._time = schema.names.index(series.time)
        self._parts = sorted(self._layout(), key=lambda part: not part.is_own)
        columns = tuple(_column(part, schema.columns[part.column]) for part in self._parts)
        self.table = WindowSchema(columns=columns, parts=self._parts, source=schema)
        self.middle = (min(WHOLE_STEPS, series.window) - 1) // 2  # of the steps that stand whole

    def timeline(self, rows: Array) -> Timeline:
        return Timeline(rows, self._names, self.series)

    def at(self, timeline: Timeline, index: Array, ahead: int = 0) -> Array:
        """The wider row for each of some rows, from the window that ends `ahead` steps after it."""
        wider = np.empty((len(index), len(self._parts)))
        size = max(1, MOST_VALUES // (self.series.window * len(self._names)))
        for start in range(0, len(index), size):
            some = index[start : start + size]
            windows = timeline.windows(some, ahead).transpose(2, 0, 1).copy()
            windows[self._time, :, 0] = timeline.times[some] + ahead * self.series.step
            if self.series.key:  # a series that training never saw is judged as any of them
                key = self._names.index(self.series.key)
                known = np.isin(timeline.keys[some], self.table.source.columns[key].categories)
                windows[key, :, 0] = np.where(known, timeline.keys[some], np.nan)
            for place, part in enumerate(self._parts):
                values = windows[part.column, :, part.steps.start : part.steps.stop]
                wider[start : start + size, place] = self._summary(part, values)
        return wider

    def cells(self, wider: Array, before: int = 0) -> Array:
        """The user's row that stands `before` steps from the newest. Its time is only a phase."""
        rows = np.empty((*wider.shape[:-1], len(self._names)))
        for place, part in enumerate(self._parts):
            is_key = self._names[part.column] == self.series.key
            if part.kind == "cell" and (part.steps.start == before or is_key):
                rows[..., part.column] = wider[..., place]
        rows[..., self._time] = self._time_of(wider) - before * self.series.step
        return rows

    def _layout(self) -> Iterator[Part]:
        series, window = self.series, self.series.window
        older = np.unique(np.linspace(WHOLE_STEPS, window, BLOCKS + 1).round().astype(int)).tolist()
        for column, name in enumerate(self._names):
            if name == series.time:
                for cycle in series.cycles:
                    yield Part("sine", column, cycle=cycle)
                    yield Part("cosine", column, cycle=cycle)
                continue
            for step in range(1 if name == series.key else min(WHOLE_STEPS, window)):
                yield Part("cell", column, range(step, step + 1))
            if name in series.jitter and window > WHOLE_STEPS:
                yield from (Part("mean", column, range(*ends)) for ends in pairwise(older))
                yield Part("highest", column, range(window))
                yield Part("lowest", column, range(window))
                recent = min(window, max(FEWEST_JITTER_STEPS, window // 4))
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
            values = np.abs(np.diff(values)) / self.series.jitter[self._names[part.column]]
        known = (~np.isnan(values)).sum(1)
        if part.kind in ("highest", "lowest"):
            summary = (np.fmax if part.kind == "highest" else np.fmin).reduce(values, 1)
        else:
            summary = np.nansum(values, 1) / known.clip(min=1)
        summary = np.log(summary + STILL) if part.kind == "jitter" else summary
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


def _column(part: Part, own: Column) -> Column:
    name = part.name(own.name)
    if part.kind == "cell":
        return own.changed(name=name, gaps=None) if part.steps.start else own
    return Column(name=name, type="real")
