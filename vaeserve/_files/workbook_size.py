"""A workbook's size, measured before calamine lays out every cell up to the last one in memory."""

import re
from dataclasses import dataclass, field
from functools import cache, reduce
from pathlib import Path
from typing import TypeAlias
from xml.parsers import expat
from zipfile import ZipFile, is_zipfile

from vaeserve._files import limits

Merge: TypeAlias = tuple[tuple[int, int], tuple[int, int]]  # two corners' row and column, from 0


def check_workbook(path: Path) -> dict[str, list[Merge]]:
    """Also gives the merged cells of each sheet of an ods file, which calamine does not."""
    merges: dict[str, list[Merge]] = {}
    if not is_zipfile(path):  # xls is not packed, and has at most 65,536 rows
        return merges
    with ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        most = limits.unpacked_workbook(path.stat().st_size)
        limits.check(size, most, "unpacked, this workbook", "bytes", "save the table as CSV")
        for part in archive.infolist():
            extent, parser = _Extent(), expat.ParserCreate()
            parser.StartElementHandler = extent.visit
            is_sheet = re.search(r"sheets?[^.]*\.xml$|^content\.xml$", part.filename, re.IGNORECASE)
            # Every part is read through, which fails if it is longer than the archive says.
            with archive.open(part) as file:
                while block := file.read(1 << 20):
                    if is_sheet:
                        parser.Parse(block)
            limits.check(
                extent.height * extent.width,
                limits.sheet_area(extent.filled),
                f"a sheet that reaches row {extent.height:,} and column {extent.width:,}",
                "cells",
                "delete any stray cell far from the table, or save the table as CSV",
            )
            merges |= extent.merges
    return merges


@dataclass
class _Extent:
    """How far the values of an xlsx or ods sheet reach. The size that it declares may be wrong."""

    row: int = 0
    column: int = 0
    height: int = 0
    width: int = 0
    filled: int = 0
    sheet: str = ""
    merges: dict[str, list[Merge]] = field(default_factory=dict)

    def visit(self, tag: str, attributes: dict[str, str]) -> None:
        match tag.rpartition(":")[2]:
            case "c" if cell := re.fullmatch(r"([A-Za-z]+)([0-9]+)", attributes.get("r", "")):
                self.row, self.column = _count(cell[2]), _column_number(cell[1][:9])
            case "c":
                self.column += 1
            case "v" | "is":
                self._fill()
            case "row":
                self.row, self.column = _count(attributes.get("r", "")) or self.row + 1, 0
            case "table":
                self.row, self.sheet = 0, attributes.get("table:name", "")
            case "table-row":
                self.row += _count(attributes.get("table:number-rows-repeated", "1"))
                self.column = 0
            case "table-cell" | "covered-table-cell":
                self.column += _count(attributes.get("table:number-columns-repeated", "1"))
                if "office:value-type" in attributes:
                    self._fill()
                    self._note_merge(attributes)

    def _note_merge(self, attributes: dict[str, str]) -> None:
        down = _count(attributes.get("table:number-rows-spanned", "1"))
        across = _count(attributes.get("table:number-columns-spanned", "1"))
        if down * across > 1:
            top, left = self.row - 1, self.column - 1
            corners = (top, left), (top + down - 1, left + across - 1)
            self.merges.setdefault(self.sheet, []).append(corners)

    def _fill(self) -> None:
        self.height, self.width = max(self.height, self.row), max(self.width, self.column)
        self.filled += 1


def _count(text: str) -> int:
    return int(text[:18]) if text.isdecimal() else 0


@cache
def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - 64, letters.upper(), 0)
