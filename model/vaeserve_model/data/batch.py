"""A request's rows on their way to the model, and a large request cut into smaller ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from vaeserve_model.types import Array, Fields


@dataclass(frozen=True)
class Restored:
    """Rows, among which are blank ones for the steps that a series skipped."""

    rows: Array
    sources: Array  # the given row that each is, or that it was added in front of
    added: Array
    time: int = 0  # the place of the column of times

    @classmethod
    def of(cls, rows: Array) -> Self:
        """With none added."""
        return cls(rows, np.arange(len(rows)), np.zeros(len(rows), bool))

    def __getitem__(self, some: slice) -> "Restored":
        return Restored(self.rows[some], self.sources[some], self.added[some], self.time)

    def to_write(self) -> Array:
        """The rows, with a gap for each cell that its source cannot give."""
        rows = self.rows.copy()
        rows[self.added, self.time] = np.nan
        return rows


class Batch:
    """Rows that each stand alone, and so are modelled as they are.

    `some` is always places among `rows`.
    """

    history = 0  # the rows that came before its own, and get no answer
    restored: Restored | None = None  # if its rows are not just those of its piece of a file

    def __init__(self, rows: Array) -> None:
        self.rows = rows  # those that get an answer

    def modelled(self, some: slice | Array) -> Array:
        return self.rows[some]

    def judged_with(self) -> Fields:
        """The outputs that say what else each row's answer rests on."""
        return {}

    def to_fill(self) -> Array:
        """A copy of the rows, with any gaps filled that need no model."""
        return self.rows.copy()

    def fill(self, x: Array, seed: int, draws: int) -> Iterator[None]:
        """In steps: those gaps of [rows, draws or 1, columns] that other rows tell of."""
        return iter(())

    def identities(self, some: Array, offset: int) -> Array:
        """A number for each row, from which its own draws follow however its job is cut up."""
        return offset + some

    def warnings(self) -> Iterator[str]:
        return iter(())


@dataclass(frozen=True)
class Piece:
    rows: Array
    first: int  # the place of its first row in the whole job
    answers: int  # how many of its first answers are wanted
    options: dict[str, Any]  # that its request needs


@dataclass(frozen=True)
class Cut:
    pieces: list[Piece]
    order: Array | slice  # picks the job's answers from those of the pieces, one after another

    @classmethod
    def evenly(cls, rows: Array, size: int) -> Self:
        starts = np.arange(0, len(rows), size).tolist()
        return cls([Piece(rows[at : at + size], at, size, {}) for at in starts], slice(None))
