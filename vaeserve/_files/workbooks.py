"""Spreadsheets: xlsx, and the older formats that calamine reads too."""

import zlib
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from vaeserve._files.layout import Layout, Record, find_layout, head_of
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.workbook_size import Merge, check_workbook
from vaeserve_model.cells.spelling import fold, spell
from vaeserve_model.errors import InputError, quote


def workbook_source(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Source:
    try:
        ods_merges = check_workbook(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet = _chosen_sheet(book, options.sheet)
            grid = sheet.to_python(skip_empty_area=False)
            merges = sheet.merged_cell_ranges or ods_merges.get(sheet.name, [])
    except (CalamineError, BadZipFile, ExpatError, zlib.error) as error:
        raise InputError(f"this is not a readable workbook ({error})") from error

    merges = [merge for merge in sorted(merges) if _value(grid, *merge[0]) != ""]
    _fill_down(grid, merges)
    done = 0

    def records() -> Iterator[Record]:
        nonlocal done
        for done in range((options.skip_rows or 0) + 1, len(grid) + 1):
            yield done, [spell(value, options.decimal) or "" for value in grid[done - 1]]

    layout = find_layout(head_of(records()), options, wanted)
    _refuse_headings(grid, merges, layout)

    def batches(rows: int) -> Generator[Batch, None, None]:
        return layout.batches(records(), rows, lambda: done / len(grid))

    return Source(layout.header, batches, handmade=True)


def _value(grid: list[list[Any]], row: int, column: int) -> Any:
    return grid[row][column] if row < len(grid) and column < len(grid[row]) else ""


def _fill_down(grid: list[list[Any]], merges: list[Merge]) -> None:
    """A merged cell's value belongs to every row that it spans, unless that row is blank.

    It stays in its first column: a title that is merged across the table must not pass for names.
    """
    blank = [row.count("") == len(row) for row in grid] if merges else []
    reached: dict[int, int] = {}  # in each column. Only a damaged file has merges that overlap
    for (top, column), (bottom, _) in merges:
        if top > reached.get(column, -1):
            reached[column] = bottom
            for row in range(top + 1, min(bottom + 1, len(grid))):
                if not blank[row]:
                    grid[row][column] = grid[top][column]


def _refuse_headings(grid: list[list[Any]], merges: list[Merge], layout: Layout) -> None:
    first, last = layout.kept[0], layout.kept[-1]
    for (top, left), (_, right) in merges:
        if top + 1 >= layout.start and left <= first < last <= right:
            raise InputError(
                f"row {top + 1}, {quote(spell(grid[top][left]))}, is merged across the table, as a "
                "heading or a note is; delete it, and give any such label a column of its own"
            )


def _chosen_sheet(book: CalamineWorkbook, sheet: str | None) -> CalamineSheet:
    if sheet is None:
        names = _data_sheets(book)
        problem = "several sheets hold data" if names else "no visible sheet holds data"
    else:
        names = [name for name in book.sheet_names if fold(name) == fold(sheet)]
        problem = f"there is no sheet {quote(sheet)}"
    if len(names) != 1:
        listed = ", ".join(map(quote, names or book.sheet_names))
        raise InputError(f"{problem}; choose one of {listed} with --sheet")
    return book.get_sheet_by_name(names[0])


def _data_sheets(book: CalamineWorkbook) -> list[str]:
    """The visible sheets, but for notes: a few lines in one column, beside a longer sheet."""
    sheets = [
        book.get_sheet_by_name(found.name)
        for found in book.sheets_metadata
        if (found.typ, found.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    ]
    longest = max((sheet.height for sheet in sheets), default=0)
    return [s.name for s in sheets if s.height and (s.width > 1 or s.height >= min(longest, 20))]
