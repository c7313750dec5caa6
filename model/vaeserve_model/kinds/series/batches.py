"""Rows of a series with the rows around them: those of one request, or of a piece of a file."""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import TypeVar

import numpy as np

from vaeserve_model.data.batch import Batch
from vaeserve_model.errors import warn
from vaeserve_model.kinds.series.timeline import Timeline
from vaeserve_model.kinds.series.windows import Windows
from vaeserve_model.types import Array, Fields

T = TypeVar("T")


class SeriesBatch(Batch):
    """`count` rows of a timeline, which come after the first `history`."""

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

    def around(self, some: Array) -> Array:
        """Each row's window, moved on so that the row is in the middle of the steps kept whole."""
        return self.windows.at(self.timeline, self.index[some], self.windows.middle)

    def centre(self, around: Array) -> Array:
        return self.windows.cells(around, self.windows.middle)

    def identities(self, some: Array, offset: int) -> Array:
        return self.timeline.identities(self.index[some], offset)

    def warnings(self) -> Iterator[str]:
        return self.timeline.warnings()


def streamed(
    windows: Windows, read: Callable[[], Iterator[tuple[Array, T]]]
) -> Iterator[tuple[Batch, T]]:
    """A first reading finds out whether the pieces are in time order, and so can be streamed."""
    doubts = list[str]()
    for batch, _ in _with_neighbours(windows, read()):
        doubts = doubts or list(batch.warnings())
        if not batch.timeline.was_sorted:
            return _from_whole_file(windows, read)
    for doubt in doubts:
        warn(doubt)
    return _with_neighbours(windows, read())


def _with_neighbours(
    windows: Windows, pieces: Iterator[tuple[Array, T]]
) -> Iterator[tuple[SeriesBatch, T]]:
    """Each piece with the last rows of every series before it and, for fills, the next piece."""
    tail = np.empty((0, len(windows.names)))
    for piece, later in pairwise(chain(pieces, [None])):
        assert piece
        rows, beside = piece
        so_far = np.concatenate([tail, rows])
        around = np.concatenate([so_far, later[0]]) if later else so_far
        yield SeriesBatch(windows, windows.timeline(around), len(tail), len(rows)), beside
        tail = windows.timeline(so_far).tail()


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
