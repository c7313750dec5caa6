"""A file's rows as scoring takes them: a bounded piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from vaeserve_model.data.sets import Images, Table
from vaeserve_model.types import Array


@dataclass(frozen=True)
class Chunk:
    data: Table | Images
    carried: dict[str, Array]  # the columns that the model does not use, as `str` or None
    progress: float  # the share of the input read so far
    # A table's own columns in order, each with the model's name for it unless it is carried.
    roles: dict[str, str | None] = field(default_factory=dict)

    @property
    def file_names(self) -> dict[str, str]:
        """For each of the model's columns that the file has, what the file calls it."""
        return {role: name for name, role in self.roles.items() if role is not None}

    def take(self, rows: Array) -> "Chunk":
        carried = {name: cells[rows] for name, cells in self.carried.items()}
        return Chunk(self.data.take(rows), carried, self.progress, self.roles)


RowStream: TypeAlias = Iterator[Chunk]
