"""Where the table stands in a grid of cells, and whether its first row names the columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch
from vaeserve._files.spelling import is_number_like, tidy
from vaeserve_model.data.schema import GAP_MARKERS, fold
from vaeserve_model.errors import InputError, quote

HEAD_ROWS = 100  # enough to see past any title


class Record(NamedTuple):
    place: int
    cells: list[str]

    @property
    def blank(self) -> bool:
        return not any(map(tidy, self.cells))


@dataclass(frozen=True)
class Layout:
    header: list[str] | int
    start: int  # the place of the first row of data
    kept: range  # the cells that hold the table; those around them are empty
    span: int  # how many cells most records have

    def batch(self, records: Iterable[Record], progress: float) -> Batch:
        """The records that are not blank, as columns of text."""
        filled = [record for record in records if not record.blank]
        first, last = self.kept.start, self.kept.stop
        for place, cells in filled:
            if len(cells) < last or "".join(cells[:first] + cells[last:]).strip():
                raise InputError(
                    f"line {place}, which starts {quote(cells[0])}, has {len(cells)} cells where "
                    f"the table has {last}; mend or quote it, or set --separator or --skip-rows"
                )
        columns = [pa.array([cells[i] for _, cells in filled], pa.string()) for i in self.kept]
        return Batch(columns, np.array([place for place, _ in filled]), progress)


def find_layout(head: Sequence[Record], options: ReadOptions, wanted: Sequence[str]) -> Layout:
    """`head` is the first records that are not blank, and `wanted` a model's column names."""
    if not head:
        raise InputError("there are no rows" + (" after --skip-rows" if options.skip_rows else ""))
    span = Counter(len(record.cells) for record in reversed(head)).most_common(1)[0][0]
    rows = [[tidy(cell) for cell in record.cells] for record in head]
    used = sorted({i for row in rows if len(row) == span for i, cell in enumerate(row) if cell})
    grid = [row + [""] * (span - len(row)) for row in rows]
    gaps = GAP_MARKERS | {fold(marker) for marker in options.missing}

    def is_header(index: int) -> bool | None:
        if wanted and set(map(fold, wanted)) <= set(map(fold, grid[index])):
            return True
        return _names_columns(grid[index], grid[index + 1 :], gaps)

    top = 0
    if options.skip_rows is None and options.header is not False:
        top = _below_titles(grid, used)
        if top and is_header(top) is False:
            top = 0
    named = is_header(top) if options.header is None else options.header
    if len(rows[top]) <= used[-1] and options.skip_rows is None and len(head) > top + 1:
        raise InputError(
            f"line {head[top].place} has {len(rows[top])} cells and most lines have {span}; pass "
            "over a title with --skip-rows, or set --separator if the lines are split wrongly"
        )
    if named is None:
        raise InputError(
            f"line {head[top].place}, {quote(', '.join(grid[top]))}, could be column names or "
            "data; say which with --header or --no-header"
        )
    if not named:
        kept = range(span) if span == len(wanted) else range(used[0], used[-1] + 1)
        return Layout(len(kept), head[top].place, kept, span)
    used = [i for i in used if any(row[i] for row in grid[top:])]
    used += [i for i, name in enumerate(grid[top]) if name]
    kept = range(min(used), max(used) + 1)
    # Dashes under the names are a rule, or a row of units that has none to give.
    body = (r for r in head[top + 1 :] if len(kept) == 1 or "".join(r.cells).strip("-+ "))
    start = next((record.place for record in body), head[-1].place + 1)
    return Layout(grid[top][kept.start : kept.stop], start, kept, max(span, kept.stop))


def _below_titles(grid: list[list[str]], used: list[int]) -> int:
    """The first row with a cell over every column, if the rows above it are plainly not data."""
    columns = [i for i in used if any(row[i] for row in grid[len(grid) // 2 :])]
    for index, row in enumerate(grid[:-1]):
        if all(row[i] for i in columns[1:] or columns):  # pandas leaves the first name empty
            return index
        if len(columns) > 3 and sum(bool(row[i]) for i in columns) > 0.75 * len(columns):
            return index
    return 0


def _names_columns(row: list[str], body: list[list[str]], gaps: frozenset[str]) -> bool | None:
    """Names are words above numbers, or words that do not come again. None: cannot tell."""
    if not body:
        return not any(map(is_number_like, row))
    below = [
        [cell for cell in cells if fold(cell) not in gaps] for cells in zip(*body, strict=False)
    ]
    pairs = list(zip(row, below, strict=False))
    numeric = [(top, cells) for top, cells in pairs if _mostly(map(is_number_like, cells))]
    numbers = [top for top, _ in numeric if is_number_like(top)]
    words = [top for top, _ in numeric if not is_number_like(top) and fold(top) not in gaps]
    if words:
        return True if len(words) > len(numbers) else None
    if not numbers:
        return not _mostly(top in cells for top, cells in pairs if top)
    fractions = any("." in cell or "," in cell for _, cells in numeric for cell in cells)
    if fractions and numbers == [str(i) for i in range(len(numbers))]:
        return True if len(numbers) > 2 else None
    # Years or wavelengths can be names too.
    if _is_series(numbers) and not _is_series([cells[0] for _, cells in numeric]):
        return None
    return False


def _is_series(cells: list[str]) -> bool:
    try:
        values = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    steps = {after - before for before, after in pairwise(values)}
    years = all(value.is_integer() and 1900 <= value <= 2100 for value in values)
    if not steps or min(steps) <= 0 <= max(steps):
        return False
    return years or len(values) >= 8 or (len(values) >= 3 and steps == {1})


def _mostly(truths: Iterable[bool]) -> bool:
    counts = Counter(truths)
    return counts[True] > counts[False]
