"""Rows of a series with the rows around them: those of one request, or of a piece of a file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from vaeserve_model.data.batch import Batch, Restored
from vaeserve_model.errors import warn
from vaeserve_model.kinds.series.absent_steps import with_absent_steps
from vaeserve_model.kinds.series.fills.filler import Filler
from vaeserve_model.kinds.series.timeline import Timeline
from vaeserve_model.kinds.series.windows import Windows
from vaeserve_model.types import Array, Fields

T = TypeVar("T")


class SeriesBatch(Batch):
    """`count` rows of a timeline, which come after the first `history`."""

    filler: Filler | None = None  # if it shares one with the other batches of its timeline

    def __init__(self, windows: Windows, timeline: Timeline, history: int, count: int) -> None:
        super().__init__(timeline.rows[history : history + count])
        self.windows, self.timeline, self.history = windows, timeline, history
        self.index = np.arange(history, history + count)  # of its rows in the timeline

    def modelled(self, some: slice | Array) -> Array:
        return self.windows.at(self.timeline, self.index[some])

    def judged_with(self) -> Fields:
        return {"history": self.timeline.history(self.index)}

    def to_fill(self) -> Array:
        return self.timeline.timed(self.index)

    def fill(self, x: Array, seed: int, draws: int) -> Iterator[None]:
        filler = self.filler or Filler(self.windows.columns, self.timeline)
        return filler.fill(self.index, x, seed, draws)

    def identities(self, some: Array, offset: int) -> Array:
        return self.timeline.identities(self.index[some], offset)

    def warnings(self) -> Iterator[str]:
        return self.timeline.warnings()


def streamed(
    windows: Windows, read: Callable[[], Iterator[tuple[Array, T]]]
) -> Iterator[tuple[Batch, T]]:
    """A first reading finds out whether the pieces are in time order, and so can be streamed."""
    doubts = list[str]()
    for batch, _ in _with_history(windows, read()):
        doubts = doubts or list(batch.warnings())
        if not batch.timeline.was_sorted:
            return _from_whole_file(windows, read)
    for doubt in doubts:
        warn(doubt)
    return _with_history(windows, read())


def _with_history(
    windows: Windows, pieces: Iterator[tuple[Array, T]]
) -> Iterator[tuple[SeriesBatch, T]]:
    """Each piece with the last rows of every series before it."""
    tail = np.empty((0, len(windows.names)))
    for rows, beside in pieces:
        timeline = windows.timeline(np.concatenate([tail, rows]))
        yield SeriesBatch(windows, timeline, len(tail), len(rows)), beside
        tail = timeline.tail()


def _from_whole_file(
    windows: Windows, read: Callable[[], Iterator[tuple[Array, T]]]
) -> Iterator[tuple[Batch, T]]:
    whole, done = windows.timeline(np.concatenate([rows for rows, _ in read()])), 0
    warn("the rows are not in time order, so all are held in memory; sort them to stream them")
    for doubt in whole.warnings():
        warn(doubt)
    for rows, beside in read():
        yield SeriesBatch(windows, whole, done, len(rows)), beside
        done += len(rows)


def streamed_to_fill(
    windows: Windows, read: Callable[[], Iterator[tuple[Array, T]]], size: int, restores: bool
) -> Iterator[tuple[Batch, T]]:
    """The sides of a gap may be any distance away, so the whole file's numbers are held.

    Each piece of the file gives batches of at most `size` rows.
    """
    whole = windows.timeline(np.concatenate([rows for rows, _ in read()]))
    for doubt in whole.warnings():
        warn(doubt)
    restored = Restored.of(whole.rows)
    if restores:
        restored = with_absent_steps(whole, windows.columns, 0, None)
        whole = windows.timeline(restored.rows)
    filler, done = Filler(windows.columns, whole, lasts=True), 0
    for rows, beside in read():
        first, last = restored.sources.searchsorted([done, done + len(rows)]).tolist()
        for start in range(first, last, size):
            own = restored[start : min(start + size, last)]
            batch = SeriesBatch(windows, whole, start, len(own.rows))
            batch.filler, batch.restored = filler, replace(own, sources=own.sources - done)
            batch.history = done  # makes the piece's offset 0, as `index` counts from the start
            yield batch, beside
        done += len(rows)
