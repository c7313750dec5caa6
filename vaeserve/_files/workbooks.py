"""Spreadsheets: xlsx, and the older formats that calamine reads too."""

import zlib
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from vaeserve._files.layout import Record, find_layout, head_of
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.workbook_size import check_workbook
from vaeserve_model.cells.spelling import fold, spell
from vaeserve_model.errors import InputError, quote


def workbook_source(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Source:
    try:
        check_workbook(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            grid = _chosen_grid(book, options.sheet)
    except (CalamineError, BadZipFile, ExpatError, zlib.error) as error:
        raise InputError(f"this is not a readable workbook ({error})") from error

    done = 0

    def records() -> Iterator[Record]:
        nonlocal done
        for done in range((options.skip_rows or 0) + 1, len(grid) + 1):
            yield done, [spell(value, options.decimal) or "" for value in grid[done - 1]]

    layout = find_layout(head_of(records()), options, wanted)

    def batches(rows: int) -> Generator[Batch, None, None]:
        return layout.batches(records(), rows, lambda: done / len(grid))

    return Source(layout.header, batches, handmade=True)


def _chosen_grid(book: CalamineWorkbook, sheet: str | None) -> list[list[Any]]:
    if sheet is None:
        names = _data_sheets(book)
        problem = "several sheets hold data" if names else "no visible sheet holds data"
    else:
        names = [name for name in book.sheet_names if fold(name) == fold(sheet)]
        problem = f"there is no sheet {quote(sheet)}"
    if len(names) != 1:
        listed = ", ".join(map(quote, names or book.sheet_names))
        raise InputError(f"{problem}; choose one of {listed} with --sheet")
    return book.get_sheet_by_name(names[0]).to_python(skip_empty_area=False)


def _data_sheets(book: CalamineWorkbook) -> list[str]:
    """The visible sheets, but for notes: a few lines in one column, beside a longer sheet."""
    sheets = [
        book.get_sheet_by_name(found.name)
        for found in book.sheets_metadata
        if (found.typ, found.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    ]
    longest = max((sheet.height for sheet in sheets), default=0)
    return [s.name for s in sheets if s.height and (s.width > 1 or s.height >= min(longest, 20))]
