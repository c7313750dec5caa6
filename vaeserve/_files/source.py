"""What every table format is reduced to, before any cell is judged."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from vaeserve_model.cells.spelling import tidy
from vaeserve_model.types import Array


@dataclass(frozen=True)
class Batch:
    columns: Sequence[pa.Array]
    places: Array  # each row's number in a message, as the user would count it
    progress: float
    rows: Array | None = None  # as in a `Chunk`, from a reader that passes over some rows
    empty_lines: Array = field(default_factory=lambda: np.empty(0, int))
    broken: Mapping[int, str] = field(default_factory=dict)  # by place: why a row is only gaps
    wiped: int = 0  # as in a `Chunk`


@dataclass(frozen=True)
class Source:
    header: Sequence[str] | int  # the names, or the width of a table that has none
    batches: Callable[[int], Generator[Batch, None, None]]  # from the start, so many rows each
    unit: Literal["line", "row"] = "row"
    separator: str | None = None  # of delimited text, whose decimal mark is yet to be found
    handmade: bool = False  # a spreadsheet or its export, which may have rows of totals
    stored: pa.Schema | None = None  # of a file that has a type for each column

    @property
    def named(self) -> bool:
        """0, 1, 2... are what pandas calls columns that have no names."""
        header = self.header
        return not isinstance(header, int) and list(header) != list(map(str, range(len(header))))

    @property
    def names(self) -> list[str]:
        if isinstance(self.header, int):
            return [f"x{i}" for i in range(self.header)]
        if not self.named:
            return [f"x{name}" for name in self.header]
        return [tidy(name) or f"Unnamed: {i}" for i, name in enumerate(self.header)]
