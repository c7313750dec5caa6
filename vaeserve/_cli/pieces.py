"""A piece of a file, with as much of the rest as its answers depend on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from vaeserve._files import Chunk
from vaeserve_model.data.notes import Notes
from vaeserve_model.data.series import Timeline
from vaeserve_model.data.windows import Windows
from vaeserve_model.errors import warn
from vaeserve_model.inference.operations import RowOperation
from vaeserve_model.runtime.runtime import Runtime
from vaeserve_model.types import Array, Fields


@dataclass(frozen=True)
class Piece:
    runtime: Runtime
    x: Array
    chunk: Chunk
    first: int  # the place of its first row in the file
    timeline: Timeline | None = None  # of a series: its rows, and those around them
    history: int = 0  # the rows that stand before its own there

    def alone(self, rows: Array) -> Array:
        """Some of its rows, as `runtime.alone` takes them."""
        if self.runtime.windows and self.timeline:
            return self.runtime.windows.at(self.timeline, self.history + rows)
        return self.x[rows]

    def answer(self, operation: RowOperation) -> Fields:
        if operation.goes_by_place:
            operation = operation.changed(offset=self.first - self.history)
        if not self.timeline:
            return operation.run(self.runtime, self.x)
        operation.check(self.runtime)
        own = self.history + np.arange(len(self.x))
        return operation.finished(operation.along(self.runtime, self.timeline, own))


def in_time(
    windows: Windows, read: Callable[[Notes | None], Iterator[Piece]], notes: Notes
) -> Iterator[Piece]:
    """The pieces of a series. A first reading finds out whether they can be streamed."""
    is_sorted, doubts = True, list[str]()
    for piece in _with_neighbours(windows, read(None)):
        assert piece.timeline
        doubts = doubts or list(piece.timeline.warnings())
        if not (is_sorted := piece.timeline.was_sorted):
            break
    if is_sorted:
        pieces = _with_neighbours(windows, read(notes))
    else:
        whole = windows.timeline(np.concatenate([piece.x for piece in read(None)]))
        pieces = (replace(piece, timeline=whole, history=piece.first) for piece in read(notes))
        doubts = list(whole.warnings())
        warn("the rows are not in time order, so all are held in memory; sort them to stream them")
    for doubt in doubts:
        warn(doubt)
    return pieces


def _with_neighbours(windows: Windows, pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Each with a timeline: the last rows of every series, its own and, for fills, the next's."""
    tail = np.empty((0, windows.table.source.width))
    for piece, later in pairwise(chain(pieces, [None])):
        assert piece
        so_far = np.concatenate([tail, piece.x])
        around = np.concatenate([so_far, later.x]) if later else so_far
        yield replace(piece, timeline=windows.timeline(around), history=len(tail))
        tail = windows.timeline(so_far).tail()
