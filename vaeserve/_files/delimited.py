"""CSV and its kin.

The parser is Python's csv module. Arrow's is faster, but it does not count lines, and it lets an
open quote swallow the rows below.
"""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from vaeserve._files import limits
from vaeserve._files.header import mostly
from vaeserve._files.layout import Record, find_layout, head_of
from vaeserve._files.options import ReadOptions
from vaeserve._files.source import Batch, Source
from vaeserve._files.storage import blocks_of, lines_of, open_text
from vaeserve_model.cells.spelling import is_number_like
from vaeserve_model.errors import InputError, quote

_SEPARATORS = "\t;|,"  # on a tie the comma loses, as it may be the decimal mark


@dataclass(frozen=True)
class _Dialect:
    skipped: int
    separator: str
    quote: str = '"'
    padding: str = ""  # another separator, left at the ends of lines by a spreadsheet

    def records(self, file: TextIO) -> Iterator[Record]:
        place = first = self.skipped + 1

        def bounded() -> Iterator[str]:
            """Quoted line breaks let one row run over any number of short lines."""
            size, most, remedy = 0, limits.LINE_CHARACTERS, "close any quote left open in it"
            for block in blocks_of(file):
                before = place
                yield block
                size = size + len(block) if place == before and reader.line_num else 0
                limits.check(size, most, f"the row from line {place}", "characters", remedy)

        lines: Iterable[str] = islice(lines_of(bounded()), self.skipped, None)
        if self.padding:
            lines = map(self._unpadded, lines)
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=True,
            strict=True,
        )
        try:
            for cells in reader:
                yield place, cells
                place = first + reader.line_num
        except csv.Error as error:
            raise InputError(
                f"line {place} has a quote that does not close at the end of its cell ({error}); "
                f"write a quote inside a cell as {2 * self.quote}, or set --separator"
            ) from error

    def _unpadded(self, line: str) -> str:
        text = line.rstrip("\r\n")
        return text.rstrip(self.padding) + line[len(text) :]


def delimited_source(path: Path, options: ReadOptions, wanted: Sequence[str]) -> Source:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    with open_text(path, options.encoding) as (file, _):
        dialect = _find_dialect(lines_of(blocks_of(file)), options)
        file.seek(0)
        head = head_of(dialect.records(file))
    layout = find_layout(head, options, wanted)
    if len(layout.kept) == 1:
        _refuse_unsplit(head, dialect.separator)

    def batches(rows: int) -> Generator[Batch, None, None]:
        with open_text(path, options.encoding) as (file, progress):
            yield from layout.batches(dialect.records(file), rows, progress)

    return Source(layout.header, batches, "line", dialect.separator, handmade=True)


def _find_dialect(text: Iterator[str], options: ReadOptions) -> _Dialect:
    skipped = options.skip_rows or 0
    head = head_of((place, [line]) for place, line in islice(enumerate(text, 1), skipped, None))
    if not head:
        return _Dialect(skipped, ",")
    lines = [line for _, (line,) in head]
    if "\0" in lines[0] or "\ufeff" in lines[0]:
        raise UnicodeError("the first line decodes, but not to text")
    if declared := re.fullmatch(r"sep=([ -~\t])\s*", lines[0]):  # Excel's hint
        skipped = head[0][0]
    separator = options.delimiter or (declared[1] if declared else _find_separator(lines))
    quoted = [
        any(cell.startswith("'") for cell in row) and any(cell.endswith("'") for cell in row)
        for row in _split(lines, separator)
    ]
    mark = "'" if separator != "'" and (any(quoted[:1]) or mostly(quoted)) else '"'
    last = lines[0].rstrip("\r\n")[-1]
    return _Dialect(skipped, separator, mark, last if last in ",;" and last != separator else "")


def _find_separator(lines: list[str]) -> str:
    """The one that splits the most lines into equally many cells."""

    def agreement(separator: str) -> int:
        rows = _split(lines, separator)
        widths = Counter(map(len, rows))
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
        divides = any(any(row[1:]) or is_number_like(row[0]) for row in rows)  # and not only pads
        return count if width > 1 and divides else 0

    best = max(_SEPARATORS, key=agreement)
    if agreement(best):
        return best
    words = lines[-1].split()
    spaced = len(words) > 1 and mostly(map(is_number_like, words))
    return " " if spaced else ","


def _split(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):  # the real reading reports it
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            rows.append(row[: limits.COLUMNS + 1])
    return rows


def _refuse_unsplit(head: list[Record], separator: str) -> None:
    """One column full of separators is a table that was split at the wrong character."""
    cells = [cells[0].strip() for _, cells in head]
    for mark in _SEPARATORS:
        if all(mark in cell and not is_number_like(cell) for cell in cells):
            remedy = f"pass --separator {mark!r}"
            raise InputError(
                f"line {head[0][0]}, {quote(cells[0])}, reads as one column; "
                + ("remove the quotes around whole lines" if mark == separator else remedy)
            )
