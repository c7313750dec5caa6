"""Data in memory, as readers hand it to training and scoring."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from vaeserve_model.cells.conventions import Cells, Conventions
from vaeserve_model.cells.spelling import Lookup, loose_name
from vaeserve_model.errors import CellError, InputError, RowError, quote
from vaeserve_model.fields import Field
from vaeserve_model.types import Array

Resize = Literal["none", "stretch", "cover"]


@dataclass(frozen=True)
class Table:
    """Named columns of one length, as they arrived."""

    columns: Mapping[str, Cells]
    conventions: Conventions = field(default_factory=Conventions)
    unit: str = "row"
    places: Array | None = None  # each row's number, as its user counts `unit`s
    broken: Mapping[int, str] = field(default_factory=dict)  # why some rows have no true cells

    def __len__(self) -> int:
        """A table in which no column of the model was found still has its rows' places."""
        return len(next(iter(self.columns.values()), ()) if self.places is None else self.places)

    def take(self, rows: Array | slice) -> "Table":
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        places = None if self.places is None else self.places[rows]
        return Table(columns, self.conventions, self.unit, places)

    def read(self, column: Field) -> Array:
        """Its cells of that name, as a matrix of rows holds them."""
        try:
            return column.read_all(self.columns[column.name], self.conventions)
        except RowError as error:
            place = f"{self.place_of(error.row)}, column {quote(column.name)}"
            raise CellError(f"{place}: {error.problem}") from None

    def place_of(self, row: int) -> str:
        return f"{self.unit} {row if self.places is None else self.places[row]}"


@dataclass(frozen=True)
class Images:
    """[count, height, width] or [count, height, width, channels], perhaps a memory map.

    uint8 pixels run from 0 to 255, and those of any other type from 0 to 1.
    """

    pixels: Array
    resize: Resize = "none"
    grey_range: tuple[int, int] | None = None  # the 16-bit values that became 0 and 255
    shrunk_from: tuple[int, int] | None = None  # the usual size of files too large to model whole
    # It reads their folder again, as the runs in older checkpoints saw it.
    cropped: Callable[[], "Images"] | None = None

    def __len__(self) -> int:
        return len(self.pixels)

    def take(self, rows: Array | slice) -> "Images":
        return replace(self, pixels=self.pixels[rows])


@dataclass(frozen=True)
class Photographs:
    """Pictures that are read one at a time, at the size that a backbone takes."""

    names: Sequence[str]  # as a message calls them
    shape: tuple[int, ...]  # their usual height and width and, if any is in colour, channels
    # Given some places, and a height and width, it yields those pictures' pixels.
    read: Callable[[Iterable[int], tuple[int, int]], Iterator[Array]]
    wanted_size: tuple[int, int] | None = None  # from --image-size
    grey_range: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self.names)


Data = Table | Images | Photographs  # to train on


def find_column(names: Sequence[str], name: str, flag: str) -> str:
    """Which of a table's columns a flag means, however loosely it spells the name."""
    matches = Lookup(names, loose_name).find(name)
    if len(matches) != 1:
        known = ", ".join(map(quote, names[:20])) or "there are none"
        raise InputError(f"{flag} names {quote(name)}, which is not one of the columns: {known}")
    return names[matches[0]]
