"""A time series, as a bundle records it: a table, and how its rows follow each other."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import ClassVar, Literal, TypeVar

import numpy as np

from vaeserve_model.data.batch import Batch, Cut, Piece
from vaeserve_model.errors import InputError
from vaeserve_model.estimators.tail import with_tail
from vaeserve_model.fields.bins import Bins
from vaeserve_model.kinds.series.batches import SeriesBatch, streamed, streamed_to_fill
from vaeserve_model.kinds.series.timeline import Series
from vaeserve_model.kinds.series.window_table import WindowTable
from vaeserve_model.kinds.series.windows import Windows
from vaeserve_model.kinds.table.kind import Tabular
from vaeserve_model.kinds.table.rows import TableRows
from vaeserve_model.types import Array

T = TypeVar("T")

WINDOW_WORTH = 3  # the most independent scores that the rows of one window are worth


class SeriesKind(Tabular):
    rows_stand_alone: ClassVar[bool] = False

    form: Literal["series"] = "series"
    series: Series

    @cached_property
    def windows(self) -> Windows:
        return Windows(self.columns, self.series)

    @property
    def modelled(self) -> WindowTable:
        return self.windows.table

    @property
    def lookback(self) -> int:
        return self.series.window - 1

    @property
    def summary(self) -> str:
        columns = f"{self.width:,} column{'s' * (self.width > 1)}"
        return f"a series of {columns}, in windows of {self.series.window:,}"

    @cached_property
    def codec(self) -> TableRows:
        markers = self.missing, self.keep
        return TableRows(self.columns, self.ignored, *markers, self.series.key, self.texts)

    def batch(self, rows: Array, context: int = 0) -> SeriesBatch:
        if context >= len(rows):
            raise InputError(
                f"option 'context' leaves none of the {len(rows):,} rows to answer for"
            )
        return SeriesBatch(self.windows, self.windows.timeline(rows), context, len(rows) - context)

    def restored(self, modelled: Array) -> Array:
        return self.windows.at_own_levels(self.windows.cells(modelled))

    def example_request(self, modelled: Array) -> Array:
        """A whole window, so that each summary has a value, and then an outage and a new start."""
        series, samples = self.series, self.restored(modelled)
        steps = np.r_[: series.window + 4, series.window * 3 // 2 + 5 + np.arange(8)]
        rows = np.resize(samples, (len(steps), self.width))
        rows[:, self.names.index(series.time)] = series.start + series.step * steps
        if series.key:
            rows[:, self.names.index(series.key)] = samples[0, self.names.index(series.key)]
        return rows

    def cut(self, rows: Array, size: int, most: int, context: int) -> Cut:
        """In time order, each piece with the rows around it that its windows need."""
        if len(rows) <= size:
            return Cut.evenly(rows, size)
        timeline, before, ahead = self.windows.timeline(rows), self.series.window - 1, self.ahead
        size, pieces = max(1, min(size, most - before) - ahead), []
        for start in range(0, len(rows), size):
            first = max(0, start - before)
            needed = rows[timeline.order[first : start + size + ahead]]
            pieces.append(Piece(needed, first, size, {"context": start - first}))
        return Cut(pieces, timeline.ranks[context:])

    @property
    def ahead(self) -> int:
        """The most rows after its own that the VAE's fill of a gap looks at."""
        return 0 if self.series.fills else self.series.whole_steps // 2

    def stream(self, read: Callable[[], Iterator[tuple[Array, T]]]) -> Iterator[tuple[Batch, T]]:
        return streamed(self.windows, read)

    def stream_to_fill(
        self, read: Callable[[], Iterator[tuple[Array, T]]], size: int, restores: bool
    ) -> Iterator[tuple[Batch, T]]:
        return streamed_to_fill(self.windows, read, size, restores)

    def bins(self, rows: Array) -> list[Bins]:
        """Later rows are bound to have later times, which is no drift."""
        bins, time = super().bins(rows), self.names.index(self.series.time)
        bins[time] = Bins.of_gaps(rows[:, time])
        return bins

    def independent_rows(self, rows: int) -> float:
        """Their windows overlap."""
        return rows * min(1, WINDOW_WORTH / self.series.window)

    def ranked(self, scores: Array) -> Array:
        return with_tail(scores, self.independent_rows(len(scores)))

    def lines(self) -> Iterator[tuple[str, str]]:
        series = self.series
        apart = f", told apart by {series.key!r}" * bool(series.key)
        yield "series", f"windows of {series.window} by {series.time!r}{apart}"
        yield from super().lines()
