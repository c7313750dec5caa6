"""A file's rows as scoring takes them: a bounded piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from vaeserve_model.data.sets import Images, Table
from vaeserve_model.types import Array

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Chunk:
    data: Table | Images
    carried: dict[str, "pa.Array"]  # the columns that the model does not use
    rows: Array  # each row's number, from 1 below the header. Blank rows count too
    progress: float  # the share of the input read so far
    # A table's own columns in order, each with the model's name for it unless it is carried.
    roles: dict[str, str | None] = field(default_factory=dict)
    # Which of the numbers that were passed over since the last chunk are lines with no cell at all.
    empty_lines: Array = field(default_factory=lambda: np.empty(0, int))
    stored: "pa.Schema | None" = None  # of a file that has a type for each column
    wiped: int = 0  # rows of empty cells that a forgiving reader passed over since the last chunk

    @property
    def file_names(self) -> dict[str, str]:
        """For each of the model's columns that the file has, what the file calls it."""
        return {role: name for name, role in self.roles.items() if role is not None}

    def take(self, some: Array) -> "Chunk":
        carried = {name: cells.take(some) for name, cells in self.carried.items()}
        return replace(self, data=self.data.take(some), carried=carried, rows=self.rows[some])


RowStream: TypeAlias = Iterator[Chunk]
