"""Where the table stands in a grid of cells, and whether its first row names the columns."""

from array import array
from bisect import bisect
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vaeserve._files import limits
from vaeserve._files.header import continues_header, names_columns
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch
from vaeserve._files.storage import ShareRead
from vaeserve_model.cells.spelling import NUMBER_GAPS, fold, is_number_like, tidy
from vaeserve_model.errors import InputError, quote
from vaeserve_model.types import Array

HEAD_ROWS = 100

_PIECE_CELLS = 1 << 15  # held as Python strings at one time

Record: TypeAlias = tuple[int, list[str]]  # a row's place and its cells


@dataclass(frozen=True)
class Layout:
    header: list[str] | int
    top: int  # the place of the header, or 0
    start: int  # the place of the first row of data
    kept: range  # the cells that hold the table; those around them are empty
    echoes: Sequence[str] = ()  # the names again, if a later row of them is a header and not data
    forgiving: bool = False  # a row of the wrong length becomes a row of gaps

    def batches(
        self, records: Iterator[Record], rows: int, progress: ShareRead
    ) -> Generator[Batch, None, None]:
        """The rows of data, as columns of text. No batch is empty."""
        width, done, empty_lines = len(self.kept), 0, list[Array]()
        step = max(_PIECE_CELLS // width, 1)
        records = dropwhile(lambda record: record[0] <= self.top, records)
        wiped = array("q")  # the places of the rows of empty cells that no batch has counted yet
        records = _noting_wiped(records, wiped) if self.forgiving else records
        while True:
            sizes = (min(step, rows - start) for start in range(0, rows, step))
            broken: dict[int, str] = {}
            pieces = (self._piece(islice(records, size), broken) for size in sizes)
            found = list(takewhile(lambda piece: len(piece[0]), pieces))
            if not found:
                return
            places = np.concatenate([places for places, _, _ in found])
            cells = pa.concat_arrays([cells for _, cells, _ in found])
            numbers, done = done + 1 + np.arange(len(places)), done + len(places)
            empty_lines.append(numbers[np.isin(places, [p for *_, own in found for p in own])])
            if len(data := np.flatnonzero(self._is_data(cells, places))):
                columns = [cells.take(width * data + i) for i in range(width)]
                empty = np.concatenate(empty_lines)
                count = bisect(wiped, places[data[-1]])  # those below the last row are no data
                yield Batch(columns, places[data], progress(), numbers[data], empty, broken, count)
                del wiped[:count]
                empty_lines = [empty[empty > numbers[data[-1]]]]

    def _piece(
        self, records: Iterable[Record], broken: dict[int, str]
    ) -> tuple[Array, pa.Array, list[int]]:
        """The records' places, their cells end to end, and the places of the empty lines.

        What is wrong with a row that it forgives goes into `broken`.
        """
        first, last = self.kept.start, self.kept.stop
        places: list[int] = []
        flat: list[str] = []
        empty: list[int] = []
        for place, cells in records:
            if first or len(cells) != last or place < self.start:
                if place < self.start or is_blank(cells):  # such as a rule under the names
                    if len(cells) < min(last, 2):
                        empty.append(place)
                    cells = [""] * last
                if len(cells) < last or not is_blank(cells[:first] + cells[last:]):
                    problem = (
                        f"line {place}, which starts {quote(cells[0])}, has {len(cells)} cells "
                        f"where the table has {last}"
                    )
                    if not self.forgiving:
                        remedy = "mend or quote it, or set --separator or --skip-rows"
                        raise InputError(f"{problem}; {remedy}")
                    broken[place], cells = problem, ["NA"] * last
                cells = cells[first:last]
            places.append(place)
            flat += cells
        return np.array(places, np.int64), pa.array(flat, pa.string()), empty

    def _is_data(self, cells: pa.Array, places: Array) -> Array:
        """False for blank rows, and for the header where it comes again, as in joined files."""
        width = len(self.kept)
        last = pc.utf8_trim_whitespace(cells.take(np.arange(width - 1, len(cells), width)))
        data: Array = np.asarray(pc.binary_length(last)) > 0
        if not data.all():
            lengths = pc.binary_length(pc.utf8_trim_whitespace(cells))
            data = np.asarray(lengths).reshape(-1, width).sum(axis=1) > 0
        names = pa.array([name for name in self.echoes if name], pa.string())
        for index in np.flatnonzero(pc.is_in(last, names)):
            row = pc.utf8_trim_whitespace(cells.slice(index * width, width)).to_pylist()
            if row == self.echoes:
                data[index] = False
            elif 2 * len(set(row) & set(self.echoes) - {""}) >= max(width, 3):
                raise InputError(
                    f"line {places[index]}, {quote(', '.join(row))}, is a header that differs "
                    "from the first; join only files that have the same columns in the same order"
                )
        return data


def _noting_wiped(records: Iterator[Record], wiped: "array[int]") -> Iterator[Record]:
    for place, cells in records:
        if len(cells) > 1 and is_blank(cells):
            wiped.append(place)
        yield place, cells


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def head_of(records: Iterable[Record]) -> list[Record]:
    """The first records that are not blank: enough to see past any title, fewer if very wide."""
    head: list[Record] = []
    size = 0
    for place, cells in records:
        limits.check_columns(len(cells), f"line {place}")
        if not is_blank(cells):
            head.append((place, cells))
            size += len(cells) + sum(map(len, cells))
        if len(head) == HEAD_ROWS or (len(head) > 4 and size > limits.LINE_CHARACTERS):
            break
    return head


def find_layout(head: Sequence[Record], options: ReadOptions, wanted: Sequence[str]) -> Layout:
    """`wanted` is a model's column names."""
    if not head:
        raise InputError("there are no rows" + (" after --skip-rows" if options.skip_rows else ""))
    places = [place for place, _ in head]
    rows = [[tidy(cell) for cell in cells] for _, cells in head]
    span = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    used = sorted({i for row in rows if len(row) == span for i, cell in enumerate(row) if cell})
    grid = [row + [""] * (span - len(row)) for row in rows]
    gaps = NUMBER_GAPS | {fold(marker) for marker in options.missing}

    def is_wanted(index: int) -> bool:
        return bool(wanted) and set(map(fold, wanted)) <= set(map(fold, grid[index]))

    def is_header(index: int) -> bool | None:
        return is_wanted(index) or names_columns(grid[index], grid[index + 1 :], gaps)

    top = 0
    if options.skip_rows is None and options.header is not False:
        top = _below_titles(grid, used)
        if top and is_header(top) is False:
            top = 0
            lone = sum(map(bool, grid[0])) == 1 and len(rows[0]) == span
            if lone and options.header is None and is_header(0) and not is_wanted(0):
                raise InputError(
                    f"line {places[0]}, {quote(''.join(grid[0]))}, could be a title or the name of "
                    f"one column; pass over it with --skip-rows {places[0]}, or pass --header"
                )
    named = is_header(top) if options.header is None else options.header
    if len(rows[top]) <= used[-1] and options.skip_rows is None and len(head) > top + 1:
        raise InputError(
            f"line {places[top]} has {len(rows[top])} cells and most lines have {span}; pass "
            "over a title with --skip-rows, or set --separator if the lines are split wrongly"
        )
    if named is None:
        raise InputError(
            f"line {places[top]}, {quote(', '.join(grid[top]))}, could be column names or "
            "data; say which with --header or --no-header"
        )
    if not named:
        kept = range(span) if span == len(wanted) else range(used[0], used[-1] + 1)
        return Layout(len(kept), 0, places[top], kept, forgiving=options.forgiving)
    used = [i for i in used if any(row[i] for row in grid[top:])]
    used += [i for i, name in enumerate(grid[top]) if name]
    kept = range(min(used), max(used) + 1)
    # Dashes under the names are a rule, or a row of units that has none to give.
    body = [i for i in range(top + 1, len(grid)) if len(kept) == 1 or "".join(grid[i]).strip("-+ ")]
    names = grid[top][kept.start : kept.stop]
    below = [row for i in body if (row := grid[i][kept.start : kept.stop]) != names]
    if options.header is None and below and continues_header(below[0], below[1:], gaps):
        place = places[body[0]]
        could_name = len(set(below[0]) - {""}) == len(kept)
        names_from_it = f"take the names from it with --skip-rows {place - 1}"
        remedy = names_from_it if could_name else f"drop both rows with --skip-rows {place}"
        raise InputError(
            f"line {place}, {quote(', '.join(below[0]))}, looks like units or a second header "
            f"row; delete it, or {remedy}, or pass --header if it is data"
        )
    # Where a ticked box holds its column's name, a row of all the names is a row of ticks.
    ticks = any(
        name and name == cell for row in below for name, cell in zip(names, row, strict=False)
    )
    echoes = () if ticks or all(map(is_number_like, names)) else names
    start = places[body[0]] if body else places[-1] + 1
    return Layout(names, places[top], start, kept, echoes, options.forgiving)


def _below_titles(grid: list[list[str]], used: list[int]) -> int:
    """The first row with a cell over every column, if the rows above it are plainly not data."""
    columns = [i for i in used if any(row[i] for row in grid[len(grid) // 2 :])]
    for index, row in enumerate(grid[:-1]):
        if all(row[i] for i in columns[1:] or columns):  # pandas leaves the first name empty
            return index
        if len(columns) > 3 and sum(bool(row[i]) for i in columns) > 0.75 * len(columns):
            return index
    return 0
