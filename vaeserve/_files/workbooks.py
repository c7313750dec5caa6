"""Spreadsheets: xlsx, and the older formats that calamine reads too."""

from collections.abc import Generator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from vaeserve._files.layout import HEAD_ROWS, Record, find_layout
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.texts import spell
from vaeserve_model.data.schema import fold
from vaeserve_model.errors import InputError, quote


def workbook_source(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Source:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            grid = _chosen_grid(book, options.sheet)
    except CalamineError as error:
        raise InputError(f"this is not a readable workbook ({error})") from error

    def record(index: int) -> Record:
        return Record(index + 1, [spell(value, options.decimal) or "" for value in grid[index]])

    records = map(record, range(options.skip_rows or 0, len(grid)))
    head = list(islice((found for found in records if not found.blank), HEAD_ROWS))
    layout = find_layout(head, options, wanted)

    def batches(rows: int) -> Generator[Batch, None, None]:
        for start in range(layout.start - 1, len(grid), rows):
            stop = min(start + rows, len(grid))
            yield layout.batch(map(record, range(start, stop)), stop / len(grid))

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
